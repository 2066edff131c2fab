"""The average brain that tells where in a head the brain lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..core import separable
from ..core.sequences import ALL_SEQUENCES, MriSequence
from .grid import Grid, transformed

SHIPPED_TEMPLATE = Path(__file__).parents[1] / "models" / "template.npz"

VOXEL_MM = 2
GRID = Grid((92, 108, 88), np.array([[-2.0, 0, 0, 87], [0, -2, 0, 107], [0, 0, 2, -91], [0, 0, 0, 1]]))
"""Indexed [superior, posterior, left], with the brain's centre at the origin and its midline at x = 0."""

_STEPS_PER_UNIT = 64
_STEPS_PER_MM = 4


@dataclass(frozen=True, eq=False)
class Surface:
    """Points of the template's surface and the outward normals there, each of shape (3, points), in its RAS."""

    points: np.ndarray
    normals: np.ndarray

    def every(self, step: int) -> "Surface":
        return Surface(self.points[:, ::step], self.normals[:, ::step])

    def rays(self, steps_mm: np.ndarray) -> np.ndarray:
        """The places that lie these distances outside the points, of shape (3, steps, points)."""
        return (self.points[:, None] + steps_mm[:, None] * self.normals[:, None]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Template:
    """
    Attributes
    ----------
    images
        Each sequence's signal over the brain's median, and 0 outside the brain.
    height
        Millimetres above the brain's surface, negative inside.
    """

    images: Mapping[MriSequence, np.ndarray]
    height: np.ndarray

    @classmethod
    @lru_cache(maxsize=1)
    def load(cls, path: Path = SHIPPED_TEMPLATE) -> "Template":
        with np.load(path) as stored:
            images = {sequence: stored[sequence] * np.float32(1 / _STEPS_PER_UNIT) for sequence in ALL_SEQUENCES}
            return cls(images, stored["height"] * np.float32(1 / _STEPS_PER_MM))

    @cached_property
    def surface(self) -> Surface:
        """With points about 4 mm apart."""
        height = separable.halve(self.height) / 8
        indices = np.array(np.nonzero(np.abs(height) < 1.1 * VOXEL_MM))
        slopes = np.array(np.gradient(separable.blur(height - height.max(), 0.8)))[:, *indices]
        normals = GRID.ijk_to_ras[:3, :3] @ slopes[::-1]
        normals /= np.linalg.norm(normals, axis=0) + 1e-6
        return Surface(transformed(GRID.ijk_to_ras, 2 * indices[::-1] + 0.5) - height[*indices] * normals, normals)

    def lattice(self, step: int, below_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """Every `step`-th voxel on each axis whose height is below a limit: array indices, and RAS. Both (3, n)."""
        indices = step * np.array(np.nonzero(self.height[::step, ::step, ::step] < below_mm))
        return indices, transformed(GRID.ijk_to_ras, indices[::-1])

    def arrays(self) -> dict[str, np.ndarray]:
        """What a template file holds."""
        images = {str(name): np.rint(image * _STEPS_PER_UNIT).clip(0, 255) for name, image in self.images.items()}
        height = np.rint(self.height * _STEPS_PER_MM).clip(-127, 127).astype(np.int8)
        return {name: image.astype(np.uint8) for name, image in images.items()} | {"height": height}
