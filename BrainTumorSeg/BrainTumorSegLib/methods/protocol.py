"""
What a method is: a folder whose `predict(brain, model)` gives a `Prediction`.

Its module `training`, which segmenting never imports, has `fit(cases, locator, *, seed, progress) -> Fitted`. That
learns repeatably and in bounded memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.boxes import Box, shape_of, whole, within
from ..core.labels import Region


@dataclass(frozen=True, eq=False)
class Prediction:
    """
    A method's result on the working grid. All arrays cover `box`; everything outside it is healthy.

    Attributes
    ----------
    probabilities
        For each region that the method could tell, outermost first.
    warnings, confidence, extras
        As `doubts`, `confidence` and `extras` of a `Segmentation`.
    """

    box: Box
    tissues: np.ndarray
    probabilities: dict[Region, np.ndarray]
    warnings: tuple[str, ...] = ()
    confidence: float | None = None
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)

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
