"""Putting intensities on a common scale."""

import numpy as np

from ..core import separable
from ..core.errors import InputError
from ..core.sequences import MriSequence

LIMIT = 12.0
"""Normalised intensities are cut off here, so that one wild voxel cannot dominate its neighbourhood."""

MATCH_POINTS = (0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9)

_SPREAD_OF_VOXELS = 1.055  # over that of their local means; the models were trained on the former
_USUAL_FLUID_RATIO = 0.3


def quantiles(values: np.ndarray, fractions: tuple[float, ...]) -> np.ndarray:
    """Several times faster than `np.quantile`, since numpy sorts faster than it partitions at many places."""
    return np.sort(values)[(np.array(fractions) * (len(values) - 1)).round().astype(int)]


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """
    The median, and a spread that equals the standard deviation for normal data.

    The spread leaves out the brightest quarter, because tumours are mostly bright and can fill a fifth of the brain.
    Each quantile is the mean of a band of ranks, or it would jump from one grey level to the next.
    """
    ranked = np.sort(values)
    low, median, high = (
        float(ranked[int((at - reach) * len(ranked)) : int((at + reach) * len(ranked)) + 1].mean())
        for at, reach in ((0.2, 0.08), (0.5, 0.1), (0.67, 0.08))
    )
    return median, (high - low) / 1.3


def interior_at_4_mm(mask: np.ndarray, voxel_mm: int = 1) -> np.ndarray:
    """
    The brain away from its surface, for statistics.

    How much dark fluid and skull a brain mask takes in differs from tool to tool, and would shift the statistics.
    """
    step = 4 // voxel_mm
    sparse = mask[::step, ::step, ::step]
    depth = separable.blur(sparse, 1.2)
    return sparse & (depth > 0.93 * depth.max())


def interior_points(mask: np.ndarray, voxel_mm: int = 1) -> np.ndarray:
    """The same, as flat indices into the mask."""
    indices = np.nonzero(interior_at_4_mm(mask, voxel_mm))
    return np.ravel_multi_index([each * (4 // voxel_mm) for each in indices], mask.shape)


def normalised(image: np.ndarray, mask: np.ndarray, centre: float, spread: float) -> np.ndarray:
    """In place, since fresh memory costs more than the arithmetic."""
    image -= np.float32(centre)
    image *= np.float32(1 / spread)
    image.clip(-LIMIT, LIMIT, out=image)
    image *= mask
    return image


def local_means(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean of the 27 voxels around each flat index, which noise, grey levels and interpolation hardly change."""
    offsets = (np.argwhere(np.ones((3, 3, 3))) - 1) @ (image.shape[1] * image.shape[2], image.shape[2], 1)
    return image.take(np.add.outer(offsets, points), mode="clip").mean(axis=0)


def without_excess_fluid(values: np.ndarray, sequence: MriSequence) -> np.ndarray:
    """
    Which of a brain's values to keep, so that huge ventricles and cysts leave an ordinary share of fluid.

    An ordinary brain has under half as many values of pure fluid as between fluid and tissue, and loses none.
    """
    rising = -values if sequence is MriSequence.T2 else values
    fluid, tissue = quantiles(rising, (0.01, 0.75))
    is_fluid = rising <= fluid + 0.3 * (tissue - fluid)
    between = np.count_nonzero(~is_fluid & (rising < fluid + 0.7 * (tissue - fluid)))
    ratio = max(int(np.count_nonzero(is_fluid)) / max(int(between), 1), 0.5)
    kept = np.interp(ratio, (0.5, 0.8), (0.5, _USUAL_FLUID_RATIO)) / ratio
    return ~is_fluid | (np.random.default_rng(0).random(len(values)) < kept)


def intensity_scale(values: np.ndarray, name: str) -> tuple[float, float]:
    """A scan's centre and spread, from its `local_means`."""
    centre, spread = centre_and_spread(values) if len(values) else (0, 0)
    if spread <= 1e-5 * abs(centre):
        raise no_contrast_error(name)
    return centre, spread * _SPREAD_OF_VOXELS


def no_contrast_error(name: str) -> InputError:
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
