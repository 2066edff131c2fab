"""
Wavelet texture: detail subbands of a two-level 3-D transform, each reconstructed alone, rectified and smoothed.

Reconstructing one subband is linear and acts on each axis apart. PyWavelets gives each axis's matrix by transforming
the identity, and those matrices then give exactly the whole image's result for just the box that is wanted.
"""

from functools import lru_cache

import numpy as np

from ...core import boxes, separable
from ..features.points import Features, Points

WAVELET = "sym8"
SUBBANDS = ("HHH", "HHL", "HLH", "LHH")
"""High or low pass along x, y and z: left-right, front-back and foot-head."""
LEVELS = (1, 2)
SMOOTHING = 1.5


def wavelet_names(name: str) -> list[str]:
    return [f"{name} {subband}{level}" for level in LEVELS for subband in SUBBANDS]


def wavelet_texture(name: str, image: np.ndarray, points: Points) -> Features:
    box = boxes.grown(points.box, separable.gaussian_radius(SMOOTHING), image.shape)
    features: Features = {}
    for level in LEVELS:
        filters = [_projections(length)[level - 1][:, rows] for length, rows in zip(image.shape, box, strict=True)]
        reach = tuple(separable.columns_used(np.vstack(pair)) for pair in filters)
        partial = {"": np.ascontiguousarray(image[reach])}
        for axis in (0, 1):  # subbands that end alike share these products
            partial = {
                ending: separable.along(partial[ending[1:]], filters[axis]["LH".index(ending[0]), :, reach[axis]], axis)
                for ending in {subband[2 - axis :] for subband in SUBBANDS}
            }
        for subband in SUBBANDS:
            detail = separable.along(partial[subband[1:]], filters[2]["LH".index(subband[0]), :, reach[2]], 2)
            smoothed = separable.blur(np.abs(detail, out=detail), SMOOTHING, boxes.within(points.box, box))
            features[f"{name} {subband}{level}"] = points.pick(smoothed)
    return features


@lru_cache(maxsize=32)
def _projections(length: int) -> np.ndarray:
    """[level, low or high]: the matrix that keeps only that part of a signal."""
    import pywt

    coarse, detail_2, detail_1 = pywt.mra(np.eye(length), WAVELET, len(LEVELS), 0, transform="dwt", mode="zero")
    return np.array([[coarse + detail_2, detail_1], [coarse, detail_2]], np.float32)
