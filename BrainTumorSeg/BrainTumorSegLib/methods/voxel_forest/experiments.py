"""The experiments of Zhao et al. (2019), by their recipe and within the box around each true tumour."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ...core.brain import Brain
from ...core.errors import InputError
from ...core.separable import blur
from ...training.experiments.plots import with_bars
from ...training.experiments.protocol import Finding, Setting
from ...training.experiments.voxels.departures import Recipes, step_by_step
from ...training.experiments.voxels.tables import Tables, check_sequences
from ...training.experiments.voxels.trials import (
    DICE_COLUMNS,
    by_grade,
    cross_validate,
    grade_row,
    score_rows,
    with_tumour,
)
from ...training.sampling import class_balanced
from ...training.voxel_table import Describe, VoxelTable, region_masks
from .. import voxel_forest
from ..classifiers.forest import fit_forest
from . import features

TREES = 100
KEPT = 22
"""The number of features that the paper found best."""

_RANKED_SCORES = ("Dice", "sensitivity", "specificity")


def counts(setting: Setting) -> Finding:
    """Table 3 and figure 3. mRMR ranks the features anew in each fold; the lowest sum of ranks is the best count."""

    def learn(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        ranking = _ranking(setting, training)
        for count in voxel_forest.FEATURE_COUNTS:
            yield str(count), _classify(setting, training, testing, ranking[:count])

    table = _tables(setting).in_true_boxes()
    rows = score_rows("features", table, cross_validate(setting, table, learn))
    scores = np.array([[score for name, score in row.items() if name.endswith(_RANKED_SCORES)] for row in rows])
    for row, ranks in zip(rows, rankdata(-scores, "min", axis=0), strict=True):
        row["sum of ranks"] = int(ranks.sum())

    def draw(axes: Any) -> None:
        for column in DICE_COLUMNS:
            axes.plot(voxel_forest.FEATURE_COUNTS, [row[column] for row in rows], "o-", label=column)
        axes.set(xlabel="features kept", ylabel="mean Dice", ylim=(0, 1), xticks=voxel_forest.FEATURE_COUNTS)
        axes.legend()

    return Finding(rows, draw)


def groups(setting: Setting) -> Finding:
    """Table 4."""

    def learn(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        for group, names in (features.GROUPS | {"all": features.NAMES}).items():
            yield group, _classify(setting, training, testing, names)

    table = _tables(setting).in_true_boxes()
    return with_bars(score_rows("features", table, cross_validate(setting, table, learn)), ["features"], DICE_COLUMNS)


def grades(setting: Setting) -> Finding:
    """A forest for all the cases, and one for each grade."""
    if not any("grade" in row for row in setting.folds.rows):
        raise InputError("This experiment needs --folds with a table that has the columns case, fold and grade.")
    table, folds = _tables(setting).in_true_boxes(), [row["fold"] for row in setting.folds.rows]
    parts = [("all", with_tumour(table)), *by_grade(setting, table).items()]
    rows = [grade_row(setting, table, partial(_paper, setting), grade, numbers, folds) for grade, numbers in parts]
    return with_bars(rows, ["grade"], DICE_COLUMNS)


def departures(setting: Setting) -> Finding:
    recipes = Recipes(
        paper=partial(_paper, setting),
        trees=TREES,
        select=lambda training: _ranking(setting, training)[:KEPT],
        describer=partial(voxel_forest.describer, features.NAMES + features.INTENSITIES),
        scaling="robust scaling",
        additions={"the four intensities": features.INTENSITIES},
        forest=voxel_forest.FOREST,
    )
    return step_by_step(_tables(setting), recipes)


def min_max_scaled(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Such that the smoothed image runs from 0 to 1. The background is as dark as the brain's darkest voxel."""
    raised = (image - image.min()) * mask
    return raised / blur(raised, features.SMOOTHING).max()


def equal_classes(table: VoxelTable, most: int, seed: int) -> VoxelTable:
    """As many voxels of each tissue as of the rarest."""
    _, sizes = np.unique(table.tissues, return_counts=True)
    return table.rows(class_balanced(table.tissues, min(most, sizes.min() * len(sizes)), np.random.default_rng(seed)))


def _tables(setting: Setting) -> Tables:
    def describer(brain: Brain) -> Describe:
        scans = {sequence: min_max_scaled(image, brain.mask) for sequence, image in brain.images.items()}
        return partial(features.zhao_features, scans, wanted=features.NAMES)

    check_sequences(setting)
    return Tables(setting, "zhao", describer)


def _paper(setting: Setting, training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
    yield "paper", _classify(setting, training, testing, _ranking(setting, training)[:KEPT])


def _ranking(setting: Setting, training: VoxelTable) -> tuple[str, ...]:
    return voxel_forest.ranked(equal_classes(training, setting.voxels, setting.seed))


def _classify(setting: Setting, training: VoxelTable, testing: VoxelTable, names: Sequence[str]) -> np.ndarray:
    drawn = equal_classes(training, setting.voxels, setting.seed).columns(names)
    forest = fit_forest(drawn.samples, drawn.tissues, seed=setting.seed, n_estimators=TREES)
    return region_masks(forest.predict(testing.columns(names).samples))
