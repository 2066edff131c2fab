"""Correcting the bias field: a coil's uneven sensitivity across the brain."""

from itertools import combinations_with_replacement

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from .normalisation import quantiles

_TOLERANCES = (0.6, 0.4, 0.3, 0.2, 0.2, 0.2)  # in the logarithm; what departs further from the fit is fluid or tumour
_KNOTS = 12

_DARKEST = {MriSequence.T1: 0.52, MriSequence.T1C: 0.52, MriSequence.T2: 0.66, MriSequence.FLAIR: 0.42}
"""The 2nd percentile within a usual brain, over its median."""


def correct_bias_field(
    image: np.ndarray, sequence: MriSequence, *, points: np.ndarray, values: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """
    Divide an image by the smooth field that brings it closest to the template.

    The field's logarithm is only quadratic, so that it cannot follow a tumour. A scan may come with an offset, so the
    value of no signal is estimated from the brain too.

    Parameters
    ----------
    image, sequence
        A scan on the working grid, which is changed in place, and what kind of scan it is.
    points
        The flat indices of the voxels to fit the field to.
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
    last_voxel = np.array(image.shape)[:, None] - 1
    terms = _terms(voxels / last_voxel)
    fitted = np.median(log_ratios)
    for tolerance in _TOLERANCES:
        biweights = (1 - ((log_ratios - fitted) / tolerance) ** 2).clip(0) ** 2
        weighted = terms * biweights
        coefficients = np.linalg.lstsq(weighted @ terms.T, weighted @ log_ratios)[0]
        fitted = coefficients @ terms

    knots = np.indices((_KNOTS,) * 3).reshape(3, -1) / (_KNOTS - 1)
    log_field = (coefficients @ _terms(knots)).clip(fitted.min() - 0.1, fitted.max() + 0.1)
    gain = np.exp(-log_field).reshape((_KNOTS,) * 3)
    to_voxels = [separable.interpolation_matrix(np.linspace(0, _KNOTS - 1, side), _KNOTS) for side in image.shape]
    image -= zero
    image *= separable.apply(gain, to_voxels)
    return image, (values - zero) * np.exp(-fitted)


def _terms(places: np.ndarray) -> np.ndarray:
    factors = [np.ones(places.shape[1]), *(2 * places - 1)]
    return np.array([first * second for first, second in combinations_with_replacement(factors, 2)])
