"""Mean, range and median of the cube around a voxel. Beyond the grid the image counts as zero."""

from itertools import product

import numpy as np

from ...core import boxes
from ...core.separable import cube_mean
from .points import Features, Points

SIZES = (3, 9, 15, 19)
_MEDIANS_AT_ONCE = 8192


def neighbourhood_names(name: str) -> list[str]:
    return [*(f"{name} {kind} {size}" for kind in ("mean", "range") for size in SIZES), f"{name} median 3"]


def neighbourhood(name: str, image: np.ndarray, points: Points) -> Features:
    means = [points.pick(cube_mean(image, size, points.box)) for size in SIZES]
    padded = boxes.padded(image, points.box, SIZES[-1] // 2)
    highest, lowest = (_cube_extremes(padded, points, extreme) for extreme in (np.maximum, np.minimum))
    ranges = [high - low for high, low in zip(highest, lowest, strict=True)]
    return dict(zip(neighbourhood_names(name), [*means, *ranges, _medians(image, points)], strict=True))


def _cube_extremes(padded: np.ndarray, points: Points, extreme: np.ufunc) -> list[np.ndarray]:
    """Each cube is covered by two overlapping smaller ones along each axis, so no size costs more than another."""
    size, values, results = 1, padded, []
    for wanted in SIZES:
        while size < wanted:
            shift = min(size, wanted - size)
            values = extreme(values[shift:], values[:-shift])
            values = extreme(values[:, shift:], values[:, :-shift])
            values = extreme(values[:, :, shift:], values[:, :, :-shift])
            size += shift
        results.append(values.take(points.indices_with_margin((SIZES[-1] - size) // 2)))
    return results


def _medians(image: np.ndarray, points: Points) -> np.ndarray:
    padded, centres = boxes.padded(image, points.box, 1), points.indices_with_margin(1)
    offsets = np.array(list(product((-1, 0, 1), repeat=3))) @ (np.array(padded.strides) // padded.itemsize)
    medians = np.empty(len(points), np.float32)
    for start in range(0, len(points), _MEDIANS_AT_ONCE):
        chunk = slice(start, start + _MEDIANS_AT_ONCE)
        medians[chunk] = np.sort(padded.take(centres[chunk, None] + offsets))[:, len(offsets) // 2]
    return medians
