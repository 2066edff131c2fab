"""Label volumes of shapes whose sizes are known."""

import numpy as np
from scipy.spatial.transform import Rotation

from BrainTumorSegLib.core.labels import Tissue
from BrainTumorSegLib.core.volume import Volume


def grid(spacing=(1, 1, 1), degrees=(0, 0, 0), side_mm=80):
    """An empty volume around the origin. The spacing is along i, j and k."""
    size = np.ceil(np.divide(side_mm, spacing)).astype(int)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    matrix[:3, 3] = -matrix[:3, :3] @ (size // 2)
    return Volume(np.zeros(size[::-1], np.uint8), matrix)


def with_ellipsoid(volume, diameters, centre=(0, 0, 0), degrees=(0, 0, 0), tissue=Tissue.ENHANCING):
    """A copy with an ellipsoid painted on it; the diameters are along R, A and S before it is turned."""
    to_unit = np.diag(2 / np.broadcast_to(diameters, 3)) @ Rotation.from_euler("xyz", degrees, True).as_matrix().T
    steps, start = to_unit @ volume.ijk_to_ras[:3, :3], to_unit @ (volume.ijk_to_ras[:3, 3] - centre)
    k, j, i = np.ogrid[tuple(map(slice, volume.array.shape))]
    inside = sum((row[0] * i + row[1] * j + row[2] * k + at) ** 2 for row, at in zip(steps, start, strict=True)) <= 1
    return Volume(np.where(inside, np.uint8(tissue), volume.array), volume.ijk_to_ras, volume.name)


def balls(*diameters_and_centres, side_mm=100):
    volume = grid(side_mm=side_mm)
    for diameter, centre in diameters_and_centres:
        volume = with_ellipsoid(volume, diameter, centre)
    return volume


def moved(volume, degrees=(0, 0, 0), shift=(0, 0, 0)):
    """The same voxels, as if the patient had lain otherwise."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift
    return Volume(volume.array, transform @ volume.ijk_to_ras, volume.name)
