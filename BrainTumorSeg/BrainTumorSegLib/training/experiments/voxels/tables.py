"""The tables of voxels that the experiments train and score on. Each is drawn once, and kept in the cache."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from ....core import boxes
from ....core.brain import Brain
from ....core.errors import InputError
from ....core.sequences import ALL_SEQUENCES, in_words
from ....methods.features.points import Features, Points
from ....methods.locator import Located
from ....methods.model_file import Arrays
from ....methods.voxelwise import Describer, with_locator_features
from ...examples import LabelledCase
from ...voxel_table import Describe, Survey, VoxelTable, draw_table
from ..protocol import Setting

_PAPER = "paper: "


@dataclass(frozen=True, eq=False)
class Tables:
    """`describer` gives the features of a brain as the paper called `name` computes them."""

    setting: Setting
    name: str
    describer: Callable[[Brain], Describe]

    def in_true_boxes(self) -> VoxelTable:
        """The papers' protocol: the brain within the box around each true tumour."""

        def survey(case: LabelledCase, brain: Brain) -> tuple[Points, Describe] | None:
            box = boxes.around(case.tissues() > 0)
            return (Points.of(brain.mask[box], box), self.describer(brain)) if box else None

        return self._kept("boxes", None, lambda: survey)

    def in_whole_brains(self, numbers: Collection[int]) -> VoxelTable:
        names = sorted(self.setting.data.cases[number].name for number in numbers)

        def survey(case: LabelledCase, brain: Brain) -> tuple[Points, Describe] | None:
            return (Points.of(brain.mask), self.describer(brain)) if case.name in names else None

        return self._kept("brains", names, lambda: survey)

    def in_located_regions(self, shipped: Describer) -> tuple[VoxelTable, VoxelTable]:
        """The same voxels with the paper's features and the shipped ones. No locator has seen the case it locates."""
        cases = self.setting.data.cases

        def describe_both(located: Located) -> Describe:
            by_paper, by_shipped = self.describer(located.brain), with_locator_features(shipped(located), located)

            def describe(points: Points) -> Features:
                return {_PAPER + name: values for name, values in by_paper(points).items()} | by_shipped(points)

            return describe

        def make_survey() -> Survey:
            splits = self.setting.located_splits()
            locators = {cases[number].name: locator for locator, _, testing in splits for number in testing}

            def survey(case: LabelledCase, brain: Brain) -> tuple[Points, Describe] | None:
                located = locators[case.name].locate(brain)
                return (Points.of(located.suspect(), located.box), describe_both(located)) if located.box else None

            return survey

        both = self._kept("regions", [row["fold"] for row in self.setting.folds.rows], make_survey)
        marked = [name for name in both.names if name.startswith(_PAPER)]
        paper = replace(both.columns(marked), names=tuple(name.removeprefix(_PAPER) for name in marked))
        return paper, both.columns(both.names[len(marked) :])

    def _kept(self, place: str, key: object, make_survey: Callable[[], Survey]) -> VoxelTable:
        data, seed = self.setting.data, self.setting.seed

        def draw() -> Arrays:
            table = draw_table(data.cases, make_survey(), seed=seed, progress=self.setting.progress)
            return {name: np.asarray(values) for name, values in vars(table).items()}

        arrays = dict(data.kept(f"{self.name}-{place}", data.cases, [seed, key], draw))
        return VoxelTable(tuple(arrays.pop("names").tolist()), **arrays)


def check_sequences(setting: Setting) -> None:
    for case in setting.data.cases:
        if missing := tuple(sequence for sequence in ALL_SEQUENCES if sequence not in case.sequences):
            raise InputError(f"This experiment needs all four sequences; case {case.name} lacks {in_words(missing)}.")
