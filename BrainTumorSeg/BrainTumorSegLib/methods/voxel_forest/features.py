"""The 62 features of the voxel forest, and the intensities that the paper leaves out."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ...core.separable import blur, cube_mean
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ..features.points import Features, Points
from ..voxelwise import Extractor

SMOOTHING_MM, PUBLISHED_SMOOTHING_MM = 1.0, 0.5

_CUBES = (3, 5, 7)
_PLANES = {"axial": (1, 2), "coronal": (0, 2), "sagittal": (0, 1)}
_GRADIENT_MARGIN, _RAY_MARGIN = _CUBES[-1] // 2 + 1, 20
_RAY_SCANS = (MriSequence.T1, MriSequence.FLAIR)
_RAYS_AT_ONCE = 16_384  # voxels; more would leave the processor's cache
_LENGTHS = {4: (10, 20), 8: (10, 12, 14, 16, 18, 20)}  # in mm, by the number of rays
_RAYS = {
    f"{scan} {count} rays {length}": (scan, count, length)
    for count, lengths in _LENGTHS.items()
    for scan in _RAY_SCANS
    for length in lengths
}
# Models of 0.1.0 read the rays only at their ends.
_RAY_ENDS = {
    f"{scan} {'cross' if count == 4 else 'circle'} {length}": (scan, count, length)
    for scan, count, length in _RAYS.values()
}

GROUPS = {
    "Gradient2D": tuple(f"{sequence} gradient {plane}" for sequence in ALL_SEQUENCES for plane in _PLANES),
    "Gradient3D": (
        *(f"{sequence} GM" for sequence in ALL_SEQUENCES),
        *(f"{sequence} r{kind} {size}" for kind in ("Mean", "Var") for sequence in ALL_SEQUENCES for size in _CUBES),
        *(f"seq{kind} {size}" for kind in ("Mean", "Var") for size in _CUBES),
    ),
    "context-sensitive": tuple(name for name, (_, count, _) in _RAYS.items() if count == 4),
    "circular context-sensitive": tuple(name for name, (_, count, _) in _RAYS.items() if count == 8),
}
NAMES = tuple(name for group in GROUPS.values() for name in group)
INTENSITIES = tuple(map(str, ALL_SEQUENCES))
HYBRID_NAMES = GROUPS["context-sensitive"] + INTENSITIES
"""Beside the locator's probabilities, the others add nothing but time."""


def extractor(brain: Brain, wanted: Collection[str], *, as_published: bool) -> Extractor:
    """The hybrid keeps the brain's scale of median and spread, since one bright voxel sets a maximum."""
    if not as_published:
        return partial(zhao_features, brain.images, wanted=wanted)
    scaled = in_threads(partial(min_max_scaled, mask=brain.mask), brain.images.values())
    scans = dict(zip(brain.images, scaled, strict=True))
    return partial(zhao_features, scans, wanted=wanted, smoothing_mm=PUBLISHED_SMOOTHING_MM)


def min_max_scaled(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Such that the smoothed image runs from 0 to 1. The background is as dark as the brain's darkest voxel."""
    raised = (image - image.min()) * mask
    return raised / blur(raised, PUBLISHED_SMOOTHING_MM, boxes.around(mask)).max()


def zhao_features(
    scans: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str], smoothing_mm: float = SMOOTHING_MM
) -> Features:
    """Those features of the smoothed 1 mm scans that are `wanted`, in that order. The others are not computed."""

    def smoothed(sequence: MriSequence, margin: int) -> np.ndarray:
        reach = boxes.grown(points.box, margin, scans[sequence].shape)
        return boxes.padded(blur(scans[sequence], smoothing_mm, reach), boxes.within(points.box, reach), margin)

    def context(sequence: MriSequence) -> Features:
        return _context(sequence, smoothed(sequence, _RAY_MARGIN), points, wanted)

    features: Features = {str(sequence): points.pick(scan[points.box]) for sequence, scan in scans.items()}
    features |= _gradients(partial(smoothed, margin=_GRADIENT_MARGIN), points, wanted)
    for part in in_threads(context, _RAY_SCANS):
        features |= part
    return {name: features[name] for name in wanted if name in features}


def _gradients(padded: Callable[[MriSequence], np.ndarray], points: Points, wanted: Collection[str]) -> Features:
    """Gradient magnitudes, and their means and variances in cubes. `padded` gives the points' box and a margin."""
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
        image = padded(sequence)
        squares = [_central_difference(image, axis) ** 2 for axis in range(3)]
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


def _context(sequence: MriSequence, padded: np.ndarray, points: Points, wanted: Collection[str]) -> Features:
    """One scan's features from rays within the axial slice. `padded` covers the points' box and a margin."""
    centres = points.indices_with_margin(_RAY_MARGIN)

    def steps(count: int, length: int) -> np.ndarray:
        """(length + 1, count): flat offsets of each mm of each ray."""
        at = np.outer(np.arange(length + 1), np.exp(2j * np.pi * np.arange(count) / count)).round()
        return (at.imag * padded.shape[2] + at.real).astype(np.intp)

    features: Features = {}
    for count in _LENGTHS:
        names = {ray[2]: name for name, ray in _RAYS.items() if name in wanted and ray[:2] == (sequence, count)}
        if names:
            midranges = _midranges(padded, centres, steps(count, max(names)), list(names))
            features |= zip(names.values(), midranges, strict=True)
    for name, (scan, count, length) in _RAY_ENDS.items():
        if name in wanted and scan == sequence:
            ends = padded.take(steps(count, length)[-1, :, None] + centres)
            features[name] = (ends.max(axis=0) + ends.min(axis=0)) * np.float32(0.5)
    return features


def _midranges(image: np.ndarray, centres: np.ndarray, steps: np.ndarray, lengths: list[int]) -> np.ndarray:
    """(lengths, centres): the mean, over the rays, of the highest and the lowest intensity along each."""
    result = np.empty((len(lengths), len(centres)), np.float32)
    for start in range(0, len(centres), _RAYS_AT_ONCE):
        chunk = slice(start, start + _RAYS_AT_ONCE)
        highest = image.take(steps[0, :, None] + centres[chunk])
        lowest = highest.copy()
        for length, offsets in enumerate(steps[1:], 1):
            values = image.take(offsets[:, None] + centres[chunk])
            np.maximum(highest, values, out=highest)
            np.minimum(lowest, values, out=lowest)
            if length in lengths:
                result[lengths.index(length), chunk] = (highest + lowest).mean(axis=0) / 2
    return result
