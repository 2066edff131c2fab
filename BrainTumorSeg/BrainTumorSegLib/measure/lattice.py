"""Comparing volumes whose voxels lie in the same places, in whichever order."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from ..core.errors import InputError
from ..core.study import Study
from ..core.volume import Volume

_TOLERANCE = 0.02  # of a voxel, at the grid's corners: headers round


def in_order_of(volume: Volume, reference: Volume) -> np.ndarray:
    """A view of the volume's voxels, with its axes swapped and flipped to be the reference's. Refuses other grids."""
    to_volume = np.linalg.solve(volume.ijk_to_ras, reference.ijk_to_ras)
    steps, start = to_volume[2::-1, 2::-1], to_volume[2::-1, 3]  # in k, j, i
    axes = np.abs(steps).argmax(axis=0)
    if sorted(axes) == [0, 1, 2] and tuple(volume.array.shape[axis] for axis in axes) == reference.array.shape:
        flipped = steps[axes, range(3)] < 0
        last = np.array(reference.array.shape) - 1
        corners = np.array(list(product((0, 1), repeat=3))) * last
        reached = (corners @ steps.T + start)[:, axes]
        if np.abs(reached - np.where(flipped, last - corners, corners)).max() <= _TOLERANCE:
            return np.flip(volume.array.transpose(axes), tuple(np.flatnonzero(flipped)))
    raise InputError(
        f"{volume.name} ({_grid_in_words(volume)}) and {reference.name} ({_grid_in_words(reference)}) do not lie on "
        "the same grid. Resample one onto the other first."
    )


def in_space_of(labels: Volume, study: Study) -> Study:
    """The study with the scan on whose grid the labels lie as its reference, since the head may move between scans."""
    for sequence in filter(study.scans.__contains__, study.preference):
        with suppress(InputError):
            in_order_of(labels, study.scans[sequence])
            return replace(study, preference=tuple(dict.fromkeys((sequence, *study.preference))))
    return study


def _grid_in_words(volume: Volume) -> str:
    size = " x ".join(map(str, volume.array.shape[::-1]))
    spacing = " x ".join(f"{step:.4g}" for step in volume.spacing[::-1])
    origin = ", ".join(f"{place + 0:.2f}" for place in volume.ijk_to_ras[:3, 3])
    return f"{size} voxels of {spacing} mm, from RAS {origin}"
