"""Fine-tuning a model to a site's cases, and telling from held-back ones whether that helped."""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..core.errors import InputError
from ..core.labels import Region
from ..core.progress import Progress
from ..methods.model_file import Model
from ..methods.registry import method_named
from ..pipeline import load_model
from .cross_validation import dice_by_region
from .examples import LabelledCase
from .training_set import TrainingSet

FEWEST_CASES = 3
NEW, START, DEFAULT = "new model", "start model", "shipped default"

_TUNABLE = ("ensemble", "unet", "cascade")
_VISIT = re.compile(r"[-_](ses-.*|(scan|visit)[-_]?\d+)$", re.IGNORECASE)
_HELD_BACK_SHARE, _MOST_HELD_BACK = 0.25, 20
_LEAST_GAIN = 0.01  # of the mean Dice; less is chance on so few cases


@dataclass(frozen=True, eq=False)
class FineTuned:
    """
    Attributes
    ----------
    model
        Tuned to all cases but those named in `held_back`.
    dice
        The mean Dice score of each region on the held-back cases: for `NEW`, `START`, and `DEFAULT` if that is another.
    """

    model: Model
    held_back: tuple[str, ...]
    dice: dict[str, dict[Region, float]]

    @property
    def is_better(self) -> bool:
        """Whether the new model is the one to use."""
        return self._mean(NEW) >= self._mean(self._best_other) + _LEAST_GAIN

    @property
    def verdict(self) -> str:
        other, count = self._best_other, len(self.held_back)
        return (
            f"{f'Use the {NEW}' if self.is_better else f'Keep the {other}'}: on {count} held-back "
            f"{'case' if count == 1 else 'cases'} the mean Dice score is {self._mean(NEW):.3f} with the {NEW} "
            f"and {self._mean(other):.3f} with the {other}."
        )

    @property
    def table(self) -> str:
        """In Markdown."""
        regions = self.dice[NEW]
        rows = [["mean Dice", *(region.display_name for region in regions)], ["---"] * (len(regions) + 1)]
        rows += [[name, *(f"{dice[region]:.3f}" for region in regions)] for name, dice in self.dice.items()]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    @property
    def _best_other(self) -> str:
        return max((name for name in self.dice if name != NEW), key=self._mean)

    def _mean(self, name: str) -> float:
        return fmean(self.dice[name].values())


def check_fine_tuning(start: Model, case_count: int) -> None:
    """Refuse, before any work, what `fine_tune` cannot do."""
    if start.method not in _TUNABLE:
        raise InputError(f"{start.method} cannot be fine-tuned; these can: {', '.join(_TUNABLE)}.")
    if case_count < FEWEST_CASES:
        raise InputError(f"Fine-tuning and testing a model takes {FEWEST_CASES} cases or more, not {case_count}.")


def fine_tune(data: TrainingSet, start: Model, *, seed: int, progress: Progress, **options: Any) -> FineTuned:
    """
    Fine-tune a model on three quarters of the cases, and score it on the others.

    Parameters
    ----------
    data
        The site's cases.
    start
        An `ensemble`, `unet` or `cascade` model, from `pipeline.load_model`.
    seed, progress, options
        As for `TrainingSet.train`.
    """
    check_fine_tuning(start, len(data.cases))
    held_back = _held_back(data.cases)
    cases = [case for number, case in enumerate(data.cases) if number not in held_back]
    tuned = data.train(method_named(start.method), cases, seed=seed, progress=progress, start_from=start, **options)
    models, default = {NEW: tuned, START: start}, load_model(None, None)
    if (default.method, default.training) != (start.method, start.training):
        models[DEFAULT] = default
    dice = {}
    for done, (name, model) in enumerate(models.items()):
        progress("Scoring the held-back cases", done / len(models))
        dice[name] = dice_by_region(data, model, held_back)
    common = [region for region in dice[NEW] if all(region in each for each in dice.values())]
    if not common:
        raise InputError("The held-back cases' labels tell no region that the models outline from their scans.")
    dice = {name: {region: each[region] for region in common} for name, each in dice.items()}
    return FineTuned(tuned, tuple(data.cases[number].name for number in held_back), dice)


def _held_back(cases: Sequence[LabelledCase]) -> list[int]:
    """A share of the patients with a tumour, and of those without. Chosen by name, they mostly stay as more come."""
    patients = [_VISIT.sub("", case.name) for case in cases]
    order = sorted(set(patients), key=lambda patient: (zlib.crc32(patient.encode(errors="replace")), patient))
    ill = {patient for patient, case in zip(patients, cases, strict=True) if case.tissues().any()}
    if len(ill) < 2:
        raise InputError("Fine-tuning needs two patients with a tumour or more: one to learn from, one to test on.")
    share = min(_HELD_BACK_SHARE, _MOST_HELD_BACK / len(cases))
    held = [patient for patient in order if patient in ill][: math.ceil(share * len(ill))]
    held += [patient for patient in order if patient not in ill][: int(share * (len(order) - len(ill)))]
    return [number for number, patient in enumerate(patients) if patient in held]
