"""Training the cascade's stages after the locator, its specialists and its calibration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from ...core.brain import Brain
from ...core.labels import Region
from ...core.logistic import logit
from ...core.progress import Progress
from ...core.threads import in_threads
from ...training.examples import LabelledCase
from ...training.stage_training import fit_stages
from ..locator import Locator, empty_prior
from ..model_file import Fitted, Model
from ..registry import Subset
from ..stages import StageOutput, from_arrays, to_arrays
from . import probabilities
from .stage_configs import EDGES, SPECIALISTS, SUSPECTS, Specialist

_CALIBRATION_CASES = 40
_BINS = 50


def fit(
    cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress, start_from: Model | None = None
) -> Fitted:
    """Of a model to `start_from`, the 2 and 1 mm stages are fine-tuned, and the locators kept."""
    tune = start_from.fitted.arrays if start_from else None
    fit_to = partial(fit_stages, seed=seed, progress=progress, tune=tune)
    stages, names = fit_to((SUSPECTS, EDGES), partial(_located, locator), cases), []
    for specialist in SPECIALISTS:
        suitable = [case for case in cases if specialist.subsets_of(case.sequences)]
        can_learn, keep = any(case.tissues().any() for case in suitable), partial(_draw_subset, specialist)
        if start_from is None and can_learn:
            stages += fit_to(specialist.configs, empty_prior, suitable, keep=keep)
        elif start_from and specialist.name in start_from.fitted.settings["specialists"]:
            *locating, last = from_arrays(specialist.configs, start_from.fitted.arrays)
            start = partial(_located, Locator(tuple(locating)))
            stages += (*locating, *(fit_to([last.config], start, suitable, keep=keep) if can_learn else [last]))
        else:
            continue
        names.append(specialist.name)
    features = dict.fromkeys(name for stage in stages for member in stage.members for name in member.inputs)
    fitted = Fitted(to_arrays(stages), tuple(features), {"specialists": names})
    cases = [case for case in cases if not case.is_simulated]
    if len(cases) < _CALIBRATION_CASES:
        return fitted
    progress("Calibrating", 0)
    model = Model("cascade", (), locator.to_arrays(), fitted, {})
    chosen = np.random.default_rng(seed).permutation(len(cases))[:_CALIBRATION_CASES]
    return replace(
        fitted, settings={"specialists": names, "calibration": calibration(model, [cases[n] for n in chosen])}
    )


def calibration(model: Model, cases: Sequence[LabelledCase]) -> list[float]:
    """
    The slope and offset of the log odds that fit the model's training cases best, each taken as unseen.

    Trained on worse scans than it meets, the cascade is too modest. The whole tumour decides, as it is always told.
    """

    def counts(case: LabelledCase) -> np.ndarray:
        """(2, bins): the voxels outside and inside the tumour, by their probability."""
        found = probabilities(case.brain(), model, case.gaps(), case.name) if Region.WHOLE in case.regions else None
        if found is None:
            return np.zeros((2, _BINS))
        box, (whole, *_) = found
        return np.histogram2d(case.tissues()[box][whole > 0.04] > 0, whole[whole > 0.04], (2, _BINS), [(0, 1)] * 2)[0]

    outside, inside = sum(in_threads(counts, cases), np.zeros((2, _BINS)))
    log_odds = logit((np.arange(_BINS) + 0.5) / _BINS)

    def cross_entropy(line: np.ndarray) -> float:
        corrected = line[0] * log_odds + line[1]
        return (outside @ np.logaddexp(0, corrected) + inside @ np.logaddexp(0, -corrected)) / (inside.sum() + 1)

    return minimize(cross_entropy, (1, 0), bounds=((0.5, 2), (-1, 1))).x.round(2).tolist()


def _located(locator: Locator, brain: Brain, case_name: str) -> StageOutput:
    return locator.locate(brain, case_name).output


def _draw_subset(specialist: Specialist, sequences: Subset, rng: np.random.Generator) -> Subset:
    subsets = specialist.subsets_of(sequences)
    weights = np.array([specialist.subsets[subset] for subset in subsets])
    return subsets[rng.choice(len(subsets), p=weights / weights.sum())]
