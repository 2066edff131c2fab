"""Correcting the bias field: a coil's uneven sensitivity across the brain."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from .scan import HeadScan, transformed, values_at
from .template import GRID, Template
from .template_registration import weighted_fit

_DEPTH_MM = 5
_RADIUS_MM = 80
_TOLERANCE = 0.2  # in the logarithm; what departs further from the fit is fluid or tumour


def correct_bias_field(scan: HeadScan, sequence: MriSequence, template: Template, to_ras: np.ndarray) -> HeadScan:
    """
    The scan over a smooth field that brings it closest to the template, which also makes the brain's median about 1.

    The field's logarithm is only quadratic, so that it cannot follow a tumour.
    """
    chosen = template.height[::2, ::2, ::2] < -_DEPTH_MM
    points = transformed(GRID.ijk_to_ras, 2 * np.argwhere(chosen)[:, ::-1])
    values = values_at(scan.image, transformed(to_ras, points))
    seen = values > 0.1
    expected = template.images[sequence][::2, ::2, ::2][chosen][seen]
    ratios, terms = np.log(values[seen] / expected.clip(0.8, 1.1)), _terms(points[seen])
    errors = ratios - np.median(ratios)
    for tolerance in _TOLERANCE * np.array([3, 2, 1.5, 1, 1, 1]):
        weights = (1 - (errors / tolerance) ** 2).clip(0) ** 2
        fit = weighted_fit(terms, ratios, weights)
        errors = ratios - terms @ fit
    shape = scan.image.array.shape
    knots = np.stack(np.meshgrid(*(np.linspace(0, length - 1, 24) for length in shape), indexing="ij"), axis=-1)
    places = transformed(np.linalg.inv(to_ras) @ scan.image.ijk_to_ras, knots[..., ::-1])
    fitted = terms @ fit
    gain = np.exp(-(_terms(places) @ fit).clip(fitted.min() - 0.1, fitted.max() + 0.1))
    gain /= np.median(values[seen] / np.exp(fitted))
    gain = separable.apply(gain, [separable.interpolation_matrix(np.linspace(0, 23, length), 24) for length in shape])
    return replace(scan, image=replace(scan.image, array=scan.image.array * gain))


def _terms(points: np.ndarray) -> np.ndarray:
    factors = [1, *np.moveaxis(points / _RADIUS_MM, -1, 0)]
    products = [first * second for first, second in combinations_with_replacement(factors, 2)]
    return np.stack(np.broadcast_arrays(*products), axis=-1)
