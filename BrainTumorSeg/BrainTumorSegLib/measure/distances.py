"""
Hausdorff distances between the surfaces of two masks, as BraTS 2023 measures them.

A surface is cut as by marching cubes, into one element for each 2 x 2 x 2 block of voxels that it crosses. A block's
code has bit ``4 k + 2 j + i`` set where its voxel ``[k, j, i]`` is inside the mask.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..core import boxes

Edge = tuple[int, int]
"""Two neighbouring corners of a block, the one inside first. The surface crosses it half-way."""

PENALTY_MM = 374.0
"""The distance to an empty mask."""

_AXIS_BITS = (4, 2, 1)
_REACH = 3  # voxels; most of a surface is this near the other, where looking around beats a search tree


class SurfaceDistances(NamedTuple):
    hausdorff: float
    hd95: float


def surface_distances(prediction: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...]) -> SurfaceDistances:
    """Of the two directions, the larger maximum and the larger 95th percentile by area, in mm."""
    box = boxes.around(prediction | truth)
    if box is None:
        return SurfaceDistances(0.0, 0.0)
    if not (prediction[box].any() and truth[box].any()):
        return SurfaceDistances(PENALTY_MM, PENALTY_MM)
    first, second = (_Surface(boxes.padded(mask, box, _REACH + 1), spacing) for mask in (prediction, truth))
    return SurfaceDistances(*map(max, first.distances_to(second), second.distances_to(first)))


class _Surface:
    """The surface elements of a mask that has an empty margin."""

    def __init__(self, mask: np.ndarray, spacing: tuple[float, ...]) -> None:
        codes = mask.view(np.uint8)
        codes = codes[:, :, :-1] + codes[:, :, 1:] * np.uint8(2)
        codes = codes[:, :-1] + codes[:, 1:] * np.uint8(4)
        codes = codes[:-1] + codes[1:] * np.uint8(16)
        self.spacing = spacing
        self.shape = codes.shape
        self.occupied = ((codes != 0) & (codes != 255)).ravel()
        self.indices = np.flatnonzero(self.occupied)
        self.areas = element_areas(spacing)[codes.ravel()[self.indices]]

    def distances_to(self, other: "_Surface") -> SurfaceDistances:
        distances = other._distances_from(self.indices)
        order = distances.argsort()
        covered = self.areas[order].cumsum()
        at_95 = np.searchsorted(covered, 0.95 * covered[-1])
        return SurfaceDistances(float(distances[order[-1]]), float(distances[order[at_95]]))

    def _distances_from(self, indices: np.ndarray) -> np.ndarray:
        distances = np.empty(len(indices))
        waiting = np.arange(len(indices))
        for distance, steps in _shells(self.spacing):
            found = self.occupied[(steps @ boxes.strides(self.shape))[:, None] + indices[waiting]].any(axis=0)
            distances[waiting[found]] = distance
            waiting = waiting[~found]
        if len(waiting):
            tree = KDTree(self._millimetres(self.indices), leafsize=32, balanced_tree=False, compact_nodes=False)
            distances[waiting] = tree.query(self._millimetres(indices[waiting]))[0]
        return distances

    def _millimetres(self, indices: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(indices, self.shape)) * self.spacing


@lru_cache(maxsize=16)
def _shells(spacing: tuple[float, ...]) -> list[tuple[float, np.ndarray]]:
    """The steps to the voxels within reach, grouped by their length in mm, shortest first."""
    steps = np.indices((2 * _REACH + 1,) * 3).reshape(3, -1).T - _REACH
    lengths = np.linalg.norm(steps * spacing, axis=1)
    return [(length, steps[lengths == length]) for length in np.unique(lengths[lengths <= _REACH * min(spacing)])]


@lru_cache(maxsize=16)
def element_areas(spacing: tuple[float, ...]) -> np.ndarray:
    """The area in mm² of the surface within a block, by the block's code."""
    codes, normals = _triangles()
    stretch = np.prod(spacing) / np.array(spacing)
    return np.bincount(codes, np.linalg.norm(normals * stretch, axis=1), minlength=256)


@cache
def _triangles() -> tuple[np.ndarray, np.ndarray]:
    """Every code's triangles in a unit block: the code, and the normal, which is as long as the area is large."""
    codes, normals = [], []
    for code in range(1, 128):
        # The surface wraps whichever corners are fewer, so a code and its complement share it.
        fewer = code if code.bit_count() <= 4 else 255 - code
        for polygon in _polygons({corner for corner in range(8) if fewer >> corner & 1}):
            for normal in _triangle_normals(polygon):
                codes += [code, 255 - code]
                normals += [normal, normal]
    return np.array(codes), np.array(normals)


def _polygons(inside: set[int]) -> Iterator[np.ndarray]:
    """The closed polygons that part these corners from the others."""
    crossed = {(corner, corner ^ bit) for corner in inside for bit in _AXIS_BITS if corner ^ bit not in inside}
    while crossed:
        polygon = [min(crossed)]
        while following := [edge for edge in _next_edges(polygon[-1], inside) if edge not in polygon]:
            polygon.append(following[0])
        crossed -= set(polygon)
        yield np.array([[(bool(a & bit) + bool(b & bit)) / 2 for bit in _AXIS_BITS] for a, b in polygon])


def _next_edges(edge: Edge, inside: set[int]) -> Iterator[Edge]:
    """Where the surface leaves each of the two faces that meet at a crossed edge."""
    inner, outer = edge
    for bit in _AXIS_BITS:
        if bit == inner ^ outer:
            continue
        if inner ^ bit not in inside:
            yield inner, inner ^ bit
        elif outer ^ bit not in inside:
            yield inner ^ bit, outer ^ bit
        else:
            yield outer ^ bit, outer


def _triangle_normals(polygon: np.ndarray) -> np.ndarray:
    """The normals of a polygon's triangles. Of the ways to cut a bent one, marching cubes takes the largest."""
    count = len(polygon)
    spokes = polygon[(np.arange(count)[:, None] + np.arange(1, count)) % count] - polygon[:, None]
    fans = np.cross(spokes[:, :-1], spokes[:, 1:]) / 2
    return fans[np.linalg.norm(fans, axis=2).sum(axis=1).argmax()]
