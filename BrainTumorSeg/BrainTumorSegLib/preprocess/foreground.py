"""Telling a skull-stripped brain from its empty background."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import boxes, separable
from ..core.errors import InputError
from ..core.volume import Volume

_MARGIN = 2  # of background, so that interpolation sees the brain end


@dataclass(frozen=True, eq=False)
class Foreground:
    """A scan cut to the voxels that differ from its background, and which those are."""

    scan: Volume
    mask: np.ndarray


def find_foreground(scan: Volume) -> Foreground:
    """The background is whatever constant fills the corners: zero, another value, or NaN."""
    array = scan.array
    corners = array[np.ix_(*([0, -1],) * 3)].ravel()
    values, counts = np.unique(corners, return_counts=True)
    background = values[counts.argmax()]
    mask = array != background
    if array.dtype.kind == "f":
        mask &= np.isfinite(array)
    box = boxes.around(mask)
    if box is None:
        raise InputError(f"{scan.name} is a constant image, not a scan of a brain.")
    box = boxes.grown(box, _MARGIN, array.shape)
    shift = np.eye(4)
    shift[:3, 3] = [part.start for part in box[::-1]]
    return Foreground(replace(scan, array=array[box], ijk_to_ras=scan.ijk_to_ras @ shift), mask[box].copy())


def with_holes_filled(mask: np.ndarray) -> np.ndarray:
    """Add the voxels that have mask on all six sides: fluid as dark as the background, and lost voxels."""
    enclosed = np.ones(mask.shape, bool)
    for axis, length in enumerate(mask.shape):
        position = np.arange(length, dtype=np.int16).reshape([-1 if other == axis else 1 for other in range(3)])
        enclosed &= position < (mask * (position + 1)).max(axis, keepdims=True)
        enclosed &= position >= length - (mask * (length - position)).max(axis, keepdims=True)
    return enclosed


def without_gaps(image: np.ndarray, mask: np.ndarray, centre: float) -> np.ndarray:
    """Fill missing voxels from their neighbours in the mask, and with `centre` where they have none."""
    missing = np.isnan(image)
    if not missing.any():
        return image
    known = mask & ~missing
    offsets = np.where(known, image - np.float32(centre), 0)
    return np.where(missing, centre + separable.blur(offsets, 0.7) / (separable.blur(known, 0.7) + 1e-6), image)
