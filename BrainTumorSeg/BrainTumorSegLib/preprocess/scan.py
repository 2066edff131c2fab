"""A scan on its way through preparation: of a bounded size, in one axis order and on one intensity scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import grey_opening, map_coordinates

from ..core import separable
from ..core.volume import Volume
from .foreground import Foreground, find_foreground, is_whole_stripped_brain, with_holes_filled, without_gaps
from .grid import Grid, anatomical_axes, resample
from .normalisation import quantiles, without_contrast

COARSE_MM = 2

_FINEST_MM = 1.3  # voxels are merged as long as they stay under this
_SCALP_MM = 14
_BRIGHTEST = 1.5  # cuts off fat, fluid and enhancement, which would outweigh the brain's own contrast


@dataclass(frozen=True, eq=False)
class HeadScan:
    """
    Attributes
    ----------
    image
        float32, about 0 in air and 1 in ordinary tissue.
    outline
        The voxels that are not a constant background, on the same grid.
    coarse
        The image at 2 mm, without bias field and without highlights, for matching.
    bias_field
        The brightness of tissue over several centimetres, by which `coarse` was divided.
    is_whole_brain
        Whether the outline is that of a whole brain without skull.
    name
        What messages call it, such as "the FLAIR (flair.nii)".
    """

    image: Volume
    outline: Volume
    coarse: Volume
    bias_field: Volume
    is_whole_brain: bool
    name: str

    @classmethod
    def of(cls, foreground: Foreground, name: str) -> "HeadScan":
        found = find_foreground(standard(foreground.scan))
        values, outline = found.scan.array, with_holes_filled(found.mask)
        sample = values[::2, ::2, ::2][found.mask[::2, ::2, ::2]]
        dark, bright = quantiles(sample, (0.005, 0.98)) if len(sample) else (0, 0)
        if bright <= dark:
            raise without_contrast(name)
        tissue = np.median(sample[sample > dark + 0.15 * (bright - dark)])
        values = (values - dark) / (tissue - dark)
        values = without_gaps(np.where(outline, values.clip(-0.2), np.float32(0)), outline, 1)
        image = replace(found.scan, array=values.astype(np.float32, copy=False))
        return cls(image, replace(image, array=outline), *_for_matching(image), is_whole_stripped_brain(found), name)

    def moved(self, transform: np.ndarray) -> "HeadScan":
        volumes = (self.image, self.outline, self.coarse, self.bias_field)
        image, outline, coarse, bias_field = (replace(one, ijk_to_ras=transform @ one.ijk_to_ras) for one in volumes)
        return HeadScan(image, outline, coarse, bias_field, self.is_whole_brain, self.name)

    @cached_property
    def slice_normal(self) -> np.ndarray:
        """The direction in which the voxels are longest, as long as they are."""
        return self.image.ijk_to_ras[:3, 2 - self.image.spacing.argmax()]


def values_at(volume: Volume, points: np.ndarray, order: int = 1) -> np.ndarray:
    """A volume's values at points in RAS along the last axis, and NaN beyond its field of view."""
    to_index = np.linalg.inv(volume.ijk_to_ras)[2::-1]
    indices = to_index[:, :3] @ points.reshape(-1, 3).T + to_index[:, 3:]
    values = map_coordinates(volume.array, indices, np.float32, order=order, mode="nearest")
    values[((indices < -0.5) | (indices > np.array(volume.array.shape)[:, None] - 0.5)).any(axis=0)] = np.nan
    return values.reshape(points.shape[:-1])


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def blurred(volume: Volume, sigma_mm: float) -> Volume:
    """A Gaussian that does not darken the edges of the field of view."""
    sigmas = sigma_mm / volume.spacing
    matrices = [separable.gaussian_matrix(*along) for along in zip(volume.array.shape, sigmas, strict=True)]
    return replace(volume, array=separable.apply(volume.array, [m / m.sum(axis=1, keepdims=True) for m in matrices]))


def without_highlights(image: np.ndarray) -> np.ndarray:
    return image.clip(0, _BRIGHTEST)


def whole_head(coarse: Volume) -> np.ndarray:
    return with_holes_filled(coarse.array > 0.25)


def without_scalp(coarse: Volume) -> Volume:
    """Darken what is both thin and near the air, so that the skin cannot be taken for the brain's surface."""
    head = replace(coarse, array=whole_head(coarse))
    deep = ((blurred(head, 8).array - 0.9) / 0.05).clip(0, 1)
    thick = grey_opening(coarse.array, _SCALP_MM // COARSE_MM)
    return replace(coarse, array=thick + deep * (coarse.array - thick))


def standard(scan: Volume) -> Volume:
    """Indexed [superior, posterior, left], so that how a file stores its voxels makes no difference."""
    columns, ascending = anatomical_axes(scan)
    order = [2 - column for column in columns[::-1]]
    array, to_ras = scan.array, scan.ijk_to_ras[:, [2, 1, 0, 3]]
    for axis, forwards in zip(order, ascending[::-1], strict=True):
        if not forwards:
            array = np.flip(array, axis)
            to_ras[:, 3] += (array.shape[axis] - 1) * to_ras[:, axis]
            to_ras[:, axis] *= -1
    factors = np.clip(_FINEST_MM // scan.spacing, 1, array.shape).astype(int)
    to_ras[:, 3] += to_ras[:, :3] @ (factors - 1) / 2
    to_ras[:, :3] *= factors
    merged = np.ascontiguousarray(_block_means(array, factors).transpose(order))
    return Volume(merged, to_ras[:, [*order[::-1], 3]], scan.name)


def _block_means(array: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """One slice at a time, to bound the memory. NaN where a block has no finite value."""
    depth, height, width = shape = array.shape // factors
    means = np.empty(shape, np.float32)

    def sums(slab: np.ndarray) -> np.ndarray:
        rows = slab.sum(axis=0, dtype=np.float32).reshape(height, factors[1], -1).sum(axis=1)
        return np.add.reduce([rows[:, first :: factors[2]] for first in range(factors[2])])

    with np.errstate(invalid="ignore"):
        for k in range(depth):
            slab = array[k * factors[0] : (k + 1) * factors[0], : height * factors[1], : width * factors[2]]
            finite = np.isfinite(slab)
            means[k] = sums(slab) / factors.prod() if finite.all() else sums(np.where(finite, slab, 0)) / sums(finite)
    return means


def _for_matching(image: Volume) -> tuple[Volume, Volume]:
    steps = COARSE_MM / image.spacing
    shape = np.maximum(np.rint(image.array.shape / steps), 1).astype(int)
    to_own = np.diag([*steps[::-1], 1])
    to_own[:3, 3] = (image.array.shape - (shape - 1) * steps - 1)[::-1] / 2
    grid = Grid(tuple(shape.tolist()), image.ijk_to_ras @ to_own)
    values = resample(image.array, Grid.of(image), grid)
    tissue = values > 0.35
    bias_field = (separable.blur(without_highlights(values) * tissue, 12.0) + 0.02) / (
        separable.blur(tissue, 12.0) + 0.02
    )
    return Volume(without_highlights(values / bias_field), grid.ijk_to_ras), Volume(bias_field, grid.ijk_to_ras)
