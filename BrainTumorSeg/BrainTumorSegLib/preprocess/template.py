"""The average brain that tells where in a head the brain lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.sequences import ALL_SEQUENCES, MriSequence
from .grid import Grid

SHIPPED_TEMPLATE = Path(__file__).parents[1] / "models" / "template.npz"

VOXEL_MM = 2
GRID = Grid((92, 108, 88), np.array([[-2.0, 0, 0, 87], [0, -2, 0, 107], [0, 0, 2, -91], [0, 0, 0, 1]]))
"""Indexed [superior, posterior, left], with the brain's centre at the origin and its midline at x = 0."""

_STEPS_PER_UNIT = 64
_STEPS_PER_MM = 4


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
    def load(cls, path: Path = SHIPPED_TEMPLATE) -> "Template":
        with np.load(path) as stored:
            images = {sequence: stored[sequence] * np.float32(1 / _STEPS_PER_UNIT) for sequence in ALL_SEQUENCES}
            return cls(images, stored["height"] * np.float32(1 / _STEPS_PER_MM))

    def arrays(self) -> dict[str, np.ndarray]:
        """What a template file holds."""
        images = {str(name): np.rint(image * _STEPS_PER_UNIT).clip(0, 255) for name, image in self.images.items()}
        height = np.rint(self.height * _STEPS_PER_MM).clip(-127, 127).astype(np.int8)
        return {name: image.astype(np.uint8) for name, image in images.items()} | {"height": height}
