"""The voxel forest of Zhao et al. (2019)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.brain import Brain
from ...core.progress import Progress
from ...training.examples import LabelledCase
from ...training.voxel_table import Describe, VoxelTable, draw_table
from ..classifiers.tissue_forest import TissueForest, held_out_probabilities
from ..locator import Located, Locator, after_locator
from ..model_file import Fitted
from ..protocol import Prediction
from ..voxelwise import LOCATOR_FEATURES, classify, locator_survey
from . import features
from .mrmr import rank_features

FOREST = {"n_estimators": 100, "min_samples_leaf": 8, "max_samples": 0.2}
FEATURE_COUNTS = range(len(features.NAMES), 0, -5)

# The counts are compared with small forests on part of the voxels, or that would take thirty times the fit itself.
_TRIAL_FOREST = {"n_estimators": 10, "min_samples_leaf": 3, "max_samples": 0.3}
_TRIAL_VOXELS = 50_000
_TRIAL_FOLDS = 5


def fit(cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress) -> Fitted:
    survey = locator_survey(locator, partial(describer, features.NAMES + features.INTENSITIES))
    table = draw_table(cases, survey, seed=seed, progress=progress)
    ranking = ranked(table)
    count = _best_count(table.thinned(_TRIAL_VOXELS), ranking, seed, progress)
    table = table.columns(ranking[:count] + features.INTENSITIES + LOCATOR_FEATURES)
    progress("Growing the forest", 0)
    forest = TissueForest.fit(table, seed=seed, **FOREST)
    return Fitted(forest.to_arrays(), table.names, FOREST | {"ranking": ranking, "kept": count})


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    selected = [name for name in fitted.features if name not in LOCATOR_FEATURES]
    return classify(located, describer(selected, located), TissueForest.from_arrays(fitted.arrays), fitted.features)


def describer(wanted: Sequence[str], located: Located) -> Describe:
    return partial(features.zhao_features, located.brain.images, wanted=wanted)


def ranked(table: VoxelTable) -> tuple[str, ...]:
    """The paper's 62 features in mRMR's order."""
    some = table.thinned(_TRIAL_VOXELS).columns(features.NAMES)
    return tuple(features.NAMES[column] for column in rank_features(some.samples, some.tissues))


def _best_count(table: VoxelTable, ranking: tuple[str, ...], seed: int, progress: Progress) -> int:
    folds = np.unique(table.cases, return_inverse=True)[1] % _TRIAL_FOLDS
    if not folds.any():
        return len(ranking)
    scores = {}
    for count in FEATURE_COUNTS:
        trial = table.columns(ranking[:count] + features.INTENSITIES)
        scores[count] = trial.dice(held_out_probabilities(trial, folds, seed=seed, **_TRIAL_FOREST) > 0.5).mean()
        progress("Choosing the number of features", len(scores) / len(FEATURE_COUNTS))
    return max(reversed(scores), key=scores.__getitem__)


predict = after_locator(predict_located)
