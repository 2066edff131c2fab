"""Fitting the judges to lessons."""

from collections.abc import Sequence

import numpy as np

from ...methods.classifiers.perceptron import Perceptron, fit_perceptron
from .lessons import Lesson

_HIDDEN = {2: (64, 32), 1: (48, 24)}
_EPOCHS = 4
_DECAY = 1.0


def fit_judges(lessons: Sequence[Lesson], seed: int) -> dict[int, Perceptron]:
    """A judge for each voxel size that there are lessons for."""
    sizes = sorted({lesson.voxel_mm for lesson in lessons})
    return {size: _fit([each for each in lessons if each.voxel_mm == size], _HIDDEN[size], seed) for size in sizes}


def _fit(lessons: Sequence[Lesson], hidden: tuple[int, ...], seed: int) -> Perceptron:
    names = tuple(dict.fromkeys(name for lesson in lessons for name in lesson.names))
    answers = np.concatenate([lesson.answers for lesson in lessons], dtype=np.float32)[:, None]
    importance = np.concatenate([_importance(lesson) for lesson in lessons])[:, None]
    features, row = np.zeros((len(answers), len(names)), np.float32), 0
    for lesson in lessons:
        features[row : row + len(lesson.answers), [names.index(name) for name in lesson.names]] = lesson.features
        row += len(lesson.answers)
    rng = np.random.default_rng(seed)
    return fit_perceptron(names, features, answers, importance, hidden=hidden, epochs=_EPOCHS, decay=_DECAY, rng=rng)


def _importance(lesson: Lesson) -> np.ndarray:
    """Dice counts a voxel for more in a small region, and vast mistakes must not drown the rest."""
    mistake_ml = lesson.volumes_ml @ lesson.answers
    return lesson.volumes_ml / np.sqrt((lesson.region_ml + 5) * (mistake_ml + 3))
