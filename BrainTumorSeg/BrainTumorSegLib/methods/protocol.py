"""
What a method is: a folder whose `predict(brain, model, gaps)` gives a `Prediction`.

Its module `training`, which segmenting never imports, has `fit(cases, locator, *, seed, progress) -> Fitted`. That
learns repeatably and in bounded memory. For a paper's method it also takes `as_published`, and records that in the
model's settings, by which `predict` goes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..core.boxes import Box, shape_of, union, whole, within
from ..core.labels import Region
from ..core.notices import Notice
from ..core.sequences import MriSequence

Gaps = Mapping[MriSequence, np.ndarray]
"""For each scan that misses a part of the brain, that part."""
ByRegion = Mapping[Region, np.ndarray]
"""The probability of each region that a model can tell, outermost first."""
BoxedProbabilities = tuple[Box, np.ndarray]
"""A box of the working grid, and float32 (3, *box) of whole, core and enhancing. Outside the box they are 0."""


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A suspicious place that was not outlined: a box of the working grid, and the tissues that it would get."""

    box: Box
    tissues: np.ndarray


@dataclass(frozen=True, eq=False)
class Prediction:
    """
    A method's result on the working grid. All arrays cover `box`; everything outside it is healthy.

    Attributes
    ----------
    probabilities
        For each region that the method could tell, outermost first.
    warnings, confidence, extras, places, notes
        As in a `Segmentation`, which calls the warnings `doubts`.
    """

    box: Box
    tissues: np.ndarray
    probabilities: dict[Region, np.ndarray]
    warnings: tuple[Notice, ...] = ()
    confidence: float | None = None
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    places: tuple[LeftOut, ...] = ()
    notes: tuple[Notice, ...] = ()

    def widened(self, box: Box) -> "Prediction":
        """The same, in a box that holds its own."""

        def in_box(values: np.ndarray) -> np.ndarray:
            wide = np.zeros(shape_of(box), values.dtype)
            wide[within(self.box, box)] = values
            return wide

        probabilities = {region: in_box(values) for region, values in self.probabilities.items()}
        extras = {name: in_box(values) for name, values in self.extras.items()}
        return replace(self, box=box, tissues=in_box(self.tissues), probabilities=probabilities, extras=extras)

    @classmethod
    def empty(cls, regions: Sequence[Region]) -> "Prediction":
        shape = (1, 1, 1)
        return cls(whole(shape), np.zeros(shape, np.uint8), {region: np.zeros(shape, np.float32) for region in regions})


def on_common_box(found: Sequence[BoxedProbabilities | None]) -> tuple[Box, np.ndarray] | None:
    """The box that holds them all, and (len(found), 3, *box). None stands for zeros."""
    if not any(found):
        return None
    box = reduce(union, (each[0] for each in found if each))
    stacked = np.zeros((len(found), 3, *shape_of(box)), np.float32)
    for values, each in zip(stacked, found, strict=True):
        if each:
            values[:, *within(each[0], box)] = each[1]
    return box, stacked
