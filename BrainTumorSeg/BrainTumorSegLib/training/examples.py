"""Labelled brains, as the methods' training sees them, and on disk between its passes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..core.brain import Brain
from ..core.labels import ALL_REGIONS
from ..core.separable import halve
from ..core.sequences import MriSequence

_STEPS = 2048  # to a unit of normalised intensity, which then fits 16 bits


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


@dataclass(frozen=True)
class StoredCase:
    """A `LabelledCase` in a folder, as 16-bit arrays at 1 and 2 mm."""

    name: str
    sequences: tuple[MriSequence, ...]
    folder: Path

    @property
    def is_saved(self) -> bool:
        return (self.folder / "saved").exists()

    def save(self, brain: Brain, tissues: np.ndarray) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        coarse = Example.from_tissues(brain, tissues).at(2)
        for level in (brain, coarse.brain):
            images = [np.rint(level.images[sequence] * _STEPS).astype(np.int16) for sequence in self.sequences]
            np.save(self.folder / f"images{level.voxel_mm}", images)
            np.save(self.folder / f"mask{level.voxel_mm}", level.mask)
        np.save(self.folder / "tissues", tissues)
        np.save(self.folder / "eighths", (coarse.truth * 8).astype(np.uint8))
        (self.folder / "saved").touch()

    def brain(self, voxel_mm: int = 1) -> Brain:
        images = self._load(f"images{voxel_mm}") * np.float32(1 / _STEPS)
        return Brain(dict(zip(self.sequences, images, strict=True)), self._load(f"mask{voxel_mm}"), voxel_mm)

    def tissues(self) -> np.ndarray:
        return self._load("tissues")

    def example(self, voxel_mm: int) -> Example:
        if voxel_mm == 1:
            return Example.from_tissues(self.brain(), self.tissues())
        return Example(self.brain(voxel_mm), self._load("eighths") * np.float32(1 / 8))

    def _load(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")
