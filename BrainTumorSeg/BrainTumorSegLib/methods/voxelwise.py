"""What the two forest methods share: classifying every voxel that the locator hands over."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.brain import Brain
from ..core.labels import ALL_REGIONS, Tissue
from ..core.separable import blur
from ..training.examples import LabelledCase
from ..training.voxel_table import Describe, Survey
from .classifiers.tissue_forest import TissueForest, region_probabilities
from .features.points import Features, Points
from .locator import Located, Locator
from .postprocess import decide
from .protocol import Prediction

SMOOTHING_MM = 1.0
LOCATOR_SHARE = 0.3
LOCATOR_FEATURES = tuple(f"locator {region}" for region in ALL_REGIONS)
"""The features that hold the locator's probabilities."""

Describer = Callable[[Located], Describe]


def with_locator_features(describe: Describe, located: Located) -> Describe:
    def described(points: Points) -> Features:
        return describe(points) | dict(
            zip(LOCATOR_FEATURES, map(points.pick, located.probability_in(points.box)), strict=True)
        )

    return described


def locator_survey(locator: Locator, describer: Describer) -> Survey:
    """Train on what the locator would hand over if it had never seen the case, false alarms included."""

    def survey(case: LabelledCase, brain: Brain) -> tuple[Points, Describe] | None:
        located = locator.locate(brain, case.name)
        if located.box is None:
            return None
        return Points.of(located.suspect(), located.box), with_locator_features(describer(located), located)

    return survey


def classify(located: Located, describe: Describe, forest: TissueForest, names: Sequence[str]) -> Prediction:
    suspect = located.suspect()
    points = Points.of(suspect, located.box)
    features = with_locator_features(describe, located)(points)
    samples = np.empty((len(names), len(points)), np.float32)
    for row, name in zip(samples, names, strict=True):
        row[:] = features.pop(name)
    by_tissue = forest.probabilities(samples.T)
    del samples
    maps = np.zeros((len(ALL_REGIONS), *suspect.shape), np.float32)
    maps[:, suspect] = region_probabilities(by_tissue)
    smoothed = np.array([blur(probability, SMOOTHING_MM) for probability in maps])
    prediction = decide(points.box, located.pooled_with(smoothed, points.box, LOCATOR_SHARE), located.brain)
    if Tissue.NON_ENHANCING in forest.tissues:
        solid = np.zeros_like(suspect)
        solid[suspect] = by_tissue[Tissue.NON_ENHANCING] > by_tissue[Tissue.NECROSIS]
        prediction.tissues[solid & (prediction.tissues == Tissue.NECROSIS)] = Tissue.NON_ENHANCING
    return prediction
