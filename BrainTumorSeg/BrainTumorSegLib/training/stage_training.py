"""Fitting passes, one after the other, to variations of the labelled cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.brain import Brain
from ..core.errors import InputError
from ..core.progress import Progress
from ..core.separable import blur
from ..core.threads import across_cases, in_threads
from ..methods.classifiers.perceptron import Perceptron, fit_perceptron
from ..methods.stages import Stage, StageConfig, StageOutput, group_of, run
from .augmentation import Keep, often_all, varied
from .examples import LabelledCase
from .sampling import by_interest

Start = Callable[[Brain, str], StageOutput]
"""From a training case's brain and name to the answer that the first of the passes builds on."""

_FULL_SIZE = 100  # cases; more of them share the views and samples that these would get
_SMALLEST_ML = np.array([30, 10, 5])  # regions below these sizes weigh no more than at them


@dataclass(frozen=True, eq=False)
class _Samples:
    group: int
    names: tuple[str, ...]
    features: np.ndarray
    targets: np.ndarray
    importance: np.ndarray


def fit_stages(
    recipes: Sequence[StageConfig],
    start: Start,
    cases: Sequence[LabelledCase],
    *,
    seed: int,
    progress: Progress,
    keep: Keep = often_all,
) -> tuple[Stage, ...]:
    passes: list[Stage] = []
    for recipe in recipes:
        views = _draw_views(recipe, passes, start, cases, keep, seed, progress)
        passes.append(Stage(recipe, _fit_members(recipe, views, seed, progress)))
    return tuple(passes)


def _draw_views(
    recipe: StageConfig,
    earlier: list[Stage],
    start: Start,
    cases: Sequence[LabelledCase],
    keep: Keep,
    seed: int,
    progress: Progress,
) -> list[_Samples]:
    budget = recipe.views * min(len(cases), _FULL_SIZE)
    count = max(budget, len(cases))
    samples = max(recipe.samples * budget // count, 1)

    def draw(view: int) -> _Samples | None:
        rng = np.random.default_rng([seed, view, *recipe.name.encode()])
        case = cases[view % len(cases)]
        group = group_of(case.name)
        donors = [other for other in cases if group_of(other.name) == group]
        example = varied(case, donors[rng.integers(len(donors))], min(recipe.voxel_mm, 2), rng, keep)
        brain = example.brain
        question = recipe.ask(brain, run(earlier, brain, start(brain, case.name), case.name))
        if question is None:
            return None
        points, truth = question.points, example.at(recipe.voxel_mm).truth
        targets = np.array([points.pick(region[points.box]) for region in truth])
        mistakes = np.abs(targets - [points.pick(region) for region in question.prior]).sum(axis=0)
        near_tumour = np.minimum(3 * points.pick(blur(truth[0], 1.5, points.box)), 1)
        chosen, stands_for = by_interest(0.1 + 0.4 * near_tumour + np.sqrt(mistakes), samples, rng)
        # Dice counts a voxel for more in a small region; the root of that keeps small tumours from taking over.
        sizes_ml = truth.sum(axis=(1, 2, 3)) * recipe.voxel_mm**3 / 1000
        importance = stands_for[:, None] * np.maximum(sizes_ml, _SMALLEST_ML) ** -0.5
        features = np.empty((len(question.features), len(chosen)), np.float32)
        for row, values in zip(features, question.features.values(), strict=True):
            row[:] = values[chosen] if isinstance(values, np.ndarray) else values
        return _Samples(group, tuple(question.features), features.T, targets[:, chosen].T, importance)

    views = []
    for done, view in enumerate(across_cases(draw, range(count)), 1):
        progress(f"Sampling for the {recipe.name} pass", done / count)
        if view is not None:
            views.append(view)
    if not any(view.targets.any() for view in views):
        raise InputError("Nothing like a tumour could be learned from these cases: check their labels.")
    return views


def _fit_members(recipe: StageConfig, views: list[_Samples], seed: int, progress: Progress) -> tuple[Perceptron, ...]:
    names = tuple(dict.fromkeys(name for view in views for name in view.names))
    column = {name: number for number, name in enumerate(names)}

    def fit(member: int) -> Perceptron:
        own = [view for view in views if recipe.members == 1 or view.group != member] or views
        targets = np.concatenate([view.targets for view in own])
        features, row = np.zeros((len(targets), len(names)), np.float32), 0
        for view in own:
            features[row : row + len(view.targets), [column[name] for name in view.names]] = view.features
            row += len(view.targets)
        importance = np.concatenate([view.importance for view in own])
        rng = np.random.default_rng([seed, member])
        targets, importance = np.ascontiguousarray(targets), np.ascontiguousarray(importance)
        return fit_perceptron(
            names,
            features,
            targets,
            importance,
            hidden=recipe.hidden,
            epochs=recipe.epochs,
            decay=recipe.decay,
            rng=rng,
        )

    stage = f"Fitting the {recipe.name} pass"
    progress(stage, 0)
    members = []
    for member in in_threads(fit, range(recipe.members)):
        members.append(member)
        progress(stage, len(members) / recipe.members)
    return tuple(members)
