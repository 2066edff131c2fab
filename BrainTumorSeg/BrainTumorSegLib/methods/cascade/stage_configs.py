"""The cascade's stages after the locator: every suspicious voxel at 2 mm, then the edges at 1 mm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core import boxes
from ...core.brain import Brain
from ...core.labels import ALL_REGIONS
from ...core.logistic import logit
from ...core.separable import blur, gaussian_radius
from ...core.sequences import ALL_SEQUENCES
from ...core.threads import in_threads
from ..features.appearance import appearance, channels
from ..features.context import context_features
from ..features.contrast import across_edge
from ..features.points import Features, Points
from ..locator import LOCATOR_STAGES, Located
from ..registry import Subset
from ..stages import StageConfig, StageInput, StageOutput

T1, T1C, T2, FLAIR = ALL_SEQUENCES
_EDGE_SIGMA_MM = 1.0
_SURE = 0.03  # a voxel whose probabilities are all within this of 0 or 1 is not classified again at 1 mm


def _suspects_input(brain: Brain, earlier: StageOutput) -> StageInput | None:
    located = Located(brain, earlier)
    if located.box is None:
        return None
    suspect = located.suspect(2)
    points = Points.of(suspect, tuple(slice(part.start // 2, part.stop // 2) for part in located.box))
    if not len(points):
        return None
    prior = earlier.probability_in(points.box, 2) * suspect
    features = appearance(brain.at(2), points, (1, 2, 4)) | context_features(brain.at(2), prior, points)
    return StageInput(points, features, prior)


def _edges_input(brain: Brain, earlier: StageOutput) -> StageInput | None:
    if earlier.voxel_mm != 2 or not (likely := boxes.around(earlier.probabilities[0] > 3 * _SURE)):
        return None
    coarse = earlier.input.points
    likely = boxes.grown(likely, 1, earlier.probabilities.shape[1:])
    box = boxes.scaled(boxes.shifted(likely, coarse.box), 2)
    prior = earlier.probability_in(box) * brain.mask[box]
    # Enhancing rims can be thinner than 2 mm, so the core is looked at again however sure the earlier stage was.
    unsure = (prior[0] > _SURE) & ((prior[0] < 1 - _SURE) | (prior[1] > _SURE))
    rows = np.full(earlier.probabilities.shape[1:], -1, np.int32)
    rows.reshape(-1)[coarse.indices] = np.arange(len(coarse))
    rows = rows[likely].repeat(2, 2).repeat(2, 1).repeat(2, 0)
    points = Points.of(unsure & (rows >= 0), box)
    if not len(points):
        return None
    parents = points.pick(rows).astype(np.intp)
    features = edge_features(brain, prior, points, coarse=earlier.input.features, parents=parents)
    return StageInput(points, features, prior)


def edge_features(
    brain: Brain, prior: np.ndarray, points: Points, *, coarse: Features, parents: np.ndarray
) -> Features:
    """
    Compute the features that place an edge within a point's 2 mm voxel.

    There are no others, since with more the stage relearns the tumour, and worse.

    Parameters
    ----------
    brain, points
        The scans at 1 mm, and the voxels to describe.
    prior
        (3, *points.box): the probabilities of the stage before.
    coarse, parents
        The features of the 2 mm stage, and each point's row in them.
    """
    reach = boxes.grown(points.box, gaussian_radius(_EDGE_SIGMA_MM), brain.shape)
    box = boxes.within(points.box, reach)
    images = channels(brain.cropped(reach))

    def of_channel(name: str) -> Features:
        value = points.pick(images[name][box])
        smoothed = points.pick(blur(images[name], _EDGE_SIGMA_MM, box))
        features: Features = {f"{name} given": 1.0, f"{name} detail": np.arcsinh(value - smoothed)}
        for region in ("whole", "core"):
            inner = np.sinh(coarse[f"{name} near {region}"]).take(parents)
            outer = np.sinh(coarse[f"{name} beside {region}"]).take(parents)
            features[f"{name} across {region} edge"] = across_edge(value, inner, outer)
        return features

    inside = blur(brain.mask[reach], _EDGE_SIGMA_MM, box)
    features: Features = {"inside": points.pick(inside)}
    for region, probabilities in zip(ALL_REGIONS, prior, strict=True):
        probability = points.pick(probabilities)
        features[f"{region}"] = probability
        features[f"{region} logit"] = logit(probability)
    for channel_features in in_threads(of_channel, images):
        features |= channel_features
    return features


SUSPECTS = StageConfig("2 mm", 2, _suspects_input, views=16, samples=800, hidden=(64, 32), epochs=4, decay=0.3)
EDGES = StageConfig(
    "1 mm", 1, _edges_input, views=3, samples=3000, hidden=(48, 24), epochs=3, decay=0.3, members=1, weight=0.5
)


@dataclass(frozen=True, eq=False)
class Specialist:
    """
    A locator and a 2 mm stage for studies that lack sequences, which the general stages see too seldom.

    `subsets` are those that it is used for, each with how often it is trained on: more if clinics often have it.
    """

    name: str
    subsets: Mapping[Subset, int]

    @property
    def configs(self) -> tuple[StageConfig, ...]:
        general = zip((*LOCATOR_STAGES, SUSPECTS), (28, 18, 12), strict=True)
        return tuple(replace(config, name=f"{self.name} {config.name}", views=views) for config, views in general)

    def subsets_of(self, sequences: Subset) -> list[Subset]:
        return [subset for subset in self.subsets if set(subset) <= set(sequences)]


SPECIALISTS = (
    Specialist("T1-weighted", {(T1C,): 7, (T1, T1C): 2, (T1,): 1}),
    Specialist("unenhanced", {(FLAIR,): 7, (T2,): 8, (T2, FLAIR): 2, (T1, FLAIR): 1, (T1, T2): 1, (T1, T2, FLAIR): 1}),
    Specialist("no plain T1", {(T1C, FLAIR): 6, (T1C, T2): 2, (T1C, T2, FLAIR): 2}),
)
