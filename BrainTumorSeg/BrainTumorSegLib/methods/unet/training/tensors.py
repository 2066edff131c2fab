"""Filters and random fields on the training device. None of them waits for the device."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....core import separable


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """As float32."""
    values = torch.from_numpy(np.ascontiguousarray(array, np.float32))
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def along(volume: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """Multiply one axis of a 3-D tensor by a square matrix."""
    if axis == 0:
        return (matrix @ volume.flatten(1)).view(volume.shape)
    return matrix @ volume if axis == 1 else volume @ matrix.T


def blurred(volume: Tensor, sigma: float) -> Tensor:
    """A Gaussian of `sigma` voxels; beyond the tensor is 0."""
    for axis, length in enumerate(volume.shape):
        volume = along(volume, _gaussian(-(-length // 256) * 256, sigma, volume.device)[:length, :length], axis)
    return volume


def resized(layers: Tensor, shape: tuple[int, ...]) -> Tensor:
    """[layer, z, y, x], interpolated linearly from corner to corner."""
    return functional.interpolate(layers[None], shape, mode="trilinear", align_corners=True)[0]


def random_field(like: Tensor, spacing: float, rng: np.random.Generator) -> Tensor:
    """Standard normal values `spacing` voxels apart, interpolated to the shape of a 3-D tensor."""
    generator = torch.Generator(like.device).manual_seed(int(rng.integers(2**62)))
    if spacing == 1:
        return torch.randn(like.shape, generator=generator, device=like.device)
    knots = torch.randn(1, *(int(n / spacing) + 2 for n in like.shape), generator=generator, device=like.device)
    return resized(knots, like.shape)[0]


@lru_cache(maxsize=32)
def _gaussian(length: int, sigma: float, device: torch.device) -> Tensor:
    return on_device(separable.gaussian_matrix(length, sigma), device)
