"""What an experiment is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.progress import Progress
from ...methods.locator import Locator
from ..folds import Folds
from ..training_set import TrainingSet

Row = dict[str, str | float]

VOXELS = 20_000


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

    rows: Sequence[Row]
    draw: Callable[[Any], None]


Experiment = Callable[[Setting], Finding]
