"""
The phantom's grids, and shapes on them.

A shape is a field of depths: millimetres below its surface, negative outside. Shapes are drawn on a coarse grid of
2 mm, and interpolated to the fine one of 1 mm before they are cut, which keeps their edges sharp.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from scipy import ndimage

from ..core import boxes, separable

Xyz = tuple[float, float, float]
"""Millimetres to the left of the midline, behind the brain's middle, and above the lowest slice."""

Mesh = tuple[np.ndarray, ...]
"""The same three coordinates, for every voxel of the coarse grid."""

IJK_TO_RAS = np.array([[-1.0, 0, 0, 0], [0, -1, 0, 239], [0, 0, 1, 0], [0, 0, 0, 1]])
STEP = 2

_FULL_SHAPE = (155, 240, 240)
_HEAD = (slice(0, 152), slice(34, 222), slice(44, 196))
_COARSE_SHAPE = tuple(length // STEP for length in boxes.shape_of(_HEAD))


def coarse_points() -> Mesh:
    z, y, x = np.indices(_COARSE_SHAPE, np.float32) * STEP
    return x - x.mean(), y - y.mean(), z


def fine(field: np.ndarray) -> np.ndarray:
    return separable.enlarge(field, STEP)


def on_full_grid(head: np.ndarray) -> np.ndarray:
    full = np.zeros(_FULL_SHAPE, head.dtype)
    full[_HEAD] = head
    return full


def share(depth: np.ndarray, edge_mm: float = 1.3) -> np.ndarray:
    """How much of each voxel a shape fills."""
    return np.clip(depth / edge_mm + 0.5, 0, 1)


def noise(rng: np.random.Generator, size_mm: float) -> np.ndarray:
    """A smooth random field with unit spread and features of about this radius."""
    # Drawn with a margin, since a blur fades towards the edges, and no finer than it needs to be.
    sigma, factor = 1.25, size_mm / STEP / 1.25
    margin = int(3 * sigma) + 1
    counts = [int(length / factor) + 2 * margin + 2 for length in _COARSE_SHAPE]
    matrices = [
        separable.interpolation_matrix(np.arange(length) / factor + margin, count)
        @ separable.gaussian_matrix(count, sigma)
        for length, count in zip(_COARSE_SHAPE, counts, strict=True)
    ]
    field = separable.apply(rng.standard_normal(counts, np.float32), matrices)
    return (field - field.mean()) / field.std()


def distance_to_zero(field: np.ndarray) -> np.ndarray:
    """Roughly the signed distance to the sheets on which a smooth field is zero."""
    return field / np.sqrt(sum(slope**2 for slope in np.gradient(field, STEP)) + 1e-6)


def ellipsoid(points: Mesh, centre: Xyz, radii: Xyz) -> np.ndarray:
    squares = [((along - middle) / radius) ** 2 for along, middle, radius in zip(points, centre, radii, strict=True)]
    level = np.sqrt(sum(squares) + 1e-6)
    slope = np.sqrt(sum(square / radius**2 for square, radius in zip(squares, radii, strict=True)) + 1e-8)
    return (1 - level) * level / slope


def tube(points: Mesh, path: Sequence[tuple[Xyz, float]]) -> np.ndarray:
    """A tube through these places, each with its radius."""
    pieces = []
    for (start, first_radius), (end, last_radius) in pairwise(path):
        offsets = [along - at for along, at in zip(points, start, strict=True)]
        run = [to - at for at, to in zip(start, end, strict=True)]
        done = np.clip(sum(o * r for o, r in zip(offsets, run, strict=True)) / sum(r * r for r in run), 0, 1)
        distance = np.sqrt(sum((o - done * r) ** 2 for o, r in zip(offsets, run, strict=True)))
        pieces.append(first_radius + done * (last_radius - first_radius) - distance)
    return union(*pieces)


def union(*shapes: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, shapes)


def true_depth(shape: np.ndarray) -> np.ndarray:
    """A union's depths are right only near its surface: this mends those further in."""
    measured = ndimage.distance_transform_edt(shape > 0, STEP).astype(np.float32) - STEP
    return separable.blur(np.where(shape > 0, np.maximum(shape, measured), shape) + 99, 0.6) - 99
