"""How many superpixels a slice should have: found by search where the tumour is known, and predicted elsewhere."""

from functools import cache

import numpy as np

from ...core import boxes
from ...measure.overlap import dice
from ..classifiers.forest import Forest
from .features.partition import slic0
from .features.symmetry import SLICE_SIDE

COUNTS = np.arange(10, 451, 10)

_PURE = 0.9
_SMOOTHED_OVER = 5
_AS_GOOD = 0.05


def side_for(count: float) -> int:
    """The distance between seeds, in whole pixels, that puts this many on one of the paper's slices."""
    return round(SLICE_SIDE / np.sqrt(count))


def window_around(region: np.ndarray, margin: int) -> boxes.Box:
    """The rows and columns of a slice's region, which must not be empty, and a margin."""
    box = boxes.around(region[None])
    assert box is not None
    return boxes.grown(box[1:], margin, region.shape)


def dice_by_count(grey: np.ndarray, tumour: np.ndarray) -> np.ndarray:
    """For each of `COUNTS`, how well the superpixels that are over nine tenths tumour make up the tumour."""

    @cache
    def dice_at(side: int) -> float:
        window = window_around(tumour, side)
        superpixels = slic0(grey[window], side)
        return dice(superpixels.painted(superpixels.means(tumour[window]) > _PURE), tumour[window])

    return np.array([dice_at(side_for(count)) for count in COUNTS.tolist()])


def best_count(dices: np.ndarray) -> int:
    """The middle of the first stretch of counts that do about as well as any."""
    smooth = np.convolve(np.pad(dices, _SMOOTHED_OVER // 2, "edge"), np.ones(_SMOOTHED_OVER), "valid") / _SMOOTHED_OVER
    good = np.append(smooth >= smooth.max() - _AS_GOOD, False)
    first = good.argmax()
    return int(COUNTS[first + (good[first:].argmin() - 1) // 2])


def fit_count_forest(indices: np.ndarray, counts: np.ndarray, *, seed: int) -> Forest:
    """From slices' tumour indices, (slices, 2), to their best counts."""
    from sklearn.ensemble import RandomForestRegressor

    return Forest.from_sklearn(RandomForestRegressor(5, min_samples_split=5, random_state=seed).fit(indices, counts))
