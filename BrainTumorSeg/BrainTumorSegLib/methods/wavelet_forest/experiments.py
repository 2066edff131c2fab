"""The experiments of Usman and Rajpoot (2017), by their recipe and within the box around each true tumour."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ...core.brain import Brain
from ...core.errors import InputError
from ...training.experiments.plots import with_bars
from ...training.experiments.protocol import Finding, Row, Setting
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
from ...training.sampling import by_interest
from ...training.voxel_table import Describe, VoxelTable, region_masks
from .. import wavelet_forest
from ..classifiers.forest import fit_forest
from . import features

TREES = 25
TREE_COUNTS = (1, 2, 3, *range(5, 50, 5), *range(50, 101, 10))

_WEAK_DEPTH = 3  # a stump cannot tell four tissues apart, and boosting it stops at once


def trees(setting: Setting) -> Finding:
    """Figure 6."""
    drawn = in_true_shares(_tables(setting).in_true_boxes(), setting.voxels, setting.seed)
    forest = fit_forest(drawn.samples, drawn.tissues, seed=setting.seed, n_estimators=TREE_COUNTS[-1])
    errors = out_of_bag_errors(forest, drawn.samples, drawn.tissues)
    rows: list[Row] = [{"trees": count, "out-of-bag error": errors[count - 1]} for count in TREE_COUNTS]

    def draw(axes: Any) -> None:
        axes.plot(range(1, len(errors) + 1), errors)
        axes.axvline(TREES, color="grey", linestyle=":", label="the paper's choice")
        axes.set(xlabel="trees", ylabel="out-of-bag error", ylim=(0, None))
        axes.legend()

    return Finding(rows, draw)


def groups(setting: Setting) -> Finding:
    """Table 2: each row adds a group to those before it."""

    def learn(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        names: list[str] = []
        for group, added in features.GROUPS.items():
            step = f"+ {group}" if names else group
            names += added
            yield step, _classify(setting, training.columns(names), testing.columns(names))

    table = _tables(setting).in_true_boxes()
    return with_bars(score_rows("features", table, cross_validate(setting, table, learn)), ["features"], DICE_COLUMNS)


def classifiers(setting: Setting) -> Finding:
    """Table 3. The paper gives no settings for the others: they get 5 neighbours, or as many trees as the forest."""
    try:
        from imblearn.ensemble import RUSBoostClassifier
    except ModuleNotFoundError as error:
        raise InputError("RUSBoost needs imbalanced-learn: pip install 'braintumorseg[experiments]'") from error

    weak = DecisionTreeClassifier(max_depth=_WEAK_DEPTH)
    others = {
        "kNN": make_pipeline(StandardScaler(), KNeighborsClassifier()),
        "AdaBoost": AdaBoostClassifier(weak, n_estimators=TREES, random_state=setting.seed),
        "RUSBoost": RUSBoostClassifier(weak, n_estimators=TREES, random_state=setting.seed),
    }

    def learn(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        yield "random forest", _classify(setting, training, testing)
        drawn = in_true_shares(training, setting.voxels, setting.seed)
        for name, classifier in others.items():
            yield name, region_masks(classifier.fit(drawn.samples, drawn.tissues).predict(testing.samples))

    table = _tables(setting).in_true_boxes()
    rows = score_rows("classifier", table, cross_validate(setting, table, learn))
    return with_bars(rows, ["classifier"], DICE_COLUMNS)


def leave_one_out(setting: Setting) -> Finding:
    """Table 5: each case is scored by a forest of the others of its grade, or of all others if no grades are given."""
    table, folds = _tables(setting).in_true_boxes(), range(len(setting.data.cases))
    parts = by_grade(setting, table) or {"all": with_tumour(table)}
    rows = [grade_row(setting, table, partial(_paper, setting), *part, folds) for part in parts.items()]
    return with_bars(rows, ["grade"], DICE_COLUMNS)


def departures(setting: Setting) -> Finding:
    tables = _tables(setting)
    recipes = Recipes(
        paper=partial(_paper, setting),
        trees=TREES,
        select=lambda _: features.NAMES,
        describer=partial(wavelet_forest.describer, _reference(setting)),
        scaling="matching on healthy tissue",
        additions={},
        forest=wavelet_forest.FOREST,
    )
    return step_by_step(tables, recipes)


def in_true_shares(table: VoxelTable, count: int, seed: int) -> VoxelTable:
    """The paper trains on every voxel of the boxes, so the table's balance of tissues is undone."""
    count = min(count, len(table.cases) // 4)  # beyond that the commonest tissue would run out
    return table.rows(by_interest(table.stands_for, count, np.random.default_rng(seed))[0])


def out_of_bag_errors(forest: Any, samples: np.ndarray, classes: np.ndarray) -> list[float]:
    """After each tree: the share of wrong votes, among the samples that some tree so far has not seen."""
    votes, errors = np.zeros((len(samples), len(forest.classes_))), []
    for tree, in_bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.isin(np.arange(len(samples)), in_bag, invert=True)
        votes[unseen] += tree.predict_proba(samples[unseen])
        wrong = forest.classes_[votes.argmax(axis=1)] != classes
        errors.append(float(wrong[votes.any(axis=1)].mean()))
    return errors


def _reference(setting: Setting) -> np.ndarray:
    """The paper picks one image by eye. The first case serves here; its labels play no part."""
    brain = setting.data.cases[0].brain()
    return wavelet_forest.landmarks(brain, brain.mask)


def _tables(setting: Setting) -> Tables:
    check_sequences(setting)
    reference = _reference(setting)

    def describer(brain: Brain) -> Describe:
        return partial(features.usman_features, wavelet_forest.matched_scans(brain, brain.mask, reference))

    return Tables(setting, "usman", describer)


def _paper(setting: Setting, training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
    yield "paper", _classify(setting, training, testing)


def _classify(setting: Setting, training: VoxelTable, testing: VoxelTable) -> np.ndarray:
    drawn = in_true_shares(training, setting.voxels, setting.seed)
    forest = fit_forest(drawn.samples, drawn.tissues, seed=setting.seed, n_estimators=TREES)
    return region_masks(forest.predict(testing.samples))
