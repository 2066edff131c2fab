"""Hausdorff distances between the surfaces of two masks, as BraTS 2023 measures them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..core import boxes
from .surface_elements import block_codes, element_areas

PENALTY_MM = 374.0
"""The distance to an empty mask."""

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
        codes = block_codes(mask)
        self.spacing = spacing
        self.shape = codes.shape
        self.occupied = ((codes != 0) & (codes != 255)).ravel()
        self.places = np.flatnonzero(self.occupied)
        self.areas = element_areas(spacing)[codes.ravel()[self.places]]

    def distances_to(self, other: "_Surface") -> SurfaceDistances:
        distances = other._distances_from(self.places)
        order = distances.argsort()
        covered = self.areas[order].cumsum()
        at_95 = np.searchsorted(covered, 0.95 * covered[-1])
        return SurfaceDistances(float(distances[order[-1]]), float(distances[order[at_95]]))

    def _distances_from(self, places: np.ndarray) -> np.ndarray:
        distances = np.empty(len(places))
        waiting = np.arange(len(places))
        strides = (self.shape[1] * self.shape[2], self.shape[2], 1)
        for distance, steps in _shells(self.spacing):
            found = self.occupied[(steps @ strides)[:, None] + places[waiting]].any(axis=0)
            distances[waiting[found]] = distance
            waiting = waiting[~found]
        if len(waiting):
            tree = KDTree(self._millimetres(self.places), leafsize=32, balanced_tree=False, compact_nodes=False)
            distances[waiting] = tree.query(self._millimetres(places[waiting]))[0]
        return distances

    def _millimetres(self, places: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(places, self.shape)) * self.spacing


@lru_cache(maxsize=16)
def _shells(spacing: tuple[float, ...]) -> list[tuple[float, np.ndarray]]:
    """The steps to the voxels within reach, grouped by their length in mm, shortest first."""
    steps = np.indices((2 * _REACH + 1,) * 3).reshape(3, -1).T - _REACH
    lengths = np.linalg.norm(steps * spacing, axis=1)
    return [(length, steps[lengths == length]) for length in np.unique(lengths[lengths <= _REACH * min(spacing)])]
