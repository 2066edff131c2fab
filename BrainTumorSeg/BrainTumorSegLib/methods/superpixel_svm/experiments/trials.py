"""Held-out cases with the models that never saw them, and the paper's scores of one slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....core.errors import InputError
from ....core.labels import Region
from ....core.sequences import MriSequence
from ....measure.distances import surface_distances
from ....measure.overlap import Overlap
from ....training.experiments.protocol import Setting
from ...locator import Located
from ...postprocess import decide
from ...protocol import Prediction
from ..config import SuperpixelConfig
from ..features.symmetry import SLICE_SIDE
from ..parts import Parts
from ..scan import Scan, median_slice
from ..sheets import Field
from ..training import Search, fit_counts, fit_parts, search_counts

Row = dict[str, str | float]


@dataclass(frozen=True, eq=False)
class Trial:
    """One case, which has a tumour, and the parts that were fitted to the other folds."""

    number: int
    scan: Scan
    located: Located | None
    tumour: np.ndarray
    parts: dict[SuperpixelConfig, Parts]

    @cached_property
    def index(self) -> int:
        return median_slice(self.tumour)

    def on_slice(self, recipe: SuperpixelConfig) -> np.ndarray:
        """The paper's protocol: the median slice alone, with nothing done afterwards. For whole slices."""
        probability, _ = self.parts[_as_learnt(recipe)].classify(self._field(recipe), slice(self.index, self.index + 1))
        return probability[self.index] > 0.5

    def on_volume(self, recipe: SuperpixelConfig) -> np.ndarray:
        return self._outline(self.parts[_as_learnt(recipe)].segment(self._field(recipe)))

    def by_locator(self, recipe: SuperpixelConfig) -> np.ndarray:
        """What the recipe's locator would outline without the superpixels."""
        field = self._field(recipe)
        assert field.located is not None
        return self._outline(
            decide(field.box, {Region.WHOLE: field.located.probability_in(field.box)[0]}, self.scan.brain)
        )

    def slice_scores(self, outline: np.ndarray) -> tuple[float, float, float, float]:
        """Dice, Hausdorff distance, sensitivity and specificity of an outline on the median slice."""
        truth = self.tumour[self.index]
        overlap = Overlap.from_masks(outline, truth)
        distance = surface_distances(outline[None], truth[None], (1, 1, 1)).hausdorff
        return overlap.dice, distance, overlap.sensitivity, overlap.specificity(SLICE_SIDE**2)

    def _field(self, recipe: SuperpixelConfig) -> Field:
        return self.parts[_as_learnt(recipe)].field(self.scan, self.located, recipe)

    def _outline(self, prediction: Prediction) -> np.ndarray:
        outline = np.zeros_like(self.tumour)
        outline[prediction.box] = Region.WHOLE.mask(prediction.tissues)
        return outline


def searched(setting: Setting, sequence: MriSequence = MriSequence.T2) -> list[Search | None]:
    if lacking := next((case for case in setting.data.cases if sequence not in case.sequences), None):
        raise InputError(f"This experiment needs {sequence.display_name}, which case {lacking.name} lacks.")
    searches = search_counts(setting.data.cases, sequence, setting.progress)
    if not any(searches):
        raise InputError("None of the cases has a tumour in its labels.")
    return searches


def trials(
    setting: Setting, recipes: Sequence[SuperpixelConfig], sequence: MriSequence = MriSequence.T2
) -> Iterator[Trial]:
    """Fold by fold. A case without a tumour has no median slice, and is only learnt from."""
    cases, seed, progress = setting.data.cases, setting.seed, setting.progress
    searches, learnt = searched(setting, sequence), list(dict.fromkeys(map(_as_learnt, recipes)))
    unlocated = ((None, training, testing) for _, training, testing in setting.folds.splits())
    for locator, training, testing in setting.located_splits() if any(each.located for each in recipes) else unlocated:
        counts = fit_counts((searches[number] for number in training), seed=seed)
        known = [cases[number] for number in training]
        fitted = fit_parts(known, sequence, locator, counts, learnt, seed=seed, progress=progress)
        parts = dict(zip(learnt, fitted, strict=True))
        for done, number in enumerate(testing, 1):
            if searches[number]:
                brain, tumour = cases[number].brain().only([sequence]), Region.WHOLE.mask(cases[number].tissues())
                yield Trial(number, Scan.of(brain), locator.locate(brain) if locator else None, tumour, parts)
            progress("Scoring", done / len(testing))


def slice_columns(scores: Sequence[Sequence[float]]) -> Row:
    """A table's cells for several cases' `Trial.slice_scores`."""
    dice, distance, sensitivity, specificity = np.array(scores).T
    return {
        "cases": len(dice),
        "slice Dice": float(dice.mean()),
        "standard deviation": float(dice.std()),
        "median Hausdorff": float(np.median(distance)),
        "sensitivity": float(sensitivity.mean()),
        "specificity": float(specificity.mean()),
    }


def _as_learnt(recipe: SuperpixelConfig) -> SuperpixelConfig:
    """Without the choices that training does not depend on."""
    return replace(recipe, slice_step=1, smoothing_mm=0, dilation=0)
