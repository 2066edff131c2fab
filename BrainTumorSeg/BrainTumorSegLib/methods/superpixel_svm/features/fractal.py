"""Fractal features of superpixels, in binary channels cut at Otsu's thresholds."""

import numpy as np

from .partition import WHITE, Superpixels

CHANNELS = 4
NAMES = tuple(
    f"channel {channel + 1} {name}" for channel in range(CHANNELS) for name in ("area", "brightness", "dimension")
)

_BOX_SIDES = np.array([1, 2, 4])
_HISTOGRAM_BINS = 64


def otsu_thresholds(grey: np.ndarray) -> np.ndarray:
    """The thresholds of the channels, from the grey values of a brain."""
    from skimage.filters import threshold_multiotsu

    counts, edges = np.histogram(grey, _HISTOGRAM_BINS, (0, WHITE))
    # Without empty bins, even an image with fewer values than classes has thresholds.
    return threshold_multiotsu(classes=CHANNELS + 1, hist=(counts + 1, edges[1:]))


def fractal(grey: np.ndarray, superpixels: Superpixels, thresholds: np.ndarray) -> np.ndarray:
    """
    (superpixels, 12), in the order of `NAMES`.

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
