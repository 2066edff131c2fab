"""One sequence of a brain as the paper sees it: axial slices of 8-bit range on a black background."""

from dataclasses import dataclass

import numpy as np

from ...core.brain import Brain
from .features.fractal import otsu_thresholds
from .features.partition import BACKGROUND_BELOW, WHITE
from .features.symmetry import Midline, tumour_indices

DARKEST, BRIGHTEST = -5.0, 9.0  # in a `Brain`'s units: fluid on FLAIR, and fluid on T2
_SURVEYED = slice(None, None, 4)


@dataclass(frozen=True, eq=False)
class Scan:
    """
    Attributes
    ----------
    midline, thresholds
        Found once for the whole brain, so that neighbouring slices are treated alike.
    """

    brain: Brain
    image: np.ndarray
    midline: Midline
    thresholds: np.ndarray

    @classmethod
    def of(cls, brain: Brain) -> "Scan":
        """For a brain with one sequence."""
        (image,) = brain.images.values()
        survey = _grey(image[_SURVEYED], brain.mask[_SURVEYED])
        return cls(brain, image, Midline.of(survey), otsu_thresholds(survey[survey > 0]))

    @property
    def mask(self) -> np.ndarray:
        return self.brain.mask

    def grey(self, index: int) -> np.ndarray:
        return _grey(self.image[index], self.mask[index])

    def indices(self, index: int) -> np.ndarray:
        """A slice's tumour area ratio and boundary complexity."""
        return tumour_indices(self.midline.corrected(self.grey(index)))


def median_slice(tumour: np.ndarray) -> int:
    """The paper's slice: half of the tumour's voxels lie at or below it, and half at or above."""
    below = np.count_nonzero(tumour, axis=(1, 2)).cumsum()
    return int(np.searchsorted(below, below[-1] / 2))


def _grey(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return ((image - DARKEST) * (WHITE / (BRIGHTEST - DARKEST))).clip(2 * BACKGROUND_BELOW, WHITE) * mask
