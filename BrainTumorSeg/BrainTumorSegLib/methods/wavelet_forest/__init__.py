"""The wavelet forest of Usman and Rajpoot (2017)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.brain import Brain
from ...core.progress import Progress
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.threads import in_threads
from ...preprocess.normalisation import MATCH_POINTS, interior_points, match_histogram, quantiles
from ...training.examples import LabelledCase
from ...training.voxel_table import Describe, draw_table
from ..classifiers.tissue_forest import TissueForest
from ..locator import VOXEL_MM, Located, Locator, after_locator
from ..model_file import Fitted, nested, part
from ..protocol import Prediction
from ..voxelwise import LOCATOR_FEATURES, classify, locator_survey
from . import features

FOREST = {"n_estimators": 25, "min_samples_leaf": 10, "max_samples": 0.5}


def fit(cases: Sequence[LabelledCase], locator: Locator, *, seed: int, progress: Progress) -> Fitted:
    progress("Making the reference histograms", 0)
    reference = reference_landmarks(cases)
    survey = locator_survey(locator, partial(describer, reference))
    table = draw_table(cases, survey, seed=seed, progress=progress).columns(features.NAMES + LOCATOR_FEATURES)
    progress("Growing the forest", 0)
    forest = TissueForest.fit(table, seed=seed, **FOREST)
    return Fitted(nested("forest", forest.to_arrays()) | {"reference": reference}, table.names, FOREST)


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    forest = TissueForest.from_arrays(part(fitted.arrays, "forest"))
    return classify(located, describer(fitted.arrays["reference"], located), forest, fitted.features)


def describer(reference: np.ndarray, located: Located) -> Describe:
    """Histograms are matched on unsuspected tissue, or a large tumour would be matched away."""
    unsuspected = (located.suspicion < 1).repeat(VOXEL_MM, 0).repeat(VOXEL_MM, 1).repeat(VOXEL_MM, 2)
    return partial(features.usman_features, matched_scans(located.brain, unsuspected, reference))


def reference_landmarks(cases: Sequence[LabelledCase]) -> np.ndarray:
    """(sequences, match points): the mean histogram of the cases' healthy tissue."""
    return np.mean(list(in_threads(lambda case: landmarks(case.brain(), case.tissues() == 0), cases)), axis=0)


def landmarks(brain: Brain, healthy: np.ndarray) -> np.ndarray:
    interior = interior_points(brain.mask)
    chosen = interior[healthy.take(interior)]
    chosen = chosen if 4 * len(chosen) > len(interior) else interior
    return np.array([quantiles(brain.images[sequence].take(chosen), MATCH_POINTS) for sequence in ALL_SEQUENCES])


def matched_scans(brain: Brain, healthy: np.ndarray, reference: np.ndarray) -> dict[MriSequence, np.ndarray]:
    own = landmarks(brain, healthy)

    def matched(row: int) -> np.ndarray:
        image = np.zeros(brain.shape, np.float32)
        image[brain.mask] = match_histogram(brain.images[ALL_SEQUENCES[row]][brain.mask], own[row], reference[row])
        return image

    return dict(zip(ALL_SEQUENCES, in_threads(matched, range(len(ALL_SEQUENCES))), strict=True))


predict = after_locator(predict_located)
