"""Training the voxel forest: as published, mRMR ranks the features and cross-validation chooses how many."""

from collections.abc import Sequence

import numpy as np

from ...core.progress import Progress
from ...training.examples import LabelledCase
from ...training.voxel_table import VoxelTable, draw_table, in_suspect_regions
from ..locator import Locator
from ..model_file import Fitted
from ..voxelwise import LOCATOR_FEATURES
from .features import HYBRID_NAMES, NAMES, extractor

FOREST = {"n_estimators": 100, "min_samples_leaf": 8, "max_samples": 0.2, "max_leaf_nodes": 1500}
FEATURE_COUNTS = range(len(NAMES), 0, -5)
BINS = 16

_BALANCED_ODDS = 0.5  # a forest that has seen three parts tumour to one of healthy tissue outlines too much

# The counts are compared with small forests on part of the voxels, or that would take thirty times the fit itself.
_TRIAL_FOREST = {"n_estimators": 10, "min_samples_leaf": 3, "max_samples": 0.3}
_TRIAL_VOXELS = 30_000
_TRIAL_FOLDS = 5


def fit(
    cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress, as_published: bool = False
) -> Fitted:
    """Both forms learn from balanced tissues. Only the hybrid puts their true shares back."""
    names = NAMES if as_published else HYBRID_NAMES + LOCATOR_FEATURES
    source = in_suspect_regions(locator, lambda located: extractor(located.brain, names, as_published=as_published))
    table = draw_table(cases, source, seed=seed, progress=progress)
    if as_published:
        ranking = ranked(table)
        names = ranking[: _best_count(table.thinned(_TRIAL_VOXELS), ranking, seed, progress)]
    progress("Growing the forest", 0)
    forest = table.columns(names).fit_forest(seed=seed, with_priors=not as_published, **FOREST)
    odds = _BALANCED_ODDS if as_published else 1
    return Fitted(forest.to_arrays(), names, FOREST | {"as_published": as_published, "in_turns": True, "odds": odds})


def ranked(table: VoxelTable) -> tuple[str, ...]:
    """The paper's 62 features in mRMR's order."""
    some = table.thinned(_TRIAL_VOXELS).columns(NAMES)
    return tuple(NAMES[column] for column in rank_features(some.samples, some.tissues))


def rank_features(samples: np.ndarray, classes: np.ndarray) -> list[int]:
    """
    Column numbers, best first, by minimal redundancy and maximal relevance (Peng, Long and Ding, 2005).

    Each next one has the highest mutual information with the class, less its mean mutual information with those
    before it. Features are first cut into bins of equal count.
    """
    binned = [discretised(column) for column in samples.T]
    relevance = np.array([mutual_information(column, classes) for column in binned])
    redundancy = np.zeros(len(binned))
    ranking: list[int] = []
    left = list(range(len(binned)))
    while left:
        best = max(left, key=lambda column: relevance[column] - redundancy[column] / max(len(ranking), 1))
        ranking.append(best)
        left.remove(best)
        redundancy[left] += [mutual_information(binned[column], binned[best]) for column in left]
    return ranking


def discretised(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.quantile(values, np.arange(1, BINS) / BINS), values)


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """In nats, between two arrays of small natural numbers. scikit-learn's is some fifty times slower on these."""
    height, width = int(first.max()) + 1, int(second.max()) + 1
    joint = np.bincount(first * width + second, minlength=height * width).reshape(height, width) / len(first)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    seen = joint > 0
    return float(np.sum(joint[seen] * np.log(joint[seen] / independent[seen])))


def cross_validated_dice(table: VoxelTable, folds: np.ndarray, seed: int) -> float:
    """The mean over cases and regions. `folds` holds each voxel's."""
    predicted = np.empty((3, len(folds)), bool)
    for fold in np.unique(folds):
        forest = table.rows(folds != fold).fit_forest(seed=seed, with_priors=False, **_TRIAL_FOREST)
        predicted[:, folds == fold] = table.rows(folds == fold).voted_by(forest)
    return float(table.dice(predicted).mean())


def _best_count(table: VoxelTable, ranking: tuple[str, ...], seed: int, progress: Progress) -> int:
    folds = np.unique(table.cases, return_inverse=True)[1] % _TRIAL_FOLDS
    if not folds.any():
        return len(ranking)
    scores = {}
    for count in FEATURE_COUNTS:
        scores[count] = cross_validated_dice(table.columns(ranking[:count]), folds, seed)
        progress("Choosing the number of features", len(scores) / len(FEATURE_COUNTS))
    return max(reversed(scores), key=scores.__getitem__)
