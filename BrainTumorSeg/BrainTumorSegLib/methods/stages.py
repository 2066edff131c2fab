"""
Classifiers in a row, each of which sees what the one before believes.

A pass is a committee of perceptrons, and each member is kept away from a third of the training cases. For a new case
they are averaged. For a training case only the member that never saw it speaks, so that whatever is trained next
meets mistakes like those it will meet in use.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.logistic import sigmoid
from .classifiers.perceptron import Perceptron
from .features.points import Features, Points
from .model_file import Arrays, nested, part

GROUPS = 3


@dataclass(frozen=True, eq=False)
class StageInput:
    """The voxels that a pass decides, their features, and the belief that holds in the rest of their box."""

    points: Points
    features: Features
    prior: np.ndarray


@dataclass(frozen=True, eq=False)
class StageOutput:
    """`belief` is (3, *box): the probabilities of whole, core and enhancing. Outside the box they are 0."""

    question: StageInput
    belief: np.ndarray
    voxel_mm: int

    @property
    def box(self) -> Box:
        return self.question.points.box

    def probability_in(self, box: Box, voxel_mm: int = 1) -> np.ndarray:
        """The belief in a box of a grid that is as fine or finer."""
        factor = self.voxel_mm // voxel_mm
        inner = boxes.within(box, boxes.scaled(self.box, factor))
        return np.array([separable.enlarge(probability, factor, inner) for probability in self.belief])


@dataclass(frozen=True)
class StageConfig:
    """
    Attributes
    ----------
    ask
        From the brain and the previous pass's answer to the question, or None if nothing is left to decide.
    views, samples
        How many variations of each case it is trained on, and how many voxels of each.
    hidden, epochs, decay
        The perceptrons' layers, how long they are fitted, and how hard their weights are pulled to zero.
    members
        `GROUPS`, or 1 for a last pass, after which nothing is trained.
    say
        Its share in the new belief; the previous pass keeps the rest.
    """

    name: str
    voxel_mm: int
    ask: Callable[[Brain, StageOutput], StageInput | None]
    views: int
    samples: int
    hidden: tuple[int, ...]
    epochs: float
    decay: float
    members: int = GROUPS
    say: float = 1.0


@dataclass(frozen=True, eq=False)
class Stage:
    recipe: StageConfig
    members: tuple[Perceptron, ...]

    def answer(self, question: StageInput, training_case: str | None = None) -> StageOutput:
        members = self.members
        if training_case is not None:
            members = (members[group_of(training_case) % len(members)],)
        points = question.points
        logits = np.mean([member.logits(question.features, len(points)) for member in members], axis=0)
        belief, say = question.prior.copy(), self.recipe.say
        for probability, decided in zip(belief, np.minimum.accumulate(sigmoid(logits)), strict=True):
            probability.reshape(-1)[points.indices] = say * decided + (1 - say) * points.pick(probability)
        return StageOutput(question, belief, self.recipe.voxel_mm)


def run(passes: Sequence[Stage], brain: Brain, answer: StageOutput, training_case: str | None = None) -> StageOutput:
    for each in passes:
        if question := each.recipe.ask(brain, answer):
            answer = each.answer(question, training_case)
    return answer


def empty_prior(brain: Brain, voxel_mm: int) -> StageOutput:
    """Where the first pass starts: the whole brain is open, and nothing is believed."""
    mask = brain.at(voxel_mm).mask
    nothing = np.zeros((3, *mask.shape), np.float32)
    return StageOutput(StageInput(Points.of(mask), {}, nothing), nothing, voxel_mm)


def group_of(case_name: str) -> int:
    """Which member is kept away from a training case."""
    return zlib.crc32(case_name.encode(errors="replace")) % GROUPS


def to_arrays(passes: Sequence[Stage]) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for each in passes:
        for number, member in enumerate(each.members):
            arrays |= nested(f"{each.recipe.name}/{number}", member.to_arrays())
    return arrays


def from_arrays(recipes: Sequence[StageConfig], arrays: Arrays) -> tuple[Stage, ...]:
    def members(recipe: StageConfig) -> tuple[Perceptron, ...]:
        return tuple(Perceptron.from_arrays(part(arrays, f"{recipe.name}/{n}")) for n in range(recipe.members))

    return tuple(Stage(recipe, members(recipe)) for recipe in recipes)
