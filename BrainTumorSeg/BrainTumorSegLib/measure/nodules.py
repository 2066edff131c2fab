"""Telling a nodule from a wall in three dimensions. One slice cannot: it shows the roof of a thin ring as a disc."""

from dataclasses import replace

import numpy as np

from ..core.separable import blur
from ..core.volume import Volume
from ..preprocess.grid import Grid, resample

NODULE_MM = 7
"""A nodule holds a ball of this diameter. Necrosis that holds none is part of it."""

_SMOOTHING_MM = 1.5  # so that grains of necrosis and single voxels decide nothing
_EDGE_MM = 1  # a nodule reaches this far beyond its balls, which gives it back its own outline
_SOLID_SHARE = 0.98  # a lesion that is nodule to this share has no wall, and keeps its tips
_MARGIN = 3


def nodules_of(mask: Volume) -> Volume | None:
    """Give the parts of a boolean mask that hold the ball, with small necroses filled. None if there are none."""
    from scipy.ndimage import distance_transform_edt

    grid, smoothed = _smoothed(mask)
    smoothed[_small_necroses(smoothed > 0.5)] = 1
    depth_mm = _depth_mm(smoothed > 0.5)
    if depth_mm.max() < NODULE_MM / 2:
        return None
    radius = NODULE_MM / 2
    is_near = distance_transform_edt(depth_mm < radius) <= radius + _EDGE_MM
    own_grid = Grid.of(mask)
    filled = mask.array | (resample(smoothed, grid, own_grid) > 0.5)
    nodules = filled & (resample(is_near, grid, own_grid) > 0.5)
    if np.count_nonzero(nodules) >= _SOLID_SHARE * np.count_nonzero(filled):
        nodules = filled
    return replace(mask, array=nodules) if nodules.any() else None


def holds_nodule(mask: Volume) -> bool:
    return bool(_depth_mm(_smoothed(mask)[1] > 0.5).max() >= NODULE_MM / 2)


def _smoothed(mask: Volume) -> tuple[Grid, np.ndarray]:
    """Give a grid of 1 mm around the mask, along its own axes, and the smoothed mask on it."""
    extent_mm = mask.array.shape * mask.spacing
    shape = np.rint(extent_mm).astype(int) + 2 * _MARGIN
    first_index = (np.subtract(mask.array.shape, 1) - (shape - 1) / mask.spacing) / 2
    to_ijk = np.diag([*1 / mask.spacing[::-1], 1])
    to_ijk[:3, 3] = first_index[::-1]
    padded = Grid.of(mask).cropped(tuple(slice(-1, length + 1) for length in mask.array.shape))
    grid = Grid(tuple(shape.tolist()), mask.ijk_to_ras @ to_ijk)
    return grid, blur(resample(np.pad(mask.array, 1), padded, grid), _SMOOTHING_MM)


def _small_necroses(mask: np.ndarray) -> np.ndarray:
    """Give the holes that a mask of 1 mm encloses in any plane, and that are too narrow to hold the ball."""
    from scipy import ndimage

    holes = np.zeros_like(mask)
    for axis in range(3):
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[[0, 2]] = False
        numbers, _ = ndimage.label(~mask, in_plane)
        holes |= ~mask & ~np.isin(numbers, np.moveaxis(numbers, axis, 0)[:, 0, 0])
    if not holes.any():
        return holes
    numbers, _ = ndimage.label(holes)
    return holes & ~np.isin(numbers, numbers[holes & (_depth_mm(~mask) >= NODULE_MM / 2)])


def _depth_mm(mask: np.ndarray) -> np.ndarray:
    """Give each voxel's distance from the outline, which lies a little nearer than the centres outside."""
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(mask) - 0.25
