"""From a paper's recipe to the shipped one, a change at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....methods.classifiers.tissue_forest import TissueForest, region_probabilities
from ....methods.voxelwise import LOCATOR_FEATURES, LOCATOR_SHARE, Describer
from ...voxel_table import VoxelTable
from ..plots import with_bars
from ..protocol import Finding, Row
from .tables import Tables
from .trials import DICE_COLUMNS, Learn, Outcome, cross_validate, with_tumour

_MOST_WHOLE_BRAINS = 24  # their features take ten times as long as a box's


@dataclass(frozen=True, eq=False)
class Recipes:
    """
    Attributes
    ----------
    paper, trees
        The paper's classifier, and its number of trees.
    select
        The features that the paper keeps, from the voxels to train on.
    describer, scaling
        The shipped method's features, and in words how its intensities differ from the paper's.
    additions
        Features that the shipped method adds, by the name of the step.
    forest
        The shipped forest's settings.
    """

    paper: Learn
    trees: int
    select: Callable[[VoxelTable], Sequence[str]]
    describer: Describer
    scaling: str
    additions: Mapping[str, Sequence[str]]
    forest: Mapping[str, Any]


def step_by_step(tables: Tables, recipes: Recipes) -> Finding:
    setting, in_boxes = tables.setting, tables.in_true_boxes()
    every = with_tumour(in_boxes)
    some = every[:: -(-len(every) // _MOST_WHOLE_BRAINS)]
    by_paper, by_shipped = tables.in_located_regions(recipes.describer)

    def forest(training: VoxelTable, testing: VoxelTable, names: Sequence[str], **settings: Any) -> np.ndarray:
        fitted = TissueForest.fit(training.thinned(setting.voxels).columns(names), seed=setting.seed, **settings)
        return region_probabilities(fitted.probabilities(testing.columns(names).samples))

    def with_priors(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        probabilities = forest(training, testing, recipes.select(training), n_estimators=recipes.trees)
        yield "+ balanced classes, priors put back", probabilities > 0.5

    def as_shipped(training: VoxelTable, testing: VoxelTable) -> Iterator[tuple[str, np.ndarray]]:
        names = list(recipes.select(training))
        for step, added in {
            recipes.scaling: (),
            **recipes.additions,
            "the locator's probabilities": LOCATOR_FEATURES,
        }.items():
            names += added
            yield f"+ {step}", forest(training, testing, names, n_estimators=recipes.trees) > 0.5
        own, locators = forest(training, testing, names, **recipes.forest), testing.columns(LOCATOR_FEATURES).samples.T
        yield "+ smaller trees", own > 0.5
        yield "+ pooling with the locator", own + LOCATOR_SHARE * (locators - own) > 0.5
        yield "locator alone", locators > 0.5

    def row(name: str, outcome: Outcome, numbers: Sequence[int]) -> Row:
        return {"recipe": name, "cases": len(numbers), **outcome.dice(numbers)}

    (boxed,) = cross_validate(setting, in_boxes, recipes.paper).values()
    (whole,) = cross_validate(setting, in_boxes, recipes.paper, testing=tables.in_whole_brains(some)).values()
    (located,) = cross_validate(setting, by_paper, recipes.paper).values()
    steps = {"+ the locator's regions": located}
    steps |= cross_validate(setting, by_paper, with_priors) | cross_validate(setting, by_shipped, as_shipped)
    rows = [row("paper, true box", boxed, every), row("paper, whole brain", whole, some)]
    if some != every:
        rows.append(row("+ the locator's regions", located, some))
    rows += [row(name, outcome, every) for name, outcome in steps.items()]
    return with_bars(rows, ["recipe", "cases"], DICE_COLUMNS)
