"""Telling scattered white-matter lesions, as of multiple sclerosis, from a small tumour."""

import numpy as np

from ..core.brain import Brain
from ..core.components import label_components
from ..core.labels import Region
from ..core.separable import blur
from ..core.sequences import MriSequence

_VOXEL_MM = 2
_LARGEST_OUTLINE_MM3 = 12_000
_CONTRAST = 2.5  # over the surroundings, in normalised intensity
_SMALLEST_PLAQUE_MM3 = 40
_FEWEST_PLAQUES, _FEWEST_ON_A_SIDE = 8, 3
_MIDLINE_MM = 6


def is_among_plaques(tissues: np.ndarray, brain: Brain) -> bool:
    """Whether an outline is small and does not enhance, and the FLAIR shows many bright lesions on both sides."""
    is_small = 0 < np.count_nonzero(tissues) < _LARGEST_OUTLINE_MM3
    if not is_small or Region.ENHANCING.mask(tissues).any() or MriSequence.FLAIR not in brain.images:
        return False
    right, left = _plaque_counts(brain.at(_VOXEL_MM))
    return right + left >= _FEWEST_PLAQUES and min(right, left) >= _FEWEST_ON_A_SIDE


def _plaque_counts(brain: Brain) -> tuple[int, int]:
    """Count the bright spots deep in the right hemisphere, and in the left."""
    flair = brain.images[MriSequence.FLAIR]
    contrast = blur(flair, 0.5) - blur(flair.clip(-1, 2), 3)
    is_deep = blur(brain.mask, 4) > 0.97
    spots = (contrast > _CONTRAST) & (flair > 2) & is_deep
    numbers = label_components(spots)[0][spots]

    sizes = np.bincount(numbers)
    to_left_mm = (np.nonzero(spots)[2] - (brain.shape[2] - 1) / 2) * _VOXEL_MM
    centres = np.bincount(numbers, to_left_mm) / np.maximum(sizes, 1)
    centres = centres[sizes * _VOXEL_MM**3 >= _SMALLEST_PLAQUE_MM3]
    return int(np.count_nonzero(centres < -_MIDLINE_MM)), int(np.count_nonzero(centres > _MIDLINE_MM))
