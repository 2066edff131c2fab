"""The whole tumour from T2 or FLAIR alone, by an SVM on adaptive superpixels (Wu et al., 2019)."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from ...core.brain import Brain
from ...core.errors import InputError
from ...core.progress import Progress, prefixed
from ...core.sequences import MriSequence
from ...training.examples import LabelledCase
from ..locator import Located, Locator, after_locator
from ..model_file import Fitted, Model, nested, part
from ..protocol import Prediction
from .config import SHIPPED, SuperpixelConfig
from .parts import Parts
from .scan import Scan
from .sheets import feature_names
from .training import fit_counts, fit_parts, search_counts

SEQUENCES = (MriSequence.T2, MriSequence.FLAIR)


def fit(
    cases: Sequence[LabelledCase],
    locator: Locator,
    *,
    seed: int,
    progress: Progress,
    recipe: SuperpixelConfig = SHIPPED,
) -> Fitted:
    """Learn each of the two sequences on its own, from the cases that have it."""
    arrays: dict[str, np.ndarray] = {}
    for sequence in SEQUENCES:
        if having := [case for case in cases if sequence in case.sequences]:
            report = prefixed(progress, sequence.display_name)
            counts = fit_counts(search_counts(having, sequence, report), seed=seed)
            (parts,) = fit_parts(having, sequence, locator, counts, [recipe], seed=seed, progress=report)
            arrays |= nested(sequence, parts.to_arrays())
    return Fitted(arrays, feature_names(recipe), asdict(recipe))


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    """For a brain with just one of the two sequences."""
    (sequence,) = brain.sequences
    parts = Parts.from_arrays(part(fitted.arrays, sequence))
    return parts.segment(parts.field(Scan.of(brain), located, SuperpixelConfig(**fitted.settings)))


def with_dilation(model: Model, pixels: int) -> Model:
    """The same model, widening its outlines by 0 to 3 pixels, and saying so in its results' records."""
    if model.method != "superpixel-svm":
        raise InputError(f"Only superpixel-svm can dilate its outline; {model.method} cannot.")
    settings = asdict(replace(SuperpixelConfig(**model.fitted.settings), dilation=pixels))
    fitted = replace(model.fitted, settings=settings)
    return replace(model, fitted=fitted, training={**model.training, "dilation": pixels})


predict = after_locator(predict_located)
