"""Fitting stages, one after the other, to augmented copies of the labelled cases."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..core.brain import Brain
from ..core.errors import InputError
from ..core.progress import Progress
from ..core.separable import blur
from ..core.threads import across_cases, in_threads
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import feature_matrix
from ..methods.locator import LOCATOR_STAGES, Locator, empty_prior
from ..methods.stages import Stage, StageConfig, StageOutput, group_of, run
from .augmentation import DrawSequences, augmented, often_all
from .examples import LabelledCase
from .perceptron import Samples, fit_perceptron
from .sampling import by_interest

_FULL_SIZE = 100  # cases; more of them share the views and samples that these would get
_SMALLEST_ML = np.array([30, 10, 5])  # regions below these sizes weigh no more than at them


def fit_locator(
    cases: Sequence[LabelledCase], *, seed: int, progress: Progress, keep: DrawSequences = often_all
) -> Locator:
    return Locator(fit_stages(LOCATOR_STAGES, empty_prior, cases, seed=seed, progress=progress, keep=keep))


def fit_stages(
    configs: Sequence[StageConfig],
    start: Callable[[Brain, str], StageOutput],
    cases: Sequence[LabelledCase],
    *,
    seed: int,
    progress: Progress,
    keep: DrawSequences = often_all,
) -> tuple[Stage, ...]:
    """`start` takes a training case's brain and name to the output that the first stage builds on."""
    stages: list[Stage] = []

    def draw(config: StageConfig, samples: int, view: int) -> tuple[int, Samples] | None:
        rng = np.random.default_rng([seed, view, *config.name.encode()])
        case = cases[view % len(cases)]
        group = group_of(case.name)
        donors = [other for other in cases if group_of(other.name) == group]
        example = augmented(case, donors[rng.integers(len(donors))], min(config.voxel_mm, 2), rng, keep)
        brain = example.brain
        given = config.make_input(brain, run(stages, brain, start(brain, case.name), case.name))
        if given is None:
            return None
        points, truth, names = given.points, example.at(config.voxel_mm).truth, tuple(given.features)
        targets = np.array([points.pick(region[points.box]) for region in truth])
        errors = np.abs(targets - [points.pick(region) for region in given.prior]).sum(axis=0)
        near_tumour = np.minimum(3 * points.pick(blur(truth[0], 1.5, points.box)), 1)
        chosen, stands_for = by_interest(0.1 + 0.4 * near_tumour + np.sqrt(errors), samples, rng)
        # Dice counts a voxel for more in a small region; the root of that keeps small tumours from taking over.
        sizes_ml = truth.sum(axis=(1, 2, 3)) * config.voxel_mm**3 / 1000
        importance = stands_for[:, None] * np.maximum(sizes_ml, _SMALLEST_ML) ** -0.5
        return group, Samples(names, feature_matrix(given.features, names, chosen), targets[:, chosen].T, importance)

    for config in configs:
        budget = config.views * min(len(cases), _FULL_SIZE)
        count, views, members = max(budget, len(cases)), [], []
        drawn = across_cases(partial(draw, config, max(config.samples * budget // count, 1)), range(count))
        for done, view in enumerate(drawn, 1):
            progress(f"Sampling for the {config.name} stage", done / count)
            views += [view] if view else []
        if not any(samples.targets.any() for _, samples in views):
            raise InputError("Nothing like a tumour could be learned from these cases: check their labels.")
        for member in in_threads(partial(_fit_member, config, views, seed), range(config.members)):
            members.append(member)
            progress(f"Fitting the {config.name} stage", len(members) / config.members)
        stages.append(Stage(config, tuple(members)))
    return tuple(stages)


def _fit_member(config: StageConfig, views: list[tuple[int, Samples]], seed: int, member: int) -> Perceptron:
    own = [samples for group, samples in views if config.members == 1 or group != member]
    rng = np.random.default_rng([seed, member])
    own = own or [samples for _, samples in views]
    return fit_perceptron(own, hidden=config.hidden, epochs=config.epochs, decay=config.decay, rng=rng)
