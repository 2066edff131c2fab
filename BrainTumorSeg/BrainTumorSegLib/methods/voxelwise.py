"""What the two forest methods share: classifying every voxel that the locator suspects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.labels import ALL_REGIONS, Tissue
from ..core.separable import blur
from .classifiers.forest import Forest
from .features.points import Features, Points, feature_matrix
from .locator import Located
from .model_file import Arrays, nested, part
from .postprocess import decide
from .protocol import Prediction

SMOOTHING_MM = 1.0
LOCATOR_SHARE = 0.3
LOCATOR_FEATURES = tuple(f"locator {region}" for region in ALL_REGIONS)

Extractor = Callable[[Points], Features]
"""Computes the features of some voxels of one brain."""


@dataclass(frozen=True, eq=False)
class TissueForest:
    """A forest trained on balanced classes. `tissues` are its outputs, and `priors` put their true shares back."""

    forest: Forest
    tissues: np.ndarray
    priors: np.ndarray

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        """(len(Tissue), count), for samples of shape (count, features); 0 for a tissue that it never saw."""
        weighted = self.forest.predict(samples).T * self.priors[:, None]
        result = np.zeros((len(Tissue), len(samples)), np.float32)
        result[self.tissues] = weighted / weighted.sum(axis=0)
        return result

    def to_arrays(self) -> Arrays:
        return nested("forest", self.forest._asdict()) | {"tissues": self.tissues, "priors": self.priors}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TissueForest":
        return cls(Forest(**part(arrays, "forest")), arrays["tissues"], arrays["priors"])


def region_probabilities(by_tissue: np.ndarray) -> np.ndarray:
    """(3, count): the hierarchy of whole, core and enhancing, from the probabilities of the tissues."""
    return np.array([by_tissue[list(region.tissues)].sum(axis=0) for region in ALL_REGIONS])


def locator_features(located: Located, points: Points) -> Features:
    """The locator's probabilities of the three regions."""
    return dict(zip(LOCATOR_FEATURES, map(points.pick, located.probability_in(points.box)), strict=True))


def classify(located: Located, extract: Extractor, forest: TissueForest, names: Sequence[str]) -> Prediction:
    """The forest's result, smoothed and pooled with the locator's. `names` are the forest's features, in order."""
    suspect = located.suspect()
    points = Points.of(suspect, located.box)
    by_tissue = forest.probabilities(feature_matrix(extract(points) | locator_features(located, points), names))
    maps = np.zeros((len(ALL_REGIONS), *suspect.shape), np.float32)
    maps[:, suspect] = region_probabilities(by_tissue)
    smoothed = np.array([blur(probability, SMOOTHING_MM) for probability in maps])
    prediction = decide(points.box, located.pooled_with(smoothed, points.box, LOCATOR_SHARE), located.brain)
    if Tissue.NON_ENHANCING in forest.tissues:
        solid = np.zeros_like(suspect)
        solid[suspect] = by_tissue[Tissue.NON_ENHANCING] >= by_tissue[Tissue.NECROSIS]
        prediction.tissues[solid & (prediction.tissues == Tissue.NECROSIS)] = Tissue.NON_ENHANCING
    return prediction
