"""Cross-validation on a table of voxels. A case's scores are estimated from its sample, weighted to the whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ....core.errors import InputError
from ....core.labels import ALL_REGIONS, Tissue
from ....measure.overlap import Overlap
from ...voxel_table import VoxelTable, region_masks
from ..protocol import Row, Setting

Learn = Callable[[VoxelTable, VoxelTable], Iterable[tuple[str, np.ndarray]]]
"""From the voxels to train on and those to test on: each variant's name, and its regions as (3, test voxels)."""

DICE_COLUMNS = tuple(f"{region} Dice" for region in ALL_REGIONS)

_SCORED_A_CASE = 1000


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one variant predicted for the voxels of a table."""

    table: VoxelTable
    predicted: np.ndarray

    def dice(self, numbers: Sequence[int]) -> Row:
        """The mean over these cases."""
        return dict(
            zip(DICE_COLUMNS, self.table.dice(self.predicted)[list(numbers)].mean(axis=0).tolist(), strict=True)
        )

    def scores(self, numbers: Sequence[int]) -> Row:
        """Dice and the papers' other scores. Specificity is among the voxels that the table was drawn from."""
        truth = region_masks(self.table.tissues)
        masks = (self.predicted & truth, self.predicted, truth, np.ones_like(truth))
        counts = np.array([self.table.sizes(mask)[list(numbers)] for mask in masks]).round().astype(int)
        row = self.dice(numbers)
        for region, by_case in zip(ALL_REGIONS, counts.T.tolist(), strict=True):
            overlaps = [(Overlap(*sizes), surveyed) for *sizes, surveyed in by_case]
            row[f"{region} Jaccard"] = fmean(overlap.jaccard for overlap, _ in overlaps)
            row[f"{region} PPV"] = fmean(overlap.ppv for overlap, _ in overlaps)
            row[f"{region} sensitivity"] = fmean(overlap.sensitivity for overlap, _ in overlaps)
            row[f"{region} specificity"] = fmean(overlap.specificity(surveyed) for overlap, surveyed in overlaps)
        balanced = self._on_balanced_voxels().dice(numbers)
        return row | {f"{column} on balanced voxels": dice for column, dice in balanced.items()}

    def _on_balanced_voxels(self) -> "Outcome":
        """As if each case had equally many voxels of each of its tissues, like Zhao's data set."""
        kinds = self.table.cases * len(Tissue) + self.table.tissues
        table = replace(self.table, stands_for=1 / np.bincount(kinds)[kinds])
        return Outcome(replace(table, true_sizes=table.sizes(region_masks(table.tissues))), self.predicted)


def cross_validate(
    setting: Setting,
    table: VoxelTable,
    learn: Learn,
    *,
    folds: Sequence[object] = (),
    testing: VoxelTable | None = None,
) -> dict[str, Outcome]:
    """Each variant's outcome on `testing`, or else on the table. `folds` holds each case's, if not the setting's."""
    fold_of = np.array(folds or [row["fold"] for row in setting.folds.rows])
    scored = testing or table
    scored = scored.thinned(_SCORED_A_CASE * len(np.unique(scored.cases)))
    predicted: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(ALL_REGIONS), len(scored.cases)), bool))
    tested = np.unique(fold_of[scored.cases])
    for done, fold in enumerate(tested):
        setting.progress("Cross-validating", done / len(tested))
        training, held_out = table.rows(fold_of[table.cases] != fold), fold_of[scored.cases] == fold
        if not training.tissues.any():
            raise InputError("This experiment needs cases with a tumour in at least two folds.")
        for name, regions in learn(training, scored.rows(held_out)):
            predicted[name][:, held_out] = regions
    return {name: Outcome(scored, regions) for name, regions in predicted.items()}


def with_tumour(table: VoxelTable) -> list[int]:
    """The cases that are scored: one without a tumour has no box."""
    return np.flatnonzero(table.true_sizes[:, 0]).tolist()


def score_rows(column: str, table: VoxelTable, outcomes: Mapping[str, Outcome]) -> list[Row]:
    return [{column: name, **outcome.scores(with_tumour(table))} for name, outcome in outcomes.items()]


def by_grade(setting: Setting, table: VoxelTable) -> dict[str, list[int]]:
    """The cases with a tumour of each grade that the folds' table names."""
    grades = defaultdict(list)
    for number in with_tumour(table):
        if grade := setting.folds.rows[number].get("grade"):
            grades[grade].append(number)
    return dict(sorted(grades.items()))


def grade_row(
    setting: Setting, table: VoxelTable, learn: Learn, grade: str, numbers: Sequence[int], folds: Sequence[object]
) -> Row:
    """Trained and scored on these cases alone. It has no scores if they all lie in one fold."""
    row: Row = {"grade": grade, "cases": len(numbers)}
    if len({folds[number] for number in numbers}) < 2:
        return row
    (outcome,) = cross_validate(setting, table.rows(np.isin(table.cases, numbers)), learn, folds=folds).values()
    return row | outcome.scores(numbers)
