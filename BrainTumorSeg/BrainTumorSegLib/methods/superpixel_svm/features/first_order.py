"""Statistics of the grey values in each superpixel."""

import numpy as np

from .partition import WHITE, Superpixels

NAMES = (
    "energy",
    "entropy",
    "uniformity",
    "mean",
    "root mean square",
    "variance",
    "standard deviation",
    "mean absolute deviation",
    "skewness",
    "kurtosis",
    "minimum",
    "10th percentile",
    "median",
    "90th percentile",
    "maximum",
    "range",
    "interquartile range",
)

_BIN_WIDTH = 4
_FLAT = 1e-6  # a variance below this is rounding error


def first_order(grey: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    """(superpixels, 17), in the order of `NAMES`. Skewness and kurtosis are 0 where all values are equal."""
    values = grey.take(superpixels.pixels).astype(np.float64)
    owners, sizes = superpixels.owners, superpixels.sizes
    mean = superpixels.sums(values) / sizes
    deviations = values - mean.take(owners)
    squares = deviations * deviations
    variance, absolute, third, fourth = (
        superpixels.sums(terms) / sizes for terms in (squares, np.abs(deviations), squares * deviations, squares**2)
    )
    scale = np.where(variance > _FLAT, variance, np.inf)
    mean_square = variance + mean**2

    bins = int(WHITE) // _BIN_WIDTH + 1
    counts = np.bincount(owners * bins + values.astype(np.intp) // _BIN_WIDTH, minlength=len(sizes) * bins)
    counts = counts.reshape(-1, bins)
    least, low, lower, median, upper, high, most = _quantiles(values, superpixels, (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1))

    histogram = (mean_square * sizes, entropy(counts), uniformity(counts))
    moments = (mean, np.sqrt(mean_square), variance, np.sqrt(variance), absolute, third / scale**1.5, fourth / scale**2)
    return np.column_stack([*histogram, *moments, least, low, median, high, most, most - least, upper - lower])


def entropy(counts: np.ndarray) -> np.ndarray:
    """In bits, of each row of a table of counts; 0 for an empty row."""
    counts = counts.astype(np.float32, copy=False)
    totals = np.maximum(counts.sum(axis=1), 1)
    return np.log2(totals) - np.einsum("ij,ij->i", counts, np.log2(np.maximum(counts, 1))) / totals


def uniformity(counts: np.ndarray) -> np.ndarray:
    """The sum of the squared shares in each row of a table of counts."""
    return np.einsum("ij,ij->i", counts, counts) / np.maximum(counts.sum(axis=1), 1) ** 2


def _quantiles(values: np.ndarray, superpixels: Superpixels, fractions: tuple[float, ...]) -> np.ndarray:
    # One sort orders every superpixel's values, once each has been lifted above the one before.
    sizes, lift = superpixels.sizes, 2 * WHITE
    ordered = np.sort(values + lift * superpixels.owners)
    places = np.cumsum(sizes) - sizes + np.outer(fractions, sizes - 1)
    return np.interp(places, np.arange(len(ordered)), ordered) - lift * np.arange(len(sizes))
