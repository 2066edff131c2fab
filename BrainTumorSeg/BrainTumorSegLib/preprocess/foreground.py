"""Telling a scan from its empty background, and a skull-stripped brain from a head."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from ..core import boxes, separable
from ..core.errors import InputError
from ..core.threads import in_threads
from ..core.volume import Volume
from .grid import Grid, resample_mask, working_grid

_MARGIN = 2  # voxels of background, so that interpolation sees the brain end
_SLAB = 16  # slices
_FAINT = 0.12  # of the brain's brightness; the ringing that cubic resampling leaves around a brain is fainter
_NOISE_DEVIATIONS = 6  # median absolute deviations, or four standard ones
_BRAIN_LITRES = (0.6, 2.2)
_BRAIN_SIDES_MM = (90, 240)
_WIDEST_END = 0.5  # of the widest section; a brain tapers to a third at most
_LEAST_STRUCTURE = 0.08  # noise has none, and a brain over 0.2
_MOST_CENTRAL_SYMMETRY = 0.94  # a ball or an egg has nearly 1, and a brain under 0.9
_MOSTLY_BRAIN = 0.58  # of the brightest neighbour, which is a little dimmed itself
_DIM_SURFACE = 0.4  # a sharp surface has up to 0.2 of dimmer voxels, and a resampled one over 0.8
_LEAST_OVERLAP = 0.977  # Dice; a shift of 2 mm leaves less


@dataclass(frozen=True, eq=False)
class Foreground:
    """
    Attributes
    ----------
    scan, mask
        A scan cut to the voxels that are not background, and which those are.
    is_stripped_brain
        Whether they are a whole brain without skull.
    background, brightness
        The background's value, and how far tissue lies above it: 0 unless it is all brighter.
    """

    scan: Volume
    mask: np.ndarray
    is_stripped_brain: bool
    background: float
    brightness: float

    @property
    def working_grid(self) -> Grid:
        return working_grid(self.scan, self.mask)


def find_foreground(scan: Volume) -> Foreground:
    """
    The background is what fills the corners: zero, another value, or NaN.

    Around a stripped brain it may be noisy, or hold the faint traces of resampling. Around anything else only a
    constant counts, since dark bone and air are part of such a scan.
    """
    array = scan.array
    corners = array[np.ix_(*(np.r_[: min(n, 3), -min(n, 3) : 0] for n in array.shape))].astype(np.float64)
    background = float(np.sort(corners, axis=None)[corners.size // 2])
    sample, spacing = sparse(scan, 3)
    noise, brightness, reach = _levels(sample, corners, background)

    def beyond_background(values: np.ndarray) -> np.ndarray:
        if not np.isfinite(background):
            return np.isfinite(values)
        if values.dtype.kind != "f" and brightness:  # spares the conversion of every voxel
            return values > int(np.floor(background + reach))
        above = values > background + reach
        return (above if brightness else above | (values < background - reach)) & np.isfinite(values)

    is_brain = _is_whole_brain(sample, with_holes_filled(beyond_background(sample)), spacing)
    mask = np.empty(array.shape, bool)
    for start in range(0, len(array), _SLAB):  # so that no other array of the scan's size is needed
        slab = array[start : start + _SLAB]
        mask[start : start + _SLAB] = beyond_background(slab) if is_brain else (slab != background) & np.isfinite(slab)
    if is_brain and noise:
        mask &= separable.cube_mean(mask, 3) > 0.3  # without specks
    box = boxes.around(mask)
    if box is None:
        raise InputError(f"{scan.name} is a constant image, not a scan of a brain.")
    box = boxes.grown(box, _MARGIN, array.shape)
    cut = Volume(array[box], Grid.of(scan).cropped(box).ijk_to_ras, scan.name)
    return Foreground(cut, mask[box].copy(), is_brain, background, brightness)


def _levels(sample: np.ndarray, corners: np.ndarray, background: float) -> tuple[float, float, float]:
    """As distances from the background: the reach of its noise, `Foreground.brightness`, and where the brain begins."""
    if not np.isfinite(background):
        return 0, 0, 0
    noise = _NOISE_DEVIATIONS * float(np.median(np.abs(corners[np.isfinite(corners)] - background)))
    signal = sample[np.isfinite(sample)] - np.float32(background)
    signal = signal[np.abs(signal) > noise][::3]
    if not len(signal):
        return noise, 0, noise
    # The traces of resampling may outnumber the brain's voxels, but add little to the mean.
    dark, typical = np.quantile(signal[np.abs(signal) > 0.1 * np.abs(signal).mean()], (0.15, 0.6)).tolist()
    if dark < -0.3 * abs(typical):  # z-scored within the brain, so that the background lies among its values
        return noise, 0, max(noise, -dark * _FAINT / 4)
    return noise, typical, max(noise, typical * _FAINT)


def _is_whole_brain(values: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> bool:
    """Whether a mask has a brain's size, is rounded on every side but no egg, and holds more than noise."""
    box = boxes.around(mask)
    if box is None or not _BRAIN_LITRES[0] < np.count_nonzero(mask) * spacing.prod() / 1e6 < _BRAIN_LITRES[1]:
        return False
    values, mask = values[box], mask[box]
    sides = spacing * mask.shape
    if sides.min() < _BRAIN_SIDES_MM[0] or sides.max() > _BRAIN_SIDES_MM[1]:
        return False
    for others in combinations(range(3), 2):
        sections = mask.sum(axis=others)
        if max(sections[0], sections[-1]) > _WIDEST_END * sections.max():
            return False
    points = np.array(np.unravel_index(np.flatnonzero(mask)[::17], mask.shape))
    opposite = np.rint(2 * points.mean(axis=1, keepdims=True) - points).astype(int)
    if mask.take(np.ravel_multi_index(tuple(opposite), mask.shape, mode="clip")).mean() > _MOST_CENTRAL_SYMMETRY:
        return False
    bright = values > np.nanmedian(values[mask])
    pairs = mask[..., 1:] & mask[..., :-1]
    return bool(2 * np.mean((bright[..., 1:] == bright[..., :-1])[pairs]) - 1 > _LEAST_STRUCTURE)


def common_outline(foregrounds: Sequence[Foreground], grid: Grid) -> np.ndarray | None:
    """On a grid, the brain that stripped scans of one visit show. None if they differ, and so need registration."""
    if not all(each.is_stripped_brain for each in foregrounds):
        return None
    outlines = list(in_threads(lambda each: resample_mask(each.mask, Grid.of(each.scan), grid), foregrounds))
    # Fluid is as dark as the background in some sequences, so the outlines are compared without their holes.
    first, *others = (with_holes_filled(outline[::2, ::2, ::2]) for outline in outlines)
    for other in others:
        if 2 * np.count_nonzero(first & other) < _LEAST_OVERLAP * (np.count_nonzero(first) + np.count_nonzero(other)):
            return None
    return with_holes_filled(reduce(np.logical_or, outlines))


def remove_dim_rim(images: Sequence[np.ndarray], foregrounds: Sequence[Foreground], mask: np.ndarray) -> None:
    """
    Undo, in place, what resampling does to the surface of stripped scans: their `images` on one grid.

    It mixes the outermost voxels with the background. Those that are mostly background leave the mask, and the others
    get back their brightness. A sharp surface is left as it is.
    """
    if not all(each.brightness for each in foregrounds):
        return
    pairs, offsets = list(zip(images, foregrounds, strict=True)), boxes.neighbours(mask.shape)

    def surface() -> np.ndarray:
        voxels, inner = mask.ravel(), mask.flatten()
        for offset in offsets[1:, 0]:
            inner &= np.roll(voxels, offset)
        return np.flatnonzero(voxels ^ inner)

    def shares_of_brain(points: np.ndarray) -> np.ndarray:
        around = points + offsets
        levels = [(image.take(around, mode="clip") - each.background) / each.brightness for image, each in pairs]
        sums = np.nan_to_num(levels, nan=1).sum(axis=0)
        return sums[0] / sums.max(axis=0).clip(1e-6)

    points = surface()
    if np.mean(shares_of_brain(points[::23]) < _MOSTLY_BRAIN) < _DIM_SURFACE:
        return
    mask.put(points[shares_of_brain(points) < _MOSTLY_BRAIN], False)
    points = surface()
    shares = shares_of_brain(points).clip(_MOSTLY_BRAIN)
    for image, each in pairs:
        image.put(points, each.background + (image.take(points) - each.background) / shares)


def are_aligned_brains(first: Volume, second: Volume) -> bool:
    """Whether two scans of one visit are stripped and share an outline, and so need no registration."""
    both = find_foreground(first), find_foreground(second)
    return common_outline(both, both[0].working_grid) is not None


def with_holes_filled(mask: np.ndarray) -> np.ndarray:
    """Add the voxels that have mask on all six sides: fluid as dark as the background, and lost voxels."""
    enclosed, ones = np.ones(mask.shape, bool), mask.astype(np.uint8)
    for axis, length in enumerate(mask.shape):
        rising = np.arange(1, length + 1, dtype=np.min_scalar_type(length))
        rising = rising.reshape([-1 if other == axis else 1 for other in range(3)])
        for ranks in (rising, np.flip(rising).copy()):
            enclosed &= ranks <= (ones * ranks).max(axis, keepdims=True)
    return enclosed


def without_gaps(image: np.ndarray, mask: np.ndarray, centre: float) -> np.ndarray:
    """Fill missing voxels from their neighbours in the mask, and with `centre` where they have none."""
    missing = np.isnan(image)
    box = boxes.around(missing)
    if box is None:
        return image
    box = boxes.grown(box, 2, image.shape)
    known = mask[box] & ~missing[box]
    offsets = np.where(known, image[box] - np.float32(centre), 0)
    filled = image.copy()
    near = centre + separable.blur(offsets, 0.7) / (separable.blur(known, 0.7) + 1e-6)
    np.copyto(filled[box], near, where=missing[box])
    return filled


def sparse(scan: Volume, step_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Voxels about a step apart as float32, and their spacing."""
    steps = np.maximum(np.rint(step_mm / scan.spacing), 1).astype(int)
    return scan.array[tuple(slice(None, None, step) for step in steps)].astype(np.float32), scan.spacing * steps
