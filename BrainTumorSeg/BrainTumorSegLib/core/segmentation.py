"""What segmenting a study gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import boxes
from .labels import Convention, Region, Tissue, tissue_names
from .places import Place
from .sequences import MriSequence
from .study import Study
from .volume import Volume

_USER_COLOUR = (0.35, 0.65, 1.0)


@dataclass(frozen=True, eq=False)
class UserSegment:
    """A named segment, such as a cavity: the `voxels` in a `box` of the labels' grid. `colour` is RGB to 1."""

    name: str
    box: boxes.Box
    voxels: np.ndarray
    colour: tuple[float, ...] = _USER_COLOUR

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

    def labels(self, convention: Convention | str = Convention.BRATS_2023) -> Volume:
        """The result as a label image; by default 1 is necrotic or non-enhancing core, 2 edema and 3 enhancing."""
        return replace(self.tissues, array=Convention(convention).from_tissues(self.tissues.array))

    @property
    def superpixels(self) -> Volume | None:
        """The superpixels' numbers (0 for none), if the method has them and they were asked for."""
        return self.extras.get("superpixels")

    @property
    def names(self) -> dict[Tissue, str]:
        """The meaning of each default label that this result can hold."""
        return tissue_names(self.regions)

    @property
    def volumes_ml(self) -> dict[Region, float]:
        voxel_ml = self.tissues.voxel_mm3 / 1000
        return {region: int(np.count_nonzero(region.mask(self.tissues.array))) * voxel_ml for region in self.regions}
