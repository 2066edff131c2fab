"""The experiments of Usman and Rajpoot (2017), as published and within the box around each true tumour."""

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ...core.errors import InputError
from ...training.experiments import Finding, ResultRow, Setting, bar_chart
from ...training.experiments.forests import DICE_COLUMNS, ForestPaper, Variants, check_sequences
from ...training.sampling import by_interest
from ...training.voxel_table import VoxelTable, region_masks
from ..classifiers.forest import fit_forest
from ..voxelwise import LOCATOR_FEATURES
from .features import GROUPS, HYBRID_NAMES, NAMES, extractor, landmarks
from .training import FOREST

TREE_COUNTS = (1, 2, 3, *range(5, 50, 5), *range(50, 101, 10))
_WEAK_DEPTH = 3  # a stump cannot tell four tissues apart, and boosting it stops at once


def trees(setting: Setting) -> Finding:
    """Figure 6."""
    paper = _paper(setting)
    drawn = paper.drawn_from(paper.in_true_boxes())
    forest = fit_forest(drawn.samples, drawn.tissues, seed=setting.seed, n_estimators=TREE_COUNTS[-1])
    errors = out_of_bag_errors(forest, drawn.samples, drawn.tissues)
    rows: list[ResultRow] = [{"trees": count, "out-of-bag error": errors[count - 1]} for count in TREE_COUNTS]

    def draw(axes: Any) -> None:
        axes.plot(range(1, len(errors) + 1), errors)
        axes.axvline(FOREST["n_estimators"], color="grey", linestyle=":", label="the paper's choice")
        axes.set(xlabel="trees", ylabel="out-of-bag error", ylim=(0, None))
        axes.legend()

    return Finding(rows, draw)


def groups(setting: Setting) -> Finding:
    """Table 2: each row adds a group to those before it."""
    steps = [f"+ {group}" if number else group for number, group in enumerate(GROUPS)]
    return _paper(setting).compare_features(dict(zip(steps, accumulate(GROUPS.values()), strict=True)))


def classifiers(setting: Setting) -> Finding:
    """Table 3. The paper gives no settings for the others: they get 5 neighbours, or as many trees as the forest."""
    try:
        from imblearn.ensemble import RUSBoostClassifier
    except ModuleNotFoundError as error:
        raise InputError("RUSBoost needs imbalanced-learn: pip install 'braintumorseg[experiments]'") from error

    paper, weak = _paper(setting), DecisionTreeClassifier(max_depth=_WEAK_DEPTH)
    others = {
        "kNN": make_pipeline(StandardScaler(), KNeighborsClassifier()),
        "AdaBoost": AdaBoostClassifier(weak, n_estimators=paper.trees, random_state=setting.seed),
        "RUSBoost": RUSBoostClassifier(weak, n_estimators=paper.trees, random_state=setting.seed),
    }

    def learn(training: VoxelTable, testing: VoxelTable) -> Variants:
        drawn = paper.drawn_from(training)
        return {"random forest": paper.classify(training, testing)} | {
            name: region_masks(classifier.fit(drawn.samples, drawn.tissues).predict(testing.samples))
            for name, classifier in others.items()
        }

    return paper.compare("classifier", learn)


def leave_one_out(setting: Setting) -> Finding:
    """Table 5: each case is scored by a forest of the others of its grade, or of all others if no grades are given."""
    rows = _paper(setting).by_grade(range(len(setting.data.cases)), all_together=False)
    return bar_chart(rows, ["grade"], DICE_COLUMNS)


def departures(setting: Setting) -> Finding:
    reference = _reference(setting)
    steps = {
        "+ matching on unsuspected tissue, and priors": NAMES,
        "+ the locator's probabilities": NAMES + LOCATOR_FEATURES,
        "without wavelets, ranges and medians": HYBRID_NAMES + LOCATOR_FEATURES,
    }
    return _paper(setting).departures(lambda located: extractor(located.brain, reference, NAMES, located), steps)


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
    check_sequences(setting)
    brain = setting.data.cases[0].brain()
    return landmarks(brain, brain.mask)


def _paper(setting: Setting) -> ForestPaper:
    as_published = partial(extractor, reference=_reference(setting), wanted=NAMES)
    trees = int(FOREST["n_estimators"])
    return ForestPaper(setting, "usman", as_published, trees, in_true_shares, lambda drawn: drawn.names)
