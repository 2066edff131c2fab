"""
The brain's surface in a head with skull, or the brain mask that the user gave.

Going outwards, every sequence shows unbroken tissue, then a dark layer (fluid and bone, or in T2 bone alone), then the
scalp. Tumour counts as tissue however bright it is. Each point of the template's surface is drawn along its normal to
that edge, first with a wide patch around it and then with ever smaller ones. Where no edge shows, it stays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..core import boxes, separable
from ..core.errors import InputError
from ..core.sequences import MriSequence
from ..core.volume import Volume
from .foreground import find_foreground
from .grid import Grid, resample
from .scan import HeadScan, blurred, standard, transformed, values_at, whole_head
from .template import GRID, VOXEL_MM, Template

_ROUNDS = ((5, 16), (4, 12), (4, 8), (3, 8), (3, 6), (3, 6), (2.5, 5), (2.5, 5))
"""How far a point looks for the edge, and how wide a patch moves with it, as standard deviations in mm."""

_BASE_REACH_MM = 6  # how far the brain may bulge towards the face
_FAT = (1.3, 1.7)
_MARGIN_MM = 0.3
_PATCHES = tuple(length // 2 for length in GRID.shape)
REACH_MM = 16
OFFSETS = np.arange(-REACH_MM, REACH_MM + 1)
"""The steps along a ray at which an edge can be found."""

_SOLID_MM = 9  # more than a scalp or a skull's marrow is thick
_SKULL_MM = 20  # the scalp is never further from the brain
_DARK, _PALEST_BONE = 0.3, 0.55
_TRUST = 8

STEPS = np.arange(-REACH_MM - _SOLID_MM, REACH_MM + _SKULL_MM + 1)
"""The steps along a ray at which a scan is read."""
_LITRES = (0.3, 2.6)
_LEAST_SHOWN, _MOST_IN_AIR = 0.25, 0.02


def extract_brain(scans: Mapping[MriSequence, HeadScan], template: Template, to_ras: np.ndarray) -> Volume:
    """Values that pass one half at the brain's surface, from aligned scans in which the brain's median is 1."""
    rays = Rays.of(template)
    evidence = _joint_edges(scans, rays, rays.points(to_ras))
    evidence *= np.exp(-0.5 * rays.at_base[:, None] * (OFFSETS.clip(0) / _BASE_REACH_MM) ** 2)
    shifts, cells = np.zeros(len(evidence)), _cells(rays.origins)
    for reach, width in _ROUNDS:
        away, clarity = edge_offsets(evidence, shifts, reach)
        shifts += _local_means(away, 0.05 + clarity, cells, width).take(cells)
    found = rays.origins + shifts[:, None] * rays.normals
    heights = np.nan_to_num(values_at(Volume(template.height, GRID.ijk_to_ras), found))
    lift = _local_means(heights, np.ones(len(found)), _cells(found), 3)
    return Volume(0.5 - (template.height - separable.enlarge(lift, 2) - _MARGIN_MM) / 4, to_ras @ GRID.ijk_to_ras)


def _joint_edges(scans: Mapping[MriSequence, HeadScan], rays: "Rays", points: np.ndarray) -> np.ndarray:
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


def _without_fat(profiles: np.ndarray, rays: "Rays") -> np.ndarray:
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


@dataclass(frozen=True, eq=False)
class Rays:
    """Points of the template's surface about 4 mm apart, and the outward normals there."""

    origins: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, template: Template) -> "Rays":
        height = separable.halve(template.height) / 8
        indices = np.argwhere(np.abs(height) < 1.1 * VOXEL_MM)
        slopes = np.array(np.gradient(separable.blur(height - height.max(), 0.8)))[:, *indices.T]
        normals = slopes.T[:, ::-1] @ GRID.ijk_to_ras[:3, :3].T
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6
        centres = transformed(GRID.ijk_to_ras, 2 * indices[:, ::-1] + 0.5)
        return cls(centres - height[*indices.T][:, None] * normals, normals)

    @property
    def at_base(self) -> np.ndarray:
        """From 0 to 1: whether a ray leaves through the thin floor of the skull, towards the orbits and the face."""
        return ramp(-self.origins[:, 2], -5, 10) * ramp(self.origins[:, 1], -15, 5)

    def every(self, step: int) -> "Rays":
        return Rays(self.origins[::step], self.normals[::step])

    def points(self, to_ras: np.ndarray) -> np.ndarray:
        """Where to read a scan for `edges`: one row a ray."""
        return transformed(to_ras, self.origins)[:, None] + STEPS[:, None] * (self.normals @ to_ras[:3, :3].T)[:, None]


def edges(profiles: np.ndarray, *, skull: bool = True) -> np.ndarray:
    """How surely the brain ends at each of the `OFFSETS`, from 0 to 1, or NaN out of view. Brain tissue is about 1."""
    profiles = np.ascontiguousarray(profiles.T)
    dark = _darkness(profiles)
    tissue = ramp(profiles, dark, dark + 0.65 * (1 - dark))
    before, after = _around(tissue, -_SOLID_MM, -1), _around(tissue, 1, 4)
    solid = (before.mean(axis=0) + before.min(axis=0)) / 2
    edge = solid * (before[-1] - (after.min(axis=0) + after[0]) / 2).clip(0)
    if skull:  # the skin is an edge too, but only air lies beyond it
        edge *= _around(ramp(np.nan_to_num(profiles, nan=0.2), 0.15, 0.4), 5, _SKULL_MM + 1).max(axis=0)
    return edge.T


def show_skull(profiles: np.ndarray) -> bool:
    """Whether most rays that start in the brain meet something well beyond the template's surface."""
    beyond = np.nan_to_num(profiles[profiles[:, REACH_MM] > _DARK][:, STEPS >= 7]).max(axis=1)
    return bool(2 * np.count_nonzero(beyond > _DARK) > len(beyond))


def edge_offsets(evidence: np.ndarray, shifts: np.ndarray, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """How far the edge lies from each ray's present shift, if it is about within reach, and how clear it is."""
    away = OFFSETS - shifts[:, None]
    probability = np.exp(_TRUST * evidence - 0.5 * (away / reach_mm) ** 2)
    probability /= probability.sum(axis=1, keepdims=True)
    return (probability * away).sum(axis=1), (probability * evidence).sum(axis=1)


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)


def _darkness(profiles: np.ndarray) -> float:
    """The level of the dark layer, which marrow, enhancing dura and thick slices raise."""
    valleys = profiles[(STEPS >= -4) & (STEPS < 12)].min(axis=0)
    valleys = valleys[~np.isnan(valleys)]
    return float(np.clip(np.median(valleys) + 0.1, _DARK, _PALEST_BONE)) if len(valleys) else _DARK


def _around(profiles: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The values from `start` to `stop` mm further out than each of the `OFFSETS`, along a new first axis."""
    return np.array([profiles[first : first + len(OFFSETS)] for first in range(_SOLID_MM + start, _SOLID_MM + stop)])


def checked_mask(mask: Volume) -> Volume:
    """The mask as shares from 0 to 1, cut to the brain, in voxels of a bounded number."""
    inside = (mask.array > 0) | (mask.array < 0)
    litres = np.count_nonzero(inside) * mask.voxel_mm3 / 1e6
    box = boxes.around(inside)
    if box is None or not _LITRES[0] < litres < _LITRES[1]:
        raise InputError(f"The brain mask {mask.name} holds {litres:.2f} litres, which is not the size of a brain.")
    box = boxes.grown(box, 2, inside.shape)
    return standard(Volume(inside[box], Grid.of(mask).cropped(box).ijk_to_ras, mask.name))


def within_mask(scan: HeadScan, mask: Volume) -> HeadScan:
    """The scan stripped by the mask."""
    inside = (resample(mask.array, Grid.of(mask), Grid.of(scan.image)) > 0.5) & scan.outline.array
    shown = np.count_nonzero(inside) * scan.image.voxel_mm3 / (mask.array.sum() * mask.voxel_mm3)
    deep = resample(blurred(mask, 5).array, Grid.of(mask), Grid.of(scan.coarse)) > 0.95
    if shown < _LEAST_SHOWN or np.count_nonzero(deep & ~whole_head(scan.coarse)) > _MOST_IN_AIR * deep.sum():
        raise InputError(f"The brain mask {mask.name} does not lie on {scan.name}.")
    stripped = replace(scan.image, array=np.where(inside, scan.image.array, np.float32(np.nan)))
    return HeadScan.of(find_foreground(stripped), f"{scan.name} within the mask {mask.name}")
