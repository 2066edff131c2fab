"""Volumes on awkward grids."""

import numpy as np
from scipy.spatial.transform import Rotation

from BrainTumorSegLib.core.volume import Volume

OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_euler("xyz", (10, -20, 30), degrees=True).as_matrix() * (0.9, -1.1, 2.0)
OBLIQUE[:3, 3] = (12.5, -40.0, 7.25)


def reordered(volume, axes=(0, 1, 2), flips=()):
    """The same image in patient space, stored with these array axes flipped and then all of them transposed."""
    matrix = volume.ijk_to_ras.copy()
    for axis in flips:
        matrix[:, 3] += matrix[:, 2 - axis] * (volume.array.shape[axis] - 1)
        matrix[:, 2 - axis] *= -1
    matrix = matrix[:, [*(2 - axis for axis in axes[::-1]), 3]]
    return Volume(np.ascontiguousarray(np.flip(volume.array, flips).transpose(axes)), matrix, volume.name)
