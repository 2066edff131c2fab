"""
Convolutions of size 3 by Winograd's minimal filtering (Lavin and Gray, 2016), on chosen tiles of a volume.

A tile of 4 x 4 x 4 voxels takes an eighth of the multiplications of the direct sum, and every step is a matrix product.
"""

from functools import cache

import numpy as np

from ...core.threads import for_each

_POINTS = (1, -1, 0, 2, -0.5)  # of interpolation; with these, float32 keeps about six digits
_CHUNK_VALUES = 500_000  # in the transformed tiles that a thread works on at a time, so that they stay in the cache


class Tiles:
    """The cubes of `side` voxels (2 to 4) that cover the `wanted` voxels of a volume."""

    def __init__(self, wanted: np.ndarray, side: int) -> None:
        self.side = side
        corners = np.argwhere(_any_in_cubes(wanted, side)).T * side
        numbers = np.pad(np.arange(wanted.size).reshape(wanted.shape), (1, side), constant_values=-1)
        cubes = np.lib.stride_tricks.sliding_window_view(numbers, (side + 2,) * 3)[*corners]
        self.voxels = np.moveaxis(cubes, 0, -1)
        """(side + 2, side + 2, side + 2, tiles): flat indices of each tile and its rim; -1 beyond the volume."""


def _any_in_cubes(mask: np.ndarray, side: int) -> np.ndarray:
    """For each cube of `side` voxels, whether a 3-D mask has a voxel in it."""
    for axis in range(3):
        mask = np.logical_or.reduceat(mask, range(0, mask.shape[axis], side), axis)
    return mask


def convolve(
    values: np.ndarray, weight: np.ndarray, bias: np.ndarray, tiles: Tiles, *, residual: np.ndarray | None = None
) -> np.ndarray:
    """
    Compute `relu(correlation + bias + residual)` within the tiles, and 0 elsewhere.

    Parameters
    ----------
    values
        The feature map, as float32 [z, y, x, channel]. It is padded with zeros.
    weight, bias
        The kernel, indexed [kz, ky, kx, in, out], and a number for each output channel.
    tiles
        The part of the volume to compute.
    residual
        A feature map of the result's shape.
    """
    inputs, outputs = weight.shape[-2:]
    of_values, of_weight, of_products = _transforms(tiles.side)
    kernels = (of_weight @ weight.reshape(27, -1).astype(np.float32)).reshape(-1, inputs, outputs)
    rows = values.reshape(-1, inputs)
    result = np.zeros((len(rows) + 1, outputs), np.float32)  # the last row takes what falls beyond the volume

    def fill(voxels: np.ndarray) -> None:
        cubes = rows.take(voxels, axis=0, mode="wrap")
        cubes[voxels < 0] = 0
        products = _along_three_axes(of_values, cubes).reshape(len(kernels), -1, inputs) @ kernels
        products[0] += bias  # the value at the point 1 enters every voxel of the tile once
        inner = voxels[1:-1, 1:-1, 1:-1].ravel()
        sums = _along_three_axes(of_products, products).reshape(-1, outputs)
        if residual is not None:
            sums += residual.reshape(-1, outputs).take(inner, axis=0, mode="wrap")
        result[inner] = relu(sums)

    # The chunks do not depend on the number of threads, so neither does the rounding.
    pairs = -(-tiles.voxels.size * inputs // (2 * _CHUNK_VALUES))
    for_each(fill, np.array_split(tiles.voxels, min(2 * pairs, tiles.voxels.shape[-1]), axis=-1))
    return result[:-1].reshape(*values.shape[:3], outputs)


def relu(values: np.ndarray) -> np.ndarray:
    """In place. `clip` is three times faster than `maximum` with a number."""
    return values.clip(0, np.inf, out=values)


def _along_three_axes(matrix: np.ndarray, cubes: np.ndarray) -> np.ndarray:
    new, old = matrix.shape
    for axis in range(3):
        cubes = matrix @ cubes.reshape(new**axis, old, -1)
    return cubes


@cache
def _transforms(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Toom-Cook matrices: for the values and the products along one axis, and for the weights along all three."""

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: side + 1], count, increasing=True), np.eye(count)[-1]])

    of_weight = np.kron(np.kron(powers(3), powers(3)), powers(3))
    of_values, of_products = np.linalg.inv(powers(side + 2)).T, powers(side).T
    return of_values.astype("f4", "C"), of_weight.astype("f4", "C"), of_products.astype("f4", "C")
