"""
Superpixels of one slice, and the 69 features that Wu et al. (2019) give each.

Every function takes a slice of grey values from 0 to `WHITE`, and treats all of its superpixels at once.
"""

from collections.abc import Sequence

import numpy as np

from . import cooccurrence, first_order, fractal
from .derivatives import CURVATURE_LIMIT, curvature, gradient
from .partition import WHITE, Superpixels

_STEEPEST = WHITE / 4  # steeper edges, as at the brain's surface, share the highest level

FEATURE_NAMES = (
    *first_order.NAMES,
    *(f"{image} {name}" for image in ("grey", "gradient", "curvature") for name in cooccurrence.NAMES),
    "curvature",
    *fractal.NAMES,
)


def superpixel_features(
    grey: np.ndarray, superpixels: Superpixels, thresholds: np.ndarray, levels: Sequence[int]
) -> np.ndarray:
    """
    float32 of shape (superpixels, 69), in the order of `FEATURE_NAMES`.

    `thresholds` are those of the fractal channels. Each texture feature is its mean over these numbers of `levels`.
    """
    bends = curvature(grey)
    pairs = cooccurrence.Pairs.within(superpixels)
    textures = [
        np.mean([cooccurrence.haralick(pairs.matrices(image, count)) for count in levels], axis=0)
        for image in (grey / WHITE, gradient(grey) / _STEEPEST, bends / (2 * CURVATURE_LIMIT) + 0.5)
    ]
    columns = [
        first_order.first_order(grey, superpixels),
        *textures,
        superpixels.means(bends),
        fractal.fractal(grey, superpixels, thresholds),
    ]
    return np.column_stack(columns).astype(np.float32)
