"""Labelled brains, as the methods' training sees them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..core.brain import Brain
from ..core.labels import ALL_REGIONS
from ..core.separable import halve
from ..core.sequences import MriSequence


@dataclass(frozen=True, eq=False)
class Example:
    """`truth` is float32 of shape (3, *brain.shape): the share of each voxel that lies in each region."""

    brain: Brain
    truth: np.ndarray

    @classmethod
    def from_tissues(cls, brain: Brain, tissues: np.ndarray) -> "Example":
        return cls(brain, np.array([region.mask(tissues) for region in ALL_REGIONS], np.float32))

    def at(self, voxel_mm: int) -> "Example":
        """The same in larger voxels."""
        if voxel_mm == self.brain.voxel_mm:
            return self
        return Example(self.brain.at(2 * self.brain.voxel_mm), halve(self.truth) / 8).at(voxel_mm)


class LabelledCase(Protocol):
    """A prepared case that is loaded only while it is used, so that memory does not grow with the data set."""

    @property
    def name(self) -> str: ...

    @property
    def sequences(self) -> tuple[MriSequence, ...]: ...

    def brain(self) -> Brain:
        """At 1 mm."""

    def tissues(self) -> np.ndarray:
        """The true `Tissue` of each of the brain's voxels."""

    def example(self, voxel_mm: int) -> Example:
        """At 1 or 2 mm."""
