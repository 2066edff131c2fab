"""From the working grid back to the grid that the user gave."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..core import boxes
from ..core.boxes import Box
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Tissue
from ..core.volume import Volume
from .grid import Grid, resample

_MARGIN = 8  # of healthy voxels, which a thick slice averages in


def restore_tissues(tissues: np.ndarray, source: Grid, like: Volume) -> Volume:
    restored = np.zeros(like.array.shape, np.uint8)
    if tumour := boxes.around(tissues != 0):
        tumour = boxes.grown(tumour, _MARGIN, tissues.shape)
        box, target = footprint(source.cropped(tumour), like)
        restored[box] = resample_tissues(tissues[tumour], source.cropped(tumour), target)
    return replace(like, array=restored, name="tumour")


def resample_tissues(tissues: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Each region is interpolated as a mask, which keeps outlines smooth and the regions nested."""
    resampled = np.zeros(target.shape, np.uint8)
    inside = np.ones(target.shape, bool)
    for region in ALL_REGIONS:
        inside &= resample(region.mask(tissues), source, target) >= 0.5
        resampled[inside] = OUTERMOST_TISSUE[region]
    if (non_enhancing := tissues == int(Tissue.NON_ENHANCING)).any():
        apart = (resample(non_enhancing, source, target) >= 0.5) & (resampled == int(Tissue.NECROSIS))
        resampled[apart] = Tissue.NON_ENHANCING
    return resampled


def restore_values(values: np.ndarray, source: Grid, like: Volume) -> Volume:
    box, target = footprint(source, like)
    restored = np.zeros(like.array.shape, np.float32)
    restored[box] = resample(values, source, target)
    return replace(like, array=restored, name="probability")


def restore_numbers(numbers: np.ndarray, source: Grid, like: Volume) -> Volume:
    """Numbers that name things come from the nearest voxel."""
    from scipy.ndimage import affine_transform

    box, target = footprint(source, like)
    restored = np.zeros(like.array.shape, np.int32)
    restored[box] = affine_transform(numbers, *target.indices_in(source), target.shape, order=0, mode="grid-constant")
    return replace(like, array=restored, name="superpixels")


def footprint(source: Grid, like: Volume) -> tuple[Box, Grid]:
    """The box of the user's grid that the source covers."""
    grid = Grid.of(like)
    linear, offset = source.indices_in(grid)
    corners = np.array(list(product(*((-1, length) for length in source.shape)))) @ linear.T + offset
    starts = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(grid.shape, 1))
    stops = np.clip(np.ceil(corners.max(axis=0)) + 1, starts + 1, grid.shape)
    box = tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
    return box, grid.cropped(box)
