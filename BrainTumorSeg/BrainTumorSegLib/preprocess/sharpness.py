"""
Bringing scans to one sharpness.

Every interpolation blurs a scan, and the U-Net outlines more of a blurred tumour. So each scan is smoothed or
sharpened along each axis until its fine detail has a set share of its coarser detail.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import separable
from ..core.brain import Brain
from ..core.threads import in_threads
from .normalisation import LIMIT, interior_at_4_mm

_SHARPNESS = 0.3  # a lower one gives steadier volumes, but smooths small enhancement away
_STRENGTHS = np.linspace(-1, 3, 17)  # in interpolations; undoing more than one would mostly raise the noise
_RADIUS = 3

Array = Any
"""Of numpy, or of torch while the U-Net is trained."""


def equalise_sharpness(brain: Brain) -> Brain:
    """The same brain at 1 mm, with every scan at the common sharpness as far as it can reach that."""
    interior = interior_at_4_mm(brain.mask)

    def equalised(image: np.ndarray) -> np.ndarray:
        result = separable.convolve(image, equalising_kernels(bundle_sums(image), interior), brain.mask)
        return result.clip(-LIMIT, LIMIT, out=result)

    return Brain(dict(zip(brain.images, in_threads(equalised, brain.images.values()), strict=True)), brain.mask)


def bundle_sums(image: Array) -> list[Array]:
    """For each axis, the sums over bundles of 4 x 4 lines along it, which noise hardly changes."""

    def summed(array: Array, axis: int) -> Array:
        first, second, third, fourth = (array[*[slice(None)] * axis, start::4] for start in range(4))
        return first + second + third + fourth

    slabs = summed(image, 0)
    return [summed(summed(image, 1), 2), summed(slabs, 2), summed(slabs, 1)]


def equalising_kernels(sums: Sequence[np.ndarray], interior: np.ndarray) -> list[np.ndarray]:
    """Each axis's kernel that gives a scan the common sharpness, from its `bundle_sums` and `interior_at_4_mm`."""
    return [
        _kernel(_strength(np.moveaxis(lines, axis, -1), np.moveaxis(interior, axis, -1)))
        for axis, lines in enumerate(sums)
    ]


def _strength(lines: np.ndarray, interior: np.ndarray) -> float:
    """The filter after which second differences over 1 mm have `_SHARPNESS` times the spread of those over 3 mm."""
    used = interior.any(axis=-1)
    detail = np.diff(lines[used], 2) * interior[used].repeat(4, axis=-1)[:, 1:-1]
    power = (np.abs(np.fft.rfft(detail)) ** 2).sum(axis=0)
    if not power.any():
        return 0
    cosines = np.cos(2 * np.pi * np.fft.rfftfreq(detail.shape[-1]))
    filtered = power * _response(cosines, _STRENGTHS[:, None]) ** 2
    blurs = np.log(filtered @ (1 + 2 * cosines) ** 4 / filtered.sum(axis=1)) / 2
    return float(np.interp(-np.log(_SHARPNESS), blurs, _STRENGTHS))


def _response(cosines: np.ndarray, strength: np.ndarray | float) -> np.ndarray:
    """By the cosine of the frequency. A strength of 1 is linear interpolation halfway, without its zero."""
    return ((1.1 + cosines) / 2.1) ** (strength / 2)


def _kernel(strength: float) -> np.ndarray:
    taps = np.fft.irfft(_response(np.cos(np.linspace(0, np.pi, 17)), strength))
    return taps[np.arange(-_RADIUS, _RADIUS + 1)]
