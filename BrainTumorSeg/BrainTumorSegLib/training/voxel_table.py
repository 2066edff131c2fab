"""Class-balanced voxels from many cases, with their features: what the forests learn from and are compared on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.brain import Brain
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Tissue
from ..core.progress import Progress
from ..core.threads import across_cases
from ..methods.features.points import Features, Points
from .examples import LabelledCase
from .sampling import class_balanced

Describe = Callable[[Points], Features]
Survey = Callable[[LabelledCase, Brain], tuple[Points, Describe] | None]
"""For one case: the voxels to draw from, and how to describe some of them. None if there are none."""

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
        (cases, 3): each region's voxels in the whole brain, surveyed or not.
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


def region_masks(tissues: np.ndarray) -> np.ndarray:
    """(3, voxels): whole, core and enhancing."""
    return np.array([region.mask(tissues) for region in ALL_REGIONS])


def draw_table(cases: Sequence[LabelledCase], survey: Survey, *, seed: int, progress: Progress) -> VoxelTable:
    count = min(SAMPLES_A_CASE, MOST_SAMPLES // len(cases))
    true_sizes = np.zeros((len(cases), len(ALL_REGIONS)))

    def draw(number: int) -> tuple[list[int], VoxelTable | None]:
        case = cases[number]
        truth = case.tissues()
        sizes = [int(np.count_nonzero(region.mask(truth))) for region in ALL_REGIONS]
        if not (surveyed := survey(case, case.brain())):
            return sizes, None
        points, describe = surveyed
        tissues = points.pick(truth[points.box])
        chosen = class_balanced(tissues, count, np.random.default_rng([seed, number]))
        available, drawn = (np.bincount(values, minlength=len(Tissue)) for values in (tissues, tissues[chosen]))
        features = describe(points[chosen])
        stands_for = (available / np.maximum(drawn, 1))[tissues[chosen]]
        samples = np.array(list(features.values()), np.float32).T
        return sizes, VoxelTable(
            tuple(features), samples, tissues[chosen], np.full(len(chosen), number), stands_for, true_sizes
        )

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
