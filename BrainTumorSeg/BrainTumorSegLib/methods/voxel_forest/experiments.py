"""The experiments of Zhao et al. (2019), as published and within the box around each true tumour."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ...core.brain import Brain
from ...core.errors import InputError
from ...core.separable import blur
from ...training.experiments import Finding, Setting, bar_chart
from ...training.experiments.forests import DICE_COLUMNS, ForestPaper, Variants
from ...training.sampling import class_balanced
from ...training.voxel_table import VoxelTable
from ..voxelwise import Extractor
from .features import GROUPS, INTENSITIES, NAMES, SMOOTHING_MM, zhao_features
from .training import FEATURE_COUNTS, FOREST, extractor, ranked

TREES = 100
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
    """Table 4."""
    return _paper(setting).compare_features(GROUPS | {"all": NAMES})


def grades(setting: Setting) -> Finding:
    """A forest for all the cases, and one for each grade."""
    if not any("grade" in row for row in setting.folds.rows):
        raise InputError("This experiment needs --folds with a table that has the columns case, fold and grade.")
    return bar_chart(_paper(setting).by_grade([row["fold"] for row in setting.folds.rows]), ["grade"], DICE_COLUMNS)


def departures(setting: Setting) -> Finding:
    return _paper(setting).departures(extractor, {"robust scaling": (), "the four intensities": INTENSITIES}, FOREST)


def min_max_scaled(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Such that the smoothed image runs from 0 to 1. The background is as dark as the brain's darkest voxel."""
    raised = (image - image.min()) * mask
    return raised / blur(raised, SMOOTHING_MM).max()


def equal_classes(table: VoxelTable, most: int, seed: int) -> VoxelTable:
    """As many voxels of each tissue as of the rarest."""
    _, sizes = np.unique(table.tissues, return_counts=True)
    return table.rows(class_balanced(table.tissues, min(most, sizes.min() * len(sizes)), np.random.default_rng(seed)))


def _paper(setting: Setting) -> ForestPaper:
    def as_published(brain: Brain) -> Extractor:
        scans = {sequence: min_max_scaled(image, brain.mask) for sequence, image in brain.images.items()}
        return partial(zhao_features, scans, wanted=NAMES)

    return ForestPaper(setting, "zhao", as_published, TREES, equal_classes, lambda drawn: ranked(drawn)[:KEPT])
