"""Telling a scan from its empty background, and a skull-stripped brain from a head. These look at few voxels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..core import boxes, separable
from ..core.errors import InputError
from ..core.volume import Volume
from .grid import Grid, resample, working_grid

_MARGIN = 2  # of background, so that interpolation sees the brain end
_BRAIN_LITRES = (0.6, 2.2)
_BRAIN_SIDES_MM = (90, 240)
_WIDEST_END = 0.5  # of the widest section; a brain tapers to a third at most
_LEAST_STRUCTURE = 0.08  # noise has none, and a brain over 0.2
_MOST_CENTRAL_SYMMETRY = 0.94  # a ball or an egg has nearly 1, and a brain under 0.9
_TRIAL_TILTS = np.tan(np.radians(np.arange(-40, 41, 5)))
_STRAIGHT_DEGREES = 8
_LEAST_OVERLAP = 0.977  # Dice; a shift of 2 mm leaves less, and the cases of BraTS have over 0.98


@dataclass(frozen=True, eq=False)
class Foreground:
    """A scan cut to the voxels that differ from its background, and which those are."""

    scan: Volume
    mask: np.ndarray

    @property
    def working_grid(self) -> Grid:
        return working_grid(self.scan, self.mask)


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
    return Foreground(Volume(array[box], Grid.of(scan).cropped(box).ijk_to_ras, scan.name), mask[box].copy())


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


def is_whole_stripped_brain(foreground: Foreground) -> bool:
    """Whether the foreground has a brain's size, is rounded on every side but no egg, and holds more than noise."""
    values, mask, spacing = sparse(foreground, 3)
    sides = spacing * mask.shape
    if not _BRAIN_LITRES[0] < np.count_nonzero(mask) * spacing.prod() / 1e6 < _BRAIN_LITRES[1]:
        return False
    if sides.min() < _BRAIN_SIDES_MM[0] or sides.max() > _BRAIN_SIDES_MM[1]:
        return False
    for others in combinations(range(3), 2):
        sections = np.trim_zeros(mask.sum(axis=others))
        if max(sections[0], sections[-1]) > _WIDEST_END * sections.max():
            return False
    if _central_symmetry(mask) > _MOST_CENTRAL_SYMMETRY:
        return False
    bright = values > np.median(values[mask])
    pairs = mask[..., 1:] & mask[..., :-1]
    return bool(2 * np.mean((bright[..., 1:] == bright[..., :-1])[pairs]) - 1 > _LEAST_STRUCTURE)


def have_one_outline(outlines: Sequence[np.ndarray], foregrounds: Iterable[Foreground]) -> bool:
    """`outlines` are the foregrounds on one working grid, which may cut some of them off."""
    sizes = [np.count_nonzero(each.mask) * each.scan.voxel_mm3 for each in foregrounds]
    return all(
        2 * np.count_nonzero(outline & outlines[0]) > _LEAST_OVERLAP * (size + sizes[0])
        for outline, size in zip(outlines[1:], sizes[1:], strict=True)
    )


def is_straight(mask: np.ndarray) -> bool:
    """
    Whether a brain on a working grid has its midline across the last axis.

    One that is taller than it is long counts as straight: BraTS-Africa has such cases, and the models learnt them so.
    """
    height, length, _ = np.argwhere(mask[::4, ::4, ::4]).std(axis=0)
    return height > length or _tilt_degrees(mask) < _STRAIGHT_DEGREES


def _central_symmetry(mask: np.ndarray) -> float:
    """The share of a mask that stays inside it when reflected through its centre."""
    points = np.array(np.unravel_index(np.flatnonzero(mask)[::17], mask.shape))
    opposite = np.rint(2 * points.mean(axis=1, keepdims=True) - points).astype(int)
    return float(mask.take(np.ravel_multi_index(tuple(opposite), mask.shape, mode="clip")).mean())


def _tilt_degrees(mask: np.ndarray) -> float:
    """The tilt of the plane in which the outline best mirrors itself."""
    soft = np.pad(separable.blur(mask[::4, ::4, ::4], 1.0), 1)
    points = np.argwhere(np.abs(soft - 0.5) < 0.25)[::7].astype(np.float32)
    centre = np.argwhere(soft > 0.5).mean(axis=0, dtype=np.float32)
    normals = np.stack(np.meshgrid(_TRIAL_TILTS, _TRIAL_TILTS, 1.0), axis=-1).reshape(-1, 3).astype(np.float32)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    heights = normals @ (points - centre).T
    mirrored = [(points[:, axis] - 2 * heights * normals[:, axis, None] + 0.5).astype(np.intp) for axis in range(3)]
    differences = soft.take(np.ravel_multi_index(mirrored, soft.shape, mode="clip")) - soft[*points.astype(int).T]
    return float(np.degrees(np.arccos(normals[np.abs(differences).mean(axis=1).argmin(), 2])))


def sparse(foreground: Foreground, step_mm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels about a step apart, which of them are foreground, and their spacing."""
    steps = np.maximum(np.rint(step_mm / foreground.scan.spacing), 1).astype(int)
    every = tuple(slice(None, None, step) for step in steps)
    values = foreground.scan.array[every].astype(np.float32)
    return values, np.ascontiguousarray(foreground.mask[every]), foreground.scan.spacing * steps


def are_aligned_brains(first: Volume, second: Volume) -> bool:
    """Whether two scans of one visit are stripped and share an outline, and so need no registration."""
    both = find_foreground(first), find_foreground(second)
    if not all(map(is_whole_stripped_brain, both)):
        return False
    grid = both[0].working_grid
    return have_one_outline([resample(each.mask, Grid.of(each.scan), grid) > 0.5 for each in both], both)
