"""What segmenting a study gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import boxes
from .errors import InputError
from .labels import CAVITY_LABEL, Convention, Region, Tissue, tissue_names
from .papers import title_of
from .places import Place
from .sequences import MriSequence
from .study import Study
from .volume import Volume

CAVITY = "resection cavity"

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

    def mask(self, shape: boxes.Shape) -> np.ndarray:
        mask = np.zeros(shape, bool)
        mask[self.box] = self.voxels
        return mask


@dataclass(frozen=True, eq=False)
class Segmentation:
    """
    Attributes
    ----------
    tissues
        `Tissue` values on the grid of the study's reference scan.
    regions
        The regions that the method could tell from the scans that it had.
    notes
        Sentences for the user: what could not be told and why, or that no tumour was found.
    doubts
        Sentences that say why this result may be poor. Empty if nothing suggests that.
    places
        What looks suspicious but was not outlined, most suspicious first.
    confidence
        The method's own estimate of its mean Dice on this case, if it makes one.
    probabilities
        Each region's probability on the same grid, if it was asked for.
    extras
        By name, the further label images that the method makes, on the same grid, if they were asked for.
    model, inputs
        What the model says of its training, and the names of the scans that were used.
    preparation
        Sentences that say what was done to the scans before the method saw them.
    prepared
        The scans as the method saw them and the brain's mask, on one 1 mm grid, if they were asked for.
    user_segments
        What the user outlined beside the tumour. They count in no region, and go into every export.
    original_digest
        Of the tissues as the method made them, so that a file can say whether they were edited since.
    as_published
        Whether a paper's method ran in its published form, rather than as our hybrid.
    had_proposed_cavity
        Whether the program proposed a cavity, whatever has become of that.
    """

    tissues: Volume
    regions: tuple[Region, ...]
    method: str
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    confidence: float | None = None
    probabilities: Mapping[Region, Volume] = field(default_factory=dict)
    extras: Mapping[str, Volume] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[MriSequence, str] = field(default_factory=dict)
    preparation: tuple[str, ...] = ()
    prepared: Study | None = None
    places: tuple[Place, ...] = ()
    user_segments: tuple[UserSegment, ...] = ()
    original_digest: str | None = None
    as_published: bool = False
    had_proposed_cavity: bool = False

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
    def has_edited_segments(self) -> bool:
        """Whether a person added, changed or erased any of the `user_segments`."""
        return not all(own.is_proposed for own in self.user_segments) or (self.had_proposed_cavity and not self.cavity)

    @property
    def method_title(self) -> str:
        """The method with its form, as in "voxel-forest hybrid"."""
        return title_of(self.method, self.as_published)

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
