"""
Correcting the bias field: a coil's uneven sensitivity across the brain.

Even a quadratic field can follow a large tumour. But a tumour has an edge, and a field has none. So the field is first
fitted to the differences between nearby points, among which a tumour's edge is an outlier. What then stands out as a
mass is left out, and the field is fitted to the brightness of the rest.
"""

from itertools import combinations_with_replacement

import numpy as np

from ..core import separable
from ..core.boxes import Shape
from ..core.sequences import MriSequence
from .normalisation import quantiles

# Tolerances are in the logarithm. What departs further from a fit does not count in it.
_DIFFERENCE_TOLERANCES = (0.4, 0.2, 0.15, 0.15)
_BRIGHTNESS_TOLERANCES = (0.3,) * 5
_OVERRELAXATION = 1.8  # under narrow tolerances, each step of the fit goes only about half of the way
_LATTICE_MM = 4  # of `interior_points`
_PAIR_STEPS = 5  # between the points of a pair, on that lattice
_ABNORMAL = 0.75  # interquartile ranges from the fit
_KNOTS = 12

_DARKEST = {MriSequence.T1: 0.52, MriSequence.T1C: 0.52, MriSequence.T2: 0.66, MriSequence.FLAIR: 0.42}
"""The 2nd percentile within a usual brain, over its median."""
_TUMOUR_SIGN = {MriSequence.T1: -1, MriSequence.T1C: -1, MriSequence.T2: 1, MriSequence.FLAIR: 1}
"""Whether most of a tumour is darker or brighter than the brain."""


def correct_bias_field(
    image: np.ndarray, sequence: MriSequence, *, points: np.ndarray, values: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """
    Divide an image by the smooth field that brings its healthy tissue closest to the template.

    A scan may come with an offset, so the value of no signal is estimated from the brain too.

    Parameters
    ----------
    image, sequence
        A scan on the working grid, which is changed in place, and what kind of scan it is.
    points
        The flat indices of the voxels to fit the field to: all or some of the brain's `interior_points`.
    values, expected
        The image's and the template's values at those voxels.

    Returns
    -------
    The corrected image, and the corrected `values`.
    """
    dark, median = quantiles(values, (0.02, 0.5))
    zero = np.float32(median - (median - dark) / (1 - _DARKEST[sequence]))
    relative = (values - zero) / (median - zero)
    log_ratios = np.log(relative.clip(0.05) / expected.clip(0.8, 1.1))

    voxels = np.array(np.unravel_index(points, image.shape))
    terms = _terms(voxels / (np.array(image.shape)[:, None] - 1))
    coefficients = _fit_field(log_ratios, terms, _Lattice(voxels // _LATTICE_MM), _TUMOUR_SIGN[sequence])
    fitted = coefficients @ terms

    image -= zero
    image *= _gain(coefficients, image.shape, limits=(fitted.min() - 0.1, fitted.max() + 0.1))
    return image, (values - zero) * np.exp(-fitted)


class _Lattice:
    """The points of the fit as cells of a coarse grid, on which they have neighbours."""

    def __init__(self, cells: np.ndarray) -> None:
        cells = cells - cells.min(axis=1, keepdims=True)
        self._shape = tuple(cells.max(axis=1) + 1)
        self._cells = np.ravel_multi_index(cells, self._shape)
        self._density = self._blurred(np.ones(cells.shape[1], bool), 1.2)

    def pairs(self) -> np.ndarray:
        """(2, count): the numbers of the points that lie `_PAIR_STEPS` apart along an axis."""
        numbers = np.full(self._shape, -1)
        numbers.put(self._cells, np.arange(len(self._cells)))
        pairs = []
        for axis in range(3):
            layers = np.moveaxis(numbers, axis, 0)
            first, second = layers[:-_PAIR_STEPS], layers[_PAIR_STEPS:]
            both = (first >= 0) & (second >= 0)
            pairs.append([first[both], second[both]])
        return np.concatenate(pairs, axis=1)

    def near_masses(self, abnormal: np.ndarray) -> np.ndarray:
        """Which points lie in or beside a mass of abnormal ones. The cortex and the sulci are too thin to be one."""
        masses = self._blurred(abnormal, 1.2) > 0.5 * self._density
        return self._blurred(masses, 1.5) > 0.15

    def _blurred(self, chosen: np.ndarray, sigma: float) -> np.ndarray:
        grid = np.zeros(self._shape, np.float32)
        grid.put(self._cells, chosen)
        return separable.blur(grid, sigma).take(self._cells)


def _fit_field(log_ratios: np.ndarray, terms: np.ndarray, lattice: _Lattice, tumour_sign: int) -> np.ndarray:
    """
    Fit the coefficients of the field's logarithm.

    Parameters
    ----------
    log_ratios, terms
        At each point, the logarithm of the scan over the template, and the quadratic's terms.
    lattice
        The same points.
    tumour_sign
        1 if a tumour is bright in this scan, and -1 if it is dark.
    """
    first, second = lattice.pairs()
    slopes = terms.take(first, axis=1) - terms.take(second, axis=1)
    differences = log_ratios[first] - log_ratios[second]
    coefficients = _robust_step(slopes, differences, _DIFFERENCE_TOLERANCES[0])
    for tolerance in _DIFFERENCE_TOLERANCES[1:]:
        coefficients += _OVERRELAXATION * _robust_step(slopes, differences - coefficients @ slopes, tolerance)
    coefficients[0] = np.median(log_ratios - coefficients @ terms)  # which differences cannot tell

    healthy = np.ones(len(log_ratios), bool)
    for tolerance in _BRIGHTNESS_TOLERANCES:
        residuals = log_ratios - coefficients @ terms
        low, median, high = quantiles(residuals[healthy], (0.25, 0.5, 0.75))
        healthy = ~lattice.near_masses(tumour_sign * (residuals - median) > _ABNORMAL * (high - low))
        if not healthy.any():
            break
        coefficients += _robust_step(terms.compress(healthy, axis=1), residuals[healthy], tolerance)
    return coefficients


def _robust_step(terms: np.ndarray, residuals: np.ndarray, tolerance: float) -> np.ndarray:
    """The change of the coefficients that fits the residuals best, under Tukey's biweight."""
    weighted = terms * (1 - (residuals / tolerance) ** 2).clip(0) ** 2
    return np.linalg.lstsq(weighted @ terms.T, weighted @ residuals)[0].astype(np.float32)


def _gain(coefficients: np.ndarray, shape: Shape, limits: tuple[float, float]) -> np.ndarray:
    """One over the field, at every voxel. Its logarithm is kept within `limits`, since it is extrapolated."""
    knots = np.indices((_KNOTS,) * 3).reshape(3, -1) / (_KNOTS - 1)
    gain = np.exp(-(coefficients @ _terms(knots)).clip(*limits)).reshape((_KNOTS,) * 3)
    to_voxels = [separable.interpolation_matrix(np.linspace(0, _KNOTS - 1, side), _KNOTS) for side in shape]
    return separable.apply(gain, to_voxels)


def _terms(places: np.ndarray) -> np.ndarray:
    """(10, points): the terms of a quadratic, the constant first, at places from 0 to 1 along each axis."""
    factors = [np.ones(places.shape[1]), *(2 * places - 1)]
    return np.array([first * second for first, second in combinations_with_replacement(factors, 2)], np.float32)
