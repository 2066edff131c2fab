"""The 1 mm grid on which the methods work, and resampling: onto a grid, or at scattered points."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box, Shape
from ..core.itk import sitk
from ..core.volume import Volume

COARSEST_MM = 4
"""Every side of a working grid is a multiple of this."""

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_SAME_PLACE = 1e-3  # voxels; headers hold single precision


@dataclass(frozen=True, eq=False)
class Grid:
    shape: Shape
    ijk_to_ras: np.ndarray

    @classmethod
    def of(cls, volume: Volume) -> "Grid":
        return cls(volume.array.shape, volume.ijk_to_ras)

    def cropped(self, box: Box) -> "Grid":
        shift = np.eye(4)
        shift[:3, 3] = [part.start for part in box[::-1]]
        return Grid(tuple(part.stop - part.start for part in box), self.ijk_to_ras @ shift)

    def halved(self) -> "Grid":
        """The grid of its blocks of 2 x 2 x 2 voxels."""
        to_finer = np.array([[2, 0, 0, 0.5], [0, 2, 0, 0.5], [0, 0, 2, 0.5], [0, 0, 0, 1]])
        return Grid(tuple(length // 2 for length in self.shape), self.ijk_to_ras @ to_finer)

    def indices_in(self, other: "Grid") -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the offset that take an array index on this grid to one on the other."""
        transform = (np.linalg.inv(other.ijk_to_ras) @ self.ijk_to_ras)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]
        return transform[:3, :3], transform[:3, 3]


def working_grid(scan: Volume, brain: np.ndarray) -> Grid:
    """
    A 1 mm box around `brain`, a mask of the scan, along the scan's own axes, indexed [superior, posterior, left].

    Its middle is the brain's midline, so reversing the last axis mirrors the hemispheres. It depends only on where
    the brain's voxels lie, so the order and direction in which a file stores them make no difference.
    """
    order, ascending = anatomical_axes(scan)
    spacing = scan.spacing[::-1]
    to_ijk, sides = np.eye(4), []
    to_ijk[:3, :3] = 0
    for anatomical, (axis, forwards) in enumerate(zip(order, ascending, strict=True)):
        counts = brain.sum(axis=tuple(other for other in range(3) if other != 2 - axis), dtype=np.int32)
        first, side = _extent(counts if forwards else counts[::-1], spacing[axis], centred=anatomical == 0)
        to_ijk[axis, anatomical] = (1 if forwards else -1) / spacing[axis]
        to_ijk[axis, 3] = first if forwards else len(counts) - 1 - first
        sides.append(side)
    return Grid(tuple(sides[::-1]), scan.ijk_to_ras @ to_ijk)


def anatomical_axes(scan: Volume) -> tuple[tuple[int, ...], list[bool]]:
    """Which of i, j and k lies nearest to left, posterior and superior, and whether it runs that way."""
    in_lps = _RAS_TO_LPS[:, None] * scan.ijk_to_ras[:3, :3] / scan.spacing[::-1]
    order = max(permutations(range(3)), key=lambda axes: np.abs(in_lps[range(3), axes]).sum())
    return order, (in_lps[range(3), order] > 0).tolist()


def _extent(counts: np.ndarray, spacing: float, *, centred: bool) -> tuple[float, int]:
    """The scan's index of the grid's first voxel along one axis, and the grid's length."""
    occupied = np.flatnonzero(counts)
    length_mm = round((occupied[-1] - occupied[0] + 1) * spacing)
    first = occupied[0] - 0.5 + 0.5 / spacing
    middle = length_mm // 2
    if centred:
        middle = round((np.average(np.arange(len(counts)), weights=counts) - first) * spacing + 0.5)
    half = max(middle, length_mm - middle) + 1
    side = -(-2 * half // COARSEST_MM) * COARSEST_MM
    return first + (middle - side // 2) / spacing, side


def resample(array: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Linear interpolation as float32, zero beyond the source. Voxels that coincide are copied exactly."""
    return _resampled(array, source, target, np.float32)


def resample_mask(mask: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """The voxels of the target that a boolean mask fills by more than half."""
    shares = _resampled(mask, source, target, np.bool_)
    return shares if shares.dtype == bool else shares > 0.5


def _resampled(array: np.ndarray, source: Grid, target: Grid, copied_as: type) -> np.ndarray:
    linear, offset = target.indices_in(source)
    order = np.abs(linear).argmax(axis=0)
    across = np.abs(linear) * target.shape
    across[order, range(3)] = 0
    if len(set(order)) < 3 or across.max() > 10 * _SAME_PLACE:
        return _turned(array, linear, offset, target.shape)
    array = array.transpose(order)
    steps = linear[order, range(3)]
    positions = [offset[order[axis]] + steps[axis] * np.arange(target.shape[axis]) for axis in range(3)]
    if all(np.abs(at - at.round()).max() < _SAME_PLACE for at in positions) and np.allclose(np.abs(steps), 1, 1e-3):
        return _copied(array, [at.round().astype(int) for at in positions], copied_as)
    return separable.apply(array, [_matrix(*along) for along in zip(positions, array.shape, steps, strict=True)])


def values_at(volume: Volume, points: np.ndarray, to_ras: np.ndarray, *, linear: bool = True) -> np.ndarray:
    """
    A volume's values at points, as float32, and NaN beyond its field of view.

    `points` holds x, y and z along its first axis. `to_ras` takes them to the volume's RAS: a 4 x 4 matrix, or a stack
    of them, which gives the result a first axis. Importing scipy for this would take longer than the work.
    """
    array = volume.array
    to_index = (np.linalg.inv(volume.ijk_to_ras) @ to_ras)[..., 2::-1, :].astype(np.float32)
    indices = np.moveaxis(to_index[..., :3] @ points.reshape(3, -1) + to_index[..., 3:], -2, 0)
    flat, outside, shares = np.zeros(indices.shape[1:], np.int32), np.zeros(indices.shape[1:], bool), []
    for at, length in zip(indices, array.shape, strict=True):
        outside |= (at < -0.5) | (at > length - 0.5)
        at.clip(0, length - 1.001, out=at)
        below = np.floor(at) if linear else np.rint(at)
        flat *= length
        flat += below.astype(np.int32)
        if linear:
            shares.append(at - below)
    strides = boxes.strides(array.shape)
    voxels, corners = array.ravel(), flat.astype(np.intp)

    def interpolated(axis: int, offset: int) -> np.ndarray:
        if axis == len(shares):
            return voxels[offset:].take(corners).astype(np.float32, copy=False)
        near, far = interpolated(axis + 1, offset), interpolated(axis + 1, offset + strides[axis])
        return near + shares[axis] * (far - near)

    values = interpolated(0, 0)
    values[outside] = np.nan
    return values.reshape(to_ras.shape[:-2] + points.shape[1:])


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points, with x, y and z along the first axis, under a 4 x 4 matrix. Gives float32."""
    return (matrix[:3, :3] @ points.reshape(3, -1) + matrix[:3, 3:]).reshape(points.shape).astype(np.float32)


def rotation(vector: np.ndarray) -> np.ndarray:
    """The 4 x 4 matrix that turns about a vector by its length in radians."""
    x, y, z = vector
    angle, cross = math.hypot(x, y, z) + 1e-12, np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += math.sin(angle) / angle * cross + (1 - math.cos(angle)) / angle**2 * cross @ cross
    return matrix


def _turned(array: np.ndarray, linear: np.ndarray, offset: np.ndarray, shape: Shape) -> np.ndarray:
    resampler = sitk.ResampleImageFilter()
    resampler.SetNumberOfThreads(1)
    resampler.SetSize([int(length) for length in shape[::-1]])
    resampler.SetTransform(sitk.AffineTransform(linear[::-1, ::-1].ravel().tolist(), offset[::-1].tolist()))
    image = sitk.GetImageFromArray(array.astype(np.float32, copy=False), isVector=False)
    return sitk.GetArrayFromImage(resampler.Execute(image))


def _copied(array: np.ndarray, indices: list[np.ndarray], dtype: type) -> np.ndarray:
    result: np.ndarray = np.zeros([len(at) for at in indices], dtype)
    source, target = [], []
    for axis, at in enumerate(indices):
        inside = np.flatnonzero((at >= 0) & (at < array.shape[axis]))
        if not len(inside):
            return result
        first, last = at[inside[0]], at[inside[-1]]
        source.append(slice(min(first, last), max(first, last) + 1))
        target.append(slice(inside[0], inside[-1] + 1))
    directions = tuple(slice(None, None, 1 if at[-1] >= at[0] else -1) for at in indices)
    result[tuple(target)] = array[tuple(source)][directions]
    return result


def _matrix(positions: np.ndarray, length: int, step: float) -> np.ndarray:
    inside = (positions >= -0.5 - _SAME_PLACE) & (positions <= length - 0.5 + _SAME_PLACE)
    return separable.interpolation_matrix(positions, length, max(abs(step), 1)) * inside[:, None]
