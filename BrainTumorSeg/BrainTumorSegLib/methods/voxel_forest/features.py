"""The 62 features of the voxel forest, and the intensities that the paper leaves out."""

from collections.abc import Collection, Mapping

import numpy as np

from ...core import boxes
from ...core.separable import blur, cube_mean
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ..features.points import Features, Points

SMOOTHING_MM = 1.0

_CUBES = (3, 5, 7)
_PLANES = {"axial": (1, 2), "coronal": (0, 2), "sagittal": (0, 1)}
_GRADIENT_MARGIN, _RAY_MARGIN = _CUBES[-1] // 2 + 1, 20
_RAY_SCANS = (MriSequence.T1, MriSequence.FLAIR)
_CROSS = {f"{scan} cross {radius}": (scan, radius, 4) for scan in _RAY_SCANS for radius in (10, 20)}
_CIRCLE = {f"{scan} circle {radius}": (scan, radius, 8) for scan in _RAY_SCANS for radius in range(10, 21, 2)}

GROUPS = {
    "Gradient2D": tuple(f"{sequence} gradient {plane}" for sequence in ALL_SEQUENCES for plane in _PLANES),
    "Gradient3D": (
        *(f"{sequence} GM" for sequence in ALL_SEQUENCES),
        *(f"{sequence} r{kind} {size}" for kind in ("Mean", "Var") for sequence in ALL_SEQUENCES for size in _CUBES),
        *(f"seq{kind} {size}" for kind in ("Mean", "Var") for size in _CUBES),
    ),
    "context-sensitive": tuple(_CROSS),
    "circular context-sensitive": tuple(_CIRCLE),
}
NAMES = tuple(name for group in GROUPS.values() for name in group)
INTENSITIES = tuple(map(str, ALL_SEQUENCES))


def zhao_features(
    scans: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str] = NAMES + INTENSITIES
) -> Features:
    """Those features of the smoothed 1 mm scans that are `wanted`, in that order. The others are not computed."""
    reach = boxes.grown(points.box, _RAY_MARGIN, scans[MriSequence.T1].shape)
    box = boxes.within(points.box, reach)
    smoothed = dict(zip(scans, in_threads(lambda scan: blur(scan, SMOOTHING_MM, reach), scans.values()), strict=True))

    def with_margin(margin: int) -> dict[MriSequence, np.ndarray]:
        return {sequence: boxes.padded(image, box, margin) for sequence, image in smoothed.items()}

    features: Features = {str(sequence): points.pick(scan[points.box]) for sequence, scan in scans.items()}
    features |= _gradients(with_margin(_GRADIENT_MARGIN), points, wanted)
    features |= _rays(with_margin(_RAY_MARGIN), points, wanted)
    return {name: features[name] for name in wanted if name in features}


def _gradients(padded: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str]) -> Features:
    """Gradient magnitudes, and their means and variances in cubes. `padded` covers the points' box and a margin."""
    margin = _GRADIENT_MARGIN - 1
    inner = tuple(slice(margin, margin + length) for length in boxes.shape_of(points.box))
    at_points = points.indices_with_margin(margin)
    across_sequences = any(name.startswith("seq") for name in wanted)

    def moments(prefix: str, magnitude: np.ndarray, square: np.ndarray) -> Features:
        features: Features = {}
        for size in _CUBES:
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

    asked = (name.split()[0] for name in wanted if name in GROUPS["Gradient2D"] + GROUPS["Gradient3D"])
    sequences = ALL_SEQUENCES if across_sequences else [MriSequence(name) for name in dict.fromkeys(asked)]
    features: Features = {}
    magnitudes, squares = [], []
    for own, magnitude, square in in_threads(of_sequence, sequences):
        features |= own
        magnitudes.append(magnitude)
        squares.append(square)
    if across_sequences:
        features |= moments("seq", np.mean(magnitudes, axis=0), np.mean(squares, axis=0))
    return features


def _central_difference(image: np.ndarray, axis: int) -> np.ndarray:
    ahead, behind = [slice(1, -1)] * 3, [slice(1, -1)] * 3
    ahead[axis], behind[axis] = slice(2, None), slice(None, -2)
    return (image[*ahead] - image[*behind]) * np.float32(0.5)


def _rays(padded: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str]) -> Features:
    """The mean of the highest and the lowest intensity that rays of one length end on, within the axial slice."""
    centres = points.indices_with_margin(_RAY_MARGIN)
    features: Features = {}
    for name, (sequence, radius, count) in (_CROSS | _CIRCLE).items():
        if name in wanted:
            image, angles = padded[sequence], np.arange(count) * 2 * np.pi / count
            offsets = np.rint(radius * np.sin(angles)) * image.shape[2] + np.rint(radius * np.cos(angles))
            ends = np.array([image.take(centres + int(offset)) for offset in offsets])
            features[name] = (ends.max(axis=0) + ends.min(axis=0)) * np.float32(0.5)
    return features
