"""
Looking for the brain's edge along rays through the template's surface.

Going outwards, every sequence shows unbroken tissue, then a dark layer (fluid and bone, or in T2 bone alone), then the
scalp. Tumour counts as tissue however bright it is.
"""

from dataclasses import dataclass

import numpy as np

from ..core import separable
from .scan import transformed
from .template import GRID, VOXEL_MM, Template

REACH_MM = 16
OFFSETS = np.arange(-REACH_MM, REACH_MM + 1)
"""The steps along a ray at which an edge can be found."""

_SOLID_MM = 9  # more than a scalp or a skull's marrow is thick
_SKULL_MM = 20  # the scalp is never further from the brain
_DARK, _PALEST_BONE = 0.3, 0.55
_TRUST = 8

STEPS = np.arange(-REACH_MM - _SOLID_MM, REACH_MM + _SKULL_MM + 1)
"""The steps along a ray at which a scan is read."""


@dataclass(frozen=True, eq=False)
class Rays:
    """Points of the template's surface about 4 mm apart, and the outward normals there."""

    feet: np.ndarray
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
        return ramp(-self.feet[:, 2], -5, 10) * ramp(self.feet[:, 1], -15, 5)

    def every(self, step: int) -> "Rays":
        return Rays(self.feet[::step], self.normals[::step])

    def points(self, to_ras: np.ndarray) -> np.ndarray:
        """Where to read a scan for `edges`: one row a ray."""
        return transformed(to_ras, self.feet)[:, None] + STEPS[:, None] * (self.normals @ to_ras[:3, :3].T)[:, None]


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


def pulls(evidence: np.ndarray, shifts: np.ndarray, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """How far the edge lies from each ray's present shift, if it is about within reach, and how clear it is."""
    away = OFFSETS - shifts[:, None]
    belief = np.exp(_TRUST * evidence - 0.5 * (away / reach_mm) ** 2)
    belief /= belief.sum(axis=1, keepdims=True)
    return (belief * away).sum(axis=1), (belief * evidence).sum(axis=1)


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
