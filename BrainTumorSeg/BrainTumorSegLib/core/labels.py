"""Tissues, the regions that they add up to, and the conventions that number them in files."""

from enum import IntEnum, StrEnum

import numpy as np


class Tissue(IntEnum):
    """What the program's own label arrays hold: BraTS 2023's values, and one more for labels that have it."""

    HEALTHY = 0
    NECROSIS = 1  # with the non-enhancing core, unless the labels tell the two apart
    EDEMA = 2
    ENHANCING = 3
    NON_ENHANCING = 4


class Region(StrEnum):
    """Nested regions: each lies within the one before."""

    WHOLE = "whole"
    CORE = "core"
    ENHANCING = "enhancing"

    @property
    def display_name(self) -> str:
        return {"whole": "whole tumour", "core": "tumour core", "enhancing": "enhancing tumour"}[self]

    @property
    def tissues(self) -> tuple[Tissue, ...]:
        core = (Tissue.NECROSIS, Tissue.ENHANCING, Tissue.NON_ENHANCING)
        return {"whole": (Tissue.EDEMA, *core), "core": core, "enhancing": (Tissue.ENHANCING,)}[self]

    def mask(self, tissues: np.ndarray) -> np.ndarray:
        """The voxels of a tissue array that belong to this region."""
        if self is Region.ENHANCING:
            return tissues == int(Tissue.ENHANCING)
        whole = tissues != int(Tissue.HEALTHY)
        return whole if self is Region.WHOLE else whole & (tissues != int(Tissue.EDEMA))


ALL_REGIONS = tuple(Region)

NOT_TUMOUR = 255
"""In an image of strokes, where 0 means untouched."""

CAVITY_LABEL = 4
"""The resection cavity, in BraTS 2024's labels and in strokes."""

FIRST_USER_VALUE = 5
"""In a label image the user's own segments follow the values of every convention."""

OUTERMOST_TISSUE = {Region.WHOLE: Tissue.EDEMA, Region.CORE: Tissue.NECROSIS, Region.ENHANCING: Tissue.ENHANCING}
"""What a region's voxels are unless a region within it claims them."""

TISSUE_COLOURS = {
    Tissue.NECROSIS: (0.85, 0.20, 0.20),
    Tissue.EDEMA: (0.30, 0.75, 0.35),
    Tissue.ENHANCING: (1.00, 0.85, 0.15),
}
"""RGB from 0 to 1, the same in Slicer and in pictures."""


def tissue_names(regions: tuple[Region, ...]) -> dict[Tissue, str]:
    """What each output label means in a result that can tell these regions."""
    if len(regions) == 1:
        return {OUTERMOST_TISSUE[regions[0]]: regions[0].display_name}
    if Region.ENHANCING not in regions:
        return {Tissue.NECROSIS: Region.CORE.display_name, Tissue.EDEMA: "edema"}
    return {
        Tissue.NECROSIS: "necrotic or non-enhancing core",
        Tissue.EDEMA: "edema",
        Tissue.ENHANCING: Region.ENHANCING.display_name,
    }


class Convention(StrEnum):
    BRATS_2023 = "brats2023"
    BRATS_2021 = "brats2021"
    BRATS_2015 = "brats2015"
    DECATHLON = "decathlon"
    BRATS_2024 = "brats2024"

    @property
    def values(self) -> tuple[int, ...]:
        """The file value of each `Tissue`, in order."""
        return {
            "brats2023": (0, 1, 2, 3, 1),
            "brats2021": (0, 1, 2, 4, 1),
            "brats2015": (0, 1, 2, 4, 3),
            "decathlon": (0, 2, 1, 3, 2),
            "brats2024": (0, 1, 2, 3, 1),
        }[self]

    @property
    def all_values(self) -> set[int]:
        """With the resection cavity's, if it has one."""
        return {*self.values, CAVITY_LABEL} if self is Convention.BRATS_2024 else set(self.values)

    def from_tissues(self, tissues: np.ndarray) -> np.ndarray:
        """Tissues as this convention numbers them."""
        return _renumber(tissues, dict(enumerate(self.values)))

    def to_tissues(self, labels: np.ndarray) -> np.ndarray:
        """Tissues from labels that hold only this convention's values. A cavity is no tissue."""
        tissues = {value: self.values.index(value) for value in self.values}
        return _renumber(labels, dict.fromkeys(self.all_values, 0) | tissues)


def _renumber(labels: np.ndarray, new_values: dict[int, int]) -> np.ndarray:
    # A lookup table would first widen every voxel to a 64-bit index.
    renumbered = labels.astype(np.uint8)
    for old, new in new_values.items():
        if old != new:
            renumbered[labels == old] = new
    return renumbered
