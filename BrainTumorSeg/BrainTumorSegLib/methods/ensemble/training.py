"""Training both halves of the ensemble on the same cases."""

from collections.abc import Sequence
from typing import Any

from ...core.progress import Progress, prefixed
from ...training.examples import LabelledCase
from ..locator import Locator
from ..model_file import Fitted, Model
from ..registry import METHODS
from . import halves, joined_fits


def fit(
    cases: Sequence[LabelledCase],
    locator: Locator,
    *,
    seed: int,
    progress: Progress,
    start_from: Model | None = None,
    **options: Any,
) -> Fitted:
    """`start_from` is an ensemble whose halves are both fine-tuned. The other `options` go to the U-Net's `fit`."""
    fit_cascade, fit_unet = (METHODS[name].load_training().fit for name in ("cascade", "unet"))
    cascade, unet = halves(start_from) if start_from else (None, None)
    return joined_fits(
        fit_cascade(cases, locator, seed=seed, progress=prefixed(progress, "Cascade"), start_from=cascade),
        fit_unet(cases, None, seed=seed, progress=prefixed(progress, "U-Net"), start_from=unet, **options),
    )
