"""Training the wavelet forest."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.progress import Progress
from ...core.threads import in_threads
from ...training.examples import LabelledCase
from ...training.voxel_table import draw_table, suspect_voxels
from ..locator import Locator
from ..model_file import Fitted, nested
from .features import extractor, landmarks

FOREST = {"n_estimators": 25, "min_samples_leaf": 10, "max_samples": 0.5}


def fit(cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress) -> Fitted:
    progress("Making the reference histograms", 0)
    reference = np.mean(list(in_threads(lambda case: landmarks(case.brain(), case.tissues() == 0), cases)), axis=0)
    matched = partial(extractor, reference)
    table = draw_table(
        cases,
        lambda case: suspect_voxels(locator.locate(case.brain(), case.name), matched),
        seed=seed,
        progress=progress,
    )
    progress("Growing the forest", 0)
    forest = table.fit_forest(seed=seed, **FOREST)
    return Fitted(nested("forest", forest.to_arrays()) | {"reference": reference}, table.names, FOREST)
