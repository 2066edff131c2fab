"""Telling that a case is unlike those that a model learned from, where its probabilities cannot be trusted."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.brain import Brain
from ..core.notices import Code, Notice
from ..core.separable import blur, halve
from ..core.sequences import MriSequence
from ..preprocess.normalisation import interior_points, quantiles
from .protocol import Prediction

_LEEWAY = 0.3  # of a trait's range

_OTHER_CONTRAST = "has another contrast"
_WORDS = {  # for a value below the range, and above it; clean and even scans are no reason to warn
    "size": ("is smaller", "is larger"),
    "darkest": (_OTHER_CONTRAST, _OTHER_CONTRAST),
    "brightest": (_OTHER_CONTRAST, _OTHER_CONTRAST),
    "noise": (None, "is noisier"),
    "unevenness": (None, "is more uneven in brightness"),
}


def traits(brain: Brain, tumour: np.ndarray) -> dict[str, float]:
    """Numbers that describe a case. Scans are measured outside `tumour`, which is each 4 mm voxel's share of it."""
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


def unlike_training(brain: Brain, prediction: Prediction, ranges: Mapping[str, Sequence[float]]) -> tuple[Notice, ...]:
    """A sentence that says in what the case lies well outside the ranges, if it does."""
    tumour, differences = np.zeros(brain.shape, np.uint8), []
    tumour[prediction.box] = prediction.tissues > 0
    for name, value in traits(brain, halve(halve(tumour)) / np.float32(64)).items():
        low, high = ranges.get(name, (value, value))
        subject, kind = name.split()
        leeway = _LEEWAY * (high - low)
        if not low - leeway <= value <= high + leeway and (words := _WORDS[kind][value > high]):
            differences.append(f"the {subject if kind == 'size' else MriSequence(subject).display_name} {words}")
    return (Notice(Code.UNLIKE_TRAINING, differences=", ".join(dict.fromkeys(differences))),) if differences else ()
