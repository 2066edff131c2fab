"""Prepared cases, kept on disk between the passes that training makes over them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.brain import Brain
from ..core.sequences import MriSequence
from .examples import Example

_STEPS = 2048  # to a unit of normalised intensity, which then fits 16 bits


@dataclass(frozen=True)
class StoredCase:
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
