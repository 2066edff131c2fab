"""
The 69 features that Wu et al. (2019) give a superpixel: first order, Haralick's texture, curvature and fractal.

Every function takes a slice of grey values from 0 to `WHITE`, and treats all of its superpixels at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .superpixels import WHITE, Superpixels

CHANNELS = 4  # binary, for the fractal features
FIRST_ORDER = (
    *("energy", "entropy", "uniformity"),
    *("mean", "root mean square", "variance", "standard deviation", "mean absolute deviation", "skewness", "kurtosis"),
    *("minimum", "10th percentile", "median", "90th percentile", "maximum", "range", "interquartile range"),
)
HARALICK = (
    *("angular second moment", "contrast", "correlation", "sum of squares", "inverse difference moment"),
    *("sum average", "sum variance", "sum entropy", "joint entropy", "difference variance", "difference entropy"),
    *("information correlation 1", "information correlation 2"),
)
FEATURE_NAMES = (
    *FIRST_ORDER,
    *(f"{image} {name}" for image in ("grey", "gradient", "curvature") for name in HARALICK),
    "curvature",
    *(f"channel {channel + 1} {name}" for channel in range(CHANNELS) for name in ("area", "brightness", "dimension")),
)

_STEEPEST = WHITE / 4  # steeper edges, as at the brain's surface, share the highest level
_CURVATURE_LIMIT = 1.0  # it is unbounded where the gradient vanishes, and no contour bends tighter than one pixel
_BIN_WIDTH = 4
_FLAT = 1e-6  # a variance below this is rounding error
_BOX_SIDES = np.array([1, 2, 4])
_OTSU_BINS = 64


def superpixel_features(
    grey: np.ndarray, superpixels: Superpixels, thresholds: np.ndarray, levels: Sequence[int]
) -> np.ndarray:
    """
    float32 of shape (superpixels, 69), in the order of `FEATURE_NAMES`.

    `thresholds` are those of the fractal channels. Each texture feature is its mean over these numbers of `levels`.
    """
    bends = curvature(grey)
    pairs = PixelPairs.within(superpixels)
    textures = [
        np.mean([haralick(pairs.matrices(image, count)) for count in levels], axis=0)
        for image in (grey / WHITE, gradient(grey) / _STEEPEST, bends / (2 * _CURVATURE_LIMIT) + 0.5)
    ]
    columns = [
        first_order(grey, superpixels),
        *textures,
        superpixels.means(bends),
        fractal(grey, superpixels, thresholds),
    ]
    return np.column_stack(columns).astype(np.float32)


def first_order(grey: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    """(superpixels, 17), in the order of `FIRST_ORDER`. Skewness and kurtosis are 0 where all values are equal."""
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


def gradient(grey: np.ndarray) -> np.ndarray:
    """The magnitude of Roberts' cross."""
    padded = np.pad(grey, (0, 1), "edge")
    falling, rising = padded[1:, 1:] - padded[:-1, :-1], padded[1:, :-1] - padded[:-1, 1:]
    return np.sqrt((falling * falling + rising * rising) / 2)


def curvature(grey: np.ndarray) -> np.ndarray:
    """The curvature of the contour through each pixel, in 1 / pixels; positive around a dark spot."""
    y, x = _prewitt(grey)
    (yy, xy), (_, xx) = _prewitt(y), _prewitt(x)
    squared_slope = x * x + y * y + 1e-6
    bend = (xx * y * y - 2 * xy * x * y + yy * x * x) / (squared_slope * np.sqrt(squared_slope))
    return bend.clip(-_CURVATURE_LIMIT, _CURVATURE_LIMIT)


def _prewitt(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes down and across."""
    padded = np.pad(image / 6, 1, "edge")
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    return down[:, :-2] + down[:, 1:-1] + down[:, 2:], across[:-2] + across[1:-1] + across[2:]


@dataclass(frozen=True, eq=False)
class PixelPairs:
    """Neighbours at 0, 45, 90 and 135 degrees that lie in the same superpixel, as flat indices."""

    first: np.ndarray
    second: np.ndarray
    owners: np.ndarray
    superpixel_count: int

    @classmethod
    def within(cls, superpixels: Superpixels) -> "PixelPairs":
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
    """(matrices, 13) for symmetric counts, in the order of `HARALICK`. Levels count from 0; entropies are in bits."""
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


def otsu_thresholds(grey: np.ndarray) -> np.ndarray:
    """The thresholds of the fractal channels, from the grey values of a brain."""
    from skimage.filters import threshold_multiotsu

    counts, edges = np.histogram(grey, _OTSU_BINS, (0, WHITE))
    # Without empty bins, even an image with fewer values than classes has thresholds.
    return threshold_multiotsu(classes=CHANNELS + 1, hist=(counts + 1, edges[1:]))


def fractal(grey: np.ndarray, superpixels: Superpixels, thresholds: np.ndarray) -> np.ndarray:
    """
    (superpixels, 12), from binary channels cut at the `thresholds`.

    For each channel: its share of the superpixel, its mean grey value there, and the box-counting dimension of its
    edge there. Each is 0 where there is nothing to measure.
    """
    values = grey.take(superpixels.pixels)
    darkest = darkest_neighbour(grey).take(superpixels.pixels)
    columns = []
    for threshold in thresholds:
        inside = values >= threshold
        area = superpixels.sums(inside)
        brightness = superpixels.sums(values * inside) / np.maximum(area, 1)
        edge = np.flatnonzero(inside & (darkest < threshold))
        columns += [area / superpixels.sizes, brightness, _box_dimension(edge, superpixels)]
    return np.column_stack(columns)


def darkest_neighbour(image: np.ndarray) -> np.ndarray:
    """The least of the four pixels beside each pixel. The image goes on unchanged past its border."""
    padded = np.pad(image, 1, "edge")
    return np.minimum(np.minimum(padded[:-2, 1:-1], padded[2:, 1:-1]), np.minimum(padded[1:-1, :-2], padded[1:-1, 2:]))


def _box_dimension(edge: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    """`edge` indexes `superpixels.pixels`."""
    size, width = superpixels.labels.size, superpixels.labels.shape[1]
    rows, columns = np.divmod(superpixels.pixels.take(edge), width)
    sides = _BOX_SIDES[:, None]
    boxes = np.sort(superpixels.owners.take(edge) * size + rows // sides * width + columns // sides)
    is_new = np.diff(boxes, prepend=-1) != 0
    owners = boxes[0] // size  # the same in every row, once sorted
    counts = np.array([np.bincount(owners, new, superpixels.count) for new in is_new])
    scales = np.log(_BOX_SIDES) - np.log(_BOX_SIDES).mean()
    return -scales @ np.log(np.maximum(counts, 1)) / (scales @ scales)
