"""
Filters and resamplings that act along one axis at a time, as one matrix an axis.

A matrix product runs several times faster than a sliding window, and by choosing the matrix's rows it computes only
the box that is wanted. Everything beyond the array counts as zero unless a function says otherwise.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from . import boxes
from .boxes import Box

_LARGE = 20_000_000  # voxels
_BAND = 32  # rows of a short kernel's matrix that are applied at a time
_SLAB = 8  # slices of the result that are made at a time


def apply(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a 3-D array by its matrix, of shape (output length, input length). Gives float32."""
    reach = tuple(columns_used(matrix) for matrix in matrices)
    if array[reach].size < _LARGE or len(matrices[0]) >= len(array[reach]):
        return _apply(array, matrices, reach)
    # A slab reads few slices, which spares a float copy of the volume and most products with zero.
    result = np.empty([len(matrix) for matrix in matrices], np.float32)
    for start in range(0, len(result), _SLAB):
        rows = matrices[0][start : start + _SLAB]
        result[start : start + _SLAB] = _apply(array, (rows, *matrices[1:]), (columns_used(rows), *reach[1:]))
    return result


def _apply(array: np.ndarray, matrices: Sequence[np.ndarray], reach: Box) -> np.ndarray:
    values = np.ascontiguousarray(array[reach], np.float32)
    shrinks = len(matrices[0]) <= len(values)
    for axis in (0, 1, 2) if shrinks else (2, 1, 0):  # the first axis is the cheapest, so it gets the larger array
        values = along(values, matrices[axis][:, reach[axis]], axis)
    return values


def along(array: np.ndarray, matrix: np.ndarray, axis: int) -> np.ndarray:
    """Multiply one axis of a 3-D array by a matrix."""
    depth, height, width = array.shape
    if axis == 0:
        return (matrix @ array.reshape(depth, -1)).reshape(-1, height, width)
    return matrix @ array if axis == 1 else (array.reshape(-1, width) @ matrix.T).reshape(depth, height, -1)


def blur(array: np.ndarray, sigma: float, box: Box | None = None) -> np.ndarray:
    """A Gaussian of `sigma` voxels, within a box."""
    rows = box or boxes.whole(array.shape)
    matrices = [gaussian_matrix(n, sigma)[part] for n, part in zip(array.shape, rows, strict=True)]
    return _apply(array, matrices, boxes.grown(rows, gaussian_radius(sigma), array.shape))


def convolve(array: np.ndarray, kernels: Sequence[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """A float32 array under a short symmetric kernel for each axis, scaled to a sum of 1; and 0 outside a mask."""
    matrices = [sliding_matrix(kernel, length) for kernel, length in zip(kernels, array.shape, strict=True)]
    result = np.zeros(array.shape, np.float32)
    for start in range(0, len(array), _SLAB):  # a slab stays in the cache for all three axes
        slab = (slice(start, start + _SLAB), *boxes.whole(array.shape[1:]))
        if extent := boxes.around(mask[slab]):
            box = boxes.shifted(extent, slab)
            reach = boxes.grown(box, max(map(len, kernels)) // 2, array.shape)
            values = np.ascontiguousarray(array[reach])
            for axis, matrix in enumerate(matrices):
                values = _along_in_bands(values, matrix[box[axis], reach[axis]], axis)
            np.multiply(values, mask[box], out=result[box])
    return result


def _along_in_bands(array: np.ndarray, matrix: np.ndarray, axis: int) -> np.ndarray:
    """`along` for the matrix of a short kernel, without most of its products with zero."""

    def as_matrices(values: np.ndarray) -> np.ndarray:
        """A view whose rows run along the axis."""
        lines = values.reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
        return lines.T if axis == 2 else lines

    result = np.empty((*array.shape[:axis], len(matrix), *array.shape[axis + 1 :]), np.float32)
    source, target = as_matrices(array), as_matrices(result)
    for start in range(0, len(matrix), _BAND):
        rows = slice(start, start + _BAND)
        columns = columns_used(matrix[rows])
        np.matmul(matrix[rows, columns], source[:, columns], out=target[:, rows])
    return result


def cube_mean(array: np.ndarray, size: int, box: Box | None = None) -> np.ndarray:
    """The mean of the cube of an odd `size` around each voxel, within a box."""
    rows = box or boxes.whole(array.shape)
    return apply(array, [_mean_matrix(n, size)[part] for n, part in zip(array.shape, rows, strict=True)])


def enlarge(array: np.ndarray, factor: int, box: Box | None = None) -> np.ndarray:
    """Linear interpolation onto a grid `factor` times finer, within a box of that grid."""
    rows = box or boxes.scaled(boxes.whole(array.shape), factor)
    centres = [(np.arange(part.start, part.stop) + 0.5) / factor - 0.5 for part in rows]
    return apply(array, [interpolation_matrix(at, n) for at, n in zip(centres, array.shape, strict=True)])


def halve(array: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """Combine each 2 x 2 x 2 block of voxels into one."""
    array = combine(array[..., 0::2, :, :], array[..., 1::2, :, :])
    array = combine(array[..., 0::2, :], array[..., 1::2, :])
    return combine(array[..., 0::2], array[..., 1::2])


def interpolation_matrix(positions: np.ndarray, length: int, width: float = 1.0) -> np.ndarray:
    """Linear interpolation at positions, held constant past the ends. A `width` over 1 averages against aliasing."""
    distances = np.abs(np.clip(positions, 0, length - 1)[:, None] - np.arange(length))
    weights = np.maximum(1 - distances / width, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def gaussian_radius(sigma: float) -> int:
    return int(3 * sigma + 0.5)


@lru_cache(maxsize=512)
def gaussian_matrix(length: int, sigma: float) -> np.ndarray:
    radius = gaussian_radius(sigma)
    return sliding_matrix(np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2), length)


@lru_cache(maxsize=128)
def _mean_matrix(length: int, size: int) -> np.ndarray:
    return sliding_matrix(np.ones(size), length)


def sliding_matrix(kernel: np.ndarray, length: int) -> np.ndarray:
    """The matrix that slides a kernel of odd length, scaled to a sum of 1, along an axis."""
    taps = np.arange(length) - np.arange(length)[:, None] + len(kernel) // 2
    weights = np.append(kernel / kernel.sum(), 0).astype(np.float32)
    return weights[np.where((taps >= 0) & (taps < len(kernel)), taps, -1)]


def columns_used(matrix: np.ndarray) -> slice:
    """The part of an axis that a matrix reads."""
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
