"""Volumes in physical space: sampling them, and comparing their grids. Points are in RAS millimetres."""

from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from itertools import product

import numpy as np

from ..core import boxes
from ..core.boxes import Box
from ..core.errors import InputError
from ..core.study import Study
from ..core.volume import Volume

_TOLERANCE = 0.02  # of a voxel, at the grid's corners: headers round


class Plane(StrEnum):
    AXIAL = "axial"
    CORONAL = "coronal"
    SAGITTAL = "sagittal"


def moved(volume: Volume, transform: np.ndarray) -> Volume:
    """The same voxels, placed by a 4 x 4 transform on RAS."""
    return replace(volume, ijk_to_ras=transform @ volume.ijk_to_ras)


def cropped(volume: Volume, box: Box) -> Volume:
    """A view of a box of voxels, which stay where they are."""
    matrix = volume.ijk_to_ras.astype(float)
    matrix[:, 3] = matrix @ (*(part.start for part in box[::-1]), 1)
    return Volume(volume.array[box], matrix)


def points_of(volume: Volume, voxels: np.ndarray) -> np.ndarray:
    """Where array indices lie; the last axis of `voxels` is (k, j, i)."""
    return voxels @ volume.ijk_to_ras[:3, 2::-1].T + volume.ijk_to_ras[:3, 3]


def middle_of(volume: Volume, box: Box) -> np.ndarray:
    return points_of(volume, np.array([(part.start + part.stop - 1) / 2 for part in box]))


def slices_of(volume: Volume, plane: Plane = Plane.AXIAL) -> tuple[int, float]:
    """Give the array axis across the slices that are nearest to a plane, and the distance between them in mm."""
    normals = np.linalg.inv(volume.ijk_to_ras)[2::-1, :3]
    gaps = 1 / np.linalg.norm(normals, axis=1)
    directions = np.abs(normals) * gaps[:, None]
    axial = int(directions[:, 2].argmax())
    sagittal, coronal = sorted({0, 1, 2} - {axial}, key=lambda axis: directions[axis, 1] - directions[axis, 0])
    across = {Plane.AXIAL: axial, Plane.CORONAL: coronal, Plane.SAGITTAL: sagittal}[plane]
    return across, float(gaps[across])


def nearest_values(volume: Volume, points: np.ndarray, outside: float = 0) -> np.ndarray:
    """The nearest voxel's value at each point; the last axis of `points` is RAS."""
    to_ijk = np.linalg.inv(volume.ijk_to_ras)
    kji = np.rint(points @ to_ijk[:3, :3].T + to_ijk[:3, 3]).astype(int)[..., ::-1]
    held = kji.clip(0, np.array(volume.array.shape) - 1)
    return np.where((kji == held).all(axis=-1), volume.array[tuple(np.moveaxis(held, -1, 0))], outside)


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


def placed_on(labels: Volume, reference: Volume) -> np.ndarray:
    """Like `in_order_of`, but the labels may have another empty margin than the reference's grid."""
    part, placed = cropped(labels, boxes.occupied(labels.array)), np.zeros(reference.array.shape, labels.array.dtype)
    corners = points_of(part, np.array([(0, 0, 0), np.subtract(part.array.shape, 1)]))
    ends = np.sort(np.rint(np.linalg.solve(reference.ijk_to_ras, np.c_[corners, [1, 1]].T)[2::-1]), axis=1).astype(int)
    target = tuple(slice(max(first, 0), max(last + 1, 0)) for first, last in ends)
    if not placed[target].size:
        raise InputError(f"{labels.name} lies outside {reference.name}.")
    placed[target] = in_order_of(part, cropped(reference, target))
    return placed


def on_same_grid(volume: Volume, reference: Volume) -> bool:
    """Whether their voxels lie in the same places, in whichever order."""
    with suppress(InputError):
        in_order_of(volume, reference)
        return True
    return False


def in_space_of(labels: Volume, study: Study) -> Study:
    """The study with the scan on whose grid the labels lie as its reference, since the head may move between scans."""
    for sequence in filter(study.scans.__contains__, study.preference):
        if on_same_grid(labels, study.scans[sequence]):
            return replace(study, preference=tuple(dict.fromkeys((sequence, *study.preference))))
    return study


def _grid_in_words(volume: Volume) -> str:
    size = " x ".join(map(str, volume.array.shape[::-1]))
    spacing = " x ".join(f"{step:.4g}" for step in volume.spacing[::-1])
    origin = ", ".join(f"{place + 0:.2f}" for place in volume.ijk_to_ras[:3, 3])
    return f"{size} voxels of {spacing} mm, from RAS {origin}"
