"""Fitting stages, one after the other, to augmented copies of the labelled cases."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..core.brain import Brain
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS
from ..core.progress import Progress
from ..core.separable import blur
from ..core.sequences import MriSequence
from ..core.threads import across_cases, in_threads
from ..methods.classifiers.perceptron import Perceptron
from ..methods.features.points import feature_matrix
from ..methods.locator import LOCATOR_STAGES, Locator, empty_prior
from ..methods.model_file import Arrays
from ..methods.stages import Stage, StageConfig, StageOutput, from_arrays, group_of, run
from .augmentation import DrawSequences, augmented, often_all
from .examples import LabelledCase
from .perceptron import Samples, fit_perceptron
from .sampling import by_interest

# More cases than these share the views that these would get, which cost time, and the samples, which cost memory.
_MOST_CASES_FOR_VIEWS, _MOST_CASES_FOR_SAMPLES = 50, 100
_SMALLEST_ML = np.array([15, 7, 4])  # regions below these sizes weigh no more than at them
_WITHOUT_CONTRAST = np.array([1, 0.3, 0.1])  # each region's weight where only the whole tumour will be outlined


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
    tune: Arrays | None = None,
) -> tuple[Stage, ...]:
    """
    `start` takes a training case's brain and name to the output that the first stage builds on.

    `tune` holds these stages as another model has them, to fine-tune those and not to start anew.
    """
    stages: list[Stage] = []
    with_tumour = [case for case in cases if case.tissues().any()]
    complete = [case for case in with_tumour if case.regions == ALL_REGIONS and not case.is_simulated]
    # In a mix, a real and complete label teaches the most: such cases come up twice as often, and give the grafts.
    turns = [*cases, *(complete if len(complete) < len(with_tumour) else ())]
    turns = [turns[n] for n in np.random.default_rng(seed).permutation(len(turns))]  # the last round is not a full one

    def draw(config: StageConfig, samples: int, view: int) -> tuple[int, Samples] | None:
        rng = np.random.default_rng([seed, view, *config.name.encode()])
        case = turns[view % len(turns)]
        group = group_of(case.name)
        donors = [other for other in complete or with_tumour if group_of(other.name) == group] or [case]
        example = augmented(case, donors[rng.integers(len(donors))], min(config.voxel_mm, 2), rng, keep=keep)
        brain = example.brain
        given = config.make_input(brain, run(stages, brain, start(brain, case.name), case.name))
        if given is None:
            return None
        example = example.at(config.voxel_mm)
        points, truth, names = given.points, example.truth, tuple(given.features)
        targets = np.array([points.pick(region[points.box]) for region in truth])
        known = np.ones_like(targets)
        if example.unknown is not None:
            known -= [points.pick(region[points.box]) for region in example.unknown]
            targets = np.minimum(targets / np.maximum(known, 1e-3), 1)
            # Of a region that is mostly unknown only one side is known, which would teach that such scans lack it.
            known[example.unknown.sum(axis=(1, 2, 3)) > truth.sum(axis=(1, 2, 3))] = 0
        errors = (known * np.abs(targets - [points.pick(region) for region in given.prior])).sum(axis=0)
        near_tumour = np.minimum(3 * points.pick(blur(truth[0], 1.5, points.box)), 1)
        chosen, stands_for = by_interest(0.1 + 0.4 * near_tumour + np.sqrt(errors.clip(0)), samples, rng)
        # Dice counts a voxel for more in a small region; the root of that keeps small tumours from taking over.
        sizes_ml = truth.sum(axis=(1, 2, 3)) * config.voxel_mm**3 / 1000
        weights = np.maximum(sizes_ml, _SMALLEST_ML) ** -0.5 * (
            1 if MriSequence.T1C in brain.images else _WITHOUT_CONTRAST
        )
        importance = stands_for[:, None] * known[:, chosen].T.clip(0) * weights
        return group, Samples(names, feature_matrix(given.features, names, chosen), targets[:, chosen].T, importance)

    for config in configs:
        count, views, members = max(config.views * min(len(cases), _MOST_CASES_FOR_VIEWS), len(turns)), [], []
        voxels = config.samples * config.views * min(len(cases), _MOST_CASES_FOR_SAMPLES)
        drawn = across_cases(partial(draw, config, max(voxels // count, 1)), range(count))
        for done, view in enumerate(drawn, 1):
            progress(f"Sampling for the {config.name} stage", done / count)
            views += [view] if view else []
        if not any(samples.targets.any() for _, samples in views):
            if not tune:
                raise InputError("Nothing like a tumour could be learned from these cases: check their labels.")
            stages += from_arrays([config], tune)  # the stages before hand it no tumour, so it stays as it is
            continue
        fit_member = partial(_fit_member, config, views, seed=seed, tune=tune)
        for member in in_threads(fit_member, range(config.members)):
            members.append(member)
            progress(f"Fitting the {config.name} stage", len(members) / config.members)
        stages.append(Stage(config, tuple(members)))
    return tuple(stages)


def _fit_member(
    config: StageConfig, views: list[tuple[int, Samples]], member: int, *, seed: int, tune: Arrays | None
) -> Perceptron:
    """
    Fit one member of a stage's committee, without the group of cases that has its number.

    Parameters
    ----------
    config, member
        The stage, and the member's number in it.
    views
        The samples of each augmented copy, with its case's group.
    seed
        The seed of the whole training.
    tune
        Another model's stages, whose member of this number is the start.
    """
    training = [samples for group, samples in views if group != member]
    if config.members == 1 or not training:
        training = [samples for _, samples in views]
    start = None
    if tune:
        [stage] = from_arrays([config], tune)
        start = stage.members[member]
    rng = np.random.default_rng([seed, member])
    return fit_perceptron(
        training, hidden=config.hidden, epochs=config.epochs, decay=config.decay, rng=rng, start=start
    )
