"""
The brain's surface in a head with skull.

Each point of the template's surface is drawn to the edge that the scans show, first together with a wide patch around
it and then with ever smaller ones. Where no edge shows, the template's shape remains.
"""

from collections.abc import Mapping

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from ..core.volume import Volume
from .edges import OFFSETS, STEPS, Rays, edges, pulls, ramp, show_skull
from .scan import Scan, transformed, values_at
from .template import GRID, VOXEL_MM, Template

_ROUNDS = ((5, 16), (4, 12), (4, 8), (3, 8), (3, 6), (3, 6), (2.5, 5), (2.5, 5))
"""How far a point looks for the edge, and how wide a patch moves with it, as standard deviations in mm."""

_BASE_REACH_MM = 6  # how far the brain may bulge towards the face
_FAT = (1.3, 1.7)
_MARGIN_MM = 0.3
_PATCHES = tuple(length // 2 for length in GRID.shape)


def find_brain(scans: Mapping[MriSequence, Scan], template: Template, to_ras: np.ndarray) -> Volume:
    """Values that pass one half at the brain's surface, from aligned scans in which the brain's median is 1."""
    rays = Rays.of(template)
    evidence = _joint_edges(scans, rays, rays.points(to_ras))
    evidence *= np.exp(-0.5 * rays.at_base[:, None] * (OFFSETS.clip(0) / _BASE_REACH_MM) ** 2)
    shifts, cells = np.zeros(len(evidence)), _cells(rays.feet)
    for reach, width in _ROUNDS:
        away, clarity = pulls(evidence, shifts, reach)
        shifts += _local_means(away, 0.05 + clarity, cells, width).take(cells)
    found = rays.feet + shifts[:, None] * rays.normals
    heights = np.nan_to_num(values_at(Volume(template.height, GRID.ijk_to_ras), found))
    lift = _local_means(heights, np.ones(len(found)), _cells(found), 3)
    return Volume(0.5 - (template.height - separable.enlarge(lift, 2) - _MARGIN_MM) / 4, to_ras @ GRID.ijk_to_ras)


def _joint_edges(scans: Mapping[MriSequence, Scan], rays: Rays, points: np.ndarray) -> np.ndarray:
    directions = points[:, 1] - points[:, 0]
    total, weights = np.zeros((len(points), len(OFFSETS))), np.full((len(points), 1), 0.05)
    for sequence, scan in scans.items():
        profiles = values_at(scan.image, points)
        skull = show_skull(profiles)
        if skull and sequence in (MriSequence.T1, MriSequence.T1C):
            profiles = _without_fat(profiles, rays)
        edge = edges(profiles, skull=skull)
        # Thick slices blur an edge that lies along them.
        sharpness = 1 / (1 + (directions @ scan.slice_normal / 3) ** 2)
        weight = (sharpness * np.isfinite(edge).mean(axis=1))[:, None]
        total += weight * np.nan_to_num(edge)
        weights += weight
    return total / weights


def _without_fat(profiles: np.ndarray, rays: Rays) -> np.ndarray:
    """The orbits' walls are too thin to show, so the fat behind them must end the brain. Tumour starts deeper."""
    bright = ramp(profiles, *_FAT)
    in_tumour = np.nan_to_num(bright[:, (STEPS >= -12) & (STEPS <= -7)]).min(axis=1)
    return profiles * (1 - (rays.at_base * (1 - in_tumour))[:, None] * ramp(STEPS, -6, -2) * bright)


def _cells(points: np.ndarray) -> np.ndarray:
    """Flat indices on a grid half as fine as the template's."""
    indices = (transformed(np.linalg.inv(GRID.ijk_to_ras), points)[:, ::-1] + 0.5) // 2
    return np.ravel_multi_index(tuple(indices.astype(int).T), _PATCHES, mode="clip")


def _local_means(values: np.ndarray, weights: np.ndarray, cells: np.ndarray, width_mm: float) -> np.ndarray:
    """On that grid, the weighted mean of the values nearby, and a wider mean far from all of them."""
    sigma = width_mm / (2 * VOXEL_MM)
    sums = [np.bincount(cells, part, np.prod(_PATCHES)).reshape(_PATCHES) for part in (values * weights, weights)]
    above, below = (separable.blur(part, sigma) + 1e-3 * separable.blur(part, 4 * sigma) for part in sums)
    return above / (below + 1e-9)
