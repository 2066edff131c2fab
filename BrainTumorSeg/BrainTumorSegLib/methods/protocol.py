"""What a method is: a module with a `fit` and a `predict`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..core.boxes import Box, shape_of, whole, within
from ..core.brain import Brain
from ..core.labels import Region
from ..core.progress import Progress
from ..training.examples import LabelledCase
from .model_file import Fitted

if TYPE_CHECKING:
    from .locator import Located, Locator


@dataclass(frozen=True, eq=False)
class Prediction:
    """
    A method's answer on the working grid. All arrays cover `box`; everything outside it is healthy.

    Attributes
    ----------
    probabilities
        For each region that the method could tell, outermost first.
    doubts, confidence
        As in `Segmentation`.
    superpixels
        Numbered from 1, for a method that has them.
    calibration
        The slope and offset by which the log odds are corrected for users.
    """

    box: Box
    tissues: np.ndarray
    probabilities: dict[Region, np.ndarray]
    doubts: tuple[str, ...] = ()
    superpixels: np.ndarray | None = None
    confidence: float | None = None
    calibration: tuple[float, float] = (1, 0)

    def calibrated(self, region: Region) -> np.ndarray:
        """The probability for users: of the voxels that get a value, that share lies in the region."""
        slope, offset = self.calibration
        probability = self.probabilities[region].clip(0, 1)
        favouring = math.exp(offset) * probability**slope
        return favouring / (favouring + (1 - probability) ** slope)

    def widened(self, box: Box) -> "Prediction":
        """The same answer, in a box that holds its own."""

        def in_box(values: np.ndarray) -> np.ndarray:
            wide = np.zeros(shape_of(box), values.dtype)
            wide[within(self.box, box)] = values
            return wide

        return replace(
            self,
            box=box,
            tissues=in_box(self.tissues),
            probabilities={region: in_box(values) for region, values in self.probabilities.items()},
            superpixels=None if self.superpixels is None else in_box(self.superpixels),
        )

    @classmethod
    def empty(cls, regions: Sequence[Region]) -> "Prediction":
        shape = (1, 1, 1)
        return cls(whole(shape), np.zeros(shape, np.uint8), {region: np.zeros(shape, np.float32) for region in regions})


class Method(Protocol):
    def fit(self, cases: Sequence[LabelledCase], locator: "Locator", *, seed: int, progress: Progress) -> Fitted:
        """Learn from what the locator hands over in these cases, in bounded memory and repeatably."""

    def predict(self, brain: Brain, located: "Located", fitted: Fitted) -> Prediction:
        """Segment the places that the locator found. It is not called where the locator found none."""
