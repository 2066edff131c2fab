"""A tumour's outline, with the user's own segments and how it was made."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from . import boxes
from .errors import InputError
from .labels import ALL_REGIONS, CAVITY_LABEL, Convention, Region, Tissue, tissue_names
from .notices import Code, Notice, without
from .places import Place
from .provenance import ANONYMISED, CHECKED, CORRECTED, Fingerprint, Provenance, Status
from .study import Study
from .volume import Volume

CAVITY = "resection cavity"
IGNORED = "ignore"
"""The name of a segment whose voxels are left out of scores, as in nnU-Net."""

_CAVITY_NAME = re.compile(r"((resection|surgical|post.?op\w*)[ _-])?cavity|RC", re.IGNORECASE)
_USER_COLOUR = (0.35, 0.65, 1.0)


def names_a_cavity(name: str) -> bool:
    return bool(_CAVITY_NAME.fullmatch(name.strip()))


@dataclass(frozen=True, eq=False)
class UserSegment:
    """A named segment, such as a cavity: the `voxels` in a `box` of the labels' grid. `colour` is RGB to 1."""

    name: str
    box: boxes.Box
    voxels: np.ndarray
    colour: tuple[float, ...] = _USER_COLOUR
    is_proposed: bool = False
    """Whether it is the program's proposal of a cavity, which nobody has changed."""

    @property
    def is_cavity(self) -> bool:
        return names_a_cavity(self.name)

    @classmethod
    def of(cls, name: str, mask: np.ndarray, colour: tuple[float, ...] | None = None) -> "UserSegment":
        """From a mask of the whole grid, indexed [k, j, i]."""
        box = boxes.around(mask != 0) or boxes.whole((0, 0, 0))
        return cls(name, box, mask[box] != 0, tuple(colour or _USER_COLOUR))

    def cropped(self) -> "UserSegment":
        """Give the same segment in the smallest box that holds it."""
        inner = boxes.around(self.voxels) or boxes.whole((0, 0, 0))
        return replace(self, box=boxes.shifted(inner, self.box), voxels=self.voxels[inner])

    def mask(self, shape: boxes.Shape) -> np.ndarray:
        mask = np.zeros(shape, bool)
        mask[self.box] = self.voxels
        return mask


@dataclass(frozen=True, eq=False)
class Segmentation:
    """
    A tumour's outline as it stands, whether it was computed, read from a file or taken from Slicer's scene.

    Attributes
    ----------
    tissues
        `Tissue` values on the grid of the study's reference scan.
    regions
        The regions that the labels outline. A method outlines fewer from fewer scans.
    provenance
        How it was made.
    user_segments
        What is outlined beside the tumour. They count in no region, and go into every export.
    places
        What looked suspicious but was not outlined, most suspicious first.
    probabilities
        Each region's probability on the same grid, if it was asked for.
    extras
        By name, the further label images that the method makes, on the same grid, if they were asked for.
    prepared
        The scans as the method saw them and the brain's mask, on one 1 mm grid, if they were asked for.
    """

    tissues: Volume
    regions: tuple[Region, ...] = ALL_REGIONS
    provenance: Provenance = field(default_factory=Provenance)
    _: KW_ONLY
    user_segments: tuple[UserSegment, ...] = ()
    places: tuple[Place, ...] = ()
    probabilities: Mapping[Region, Volume] = field(default_factory=dict)
    extras: Mapping[str, Volume] = field(default_factory=dict)
    prepared: Study | None = None

    @property
    def status(self) -> Status:
        """Whether it is a method's untouched result, has been edited, or is from elsewhere as it came."""
        if self.is_edited or self.provenance.method in (CORRECTED, CHECKED):
            return Status.EDITED
        return Status.AUTOMATIC if self.provenance.is_of_a_method else Status.IMPORTED

    @property
    def is_edited(self) -> bool:
        """Whether anything has changed since it was made: the tumour, its place, the cavity, or a further segment."""
        if self.provenance.is_of_a_method:
            has_own_segment = not all(segment.is_proposed for segment in self.user_segments)
            if has_own_segment or (self.provenance.had_proposed_cavity and not self.cavity):
                return True
        return self.has_edited_tissues

    @property
    def has_edited_tissues(self) -> bool:
        """The part of `is_edited` that concerns the tumour itself."""
        made = self.provenance.made
        return made is not None and not made.fits(self.tissues)

    def as_made(self) -> "Segmentation":
        """Record the present tissues as the original ones, against which later edits show."""
        return self.with_provenance(made=Fingerprint.of(self.tissues))

    def with_provenance(self, **changes: Any) -> "Segmentation":
        return replace(self, provenance=replace(self.provenance, **changes))

    def moved(self, transform: np.ndarray) -> "Segmentation":
        """Place it in another space, which is no edit. `transform` is 4 x 4, from RAS to RAS."""
        tissues = replace(self.tissues, ijk_to_ras=transform @ self.tissues.ijk_to_ras)
        moved = replace(self, tissues=tissues, places=tuple(place.moved(transform) for place in self.places))
        if self.provenance.made is None:
            return moved
        if self.has_edited_tissues:
            return moved.with_provenance(made=self.provenance.made.moved(transform))
        return moved.as_made()  # a large turn changes the digest's voxel order

    def anonymised(self) -> "Segmentation":
        """Leave out the names of files, series and segments, which often hold the patient's."""
        segments = tuple(
            replace(segment, name=CAVITY if segment.is_cavity else f"segment {number}")
            for number, segment in enumerate(self.user_segments, 1)
        )
        tissues = replace(self.tissues, name=ANONYMISED)
        return replace(self, tissues=tissues, user_segments=segments, provenance=self.provenance.anonymised())

    @property
    def open_places(self) -> tuple[Place, ...]:
        """The `places` that no edit has outlined since."""
        return tuple(place for place in self.places if not place.is_outlined_in(self.tissues))

    @property
    def notes(self) -> tuple[Notice, ...]:
        """What the method had to tell, such as what it could not outline and why, less what an edit has settled."""
        settled = [Code.NOT_OUTLINED]
        settled += [Code.NO_TUMOUR, Code.PLAQUES] if self.tissues.array.any() else [Code.LOOK_FIRST]
        if not (self.cavity and self.cavity.is_proposed):
            settled.append(Code.CAVITY_PROPOSED)
        return (*(place.notice for place in self.open_places), *without(self.provenance.notes, *settled))

    @property
    def doubts(self) -> tuple[Notice, ...]:
        """The method's warnings that still apply. Empty if nothing suggests that the result is poor."""
        doubts = without(
            self.provenance.doubts, Code.ONLY_CANDIDATES if self.tissues.array.any() else Code.AT_SCAN_EDGE
        )
        still_open = [place.warning for place in self.open_places]
        return tuple(doubt for doubt in doubts if doubt.code is not Code.LESION_LEFT_OUT or doubt in still_open)

    @property
    def method(self) -> str:
        return self.provenance.method

    @property
    def confidence(self) -> float | None:
        """The method's own estimate of its mean Dice on this case. None if it makes none, or after an edit."""
        is_stale = self.provenance.refined is not None or self.has_edited_tissues
        return None if is_stale else self.provenance.confidence

    @property
    def preparation(self) -> tuple[str, ...]:
        """Sentences that say what was done to the scans before the method saw them."""
        return self.provenance.preparation

    @property
    def reading(self) -> str:
        """The words that follow "read as", if it was read from a file or a node. They say which labels count."""
        reading = self.provenance.reading
        return reading.describe(self.regions) if reading else ""

    def labels(self, convention: Convention | str | None = None) -> Volume:
        """
        The result as a label image. Refuses a convention that has no value for its resection cavity.

        By default 1 is necrotic or non-enhancing core, 2 edema, 3 enhancing tumour and 4 the cavity.
        """
        convention = Convention(convention or self.convention)
        labels = convention.from_tissues(self.tissues.array)
        if cavity := self.cavity:
            if convention is not Convention.BRATS_2024:
                raise InputError(f"{convention} has no label for the {cavity.name}. Use brats2024, or .seg.nrrd.")
            labels[cavity.box][cavity.voxels] = CAVITY_LABEL
        return replace(self.tissues, array=labels)

    @property
    def convention(self) -> Convention:
        """The one that numbers the labels unless another is asked for."""
        return Convention.BRATS_2024 if self.cavity else Convention.BRATS_2023

    @property
    def cavity(self) -> UserSegment | None:
        """The resection cavity, which is among the `user_segments`."""
        return next((own for own in self.user_segments if own.is_cavity and own.voxels.any()), None)

    @property
    def superpixels(self) -> Volume | None:
        """The superpixels' numbers (0 for none), if the method has them and they were asked for."""
        return self.extras.get("superpixels")

    @property
    def names(self) -> dict[Tissue, str]:
        """The meaning of each default label that this result can hold."""
        return tissue_names(self.regions)

    def volume_ml_of(self, segment: UserSegment) -> float:
        return int(segment.voxels.sum()) * self.tissues.voxel_mm3 / 1000

    @property
    def volumes_ml(self) -> dict[Region, float]:
        tumour, voxel_ml = self.tissues.array[boxes.occupied(self.tissues.array)], self.tissues.voxel_mm3 / 1000
        return {region: int(np.count_nonzero(region.mask(tumour))) * voxel_ml for region in self.regions}
