"""Volumes in space, whatever their grids."""

from dataclasses import replace

import numpy as np

from ..core.boxes import Box
from ..core.volume import Volume


def moved(volume: Volume, motion: np.ndarray) -> Volume:
    """The same voxels, carried along by a 4 x 4 matrix on RAS."""
    return replace(volume, ijk_to_ras=motion @ volume.ijk_to_ras)


def middle_of(volume: Volume, box: Box) -> np.ndarray:
    """Where the middle of a box of voxels lies in RAS."""
    return (volume.ijk_to_ras @ (*((part.start + part.stop - 1) / 2 for part in box[::-1]), 1))[:3]


def nearest_values(volume: Volume, places: np.ndarray, outside: float = 0) -> np.ndarray:
    """The nearest voxel's value at each place; the last axis of `places` is RAS."""
    to_ijk = np.linalg.inv(volume.ijk_to_ras)
    kji = np.rint(places @ to_ijk[:3, :3].T + to_ijk[:3, 3]).astype(int)[..., ::-1]
    held = kji.clip(0, np.array(volume.array.shape) - 1)
    return np.where((kji == held).all(axis=-1), volume.array[tuple(np.moveaxis(held, -1, 0))], outside)
