"""Training samples from a simulated user's corrections of labelled cases, and the classifiers fitted to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .. import pipeline
from ..core import boxes
from ..core.brain import Brain
from ..core.logistic import sigmoid
from ..core.separable import halve
from ..core.volume import Volume
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import Points, feature_matrix
from ..methods.model_file import Model
from ..preprocess.grid import Grid
from ..training.examples import LabelledCase
from ..training.perceptron import Samples, fit_perceptron
from ..training.sampling import by_interest
from .corrector import Corrector
from .features import VOXEL_MM, Candidates, StrokeContext
from .memory import CaseMemory
from .simulation import add_random_stroke, with_gross_error
from .strokes import RegionEdit, Strokes

_SAMPLES_AN_EDIT = 500
_HIDDEN = {2: (64, 32), 1: (48, 24)}

SizedSamples = tuple[int, Samples]
"""Samples, after the side of their voxels in mm."""


def fit_classifiers(samples: Sequence[SizedSamples], seed: int) -> dict[int, Perceptron]:
    """A classifier for each voxel size that there are samples of."""
    return {
        size: fit_perceptron(own, hidden=hidden, epochs=4, decay=1.0, rng=np.random.default_rng(seed))
        for size, hidden in _HIDDEN.items()
        if (own := [each for voxel_mm, each in samples if voxel_mm == size])
    }


def segmented(brain: Brain, model: Model) -> tuple[CaseMemory, np.ndarray]:
    """A prepared brain's memory and the model's tissues, on a grid of its own."""
    prediction, tissues = pipeline.predict(brain, model), np.zeros(brain.shape, np.uint8)
    tissues[prediction.box] = prediction.tissues
    return CaseMemory.from_prediction(brain, Grid(brain.shape, np.eye(4)), prediction), tissues


def draw_samples(
    case: LabelledCase, model: Model, classifiers: Mapping[int, Perceptron], rng: np.random.Generator
) -> list[SizedSamples]:
    """The model must not have seen the case. Without `classifiers`, strokes change nothing but their own voxels."""
    truth = case.tissues()
    recorder = _Recorder(classifiers, truth, rng)
    for memory, start, count in _starting_labels(case.brain(), truth, model, rng):
        tissues, painted = start, np.zeros_like(truth)
        for _ in range(count):
            add_random_stroke(painted, tissues, truth, rng)
            strokes = Strokes.of(painted, Volume(tissues, memory.grid.ijk_to_ras), memory.grid)
            tissues = recorder.corrected(memory, tissues, strokes)
    return recorder.samples


def _starting_labels(
    brain: Brain, truth: np.ndarray, model: Model, rng: np.random.Generator
) -> Iterator[tuple[CaseMemory, np.ndarray, int]]:
    """Labels to be corrected, and how many strokes each gets."""
    memory, tissues = segmented(brain, model)
    yield memory, tissues, 5
    yield memory, tissues, 2
    kept = rng.permutation(len(brain.sequences))[: rng.integers(1, max(len(brain.sequences), 2))]
    fewer, poorer = segmented(brain.only(brain.sequences[number] for number in kept), model)
    yield fewer, poorer, 3
    for good in (truth, truth, tissues):
        yield fewer if rng.random() < 0.2 else memory, with_gross_error(good, brain.mask, rng), 1
    missed = replace(fewer if rng.random() < 0.3 else memory, probabilities=np.zeros_like(memory.probabilities))
    yield missed, np.zeros_like(truth), int(rng.integers(1, 3))


@dataclass(frozen=True, eq=False)
class _Recorder(Corrector):
    """A corrector that keeps samples of what it classifies, and works with the classifiers that it has so far."""

    truth: np.ndarray
    rng: np.random.Generator
    samples: list[SizedSamples] = field(default_factory=list)

    def mistake(self, memory: CaseMemory, tissues: np.ndarray, edit: RegionEdit) -> Points | None:
        if self.classifiers:
            return super().mistake(memory, tissues, edit)
        if candidates := StrokeContext(memory, tissues, edit).candidates():
            self._record(candidates, np.zeros(len(candidates.points)))
        return None

    def probabilities(self, candidates: Candidates) -> np.ndarray:
        known = candidates.voxel_mm in self.classifiers
        result = super().probabilities(candidates) if known else sigmoid(np.asarray(candidates.features["chance"]))
        self._record(candidates, result)
        return result

    def _record(self, candidates: Candidates, probabilities: np.ndarray) -> None:
        edit, points, voxel_mm, names = candidates.edit, candidates.points, candidates.voxel_mm, (*candidates.features,)
        box = boxes.scaled(points.box, voxel_mm)
        wrong = edit.region.mask(candidates.tissues[box]) != edit.adds
        counts = [wrong & (edit.region.mask(self.truth[box]) == edit.adds), wrong]
        moving, movable = (points.pick(halve(n.view(np.uint8)) if voxel_mm == VOXEL_MM else n) * 1.0 for n in counts)
        targets, near = moving / movable, np.exp(-np.asarray(candidates.features["distance"]))
        chosen, stands_for = by_interest(0.03 + 2 * near + targets + probabilities, _SAMPLES_AN_EDIT, self.rng)
        # Dice counts a voxel for more in a small region, and vast mistakes must not drown the rest.
        volumes_ml, region_ml = stands_for * movable[chosen] / 1000, edit.region.mask(self.truth).sum() / 1000
        importance = volumes_ml / np.sqrt((region_ml + 5) * (volumes_ml @ targets[chosen] + 3))
        features = feature_matrix(candidates.features, names, chosen).astype(np.float16)
        self.samples.append((voxel_mm, Samples(names, features, targets[chosen, None], importance[:, None])))
