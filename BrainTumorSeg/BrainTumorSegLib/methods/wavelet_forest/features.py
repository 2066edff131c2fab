"""The 75 features of the wavelet forest, and the histogram matching that comes before them."""

from collections.abc import Collection, Mapping
from functools import lru_cache, partial
from itertools import product

import numpy as np

from ...core import boxes, separable
from ...core.brain import Brain
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ...preprocess.normalisation import MATCH_POINTS, interior_points, match_histogram, quantiles
from ..features.points import Features, Points
from ..locator import VOXEL_MM, Located
from ..voxelwise import Extractor

WAVELET = "sym8"
SUBBANDS = ("HHH", "HHL", "HLH", "LHH")  # high or low pass along x, y and z: left-right, front-back and foot-head
LEVELS = (1, 2)
SMOOTHING = 1.5  # mm, of the rectified subbands
SIZES = (3, 9, 15, 19)  # mm, of the neighbourhoods' cubes

_MEDIANS_AT_ONCE = 8192
_STATISTICS = (*(f"{kind} {size}" for kind in ("mean", "range") for size in SIZES), "median 3")
_T1, _T1C, _T2, _FLAIR = ALL_SEQUENCES
_DIFFERENCES = {f"{first}-{second}": (first, second) for first, second in ((_T1C, _FLAIR), (_T1, _T1C), (_T2, _T1C))}
_TEXTURED = (str(_T1C), *_DIFFERENCES)

GROUPS = {
    "intensity": tuple(map(str, ALL_SEQUENCES)),
    "difference": tuple(_DIFFERENCES),
    "neighbourhood": tuple(f"{sequence} {statistic}" for sequence in ALL_SEQUENCES for statistic in _STATISTICS),
    "wavelet": tuple(f"{image} {subband}{level}" for image in _TEXTURED for level in LEVELS for subband in SUBBANDS),
}
NAMES = tuple(name for group in GROUPS.values() for name in group)
HYBRID_NAMES = (*GROUPS["intensity"], *GROUPS["difference"], *(name for name in NAMES if " mean " in name))
"""Beside the locator's probabilities, the others add nothing but time."""


def extractor(
    brain: Brain, reference: np.ndarray, wanted: Collection[str], located: Located | None = None
) -> Extractor:
    """The paper matches the whole brain's histogram, which a large tumour shifts. What is `located` is left out."""
    healthy = brain.mask
    if located:
        healthy = (located.suspicion < 1).repeat(VOXEL_MM, 0).repeat(VOXEL_MM, 1).repeat(VOXEL_MM, 2)
    return partial(usman_features, matched_scans(brain, healthy, reference), wanted=wanted)


def landmarks(brain: Brain, healthy: np.ndarray) -> np.ndarray:
    """(sequences, match points): quantiles of the healthy tissue, or of all if little is healthy."""
    interior = interior_points(brain.mask)
    chosen = interior[healthy.take(interior)]
    chosen = chosen if 4 * len(chosen) > len(interior) else interior
    return np.array([quantiles(brain.images[sequence].take(chosen), MATCH_POINTS) for sequence in ALL_SEQUENCES])


def matched_scans(brain: Brain, healthy: np.ndarray, reference: np.ndarray) -> dict[MriSequence, np.ndarray]:
    own = landmarks(brain, healthy)

    def matched(row: int) -> np.ndarray:
        image = np.zeros(brain.shape, np.float32)
        image[brain.mask] = match_histogram(brain.images[ALL_SEQUENCES[row]][brain.mask], own[row], reference[row])
        return image

    return dict(zip(ALL_SEQUENCES, in_threads(matched, range(len(ALL_SEQUENCES))), strict=True))


def usman_features(
    scans: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str] = NAMES
) -> Features:
    """Those that are `wanted`, in that order, of scans at 1 mm. Beyond the grid the scans count as zero."""
    textured = {name.split()[0] for name in wanted if name in GROUPS["wavelet"]}

    def of_image(name: str) -> Features:
        if name in _DIFFERENCES:
            first, second = _DIFFERENCES[name]
            image, features = scans[first] - scans[second], {}
        else:
            image = scans[MriSequence(name)]
            features = neighbourhood(name, image, points, wanted)
        features[name] = points.pick(image[points.box])
        return features | wavelet_texture(name, image, points) if name in textured else features

    slowest_first = dict.fromkeys((*_TEXTURED, *GROUPS["intensity"]))
    features = {name: values for part in in_threads(of_image, slowest_first) for name, values in part.items()}
    return {name: features[name] for name in wanted if name in features}


def wavelet_texture(name: str, image: np.ndarray, points: Points) -> Features:
    """
    Detail subbands of a two-level 3-D transform, each reconstructed alone, rectified and smoothed.

    Reconstructing one subband is linear and acts on each axis apart. PyWavelets gives each axis's matrix by
    transforming the identity, and those matrices give exactly the whole image's result for just the points' box.
    """
    box = boxes.grown(points.box, separable.gaussian_radius(SMOOTHING), image.shape)
    features: Features = {}
    for level in LEVELS:
        filters = [_projections(length)[level - 1][:, rows] for length, rows in zip(image.shape, box, strict=True)]
        reach = tuple(separable.columns_used(np.vstack(pair)) for pair in filters)
        products = {"": np.ascontiguousarray(image[reach])}
        for axis in (0, 1):  # subbands that end alike share these products
            products = {
                ending: separable.along(
                    products[ending[1:]], filters[axis]["LH".index(ending[0]), :, reach[axis]], axis
                )
                for ending in {subband[2 - axis :] for subband in SUBBANDS}
            }
        for subband in SUBBANDS:
            detail = separable.along(products[subband[1:]], filters[2]["LH".index(subband[0]), :, reach[2]], 2)
            smoothed = separable.blur(np.abs(detail, out=detail), SMOOTHING, boxes.within(points.box, box))
            features[f"{name} {subband}{level}"] = points.pick(smoothed)
    return features


@lru_cache(maxsize=32)
def _projections(length: int) -> np.ndarray:
    """[level, low or high]: the matrix that keeps only that part of a signal."""
    import pywt

    coarse, detail_2, detail_1 = pywt.mra(np.eye(length), WAVELET, len(LEVELS), 0, transform="dwt", mode="zero")
    return np.array([[coarse + detail_2, detail_1], [coarse, detail_2]], np.float32)


def neighbourhood(name: str, image: np.ndarray, points: Points, wanted: Collection[str]) -> Features:
    """The means of the cubes around each point, and their ranges and median if `wanted`."""
    features: Features = {
        f"{name} mean {size}": points.pick(separable.cube_mean(image, size, points.box)) for size in SIZES
    }
    ranges = [f"{name} range {size}" for size in SIZES]
    if any(each in wanted for each in ranges):
        padded = boxes.padded(image, points.box, SIZES[-1] // 2)
        highest, lowest = (_cube_extremes(padded, points, extreme) for extreme in (np.maximum, np.minimum))
        features |= {each: high - low for each, high, low in zip(ranges, highest, lowest, strict=True)}
    if (median := f"{name} median 3") in wanted:
        features[median] = _medians(image, points)
    return features


def _cube_extremes(padded: np.ndarray, points: Points, extreme: np.ufunc) -> list[np.ndarray]:
    """Each cube is covered by two overlapping smaller ones along each axis, so no size costs more than another."""
    size, values, results = 1, padded, []
    for wanted in SIZES:
        while size < wanted:
            shift = min(size, wanted - size)
            values = extreme(values[shift:], values[:-shift])
            values = extreme(values[:, shift:], values[:, :-shift])
            values = extreme(values[:, :, shift:], values[:, :, :-shift])
            size += shift
        results.append(values.take(points.indices_with_margin((SIZES[-1] - size) // 2)))
    return results


def _medians(image: np.ndarray, points: Points) -> np.ndarray:
    padded, centres = boxes.padded(image, points.box, 1), points.indices_with_margin(1)
    offsets = np.array(list(product((-1, 0, 1), repeat=3))) @ (np.array(padded.strides) // padded.itemsize)
    medians = np.empty(len(points), np.float32)
    for start in range(0, len(points), _MEDIANS_AT_ONCE):
        chunk = slice(start, start + _MEDIANS_AT_ONCE)
        medians[chunk] = np.sort(padded.take(centres[chunk, None] + offsets))[:, len(offsets) // 2]
    return medians
