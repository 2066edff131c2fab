"""The locator: two cheap stages on a 4 mm grid that find every suspicious region, from any of the sequences."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.labels import ALL_REGIONS, Region
from .features.appearance import appearance, extremes, standing_out
from .features.context import context_features, opposite
from .features.points import Points
from .model_file import Arrays, Fitted, Model
from .protocol import Gaps, Prediction
from .stages import Stage, StageConfig, StageInput, StageOutput, from_arrays, run, to_arrays

VOXEL_MM = 4
_SUSPICIOUS = 0.04  # of the smoothed probability; low, since what is missed here stays missed


def empty_prior(brain: Brain, _case_name: str = "") -> StageOutput:
    """What the first stage starts from: every voxel of the brain, with a probability of 0."""
    mask = brain.at(VOXEL_MM).mask
    zeros = np.zeros((3, *mask.shape), np.float32)
    return StageOutput(StageInput(Points.of(mask), {}, zeros), zeros, VOXEL_MM)


def _appearance_input(brain: Brain, earlier: StageOutput) -> StageInput:
    coarse, points = brain.at(VOXEL_MM), earlier.input.points
    features = appearance(coarse, points, (1, 2, 4)) | extremes(brain.at(2), points) | standing_out(coarse, points)
    return StageInput(points, features, earlier.probabilities)


def _context_input(brain: Brain, earlier: StageOutput) -> StageInput:
    points, prior = earlier.input.points, earlier.probabilities
    context = context_features(brain.at(VOXEL_MM), prior, points) | opposite(prior[0], points)
    return StageInput(points, earlier.input.features | context, prior)


LOCATOR_STAGES = (
    StageConfig("first 4 mm", 4, _appearance_input, views=20, samples=700, hidden=(96, 48), epochs=4, decay=0.05),
    StageConfig("second 4 mm", 4, _context_input, views=14, samples=700, hidden=(64, 32), epochs=3.5, decay=0.25),
)


@dataclass(frozen=True, eq=False)
class Located:
    """What the locator found in one brain."""

    brain: Brain
    output: StageOutput

    @cached_property
    def suspicion(self) -> np.ndarray:
        """On the 4 mm grid: above 1 where a method should look."""
        return separable.blur(self.output.probabilities[0], 0.7) / _SUSPICIOUS

    @cached_property
    def box(self) -> Box | None:
        """The box on the 1 mm grid around every suspicious region; None if there is none."""
        coarse = boxes.around(self.suspicion > 1)
        return coarse and boxes.scaled(boxes.grown(coarse, 1, self.suspicion.shape), VOXEL_MM)

    def suspect(self, voxel_mm: int = 1) -> np.ndarray:
        """The suspicious brain voxels of that box."""
        assert self.box is not None
        box = tuple(slice(part.start // voxel_mm, part.stop // voxel_mm) for part in self.box)
        return (separable.enlarge(self.suspicion, VOXEL_MM // voxel_mm, box) > 1) & self.brain.at(voxel_mm).mask[box]

    def probability_in(self, box: Box) -> np.ndarray:
        """(3, *box): the probabilities of whole, core and enhancing on the 1 mm grid."""
        return self.output.probability_in(box)

    def pooled_with(self, own: np.ndarray, box: Box, share: float) -> dict[Region, np.ndarray]:
        """A method's (3, *box) probabilities, with the locator's as this share of them: the two err differently."""
        return dict(zip(ALL_REGIONS, own + np.float32(share) * (self.probability_in(box) - own), strict=True))


@dataclass(frozen=True, eq=False)
class Locator:
    stages: tuple[Stage, ...]

    def locate(self, brain: Brain, training_case: str | None = None) -> Located:
        """Name the case if the locator was fitted to it, and it is treated as one that it never saw."""
        return Located(brain, run(self.stages, brain, empty_prior(brain), training_case))

    def to_arrays(self) -> Arrays:
        return to_arrays(self.stages)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Locator":
        return cls(from_arrays(LOCATOR_STAGES, arrays))


def after_locator(segment: Callable[[Brain, Located, Fitted], Prediction]) -> Callable[..., Prediction]:
    """A method's `predict`, from a function that segments what the model's locator found, if it found anything."""

    def predict(brain: Brain, model: Model, _gaps: Gaps | None = None) -> Prediction:
        located = Locator.from_arrays(model.locator).locate(brain)
        if located.box is None:
            return Prediction.empty(model.regions_from(brain.sequences))
        return segment(brain, located, model.fitted)

    return predict
