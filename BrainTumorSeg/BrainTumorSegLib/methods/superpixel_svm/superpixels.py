"""Dividing a slice into superpixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import boxes

WHITE, BACKGROUND_BELOW = 255.0, 5.0  # grey values; the background is 0
SLICE_SIDE = 240  # the paper's slices are this many pixels of 1 mm across
_FIRST_COMPACTNESS = 8.0  # in grey values; SLIC0 then adapts it to each superpixel


@dataclass(frozen=True, eq=False)
class Superpixels:
    """`labels` numbers a slice's superpixels from 1 without gaps, and is 0 elsewhere."""

    labels: np.ndarray

    @cached_property
    def pixels(self) -> np.ndarray:
        """The flat indices of all pixels that belong to a superpixel."""
        return np.flatnonzero(self.labels)

    @cached_property
    def owners(self) -> np.ndarray:
        """The superpixel of each of `pixels`, counted from 0."""
        return self.labels.take(self.pixels).astype(np.intp) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.owners)

    @property
    def count(self) -> int:
        return len(self.sizes)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each superpixel, of values given for `pixels`."""
        return np.bincount(self.owners, values)

    def means(self, image: np.ndarray) -> np.ndarray:
        return self.sums(image.take(self.pixels)) / self.sizes

    def only(self, kept: np.ndarray) -> "Superpixels":
        return Superpixels(self.painted(np.cumsum(kept, dtype=np.int32) * kept))

    def painted(self, values: np.ndarray) -> np.ndarray:
        """The slice with one value in each superpixel, and 0 elsewhere."""
        return np.concatenate([np.zeros(1, values.dtype), values]).take(self.labels)

    def without_background(self, grey: np.ndarray) -> "Superpixels":
        """Drop the dark superpixels, and trim the others to the brain."""
        return Superpixels(self.only(self.means(grey) >= BACKGROUND_BELOW).labels * (grey > 0))


def slic0(grey: np.ndarray, side: float) -> Superpixels:
    """The brain's superpixels by SLIC0, from seeds that lie `side` pixels apart."""
    from skimage.segmentation import slic

    # scikit-image stretches each image to [0, 1]; undo that, so that a crop's extremes do not matter.
    compactness = _FIRST_COMPACTNESS / max(float(np.ptp(grey)), 1.0)
    seeds = max(grey.size / side**2, 1)
    labels = slic(grey, seeds, compactness, slic_zero=True, min_size_factor=0.25, channel_axis=None)
    return Superpixels(labels).without_background(grey)


def side_for(count: float) -> int:
    """The distance between seeds, in whole pixels, that puts this many on one of the paper's slices."""
    return round(SLICE_SIDE / np.sqrt(count))


def window_around(region: np.ndarray, margin: int) -> boxes.Box:
    """The rows and columns of a slice's region, which must not be empty, and a margin."""
    box = boxes.around(region[None])
    assert box is not None
    return boxes.grown(box[1:], margin, region.shape)
