"""Putting intensities on a common scale."""

from collections.abc import Mapping

import numpy as np

from ..core import separable
from ..core.brain import Brain
from ..core.errors import InputError
from ..core.sequences import MriSequence
from ..core.threads import in_threads
from .foreground import without_gaps

LIMIT = 12.0
"""Normalised intensities are cut off here, so that one wild voxel cannot dominate its neighbourhood."""

MATCH_POINTS = (0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9)


def quantiles(values: np.ndarray, fractions: tuple[float, ...]) -> np.ndarray:
    """Several times faster than `np.quantile`, since numpy sorts faster than it partitions at many places."""
    return np.sort(values)[(np.array(fractions) * (len(values) - 1)).round().astype(int)]


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """
    The median, and a spread that equals the standard deviation for normal data.

    The spread leaves out the brightest third, because tumours are mostly bright and can fill a fifth of the brain.
    """
    low, median, high = quantiles(values, (0.2, 0.5, 0.67))
    return float(median), float(high - low) / 1.282


def interior_points(mask: np.ndarray, voxel_mm: int = 1) -> np.ndarray:
    """
    Flat indices of enough voxels for statistics, away from the surface.

    How much dark fluid and skull a brain mask takes in differs from tool to tool, and would shift the statistics.
    """
    step = 4 // voxel_mm
    sparse = mask[::step, ::step, ::step]
    depth = separable.blur(sparse, 1.2)
    k, j, i = np.nonzero(sparse & (depth > 0.93 * depth.max()))
    return np.ravel_multi_index((k * step, j * step, i * step), mask.shape)


def normalised(image: np.ndarray, mask: np.ndarray, centre: float, spread: float) -> np.ndarray:
    result = image - np.float32(centre)
    result *= np.float32(1 / spread)
    result.clip(-LIMIT, LIMIT, out=result)
    result *= mask
    return result


def on_common_scale(
    images: Mapping[MriSequence, np.ndarray], mask: np.ndarray, names: Mapping[MriSequence, str]
) -> Brain:
    """From images on the working grid, in which NaN is missing."""
    interior = interior_points(mask)

    def scaled(sequence: MriSequence) -> np.ndarray:
        values = images[sequence].take(interior)
        values = values[~np.isnan(values)]
        centre, spread = centre_and_spread(values) if len(values) else (0, 0)
        if spread <= 0:
            raise without_contrast(names[sequence])
        return normalised(without_gaps(images[sequence], mask, centre), mask, centre, spread)

    return Brain(dict(zip(images, in_threads(scaled, images), strict=True)), mask)


def without_contrast(name: str) -> InputError:
    return InputError(f"There is almost no contrast in {name}: it looks like a mask.")


def match_histogram(image: np.ndarray, own: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Map an image's landmarks onto the reference's, linearly between them and at their overall slope beyond."""
    own = own + 1e-4 * np.arange(len(own))  # coarsely quantised images can repeat a landmark
    overall = (reference[-1] - reference[0]) / (own[-1] - own[0])
    slopes = np.concatenate([[overall], np.diff(reference) / np.diff(own), [overall]])
    # A sum of hinges is several times faster than `np.interp`, and stays in float32.
    matched = image * np.float32(overall)
    matched += np.float32(reference[0] - overall * own[0])
    hinge = np.empty_like(matched)
    for knot, bend in zip(own.astype(np.float32), np.diff(slopes).astype(np.float32), strict=True):
        np.maximum(image, knot, out=hinge)
        hinge -= knot
        hinge *= bend
        matched += hinge
    return matched
