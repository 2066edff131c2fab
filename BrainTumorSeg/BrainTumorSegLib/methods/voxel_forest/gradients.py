"""Zhao's gradient features. Only those asked for are computed."""

from collections.abc import Collection, Mapping

import numpy as np

from ...core import boxes
from ...core.separable import cube_mean
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ..features.points import Features, Points

SIZES = (3, 5, 7)
MARGIN = SIZES[-1] // 2 + 1
"""How far past the points' box the images must reach."""

_PLANES = {"axial": (1, 2), "coronal": (0, 2), "sagittal": (0, 1)}

GRADIENT_2D = tuple(f"{sequence} gradient {plane}" for sequence in ALL_SEQUENCES for plane in _PLANES)
GRADIENT_3D = (
    *(f"{sequence} GM" for sequence in ALL_SEQUENCES),
    *(f"{sequence} r{kind} {size}" for kind in ("Mean", "Var") for sequence in ALL_SEQUENCES for size in SIZES),
    *(f"seq{kind} {size}" for kind in ("Mean", "Var") for size in SIZES),
)


def gradients(padded: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str]) -> Features:
    """`padded` holds the images in the points' box with a margin of `MARGIN`."""
    margin = MARGIN - 1
    inner = tuple(slice(margin, margin + length) for length in boxes.shape_of(points.box))
    at_points = points.indices_with_margin(margin)
    across_sequences = any(name.startswith("seq") for name in wanted)

    def moments(prefix: str, magnitude: np.ndarray, square: np.ndarray) -> Features:
        features: Features = {}
        for size in SIZES:
            mean_name, variance_name = f"{prefix}Mean {size}", f"{prefix}Var {size}"
            if mean_name in wanted or variance_name in wanted:
                features[mean_name] = mean = points.pick(cube_mean(magnitude, size, inner))
                if variance_name in wanted:
                    features[variance_name] = points.pick(cube_mean(square, size, inner)) - mean * mean
        return features

    def of_sequence(sequence: MriSequence) -> tuple[Features, np.ndarray, np.ndarray]:
        squares = [_central_difference(padded[sequence], axis) ** 2 for axis in range(3)]
        square = squares[0] + squares[1] + squares[2]
        magnitude = np.sqrt(square)
        features: Features = {f"{sequence} GM": magnitude.take(at_points)}
        for plane, (first, second) in _PLANES.items():
            if (name := f"{sequence} gradient {plane}") in wanted:
                features[name] = np.sqrt(squares[first].take(at_points) + squares[second].take(at_points))
        return features | moments(f"{sequence} r", magnitude, square), magnitude, square

    asked = (name.split()[0] for name in wanted if name in GRADIENT_2D + GRADIENT_3D)
    sequences = ALL_SEQUENCES if across_sequences else [MriSequence(name) for name in dict.fromkeys(asked)]
    features: Features = {}
    magnitudes, squares = [], []
    for own, magnitude, square in in_threads(of_sequence, sequences):
        features |= own
        magnitudes.append(magnitude)
        squares.append(square)
    if across_sequences:
        features |= moments("seq", np.mean(magnitudes, axis=0), np.mean(squares, axis=0))
    return {name: values for name, values in features.items() if name in wanted}


def _central_difference(image: np.ndarray, axis: int) -> np.ndarray:
    ahead, behind = [slice(1, -1)] * 3, [slice(1, -1)] * 3
    ahead[axis], behind[axis] = slice(2, None), slice(None, -2)
    return (image[*ahead] - image[*behind]) * np.float32(0.5)
