"""The locator: two cheap passes over a 4 mm grid that find every suspicious region, from any of the sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.labels import ALL_REGIONS, Region
from ..core.progress import Progress
from ..training.examples import LabelledCase
from . import stages
from .features.appearance import appearance, extremes, standing_out
from .features.context import opposite
from .features.second_look import second_look
from .model_file import Arrays
from .stages import Stage, StageConfig, StageInput, StageOutput

VOXEL_MM = 4
_SUSPICIOUS = 0.04  # of the smoothed probability; low, since what is missed here stays missed


def empty_prior(brain: Brain, _case_name: str = "") -> StageOutput:
    """What the first pass builds on."""
    return stages.empty_prior(brain, VOXEL_MM)


def _first_question(brain: Brain, earlier: StageOutput) -> StageInput:
    coarse, points = brain.at(VOXEL_MM), earlier.question.points
    features = appearance(coarse, points, (1, 2, 4)) | extremes(brain.at(2), points) | standing_out(coarse, points)
    return StageInput(points, features, earlier.belief)


def _second_question(brain: Brain, earlier: StageOutput) -> StageInput:
    points, belief = earlier.question.points, earlier.belief
    context = second_look(brain.at(VOXEL_MM), belief, points) | opposite(belief[0], points)
    return StageInput(points, earlier.question.features | context, belief)


RECIPES = (
    StageConfig("first 4 mm", VOXEL_MM, _first_question, views=20, samples=700, hidden=(96, 48), epochs=4, decay=0.05),
    StageConfig(
        "second 4 mm", VOXEL_MM, _second_question, views=14, samples=700, hidden=(64, 32), epochs=3.5, decay=0.25
    ),
)


@dataclass(frozen=True, eq=False)
class Located:
    """What the locator found in one brain."""

    brain: Brain
    answer: StageOutput

    @cached_property
    def suspicion(self) -> np.ndarray:
        """On the 4 mm grid: above 1 where a method should look."""
        return separable.blur(self.answer.belief[0], 0.7) / _SUSPICIOUS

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
        return self.answer.probability_in(box)

    def pooled_with(self, belief: np.ndarray, box: Box, share: float) -> dict[Region, np.ndarray]:
        """A method's (3, *box) probabilities, with the locator's as this share of them: the two err differently."""
        return dict(zip(ALL_REGIONS, belief + np.float32(share) * (self.probability_in(box) - belief), strict=True))


@dataclass(frozen=True, eq=False)
class Locator:
    passes: tuple[Stage, ...]

    def locate(self, brain: Brain, training_case: str | None = None) -> Located:
        """Name the case if the locator was fitted to it, and it answers as it would for one that it never saw."""
        return Located(brain, stages.run(self.passes, brain, empty_prior(brain), training_case))

    def to_arrays(self) -> Arrays:
        return stages.to_arrays(self.passes)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Locator":
        return cls(stages.from_arrays(RECIPES, arrays))

    @classmethod
    def fit(cls, cases: Sequence[LabelledCase], *, seed: int, progress: Progress) -> "Locator":
        from ..training.stage_training import fit_stages

        return cls(fit_stages(RECIPES, empty_prior, cases, seed=seed, progress=progress))
