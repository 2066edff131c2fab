"""The experiments that the two forests share. A case's scores are estimated from a weighted sample of its voxels."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, Tissue
from ...core.sequences import ALL_SEQUENCES, in_words
from ...measure.overlap import Overlap
from ...methods.classifiers.forest import fit_forest
from ...methods.features.points import Points
from ...methods.locator import Located
from ...methods.model_file import Arrays
from ...methods.voxelwise import LOCATOR_FEATURES, LOCATOR_SHARE, Extractor
from ..examples import LabelledCase
from ..voxel_table import VoxelSource, VoxelTable, draw_table, region_masks, suspect_voxels
from . import Finding, ResultRow, Setting, bar_chart

Variants = dict[str, np.ndarray]
"""By the name of each variant, its regions as booleans of shape (3, test voxels)."""
Learn = Callable[[VoxelTable, VoxelTable], Variants]
"""From the voxels to train on, and those to test on."""

DICE_COLUMNS = tuple(f"{region} Dice" for region in ALL_REGIONS)

_SCORED_A_CASE = 1000
_PAPER = "paper: "


@dataclass(frozen=True, eq=False)
class VoxelOutcome:
    """What one variant predicted for the voxels of a table."""

    table: VoxelTable
    predicted: np.ndarray

    def dice(self, numbers: Sequence[int]) -> ResultRow:
        """The mean over these cases."""
        means = self.table.dice(self.predicted)[list(numbers)].mean(axis=0)
        return dict(zip(DICE_COLUMNS, means.tolist(), strict=True))

    def scores(self, numbers: Sequence[int]) -> ResultRow:
        """Dice and the papers' other scores. Specificity is among the voxels that the table was drawn from."""
        truth = region_masks(self.table.tissues)
        masks = (self.predicted & truth, self.predicted, truth, np.ones_like(truth))
        counts = np.array([self.table.sizes(mask)[list(numbers)] for mask in masks]).round().astype(int)
        row = self.dice(numbers)
        for region, by_case in zip(ALL_REGIONS, counts.T.tolist(), strict=True):
            overlaps = [(Overlap(*sizes), total) for *sizes, total in by_case]
            for score in ("Jaccard", "PPV", "sensitivity"):
                row[f"{region} {score}"] = fmean(getattr(overlap, score.lower()) for overlap, _ in overlaps)
            row[f"{region} specificity"] = fmean(overlap.specificity(total) for overlap, total in overlaps)
        balanced = self._on_balanced_voxels().dice(numbers)
        return row | {f"{column} on balanced voxels": dice for column, dice in balanced.items()}

    def _on_balanced_voxels(self) -> "VoxelOutcome":
        """As if each case had equally many voxels of each of its tissues, like Zhao's data set."""
        kinds = self.table.cases * len(Tissue) + self.table.tissues
        table = replace(self.table, stands_for=1 / np.bincount(kinds)[kinds])
        return VoxelOutcome(replace(table, true_sizes=table.sizes(region_masks(table.tissues))), self.predicted)


def cross_validate(
    setting: Setting, table: VoxelTable, learn: Learn, folds: Sequence[object] = ()
) -> dict[str, VoxelOutcome]:
    """Each variant's outcome on the table. `folds` holds each case's, if not the setting's."""
    fold_of = np.array(folds or [row["fold"] for row in setting.folds.rows])
    scored = table.thinned(_SCORED_A_CASE * len(np.unique(table.cases)))
    predicted: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(ALL_REGIONS), len(scored.cases)), bool))
    tested = np.unique(fold_of[scored.cases])
    for done, fold in enumerate(tested):
        setting.progress("Cross-validating", done / len(tested))
        training, held_out = table.rows(fold_of[table.cases] != fold), fold_of[scored.cases] == fold
        if not training.tissues.any():
            raise InputError("This experiment needs cases with a tumour in at least two folds.")
        for name, regions in learn(training, scored.rows(held_out)).items():
            predicted[name][:, held_out] = regions
    return {name: VoxelOutcome(scored, regions) for name, regions in predicted.items()}


def with_tumour(table: VoxelTable) -> list[int]:
    """The cases that are scored: one without a tumour has no box."""
    return np.flatnonzero(table.true_sizes[:, 0]).tolist()


def check_sequences(setting: Setting) -> None:
    for case in setting.data.cases:
        if missing := tuple(sequence for sequence in ALL_SEQUENCES if sequence not in case.sequences):
            raise InputError(f"This experiment needs all four sequences; case {case.name} lacks {in_words(missing)}.")


@dataclass(frozen=True, eq=False)
class ForestPaper:
    """
    A paper's forest as published. Each table of voxels is drawn once, and kept in the cache under `name`.

    Attributes
    ----------
    extractor
        A brain's features, with its intensities scaled as in the paper.
    sample
        From a table, a number of voxels and a seed to the voxels that the paper trains on.
    select
        From those voxels to the names of the features that the paper keeps.
    """

    setting: Setting
    name: str
    extractor: Callable[[Brain], Extractor]
    trees: int
    sample: Callable[[VoxelTable, int, int], VoxelTable]
    select: Callable[[VoxelTable], Sequence[str]]

    def drawn_from(self, training: VoxelTable) -> VoxelTable:
        return self.sample(training, self.setting.voxels, self.setting.seed)

    def classify(self, training: VoxelTable, testing: VoxelTable, names: Sequence[str] = ()) -> np.ndarray:
        """(3, test voxels): the regions, from these features or else from the paper's."""
        drawn = self.drawn_from(training)
        drawn = drawn.columns(names or self.select(drawn))
        forest = fit_forest(drawn.samples, drawn.tissues, seed=self.setting.seed, n_estimators=self.trees)
        return region_masks(forest.predict(testing.columns(drawn.names).samples))

    def compare(self, column: str, learn: Learn) -> Finding:
        """A row of scores for each variant, whose name goes in `column`."""
        table = self.in_true_boxes()
        outcomes = cross_validate(self.setting, table, learn)
        rows = [{column: name} | outcome.scores(with_tumour(table)) for name, outcome in outcomes.items()]
        return bar_chart(rows, [column], DICE_COLUMNS)

    def compare_features(self, sets: Mapping[str, Sequence[str]]) -> Finding:
        return self.compare("features", lambda train, test: {n: self.classify(train, test, sets[n]) for n in sets})

    def by_grade(self, folds: Sequence[object], *, all_together: bool = True) -> list[ResultRow]:
        """Each grade is trained and scored on its own cases. It has no scores if they all lie in one fold."""
        table, grades, rows = self.in_true_boxes(), defaultdict(list), []
        for number in with_tumour(table):
            if grade := self.setting.folds.rows[number].get("grade"):
                grades[grade].append(number)
        for grade, numbers in [("all", with_tumour(table))] * (all_together or not grades) + sorted(grades.items()):
            row: ResultRow = {"grade": grade, "cases": len(numbers)}
            if len({folds[number] for number in numbers}) > 1:
                row |= self._as_published(table.rows(np.isin(table.cases, numbers)), folds).scores(numbers)
            rows.append(row)
        return rows

    def departures(self, hybrid: Callable[[Located], Extractor], steps: Mapping[str, Sequence[str]]) -> Finding:
        """From the paper to the hybrid. `steps` names each change, and which of the `hybrid` features it leaves."""
        setting, in_boxes = self.setting, self.in_true_boxes()
        by_paper, by_hybrid = self.in_located_regions(hybrid)

        def learn(training: VoxelTable, testing: VoxelTable) -> Variants:
            found, drawn = {}, training.thinned(setting.voxels)
            for step, names in steps.items():
                forest = drawn.columns(names).fit_forest(seed=setting.seed, n_estimators=self.trees)
                found[step] = own = testing.columns(names).predicted_by(forest)
            locators = testing.columns(LOCATOR_FEATURES).samples.T
            found |= {"+ pooling with the locator": own + LOCATOR_SHARE * (locators - own), "locator alone": locators}
            return {name: probabilities > 0.5 for name, probabilities in found.items()}

        outcomes = {
            "paper, true box": self._as_published(in_boxes),
            "all of the locator's regions": VoxelOutcome(by_paper, np.ones((3, len(by_paper.cases)), bool)),
            "paper, the locator's regions": self._as_published(by_paper),
        } | cross_validate(setting, by_hybrid, learn)
        rows: list[ResultRow] = [{"recipe": name} | each.dice(with_tumour(in_boxes)) for name, each in outcomes.items()]
        return bar_chart(rows, ["recipe"], DICE_COLUMNS)

    def in_true_boxes(self) -> VoxelTable:
        """The papers' protocol: the brain within the box around each true tumour."""

        def source(case: LabelledCase) -> tuple[Points, Extractor] | None:
            box, brain = boxes.around(case.tissues() > 0), case.brain()
            return (Points.of(brain.mask[box], box), self.extractor(brain)) if box else None

        return self._kept("boxes", None, lambda: source)

    def in_located_regions(self, hybrid: Callable[[Located], Extractor]) -> tuple[VoxelTable, VoxelTable]:
        """The same voxels with the paper's features and the hybrid's. No locator has seen the case it locates."""

        def both(located: Located) -> Extractor:
            first, second = self.extractor(located.brain), hybrid(located)
            return lambda points: {_PAPER + name: values for name, values in first(points).items()} | second(points)

        def make_source() -> VoxelSource:
            cases, splits = self.setting.data.cases, self.setting.located_splits()
            locators = {cases[number].name: locator for locator, _, testing in splits for number in testing}
            return lambda case: suspect_voxels(locators[case.name].locate(case.brain()), both)

        table = self._kept("regions", [row["fold"] for row in self.setting.folds.rows], make_source)
        marked = [name for name in table.names if name.startswith(_PAPER)]
        paper = replace(table.columns(marked), names=tuple(name.removeprefix(_PAPER) for name in marked))
        return paper, table.columns(table.names[len(marked) :])

    def _as_published(self, table: VoxelTable, folds: Sequence[object] = ()) -> VoxelOutcome:
        return cross_validate(self.setting, table, lambda *tables: {"": self.classify(*tables)}, folds)[""]

    def _kept(self, place: str, key: object, make_source: Callable[[], VoxelSource]) -> VoxelTable:
        check_sequences(self.setting)
        data, seed = self.setting.data, self.setting.seed

        def draw() -> Arrays:
            table = draw_table(data.cases, make_source(), seed=seed, progress=self.setting.progress)
            return {name: np.asarray(values) for name, values in vars(table).items()}

        arrays = dict(data.kept(f"{self.name}-{place}", data.cases, [seed, key], draw))
        return VoxelTable(tuple(arrays.pop("names").tolist()), **arrays)
