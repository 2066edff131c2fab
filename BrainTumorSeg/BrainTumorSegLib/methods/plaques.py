"""Telling scattered white-matter lesions, as of multiple sclerosis, from a small tumour."""

import numpy as np

from ..core.boxes import Box
from ..core.brain import Brain
from ..core.components import label_components
from ..core.labels import Region
from ..core.separable import blur, halve
from ..core.sequences import MriSequence

_VOXEL_MM = 2
_LARGEST_OUTLINE_MM3 = 12_000
_CONTRAST = 2.5  # over the surroundings, in normalised intensity
_SMALLEST_PLAQUE_MM3 = 40
_FEWEST_PLAQUES, _FEWEST_ON_A_SIDE = 8, 3
_LEAST_LOAD = 0.25  # of the outline's volume: a tumour dwarfs the spots that age brings
_MIDLINE_MM = 6


def is_among_plaques(tissues: np.ndarray, box: Box, brain: Brain) -> bool:
    """
    Whether an outline is small and does not enhance, and the FLAIR shows many other lesions on both sides.

    Parameters
    ----------
    tissues, box
        The outline, and the box of the working grid that it covers.
    brain
        The scans on the whole working grid.
    """
    outlined_mm3 = np.count_nonzero(tissues)
    is_small = 0 < outlined_mm3 < _LARGEST_OUTLINE_MM3
    if not is_small or Region.ENHANCING.mask(tissues).any() or MriSequence.FLAIR not in brain.images:
        return False
    outline = np.zeros(brain.shape, np.uint8)
    outline[box] = tissues > 0
    sizes_mm3, to_left_mm = _plaques(brain.at(_VOXEL_MM), beside=halve(outline) > 0)
    right, left = np.count_nonzero(to_left_mm < -_MIDLINE_MM), np.count_nonzero(to_left_mm > _MIDLINE_MM)
    are_many = right + left >= _FEWEST_PLAQUES and min(right, left) >= _FEWEST_ON_A_SIDE
    return bool(are_many and sizes_mm3.sum() >= _LEAST_LOAD * outlined_mm3)


def _plaques(brain: Brain, beside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each deep, bright spot that lies clear of a mask, and how far it is to the left of the midline."""
    flair = brain.images[MriSequence.FLAIR]
    contrast = blur(flair, 0.5) - blur(flair.clip(-1, 2), 3)
    is_deep = blur(brain.mask, 4) > 0.97
    spots = (contrast > _CONTRAST) & (flair > 2) & is_deep & (blur(beside, 1.5) < 0.02)
    numbers = label_components(spots)[0][spots]

    sizes = np.bincount(numbers)
    to_left_mm = (np.nonzero(spots)[2] - (brain.shape[2] - 1) / 2) * _VOXEL_MM
    centres = np.bincount(numbers, to_left_mm) / np.maximum(sizes, 1)
    is_plaque = sizes * _VOXEL_MM**3 >= _SMALLEST_PLAQUE_MM3
    return sizes[is_plaque] * _VOXEL_MM**3, centres[is_plaque]
