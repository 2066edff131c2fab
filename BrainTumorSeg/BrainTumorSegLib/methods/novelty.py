"""Telling that a case is unlike those that a model learned from, where its probabilities cannot be trusted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..core.brain import Brain
from ..core.separable import halve
from ..core.sequences import MriSequence
from ..core.threads import in_threads
from ..training.examples import LabelledCase
from .features.traits import traits
from .protocol import Prediction

_LEEWAY = 0.3  # of a trait's range
_FEWEST_CASES = 20  # to take a range from

_OTHER_CONTRAST = "has another contrast"
_WORDS = {  # for a value below the range, and above it; clean and even scans are no reason for doubt
    "size": ("is smaller", "is larger"),
    "darkest": (_OTHER_CONTRAST, _OTHER_CONTRAST),
    "brightest": (_OTHER_CONTRAST, _OTHER_CONTRAST),
    "noise": (None, "is noisier"),
    "unevenness": (None, "is more uneven in brightness"),
}


def trait_ranges(cases: Sequence[LabelledCase]) -> dict[str, tuple[float, float]]:
    def of_case(case: LabelledCase) -> dict[str, float]:
        return traits(case.brain(), halve(case.example(2).truth[0]) / 8)

    values = defaultdict(list)
    for found in in_threads(of_case, cases):
        for name, value in found.items():
            values[name].append(round(value, 3))
    return {name: (min(seen), max(seen)) for name, seen in values.items() if len(seen) >= _FEWEST_CASES}


def unlike_training(brain: Brain, prediction: Prediction, ranges: Mapping[str, Sequence[float]]) -> tuple[str, ...]:
    """A sentence that says in what the case lies well outside the ranges, if it does."""
    tumour, differences = np.zeros(brain.shape, np.uint8), []
    tumour[prediction.box] = prediction.tissues > 0
    for name, value in traits(brain, halve(halve(tumour)) / np.float32(64)).items():
        low, high = ranges.get(name, (value, value))
        subject, kind = name.split()
        leeway = _LEEWAY * (high - low)
        if not low - leeway <= value <= high + leeway and (words := _WORDS[kind][value > high]):
            differences.append(f"the {subject if kind == 'size' else MriSequence(subject).display_name} {words}")
    return (f"This case is unlike the training cases: {', '.join(dict.fromkeys(differences))}.",) if differences else ()
