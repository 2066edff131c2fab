"""
Classifiers in a row, each of which sees the probabilities of the one before.

A stage is a committee of perceptrons, and each member is trained without a third of the cases. For a new case they are
averaged. A training case gets only the member that never saw it, so that the next stage learns from realistic errors.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core import boxes, separable
from ..core.brain import Brain
from ..core.logistic import sigmoid
from .classifiers.perceptron import Perceptron
from .features.points import Features, Points, check_features
from .model_file import Arrays, nested, part

GROUPS = 3


@dataclass(frozen=True, eq=False)
class StageInput:
    """The voxels that a stage classifies, their features, and the (3, *box) probabilities that the others keep."""

    points: Points
    features: Features
    prior: np.ndarray


@dataclass(frozen=True, eq=False)
class StageOutput:
    """`probabilities` of whole, core and enhancing are (3, *input.points.box), and 0 outside that box."""

    input: StageInput
    probabilities: np.ndarray
    voxel_mm: int

    def probability_in(self, box: boxes.Box, voxel_mm: int = 1) -> np.ndarray:
        """(3, *box): the probabilities in a box of a grid that is as fine or finer."""
        factor = self.voxel_mm // voxel_mm
        inner = boxes.within(box, boxes.scaled(self.input.points.box, factor))
        return np.array([separable.enlarge(probability, factor, inner) for probability in self.probabilities])


@dataclass(frozen=True)
class StageConfig:
    """
    Attributes
    ----------
    make_input
        From the brain and the previous stage's output to this one's input, or None if nothing is left to classify.
    views, samples
        How many augmented copies of each case it is trained on, and how many voxels of each.
    hidden, epochs, decay
        The perceptrons' layers, how long they are fitted, and their weight decay.
    members
        `GROUPS`, or 1 for a last stage, after which nothing is trained.
    weight
        Its share in the new probabilities; the previous stage keeps the rest.
    """

    name: str
    voxel_mm: int
    make_input: Callable[[Brain, StageOutput], StageInput | None]
    views: int
    samples: int
    hidden: tuple[int, ...]
    epochs: float
    decay: float
    members: int = GROUPS
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Stage:
    config: StageConfig
    members: tuple[Perceptron, ...]

    def predict(self, given: StageInput, training_case: str | None = None) -> StageOutput:
        members, points, weight = self.members, given.points, self.config.weight
        check_features(given.features, [name for member in members for name in member.inputs])
        if training_case is not None:
            members = (members[group_of(training_case) % len(members)],)
        logits = np.mean([member.logits(given.features, len(points)) for member in members], axis=0)
        probabilities = given.prior.copy()
        for probability, new in zip(probabilities, np.minimum.accumulate(sigmoid(logits)), strict=True):
            probability.reshape(-1)[points.indices] = weight * new + (1 - weight) * points.pick(probability)
        return StageOutput(given, probabilities, self.config.voxel_mm)


def run(stages: Sequence[Stage], brain: Brain, output: StageOutput, training_case: str | None = None) -> StageOutput:
    for stage in stages:
        if given := stage.config.make_input(brain, output):
            output = stage.predict(given, training_case)
    return output


def group_of(case_name: str) -> int:
    """Which member is trained without this case."""
    return zlib.crc32(case_name.encode(errors="replace")) % GROUPS


def to_arrays(stages: Sequence[Stage]) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for stage in stages:
        for number, member in enumerate(stage.members):
            arrays |= nested(f"{stage.config.name}/{number}", member.to_arrays())
    return arrays


def from_arrays(configs: Sequence[StageConfig], arrays: Arrays) -> tuple[Stage, ...]:
    return tuple(
        Stage(each, tuple(Perceptron.from_arrays(part(arrays, f"{each.name}/{n}")) for n in range(each.members)))
        for each in configs
    )
