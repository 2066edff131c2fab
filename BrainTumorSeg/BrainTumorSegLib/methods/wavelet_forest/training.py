"""Training the wavelet forest."""

from collections.abc import Sequence

import numpy as np

from ...core.progress import Progress
from ...core.threads import in_threads
from ...training.examples import LabelledCase
from ...training.voxel_table import draw_table, in_suspect_regions
from ..locator import Locator
from ..model_file import Fitted, nested
from ..voxelwise import LOCATOR_FEATURES
from .features import HYBRID_NAMES, NAMES, extractor, landmarks

FOREST = {"n_estimators": 25, "min_samples_leaf": 10, "max_samples": 0.5}


def fit(
    cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress, as_published: bool = False
) -> Fitted:
    """The paper trains on every voxel, and so on the tissues' true shares. The hybrid balances them."""

    def own_landmarks(case: LabelledCase) -> np.ndarray:
        brain = case.brain()
        return landmarks(brain, brain.mask if as_published else case.tissues() == 0)

    progress("Making the reference histograms", 0)
    reference = np.mean(list(in_threads(own_landmarks, cases)), axis=0)
    names = NAMES if as_published else HYBRID_NAMES + LOCATOR_FEATURES
    source = in_suspect_regions(
        locator, lambda located: extractor(located.brain, reference, names, None if as_published else located)
    )
    table = draw_table(cases, source, seed=seed, progress=progress, balanced=not as_published).columns(names)
    progress("Growing the forest", 0)
    forest = table.fit_forest(seed=seed, with_priors=not as_published, **FOREST)
    arrays = nested("forest", forest.to_arrays()) | {"reference": reference}
    return Fitted(arrays, names, FOREST | {"as_published": as_published, "odds": 1})
