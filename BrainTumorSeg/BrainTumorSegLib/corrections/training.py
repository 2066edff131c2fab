"""Training the corrector on a simulated user's corrections of labelled cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..core import boxes
from ..core.brain import Brain
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region, Tissue
from ..core.logistic import logit, sigmoid
from ..core.progress import Progress
from ..core.separable import halve
from ..core.threads import in_threads
from ..core.volume import Volume
from ..methods import cascade, ensemble, unet
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import Points, feature_matrix
from ..methods.model_file import Model
from ..methods.postprocess import decide_from
from ..methods.protocol import BoxedProbabilities, Prediction, on_common_box
from ..preprocess.grid import Grid
from ..training.examples import LabelledCase
from ..training.perceptron import Samples, fit_perceptron
from ..training.sampling import by_interest
from .corrector import Corrector
from .features import VOXEL_MM, Candidates, StrokeContext
from .memory import CaseMemory
from .simulation import add_random_stroke, with_gross_error
from .strokes import RegionEdit, Strokes

ROUNDS = (4, 1, 1, 1, 1)
"""Each round of simulation takes every so many cases."""

_SAMPLES_AN_EDIT = 250
_THRESHOLD_SPREAD = 0.5  # in log odds
# A stroke's voxels err together, so there are far fewer independent samples than voxels, and much regularisation pays.
_PERCEPTRONS = {2: {"hidden": (64, 32), "decay": 1.0}, 1: {"hidden": (48, 24), "decay": 2.5}}
_EPOCHS, _INPUT_NOISE = 5, 0.3

SizedSamples = tuple[int, Samples]
"""Samples, after the side of their voxels in mm."""


def fit_corrector(cases: Sequence[LabelledCase], model: Model, *, seed: int, progress: Progress) -> Corrector:
    """
    `model` is an `ensemble`, which may have been trained on these cases.

    In each round a case is corrected by classifiers of the other half of the cases, so that the next ones learn from
    the labels that such corrections leave behind.
    """
    if model.method != "ensemble":
        raise InputError(f"The corrector learns from the mistakes of an ensemble, not of {model.method}.")
    if len(cases) < 2 or any(case.regions != ALL_REGIONS for case in cases):
        raise InputError("The corrector needs at least two cases, whose labels tell edema, core and enhancing tumour.")
    samples: tuple[list[SizedSamples], ...] = ([], [])
    for round_, step in enumerate(ROUNDS):
        for half in (0, 1):
            draw = partial(draw_samples, model, fit_classifiers(samples[1 - half], seed), [seed, round_])
            samples[half].extend(each for drawn in in_threads(draw, cases[half::2][::step]) for each in drawn)
            progress("Simulating corrections", (round_ + (half + 1) / 2) / len(ROUNDS))
    return Corrector(fit_classifiers(samples[0] + samples[1], seed))


def fit_classifiers(samples: Sequence[SizedSamples], seed: int) -> dict[int, Perceptron]:
    """A classifier for each voxel size that there are samples of."""
    fit = partial(fit_perceptron, epochs=_EPOCHS, noise=_INPUT_NOISE, rng=np.random.default_rng(seed))
    by_size = {size: [each for voxel_mm, each in samples if voxel_mm == size] for size in _PERCEPTRONS}
    return {size: fit(own, **_PERCEPTRONS[size]) for size, own in by_size.items() if own}  # type: ignore[arg-type]


def draw_samples(
    model: Model, classifiers: Mapping[int, Perceptron], seeds: Sequence[int], case: LabelledCase
) -> list[SizedSamples]:
    """From one case's simulated corrections. Without `classifiers`, strokes change nothing but their own voxels."""
    rng, samples = np.random.default_rng([*seeds, *case.name.encode(errors="replace")]), []
    for memory, start, truth, count, largest in _starting_labels(case, model, rng):
        recorder, tissues, painted = _Recorder(classifiers, truth, rng), start, np.zeros_like(truth)
        regions = ALL_REGIONS if Region.CORE.mask(truth).any() else (Region.WHOLE,)
        for _ in range(count):
            add_random_stroke(painted, tissues, truth, rng, largest=largest)
            strokes = Strokes.of(painted, Volume(tissues, memory.grid.ijk_to_ras), memory.grid)
            tissues = recorder.corrected(memory, tissues, strokes, regions)
        samples += recorder.samples
    return samples


def _starting_labels(
    case: LabelledCase, model: Model, rng: np.random.Generator
) -> Iterator[tuple[CaseMemory, np.ndarray, np.ndarray, int, float]]:
    """Labels to be corrected, their truth, the number of strokes, and each one's chance of the largest mistake."""
    brain, truth = case.brain(), case.tissues()
    halves = held_out_probabilities(brain, case.name, model, rng)
    memory, tissues = _varied_result(halves, brain, model, rng)
    yield memory, tissues, truth, 5, 0.9
    yield *_varied_result(halves, brain, model, rng), truth, 3, 0.3
    if rng.random() < 0.35:
        kept = rng.permutation(len(brain.sequences))[: rng.integers(1, max(len(brain.sequences), 2))]
        fewer = brain.only(brain.sequences[number] for number in kept)
        memory, tissues = _varied_result(held_out_probabilities(fewer, case.name, model, rng), fewer, model, rng)
        yield memory, tissues, truth if Region.CORE in model.regions_from(fewer.sequences) else _whole(truth), 4, 0.6
    elif rng.random() < 0.2:
        yield memory, _whole(tissues), _whole(truth), 2, 0.6
    for good in (truth, truth if rng.random() < 0.5 else tissues):
        yield memory, with_gross_error(good, brain.mask, rng), truth, 1, 0.3
    if rng.random() < 0.5:
        missed = replace(memory, probabilities=np.zeros_like(memory.probabilities))
        yield missed, np.zeros_like(truth), truth, int(rng.integers(1, 3)), 0.3


def held_out_probabilities(
    brain: Brain, name: str, model: Model, rng: np.random.Generator
) -> BoxedProbabilities | None:
    """
    A box, and (2, 3, *box): the probabilities of the ensemble's halves, which err as if they had not seen the case.

    The cascade has members that did not. The U-Net gets the head upside down or back to front: that costs it little
    on new cases, but it no longer recognises those that it was trained on.
    """
    axes, (of_cascade, of_unet) = [(0,), (1,), (0, 1)][rng.integers(3)], ensemble.halves(model)
    images = {sequence: np.flip(image, axes).copy() for sequence, image in brain.images.items()}
    if found := unet.probabilities(Brain(images, np.flip(brain.mask, axes).copy()), of_unet.fitted.arrays, {}):
        sides = enumerate(zip(found[0], brain.shape, strict=True))
        box = tuple(slice(n - part.stop, n - part.start) if axis in axes else part for axis, (part, n) in sides)
        found = box, np.flip(found[1], tuple(axis + 1 for axis in axes))
    return on_common_box([found, cascade.probabilities(brain, of_cascade, training_case=name)])


def _varied_result(
    halves: BoxedProbabilities | None, brain: Brain, model: Model, rng: np.random.Generator
) -> tuple[CaseMemory, np.ndarray]:
    """With other weights of the halves and other thresholds each time, so that one case gives many mistakes."""
    if halves:
        share, offsets = np.float32(rng.beta(2, 2)), rng.normal(0, _THRESHOLD_SPREAD, (3, 1, 1, 1)).astype(np.float32)
        shifted = sigmoid(logit(share * halves[1][0] + (1 - share) * halves[1][1]) + offsets)
        halves = halves[0], np.minimum.accumulate(shifted)
    return memory_and_tissues(brain, decide_from([halves], brain, model))


def memory_and_tissues(brain: Brain, prediction: Prediction) -> tuple[CaseMemory, np.ndarray]:
    """What corrections start from, with the working grid as the user's."""
    tissues = np.zeros(brain.shape, np.uint8)
    tissues[prediction.box] = prediction.tissues
    return CaseMemory.from_prediction(brain, Grid(brain.shape, np.eye(4)), prediction), tissues


def _whole(tissues: np.ndarray) -> np.ndarray:
    return Region.WHOLE.mask(tissues) * np.uint8(Tissue.EDEMA)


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
        result = super().probabilities(candidates) if known else sigmoid(np.asarray(candidates.features["coarse"]))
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
