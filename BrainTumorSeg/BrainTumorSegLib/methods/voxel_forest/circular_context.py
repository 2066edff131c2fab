"""
Zhao's context-sensitive features: what lies at the ends of rays sent out from a voxel within its axial slice.

Each is the mean of the highest and the lowest intensity that the rays of one length end on.
"""

from collections.abc import Collection, Mapping

import numpy as np

from ...core.sequences import MriSequence
from ..features.points import Features, Points

MARGIN = 20
"""How far past the points' box the images must reach, within a slice."""

_SEQUENCES = (MriSequence.T1, MriSequence.FLAIR)
_CROSS = {f"{sequence} cross {radius}": (sequence, radius, 4) for sequence in _SEQUENCES for radius in (10, 20)}
_CIRCLE = {
    f"{sequence} circle {radius}": (sequence, radius, 8) for sequence in _SEQUENCES for radius in range(10, 21, 2)
}

CONTEXT_SENSITIVE = tuple(_CROSS)
CIRCULAR_CONTEXT_SENSITIVE = tuple(_CIRCLE)


def rays(padded: Mapping[MriSequence, np.ndarray], points: Points, wanted: Collection[str]) -> Features:
    """`padded` holds the images in the points' box with a margin of `MARGIN`."""
    centres = points.indices_with_margin(MARGIN)
    features: Features = {}
    for name, (sequence, radius, count) in (_CROSS | _CIRCLE).items():
        if name in wanted:
            image, angles = padded[sequence], np.arange(count) * 2 * np.pi / count
            offsets = np.rint(radius * np.sin(angles)) * image.shape[2] + np.rint(radius * np.cos(angles))
            ends = np.array([image.take(centres + int(offset)) for offset in offsets])
            features[name] = (ends.max(axis=0) + ends.min(axis=0)) * np.float32(0.5)
    return features
