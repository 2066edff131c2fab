"""Co-occurrence matrices of superpixels, and Haralick's 13 features of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .first_order import entropy, uniformity
from .partition import Superpixels

NAMES = (
    "angular second moment",
    "contrast",
    "correlation",
    "sum of squares",
    "inverse difference moment",
    "sum average",
    "sum variance",
    "sum entropy",
    "joint entropy",
    "difference variance",
    "difference entropy",
    "information correlation 1",
    "information correlation 2",
)

_FLAT = 1e-6


@dataclass(frozen=True, eq=False)
class Pairs:
    """Neighbours at 0, 45, 90 and 135 degrees that lie in the same superpixel, as flat indices."""

    first: np.ndarray
    second: np.ndarray
    owners: np.ndarray
    superpixel_count: int

    @classmethod
    def within(cls, superpixels: Superpixels) -> "Pairs":
        pixels, owners = superpixels.pixels, superpixels.owners
        height, width = superpixels.labels.shape
        framed = np.zeros((height + 1, width + 1), np.intp)  # a last column keeps rows from wrapping
        framed[:height, :width] = superpixels.labels
        framed = np.append(framed, 0)
        in_frame = pixels + pixels // width
        first, second, shared = [], [], []
        for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
            alike = np.flatnonzero(framed.take(in_frame + (down * (width + 1) + across)) == owners + 1)
            first.append(pixels.take(alike))
            second.append(first[-1] + (down * width + across))
            shared.append(owners.take(alike))
        return cls(np.concatenate(first), np.concatenate(second), np.concatenate(shared), superpixels.count)

    def matrices(self, image: np.ndarray, levels: int) -> np.ndarray:
        """Symmetric counts, (superpixels, levels, levels), of an image whose range of 0 to 1 is cut into levels."""
        steps = (image * levels).astype(np.intp).clip(0, levels - 1)
        cells = (self.owners * levels + steps.take(self.first)) * levels + steps.take(self.second)
        counts = np.bincount(cells, minlength=self.superpixel_count * levels**2).astype(np.float32)
        counts = counts.reshape(-1, levels, levels)
        return counts + counts.transpose(0, 2, 1)


def haralick(matrices: np.ndarray) -> np.ndarray:
    """(matrices, 13) for symmetric counts, in the order of `NAMES`. Levels count from 0, and entropies are in bits."""
    levels = matrices.shape[1]
    counts = matrices.reshape(-1, levels**2)
    by_level, by_difference, by_sum = np.split(counts @ _marginals(levels), [levels, 2 * levels], axis=1)
    totals = np.maximum(by_level.sum(axis=1), 1).astype(np.float64)

    def mean_and_variance(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.arange(histograms.shape[1], dtype=np.float64)
        mean = histograms @ values / totals
        return mean, histograms @ values**2 / totals - mean**2

    _, variance = mean_and_variance(by_level)
    difference_mean, difference_variance = mean_and_variance(by_difference)
    contrast = difference_variance + difference_mean**2
    joint, marginal = entropy(counts), entropy(by_level)
    varied = variance > _FLAT
    mutual = np.maximum(2 * marginal - joint, 0) * varied
    return np.column_stack(
        [
            uniformity(counts),
            contrast,
            1 - contrast / np.where(varied, 2 * variance, np.inf),
            variance,
            by_difference @ (1 / (1 + np.arange(levels) ** 2)) / totals,
            *mean_and_variance(by_sum),
            entropy(by_sum),
            joint,
            difference_variance,
            entropy(by_difference),
            -mutual / np.where(varied, marginal, 1),
            np.sqrt(1 - np.exp(-2 * mutual)),
        ]
    )


@lru_cache
def _marginals(levels: int) -> np.ndarray:
    """The matrix that adds up a flattened matrix's cells by their row, their difference and their sum."""
    rows, columns = np.indices((levels, levels)).reshape(2, -1, 1)
    values = np.arange(2 * levels - 1)
    groups = [rows == values[:levels], np.abs(rows - columns) == values[:levels], rows + columns == values]
    return np.hstack(groups).astype(np.float32)
