"""The 62 features of the voxel forest, and the intensities that the paper leaves out."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core import boxes
from ...core.separable import blur
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ..features.points import Features, Points
from . import circular_context, gradients

SMOOTHING = 1.0

GROUPS = {
    "Gradient2D": gradients.GRADIENT_2D,
    "Gradient3D": gradients.GRADIENT_3D,
    "context-sensitive": circular_context.CONTEXT_SENSITIVE,
    "circular context-sensitive": circular_context.CIRCULAR_CONTEXT_SENSITIVE,
}
NAMES = tuple(name for group in GROUPS.values() for name in group)
INTENSITIES = tuple(map(str, ALL_SEQUENCES))


def zhao_features(scans: Mapping[MriSequence, np.ndarray], points: Points, wanted: Sequence[str]) -> Features:
    """The features in `wanted`, and no others, of the smoothed scans."""
    reach = boxes.grown(points.box, circular_context.MARGIN, scans[MriSequence.T1].shape)
    box = boxes.within(points.box, reach)
    smoothed = dict(zip(scans, in_threads(lambda scan: blur(scan, SMOOTHING, reach), scans.values()), strict=True))

    def with_margin(margin: int) -> dict[MriSequence, np.ndarray]:
        return {sequence: boxes.padded(image, box, margin) for sequence, image in smoothed.items()}

    features: Features = {str(sequence): points.pick(scan[points.box]) for sequence, scan in scans.items()}
    features |= gradients.gradients(with_margin(gradients.MARGIN), points, wanted)
    features |= circular_context.rays(with_margin(circular_context.MARGIN), points, wanted)
    return {name: features[name] for name in wanted}
