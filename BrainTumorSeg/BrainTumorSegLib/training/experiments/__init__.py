"""What the three papers' experiments share: their list, what each is given, and what it gives back."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.progress import Progress
from ...methods.locator import Locator
from ..folds import Folds
from ..training_set import TrainingSet

EXPERIMENTS = {
    "usman-trees": "the out-of-bag error against the number of trees",
    "usman-groups": "scores as each group of features is added",
    "usman-classifiers": "the forest against kNN, AdaBoost and RUSBoost",
    "usman-leave-one-out": "leave-one-out scores within each grade",
    "usman-departures": "the gain from each departure from the paper",
    "zhao-counts": "scores against the number of features that mRMR keeps",
    "zhao-groups": "scores of each group of features alone",
    "zhao-grades": "scores of each grade, trained apart",
    "zhao-departures": "the gain from each departure from the paper",
    "wu-counts": "the Dice score that each number of superpixels allows",
    "wu-predicted-count": "the predicted number of superpixels against the best",
    "wu-fixed-counts": "the predicted number of superpixels against fixed ones",
    "wu-readings": "other readings of what the paper leaves open",
    "wu-slices": "scores on the median slice, by grade, and on the volume",
    "wu-departures": "the gain from each departure from the paper",
    "wu-baselines": "against a snake, region growing, Chan-Vese and extra trees",
}
"""Each is named by a paper's first author, and by a function in the `experiments` of that paper's method."""

VOXELS = 20_000
_METHODS = {"usman": "wavelet_forest", "zhao": "voxel_forest", "wu": "superpixel_svm"}
_INCHES_A_BAR = 0.18

ResultRow = dict[str, str | float]


@dataclass(frozen=True, eq=False)
class Setting:
    """`folds.rows` runs beside `data.cases`. A classifier of voxels is trained on about `voxels` of them."""

    data: TrainingSet
    folds: Folds
    seed: int
    progress: Progress
    voxels: int = VOXELS

    def located_splits(self) -> Iterator[tuple[Locator, list[int], list[int]]]:
        """For each fold: a locator that never saw it, and the numbers of the cases to train on and to test on."""
        for _, training, testing in self.folds.splits():
            cases = [self.data.cases[number] for number in training]
            yield self.data.locator(cases, seed=self.seed, progress=self.progress), training, testing


@dataclass(frozen=True, eq=False)
class Finding:
    """A table, and a function that draws its plot on a matplotlib `Axes`."""

    rows: Sequence[ResultRow]
    draw: Callable[[Any], None]


def run_experiment(name: str, setting: Setting) -> Finding:
    author, function = name.split("-", 1)
    module = importlib.import_module(f"...methods.{_METHODS[author]}.experiments", __package__)
    return getattr(module, function.replace("-", "_"))(setting)


def bar_chart(rows: Sequence[ResultRow], labels: Sequence[str], columns: Sequence[str] = ("slice Dice",)) -> Finding:
    """A bar for each of the `columns` that a row has, named by the row's `labels`."""

    def draw(axes: Any) -> None:
        height = 0.8 / len(columns)
        axes.figure.set_figheight(max(axes.figure.get_figheight(), 1 + _INCHES_A_BAR * len(rows) * len(columns)))
        for place, column in enumerate(columns):
            having = {number + place * height: row[column] for number, row in enumerate(rows) if column in row}
            bars = axes.barh(list(having), list(having.values()), height, label=column)
            axes.bar_label(bars, fmt="%.3f", padding=2, fontsize=7)
        names = [", ".join(str(row[label]) for label in labels) for row in rows]
        axes.set_yticks(np.arange(len(rows)) + 0.4 - height / 2, names, parse_math=False)
        axes.set(xlim=(0, 1), xlabel="mean Dice")
        axes.invert_yaxis()
        axes.figure.legend(loc="outside upper right", ncols=len(columns))

    return Finding(rows, draw)
