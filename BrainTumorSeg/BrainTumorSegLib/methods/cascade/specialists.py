"""
Passes of their own for studies that lack sequences.

The general passes see each subset too seldom, and must weigh a scan alike whatever stands beside it. A specialist
locates the tumour anew, which works better than building on the general locator, and has its own 2 mm pass.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.sequences import MriSequence
from ...training.augmentation import Subset
from ..locator import RECIPES as LOCATOR_RECIPES
from ..stages import StageConfig
from .stage_inputs import SUSPECTS

T1, T1C, T2, FLAIR = MriSequence.T1, MriSequence.T1C, MriSequence.T2, MriSequence.FLAIR


@dataclass(frozen=True, eq=False)
class Specialist:
    """`subsets` are those that it answers for, each with how often it is trained on: more if clinics often have it."""

    name: str
    subsets: Mapping[Subset, int]

    @property
    def recipes(self) -> tuple[StageConfig, ...]:
        """The locator's two passes, and the one at 2 mm."""
        return tuple(
            replace(recipe, name=f"{self.name} {recipe.name}", views=views)
            for recipe, views in zip((*LOCATOR_RECIPES, SUSPECTS), (28, 18, 12), strict=True)
        )

    def subsets_of(self, sequences: Subset) -> list[Subset]:
        return [subset for subset in self.subsets if set(subset) <= set(sequences)]

    def keep(self, sequences: Subset, rng: np.random.Generator) -> Subset:
        subsets = self.subsets_of(sequences)
        weights = np.array([self.subsets[subset] for subset in subsets])
        return subsets[rng.choice(len(subsets), p=weights / weights.sum())]


SPECIALISTS = (
    Specialist("T1-weighted", {(T1C,): 7, (T1, T1C): 2, (T1,): 1}),
    Specialist(
        "unenhanced",
        {(FLAIR,): 7, (T2,): 8, (T2, FLAIR): 2, (T1, FLAIR): 1, (T1, T2): 1, (T1, T2, FLAIR): 1},
    ),
    Specialist("no plain T1", {(T1C, FLAIR): 6, (T1C, T2): 2, (T1C, T2, FLAIR): 2}),
)
