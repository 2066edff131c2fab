"""The same brain as another scanner and another brain extraction would show it."""

import numpy as np
import torch
from torch import Tensor

from ....core import separable
from ....preprocess.normalisation import LIMIT, interior_at_4_mm
from ....preprocess.sharpness import bundle_sums, equalising_kernels
from .tensors import along, blurred, on_device, random_field


def varied_mask(mask: Tensor, rng: np.random.Generator) -> Tensor:
    """Up to about 4 mm wider or narrower, unevenly."""
    threshold = random_field(mask, 30, rng) * rng.uniform(0, 0.15) + rng.uniform(0.05, 0.8)
    return blurred(mask.float(), 3) > threshold.clamp_(0.04, 0.92)


def with_surroundings(scan: Tensor, seen: Tensor, rng: np.random.Generator) -> Tensor:
    """Beyond what is `seen`: even darkness, as around a stripped brain, or patches, as of skull, dura and fat."""
    if rng.random() < 0.5:
        return torch.where(seen, scan, rng.uniform(-9, -2))
    patches = random_field(scan, rng.uniform(3, 14), rng) * rng.uniform(1, 5) + rng.uniform(-4, 1)
    return torch.where(seen, scan, patches.clamp_(min=-8))


def slice_matrix(length: int, thickness: float, rng: np.random.Generator) -> np.ndarray:
    """Along one axis: thick slices, interpolated back to 1 mm."""
    first = -rng.uniform(0, thickness)
    slices = np.arange(first, length + thickness, thickness)
    acquire = separable.interpolation_matrix(slices, length, max(0.7 * thickness, 1))
    return separable.interpolation_matrix((np.arange(length) - first) / thickness, len(slices)) @ acquire


def thick_slices(shape: tuple[int, ...], device: torch.device, rng: np.random.Generator) -> tuple[Tensor, int]:
    """The matrix and the axis for `along`."""
    axis = int(rng.choice(3, p=(0.7, 0.15, 0.15)))
    return on_device(slice_matrix(shape[axis], rng.uniform(2, 7), rng), device), axis


def rescanned(scan: Tensor, slices: tuple[Tensor, int] | None, rng: np.random.Generator) -> Tensor:
    """With another contrast, bias field, noise and resolution. `slices` are those of the whole study, if thick."""
    dark, bright = rng.lognormal(0, 0.22, 2) - 1
    knee = rng.uniform(0, 2)
    scan = scan.add((scan + 1).clamp_(max=0), alpha=dark).add_((scan - knee).clamp_(min=0), alpha=bright)
    if rng.random() < 0.5:  # a scanner's zero lies about six spreads below the median
        scan.addcmul_(scan + 6, random_field(scan, 70, rng), value=rng.uniform(0.02, 0.11))
    if rng.random() < 0.3:
        scan.add_(random_field(scan, 1, rng), alpha=rng.uniform(0, 0.5))
    resolution = rng.random()
    if slices or resolution < 0.12:
        scan = along(scan, *(slices or thick_slices(scan.shape, scan.device, rng)))
    elif resolution < 0.35:
        scan = scan.lerp(blurred(scan, 0.8), rng.uniform(-1.2, 1))  # sharper or softer
    return scan.add_(rng.normal(0, 0.13)).mul_(rng.lognormal(0, 0.16)).clamp_(-LIMIT, LIMIT)


def equalised(scan: Tensor, seen: Tensor) -> Tensor:
    """At the common sharpness, as the network gets every scan that it segments. This waits for the device."""
    scan = torch.where(seen, scan, 0)
    interior = interior_at_4_mm(seen[::4, ::4, ::4].numpy(force=True), voxel_mm=4)
    kernels = equalising_kernels([sums.numpy(force=True) for sums in bundle_sums(scan)], interior)
    for axis, kernel in enumerate(kernels):
        scan = along(scan, on_device(separable.sliding_matrix(kernel, scan.shape[axis]), scan.device), axis)
    return scan.clamp_(-LIMIT, LIMIT)


def misregistered(scan: Tensor, rng: np.random.Generator) -> Tensor:
    return scan.roll(int(rng.choice((-2, -1, -1, 1, 1, 2))), int(rng.integers(3)))


def without_slab(seen: Tensor, most: float, rng: np.random.Generator) -> Tensor:
    """A field of view that stops short of one side of the grid, by up to this share of it."""
    seen, axis = seen.clone(), int(rng.choice(3, p=(0.7, 0.15, 0.15)))
    count = int(seen.shape[axis] * rng.uniform(0.1, most))
    seen.narrow(axis, 0 if rng.random() < 0.5 else seen.shape[axis] - count, count).fill_(False)
    return seen
