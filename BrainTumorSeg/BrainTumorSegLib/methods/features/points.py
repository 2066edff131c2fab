"""The voxels at which features are wanted, and the features' values there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core import boxes
from ...core.boxes import Box
from ...core.errors import InputError
from ...core.sequences import ALL_SEQUENCES

Features = dict[str, np.ndarray | float]
"""By name, a value for each point, or one number for all."""

_CHANNELS = {*ALL_SEQUENCES, "uptake"}  # a feature of one scan begins with its name


@dataclass(frozen=True, eq=False)
class Points:
    """Voxels of a grid, as flat indices into a box of it, so that filters need to fill only that box."""

    box: Box
    indices: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, box: Box | None = None) -> "Points":
        """The voxels of a mask that covers `box`, or else the whole grid."""
        return cls(box or boxes.whole(mask.shape), np.flatnonzero(mask))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        return Points(self.box, self.indices[chosen])

    def pick(self, in_box: np.ndarray) -> np.ndarray:
        """The points' values in an array that covers the box."""
        return in_box.take(self.indices)

    def coordinates(self) -> tuple[np.ndarray, ...]:
        """The points' positions on the grid, one array an axis."""
        in_box = np.unravel_index(self.indices, boxes.shape_of(self.box))
        return tuple(at + part.start for at, part in zip(in_box, self.box, strict=True))

    def indices_with_margin(self, margin: int) -> np.ndarray:
        """Flat indices into the box as `boxes.padded` gives it."""
        _, height, width = boxes.shape_of(self.box)
        row = self.indices // width
        padded_row = row + (row // height) * 2 * margin + margin * (height + 2 * margin + 1)
        return padded_row * (width + 2 * margin) + (self.indices - row * width) + margin


def check_features(features: Features, names: Sequence[str]) -> None:
    """Refuse a model that needs a feature which was not computed, unless that belongs to an absent scan."""
    absent = _CHANNELS - {name.split()[0] for name in features}
    if unknown := [name for name in names if name not in features and name.split()[0] not in absent]:
        raise InputError(
            f"The model needs the feature {unknown[0]!r}, which this version of BrainTumorSeg does not compute. "
            "Use the version that trained it, or train it again."
        )


def feature_matrix(features: Features, names: Sequence[str], chosen: np.ndarray | None = None) -> np.ndarray:
    """(points, names) as float32, of all points or the `chosen` indices. The features of an absent scan are 0."""
    check_features(features, names)
    count = max(map(np.size, features.values())) if chosen is None else len(chosen)
    matrix = np.empty((len(names), count), np.float32)
    for row, name in zip(matrix, names, strict=True):
        values = features.get(name, 0.0)
        row[:] = values[chosen] if chosen is not None and isinstance(values, np.ndarray) else values
    return matrix.T
