"""The experiments of Zhao et al. (2019), as published and within the box around each true tumour."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ...core.errors import InputError
from ...training.experiments import Finding, Setting, bar_chart
from ...training.experiments.forests import DICE_COLUMNS, ForestPaper, Variants
from ...training.sampling import class_balanced
from ...training.voxel_table import VoxelTable
from ..voxelwise import LOCATOR_FEATURES
from .features import GROUPS, HYBRID_NAMES, INTENSITIES, NAMES, extractor
from .training import FEATURE_COUNTS, FOREST, ranked

KEPT = 22  # the number of features that the paper found best
_RANKED_SCORES = ("Dice", "sensitivity", "specificity")


def counts(setting: Setting) -> Finding:
    """Table 3 and figure 3. mRMR ranks the features anew in each fold; the lowest sum of ranks is the best count."""
    paper = _paper(setting)

    def learn(training: VoxelTable, testing: VoxelTable) -> Variants:
        ranking = ranked(paper.drawn_from(training))
        return {str(count): paper.classify(training, testing, ranking[:count]) for count in FEATURE_COUNTS}

    rows = paper.compare("features", learn).rows
    scores = np.array([[score for name, score in row.items() if name.endswith(_RANKED_SCORES)] for row in rows])
    for row, ranks in zip(rows, rankdata(-scores, "min", axis=0), strict=True):
        row["sum of ranks"] = int(ranks.sum())

    def draw(axes: Any) -> None:
        for column in DICE_COLUMNS:
            axes.plot(FEATURE_COUNTS, [row[column] for row in rows], "o-", label=column)
        axes.set(xlabel="features kept", ylabel="mean Dice", ylim=(0, 1), xticks=FEATURE_COUNTS)
        axes.legend()

    return Finding(rows, draw)


def groups(setting: Setting) -> Finding:
    """Table 4, and whether the circular features add anything to the others."""
    others = tuple(name for name in NAMES if name not in GROUPS["circular context-sensitive"])
    return _paper(setting).compare_features(GROUPS | {"all but the circular": others, "all": NAMES})


def grades(setting: Setting) -> Finding:
    """A forest for all the cases, and one for each grade."""
    if not any("grade" in row for row in setting.folds.rows):
        raise InputError("This experiment needs --folds with a table that has the columns case, fold and grade.")
    return bar_chart(_paper(setting).by_grade([row["fold"] for row in setting.folds.rows]), ["grade"], DICE_COLUMNS)


def departures(setting: Setting) -> Finding:
    every = NAMES + INTENSITIES
    steps = {
        "+ robust scaling, and priors": NAMES,
        "+ the four intensities": every,
        "+ the locator's probabilities": every + LOCATOR_FEATURES,
        "without gradients and circular features": HYBRID_NAMES + LOCATOR_FEATURES,
    }
    return _paper(setting).departures(lambda located: extractor(located.brain, every, as_published=False), steps)


def equal_classes(table: VoxelTable, most: int, seed: int) -> VoxelTable:
    """As many voxels of each tissue as of the rarest."""
    _, sizes = np.unique(table.tissues, return_counts=True)
    return table.rows(class_balanced(table.tissues, min(most, sizes.min() * len(sizes)), np.random.default_rng(seed)))


def _paper(setting: Setting) -> ForestPaper:
    as_published, trees = partial(extractor, wanted=NAMES, as_published=True), int(FOREST["n_estimators"])
    return ForestPaper(setting, "zhao-rays", as_published, trees, equal_classes, lambda drawn: ranked(drawn)[:KEPT])
