"""Labelled brains, as the methods' training sees them, and on disk between its passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..core.brain import Brain
from ..core.labels import ALL_REGIONS, Region
from ..core.separable import halve
from ..core.sequences import MriSequence

_STEPS = 2048  # to a unit of normalised intensity, which then fits 16 bits


@dataclass(frozen=True, eq=False)
class Example:
    """
    Attributes
    ----------
    truth
        float32 (3, *brain.shape): the share of each voxel that is known to lie in each region.
    unknown
        The same for the share of which the label does not tell whether it does. None if it tells everything.
    """

    brain: Brain
    truth: np.ndarray
    unknown: np.ndarray | None = None

    @classmethod
    def from_tissues(cls, brain: Brain, tissues: np.ndarray, regions: Sequence[Region] = ALL_REGIONS) -> "Example":
        return cls.of(brain, np.array([region.mask(tissues) for region in ALL_REGIONS], np.float32), regions)

    @classmethod
    def of(cls, brain: Brain, truth: np.ndarray, regions: Sequence[Region]) -> "Example":
        """For a label that tells only `regions`. Any other lies between the nearest two that it tells."""
        if len(regions) == len(ALL_REGIONS):
            return cls(brain, truth)
        unknown, outer = np.zeros_like(truth), brain.mask
        for row, region in enumerate(ALL_REGIONS):
            outer = truth[row] if region in regions else outer
            unknown[row] = outer - truth[row]
        return cls(brain, truth, unknown)

    def at(self, voxel_mm: int) -> "Example":
        """The same in larger voxels."""
        if voxel_mm == self.brain.voxel_mm:
            return self
        unknown = None if self.unknown is None else halve(self.unknown) / 8
        return Example(self.brain.at(2 * self.brain.voxel_mm), halve(self.truth) / 8, unknown).at(voxel_mm)


class LabelledCase(Protocol):
    """A prepared case that is loaded only while it is used, so that memory does not grow with the data set."""

    @property
    def name(self) -> str: ...

    @property
    def sequences(self) -> tuple[MriSequence, ...]: ...

    @property
    def regions(self) -> tuple[Region, ...]:
        """Those that its label tells. A case without tumour tells all."""

    @property
    def is_simulated(self) -> bool:
        """Whether it is a simulated resection of the real case that has the same name."""

    def brain(self) -> Brain:
        """At 1 mm."""

    def gaps(self) -> Mapping[MriSequence, np.ndarray]:
        """As in `Prepared`."""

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
    regions: tuple[Region, ...] = ALL_REGIONS
    is_simulated: bool = False

    @property
    def is_saved(self) -> bool:
        return (self.folder / "saved").exists()

    def save(self, brain: Brain, tissues: np.ndarray, gaps: Mapping[MriSequence, np.ndarray] | None = None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        coarse = Example.from_tissues(brain, tissues).at(2)
        for level in (brain, coarse.brain):
            images = [np.rint(level.images[sequence] * _STEPS).astype(np.int16) for sequence in self.sequences]
            np.save(self.folder / f"images{level.voxel_mm}", images)
            np.save(self.folder / f"mask{level.voxel_mm}", level.mask)
        for sequence, gap in (gaps or {}).items():
            np.save(self.folder / f"gap-{sequence}", gap)
        np.save(self.folder / "tissues", tissues)
        np.save(self.folder / "eighths", (coarse.truth * 8).astype(np.uint8))
        (self.folder / "saved").touch()

    def brain(self, voxel_mm: int = 1) -> Brain:
        images = self._load(f"images{voxel_mm}") * np.float32(1 / _STEPS)
        return Brain(dict(zip(self.sequences, images, strict=True)), self._load(f"mask{voxel_mm}"), voxel_mm)

    def gaps(self) -> dict[MriSequence, np.ndarray]:
        return {
            each: self._load(f"gap-{each}") for each in self.sequences if (self.folder / f"gap-{each}.npy").exists()
        }

    def tissues(self) -> np.ndarray:
        return self._load("tissues")

    def example(self, voxel_mm: int) -> Example:
        if voxel_mm == 1:
            return Example.from_tissues(self.brain(), self.tissues(), self.regions)
        return Example.of(self.brain(voxel_mm), self._load("eighths") * np.float32(1 / 8), self.regions)

    def _load(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")
