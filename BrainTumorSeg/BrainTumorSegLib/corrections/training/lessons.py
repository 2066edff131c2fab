"""What the corrector is asked while a simulated user corrects one case, with the true answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ... import pipeline
from ...core import boxes
from ...core.brain import Brain
from ...core.logistic import sigmoid
from ...core.separable import halve
from ...core.volume import Volume
from ...methods.classifiers.perceptron import Perceptron
from ...methods.features.points import Points
from ...methods.model_file import Model
from ...preprocess.grid import Grid
from ...training.examples import LabelledCase
from ...training.sampling import by_interest
from ..corrector import Corrector
from ..memory import CaseMemory
from ..question import Question
from ..strokes import Complaint, Paint
from ..survey import VOXEL_MM, Survey
from .dabs import dab_some_mistake
from .flaws import flawed

_SAMPLES = 500  # of each question


@dataclass(frozen=True, eq=False)
class Lesson:
    """
    A sample of one question's voxels.

    Attributes
    ----------
    features
        (count, names).
    answers, volumes_ml
        The share of each voxel that should change sides, and the volume that it stands for.
    region_ml
        The region's true size.
    """

    voxel_mm: int
    names: tuple[str, ...]
    features: np.ndarray
    answers: np.ndarray
    volumes_ml: np.ndarray
    region_ml: float


def segmented(brain: Brain, model: Model) -> tuple[CaseMemory, np.ndarray]:
    """A prepared brain's memory and the model's tissues, on a grid of its own."""
    prediction, tissues = pipeline.predict(brain, model), np.zeros(brain.shape, np.uint8)
    tissues[prediction.box] = prediction.tissues
    return CaseMemory.from_prediction(brain, Grid(brain.shape, np.eye(4)), prediction), tissues


def lessons_of(
    case: LabelledCase, model: Model, judges: Mapping[int, Perceptron], rng: np.random.Generator
) -> list[Lesson]:
    """The model must not have seen the case. Without any `judges`, strokes change nothing but their own voxels."""
    truth = case.tissues()
    pupil = _Pupil(judges, truth, rng)
    for memory, start, dabs in _sittings(case.brain(), truth, model, rng):
        tissues, strokes = start, np.zeros_like(truth)
        for _ in range(dabs):
            dab_some_mistake(strokes, tissues, truth, rng)
            paint = Paint.of(strokes, Volume(tissues, memory.grid.ijk_to_ras), memory.grid)
            tissues = pupil.corrected(memory, tissues, paint)
    return pupil.lessons


def _sittings(
    brain: Brain, truth: np.ndarray, model: Model, rng: np.random.Generator
) -> Iterator[tuple[CaseMemory, np.ndarray, int]]:
    """Labels to be corrected, and how many dabs each gets."""
    memory, tissues = segmented(brain, model)
    yield memory, tissues, 5
    yield memory, tissues, 2
    kept = rng.permutation(len(brain.sequences))[: rng.integers(1, max(len(brain.sequences), 2))]
    fewer, poorer = segmented(brain.only(brain.sequences[number] for number in kept), model)
    yield fewer, poorer, 3
    for good in (truth, truth, tissues):
        yield fewer if rng.random() < 0.2 else memory, flawed(good, brain.mask, rng), 1
    unaware = replace(fewer if rng.random() < 0.3 else memory, belief=np.zeros_like(memory.belief))
    yield unaware, np.zeros_like(truth), int(rng.integers(1, 3))


@dataclass(frozen=True, eq=False)
class _Pupil(Corrector):
    """A corrector that notes what it is asked, and that makes do with the judges that it has so far."""

    truth: np.ndarray
    rng: np.random.Generator
    lessons: list[Lesson] = field(default_factory=list)

    def mistake(self, memory: CaseMemory, tissues: np.ndarray, complaint: Complaint) -> Points | None:
        if self.judges:
            return super().mistake(memory, tissues, complaint)
        if question := Survey(memory, tissues, complaint).question():
            self._note(question, np.zeros(len(question.points)))
        return None

    def chances(self, question: Question) -> np.ndarray:
        known = question.voxel_mm in self.judges
        chances = super().chances(question) if known else sigmoid(np.asarray(question.features["chance"]))
        self._note(question, chances)
        return chances

    def _note(self, question: Question, chances: np.ndarray) -> None:
        complaint, points, voxel_mm = question.complaint, question.points, question.voxel_mm
        box = boxes.scaled(points.box, voxel_mm)
        wrong = complaint.region.mask(question.tissues[box]) != complaint.adds
        counts = [wrong & (complaint.region.mask(self.truth[box]) == complaint.adds), wrong]
        moving, movable = (points.pick(halve(n.view(np.uint8)) if voxel_mm == VOXEL_MM else n) * 1.0 for n in counts)
        answers = moving / movable
        near = np.exp(-np.asarray(question.features["distance"]))
        chosen, stands_for = by_interest(0.03 + 2 * near + answers + chances, _SAMPLES, self.rng)
        features = np.empty((len(chosen), len(question.features)), np.float16)
        for column, values in zip(features.T, question.features.values(), strict=True):
            column[:] = values[chosen] if isinstance(values, np.ndarray) else values
        volumes_ml = stands_for * movable[chosen] / 1000
        region_ml = np.count_nonzero(complaint.region.mask(self.truth)) / 1000
        self.lessons.append(
            Lesson(voxel_mm, tuple(question.features), features, answers[chosen], volumes_ml, region_ml)
        )
