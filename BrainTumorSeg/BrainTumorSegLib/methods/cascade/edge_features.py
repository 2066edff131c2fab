"""
Features at 1 mm: only what places an edge within the 2 mm voxel that a point lies in.

Given more, a pass relearns what is tumour from far fewer views than the one before had, and does it worse.
"""

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ...core.labels import ALL_REGIONS
from ...core.logistic import logit
from ...core.separable import blur, gaussian_radius
from ...core.threads import in_threads
from ..features.appearance import channels
from ..features.contrast import across_edge
from ..features.points import Features, Points

_SIGMA = 1.0


def close_look(brain: Brain, belief: np.ndarray, points: Points, coarse: Features, parents: np.ndarray) -> Features:
    """`belief` covers the points' box. `coarse` holds the 2 mm features, and `parents` each point's row in them."""
    reach = boxes.grown(points.box, gaussian_radius(_SIGMA), brain.shape)
    box = boxes.within(points.box, reach)
    images = channels(brain.cropped(reach))

    def of_channel(name: str) -> Features:
        value = points.pick(images[name][box])
        detail = np.arcsinh(value - points.pick(blur(images[name], _SIGMA, box)))
        features: Features = {f"{name} given": 1.0, f"{name} detail": detail}
        for region in ("whole", "core"):
            inner, outer = (np.sinh(coarse[f"{name} {side} {region}"]).take(parents) for side in ("near", "beside"))
            features[f"{name} across {region} edge"] = across_edge(value, inner, outer)
        return features

    features: Features = {"inside": points.pick(blur(brain.mask[reach], _SIGMA, box))}
    for region, probability in zip(ALL_REGIONS, map(points.pick, belief), strict=True):
        features |= {f"{region}": probability, f"{region} logit": logit(probability)}
    for part in in_threads(of_channel, images):
        features |= part
    return features
