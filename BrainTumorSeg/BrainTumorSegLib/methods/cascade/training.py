"""Training the cascade's stages after the locator, and its specialists."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.progress import Progress
from ...training.examples import LabelledCase
from ...training.stage_training import fit_stages
from ..locator import Locator, empty_prior
from ..model_file import Fitted
from ..registry import Subset
from ..stages import to_arrays
from .stage_configs import EDGES, SPECIALISTS, SUSPECTS, Specialist


def fit(cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress) -> Fitted:
    fit_to, names = partial(fit_stages, seed=seed, progress=progress), []
    stages = fit_to((SUSPECTS, EDGES), lambda brain, name: locator.locate(brain, name).output, cases)
    for specialist in SPECIALISTS:
        if suitable := [case for case in cases if specialist.subsets_of(case.sequences)]:
            stages += fit_to(specialist.configs, empty_prior, suitable, keep=partial(_draw_subset, specialist))
            names.append(specialist.name)
    features = dict.fromkeys(name for stage in stages for member in stage.members for name in member.inputs)
    return Fitted(to_arrays(stages), tuple(features), {"specialists": names})


def _draw_subset(specialist: Specialist, sequences: Subset, rng: np.random.Generator) -> Subset:
    subsets = specialist.subsets_of(sequences)
    weights = np.array([specialist.subsets[subset] for subset in subsets])
    return subsets[rng.choice(len(subsets), p=weights / weights.sum())]
