"""A few numbers that describe a whole case, by which one that is unlike the training cases can be told."""

import numpy as np

from ...core.brain import Brain
from ...core.separable import blur
from ...preprocess.normalisation import interior_points, quantiles


def traits(brain: Brain, tumour: np.ndarray) -> dict[str, float]:
    """`tumour` is each 4 mm voxel's share of tumour. Scans are judged outside it, and named first in their traits."""
    coarse = brain.at(4)
    healthy = coarse.mask & (blur(tumour, 1) < 0.05)
    interior = interior_points(brain.mask)
    k, j, i = np.unravel_index(interior, brain.shape)
    chosen = healthy[k // 4, j // 4, i // 4] & (i > 0)
    found = {"brain size": float(np.log(np.count_nonzero(brain.mask)))}
    if size := np.count_nonzero(tumour > 0.5):
        found["tumour size"] = float(np.log(size))
    if not chosen.any():
        return found
    interior, weight = interior[chosen], blur(healthy, 4)[healthy]
    cells = tuple(at[chosen] // 4 for at in (k, j, i))
    for sequence, image in brain.images.items():
        values = image.take(interior)
        darkest, brightest = quantiles(values, (0.02, 0.98))
        anatomy = coarse.images[sequence][cells].std() + 1e-3  # the spread, which is 1, would grow with the noise
        found |= {
            f"{sequence} darkest": float(np.arcsinh(darkest)),
            f"{sequence} brightest": float(np.arcsinh(brightest)),
            f"{sequence} noise": float(np.abs(values - image.take(interior - 1)).mean() / anatomy),
            f"{sequence} unevenness": float((blur(coarse.images[sequence] * healthy, 4)[healthy] / weight).std()),
        }
    return found
