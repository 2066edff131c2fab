"""Voxels drawn from many cases, with their features: what the forests learn from and are compared on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Tissue
from ..core.progress import Progress
from ..core.threads import across_cases
from ..methods.classifiers.forest import Forest, fit_forest
from ..methods.features.points import Points, feature_matrix
from ..methods.locator import Located, Locator
from ..methods.voxelwise import Extractor, TissueForest, locator_features, region_probabilities
from .examples import LabelledCase
from .sampling import class_balanced

VoxelSource = Callable[[LabelledCase], tuple[Points, Extractor] | None]
"""For one case: the voxels to draw from and their features, or None if there are none."""

SAMPLES_A_CASE = 2500
MOST_SAMPLES = 300_000
_PER_VOXEL = ("samples", "tissues", "cases", "stands_for")


@dataclass(frozen=True, eq=False)
class VoxelTable:
    """
    Attributes
    ----------
    samples, tissues, cases
        For each voxel: its features in the order of `names`, its true `Tissue`, and its case's number.
    stands_for
        How many voxels of its case and tissue each one represents.
    true_sizes
        (cases, 3): each region's voxels in the whole brain, drawn from or not.
    """

    names: tuple[str, ...]
    samples: np.ndarray
    tissues: np.ndarray
    cases: np.ndarray
    stands_for: np.ndarray
    true_sizes: np.ndarray

    def rows(self, chosen: np.ndarray) -> "VoxelTable":
        return replace(self, **{name: getattr(self, name)[chosen] for name in _PER_VOXEL})

    def columns(self, names: Sequence[str]) -> "VoxelTable":
        return replace(self, names=tuple(names), samples=self.samples[:, [self.names.index(name) for name in names]])

    def thinned(self, count: int) -> "VoxelTable":
        """Every n-th voxel, at most `count` of them."""
        step = -(-len(self.samples) // count)
        table = self.rows(np.arange(0, len(self.samples), step))
        return replace(table, stands_for=table.stands_for * step)

    def sizes(self, masks: np.ndarray) -> np.ndarray:
        """(cases, masks): how many of each case's voxels are represented by masks of shape (masks, voxels)."""
        return np.transpose([np.bincount(self.cases, self.stands_for * mask, len(self.true_sizes)) for mask in masks])

    def dice(self, predicted: np.ndarray) -> np.ndarray:
        """(cases, 3): each region's Dice as estimated from predictions of shape (3, voxels)."""
        overlap = self.sizes(predicted & region_masks(self.tissues))
        total = self.sizes(predicted) + self.true_sizes
        return np.divide(2 * overlap, total, out=np.ones_like(total), where=total > 0).clip(max=1)

    def fit_forest(self, *, seed: int, with_priors: bool = True, **settings: Any) -> TissueForest:
        """`settings` go to scikit-learn. The priors put the tissues' true shares back, every case counting alike."""
        estimator = fit_forest(self.samples, self.tissues, seed=seed, **settings)
        shares = self.stands_for / np.bincount(self.cases, self.stands_for)[self.cases]
        true, drawn = np.bincount(self.tissues, shares), np.bincount(self.tissues)
        priors = (true / true.sum() * drawn.sum() / np.maximum(drawn, 1)).astype(np.float32)
        priors = priors if with_priors else np.ones_like(priors)
        return TissueForest(Forest.from_sklearn(estimator), estimator.classes_, priors[estimator.classes_])

    def predicted_by(self, forest: TissueForest) -> np.ndarray:
        """(3, voxels): the regions' probabilities."""
        return region_probabilities(forest.probabilities(self.samples))

    def voted_by(self, forest: TissueForest) -> np.ndarray:
        """(3, voxels): the regions of each voxel's likeliest tissue, as the papers decide."""
        return region_masks(forest.probabilities(self.samples).argmax(axis=0))


def region_masks(tissues: np.ndarray) -> np.ndarray:
    """(3, voxels): whole, core and enhancing."""
    return np.array([region.mask(tissues) for region in ALL_REGIONS])


def suspect_voxels(located: Located, extractor: Callable[[Located], Extractor]) -> tuple[Points, Extractor] | None:
    """What a `VoxelSource` gives for a locator's regions, false alarms included. It adds the locator's features."""
    if located.box is None:
        return None
    extract = extractor(located)
    return Points.of(located.suspect(), located.box), lambda points: extract(points) | locator_features(located, points)


def in_suspect_regions(locator: Locator, extractor: Callable[[Located], Extractor]) -> VoxelSource:
    """`suspect_voxels` of the cases that the locator was fitted to."""
    return lambda case: suspect_voxels(locator.locate(case.brain(), case.name), extractor)


def draw_table(
    cases: Sequence[LabelledCase], source: VoxelSource, *, seed: int, progress: Progress, balanced: bool = True
) -> VoxelTable:
    """Equally many voxels of each case, and if `balanced` of each of its tissues, as far as it has them."""
    count = min(SAMPLES_A_CASE, MOST_SAMPLES // len(cases))
    true_sizes = np.zeros((len(cases), len(ALL_REGIONS)))

    def draw(number: int) -> tuple[list[int], VoxelTable | None]:
        truth = cases[number].tissues()
        sizes = [int(np.count_nonzero(region.mask(truth))) for region in ALL_REGIONS]
        if not (voxels := source(cases[number])):
            return sizes, None
        points, extract = voxels
        tissues = points.pick(truth[points.box])
        chosen = class_balanced(
            tissues if balanced else np.zeros_like(tissues), count, np.random.default_rng([seed, number])
        )
        available, drawn = (np.bincount(values, minlength=len(Tissue)) for values in (tissues, tissues[chosen]))
        features = extract(points[chosen])
        stands_for = (available / np.maximum(drawn, 1))[tissues[chosen]]
        columns = feature_matrix(features, tuple(features)), tissues[chosen], np.full(len(chosen), number), stands_for
        return sizes, VoxelTable(tuple(features), *columns, true_sizes)

    parts = []
    for number, (sizes, table) in enumerate(across_cases(draw, range(len(cases)))):
        progress("Computing features", (number + 1) / len(cases))
        true_sizes[number] = sizes
        if table:
            parts.append(table)
    if not any(table.tissues.any() for table in parts):
        raise InputError("Nothing like a tumour could be learned from these cases: check their labels.")
    joined = {name: np.concatenate([getattr(table, name) for table in parts]) for name in _PER_VOXEL}
    return VoxelTable(parts[0].names, **joined, true_sizes=true_sizes)
