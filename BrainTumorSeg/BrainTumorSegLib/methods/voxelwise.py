"""What the two forest methods share: classifying every voxel that the locator suspects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.labels import ALL_REGIONS, Tissue
from ..core.separable import blur
from .classifiers.forest import Forest
from .features.points import Features, Points, feature_matrix
from .locator import Located
from .model_file import Arrays, Fitted, nested, part
from .postprocess import ODDS, decide
from .protocol import Prediction

SMOOTHING_MM = 1.0
LOCATOR_SHARE = 0.3
TURNS = 7
LOCATOR_FEATURES = tuple(f"locator {region}" for region in ALL_REGIONS)

Extractor = Callable[[Points], Features]
"""Computes the features of some voxels of one brain."""


@dataclass(frozen=True, eq=False)
class TissueForest:
    """A forest whose outputs are `tissues`. They are weighted by `priors`, which can undo a balance of classes."""

    forest: Forest
    tissues: np.ndarray
    priors: np.ndarray

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        """(len(Tissue), count), for samples of shape (count, features); 0 for a tissue that it never saw."""
        weighted = self.forest.predict(samples).T * self.priors[:, None]
        result = np.zeros((len(Tissue), len(samples)), np.float32)
        result[self.tissues] = weighted / weighted.sum(axis=0)
        return result

    def probabilities_in_turns(self, samples: np.ndarray, points: Points) -> np.ndarray:
        """
        `probabilities` for a seventh of the work, for maps that are then smoothed.

        A voxel and its six neighbours each get another seventh of the trees, so smoothing averages them all.
        """
        k, j, i = points.coordinates()
        turns, result = (3 * k + 2 * j + i) % TURNS, np.empty((len(Tissue), len(samples)), np.float32)
        for turn in range(TURNS):
            some_trees, chosen = self.forest._replace(roots=self.forest.roots[turn::TURNS]), turns == turn
            result[:, chosen] = replace(self, forest=some_trees).probabilities(samples[chosen])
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


def classify(located: Located, extract: Extractor, forest: TissueForest, fitted: Fitted) -> Prediction:
    """The forest's result, smoothed. A hybrid sees the locator's probabilities, and is pooled with them."""
    suspect, is_hybrid = located.suspect(), not fitted.settings.get("as_published")
    points = Points.of(suspect, located.box)
    samples = feature_matrix(
        extract(points) | (locator_features(located, points) if is_hybrid else {}), fitted.features
    )
    in_turns = fitted.settings.get("in_turns")
    by_tissue = forest.probabilities_in_turns(samples, points) if in_turns else forest.probabilities(samples)
    maps = np.zeros((len(ALL_REGIONS), *suspect.shape), np.float32)
    maps[:, suspect] = region_probabilities(by_tissue)
    smoothed = np.array([blur(probability, SMOOTHING_MM) for probability in maps])
    own = dict(zip(ALL_REGIONS, smoothed, strict=True))
    by_region = located.pooled_with(smoothed, points.box, LOCATOR_SHARE) if is_hybrid else own
    odds = dict.fromkeys(ALL_REGIONS, fitted.settings["odds"]) if fitted.settings.get("odds") else ODDS
    has_five_classes = Tissue.NON_ENHANCING in forest.tissues
    prediction = decide(points.box, by_region, located.brain, odds=odds, tidy_necrosis=not has_five_classes)
    if has_five_classes:
        solid = np.zeros_like(suspect)
        solid[suspect] = by_tissue[Tissue.NON_ENHANCING] >= by_tissue[Tissue.NECROSIS]
        prediction.tissues[solid & (prediction.tissues == Tissue.NECROSIS)] = Tissue.NON_ENHANCING
    return prediction
