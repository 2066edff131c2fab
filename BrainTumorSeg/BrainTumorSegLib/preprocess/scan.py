"""A scan on its way through registration: of a bounded size, in one axis order and on one intensity scale."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import separable
from ..core.volume import Volume
from .foreground import Foreground, remove_dim_rim, with_holes_filled, without_gaps
from .grid import Grid, anatomical_axes, resample, resample_mask
from .normalisation import no_contrast_error, quantiles

BRIGHTEST = 1.5
"""Times ordinary tissue. Fat, fluid and enhancement are cut off here, or they would outweigh the brain's contrast."""

SMOOTH_MM = 3.5

_FINEST_MM = 1.3  # voxels are merged as long as they stay under this
_BIAS_FIELD_MM = 24


@dataclass(frozen=True, eq=False)
class HeadScan:
    """
    Attributes
    ----------
    image
        float32, about 0 in air and 1 in ordinary tissue.
    coverage
        From 0 to 1: where the scan has data, and not a constant background. Of a stripped scan it is the brain's mask.
    bias_field
        At 4 mm, the brightness of tissue over several centimetres.
    coarse, smooth
        The image over its `bias_field` and cut off at `BRIGHTEST`: at 2 mm, and blurred by `SMOOTH_MM` at 4 mm.
    name
        What messages call it, such as "the FLAIR (flair.nii)".
    """

    image: Volume
    coverage: Volume
    bias_field: Volume
    coarse: Volume
    smooth: Volume
    is_stripped_brain: bool
    name: str

    @classmethod
    def of(cls, foreground: Foreground, name: str) -> "HeadScan":
        mask = with_holes_filled(foreground.mask) if foreground.is_stripped_brain else foreground.mask
        image, shown = standard(foreground.scan), standard(replace(foreground.scan, array=mask))
        values, mask = image.array, shown.array > 0.5
        if foreground.is_stripped_brain and image.spacing.max() < _FINEST_MM:
            remove_dim_rim([values], [foreground], mask)
        sample = values[::2, ::3, ::3][mask[::2, ::3, ::3]]
        sample = sample[np.isfinite(sample)]
        dark, bright = quantiles(sample, (0.005, 0.98)) if len(sample) else (0, 0)
        if bright <= dark:
            raise no_contrast_error(name)
        values -= dark
        values /= np.median(sample[sample > dark + 0.15 * (bright - dark)]) - dark
        grid = _coarse_grid(image)
        coverage = Volume(with_holes_filled(resample_mask(mask, Grid.of(image), grid)), grid.ijk_to_ras)
        if (missing := ~np.isfinite(values)).any():  # those within the head are filled in, and the others are air
            missing &= with_holes_filled(mask)
        values[~mask] = 0
        values[missing] = np.nan
        image = replace(image, array=without_gaps(values.clip(-0.2, out=values), mask, 1))
        coarse = resample(image.array, Grid.of(image), grid)
        field = _bias_field(halved(Volume(coarse.clip(0, BRIGHTEST), grid.ijk_to_ras)))
        even = Volume((coarse / separable.enlarge(field.array, 2)).clip(0, BRIGHTEST), grid.ijk_to_ras)
        coverage = replace(image, array=mask) if foreground.is_stripped_brain else coverage
        return cls(image, coverage, field, even, blurred(halved(even), SMOOTH_MM), foreground.is_stripped_brain, name)

    def moved(self, transform: np.ndarray) -> "HeadScan":
        volumes = {name: each for name, each in vars(self).items() if isinstance(each, Volume)}
        moved = {name: replace(each, ijk_to_ras=transform @ each.ijk_to_ras) for name, each in volumes.items()}
        return replace(self, **moved)  # type: ignore[arg-type]


def blurred(volume: Volume, sigma_mm: float) -> Volume:
    """A Gaussian that does not darken the edges of the field of view."""
    sigmas = sigma_mm / volume.spacing
    matrices = [separable.gaussian_matrix(*along) for along in zip(volume.array.shape, sigmas, strict=True)]
    return replace(volume, array=separable.apply(volume.array, [m / m.sum(axis=1, keepdims=True) for m in matrices]))


def halved(volume: Volume) -> Volume:
    """The means of blocks of 2 x 2 x 2 voxels. Every side must be even."""
    return Volume(separable.halve(volume.array) / 8, Grid.of(volume).halved().ijk_to_ras)


def standard(scan: Volume) -> Volume:
    """A float32 copy, indexed [superior, posterior, left] so that how a file stores its voxels makes no difference."""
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
    merged = _block_means(array, factors) if factors.max() > 1 else array
    return Volume(np.array(merged.transpose(order), np.float32, order="C"), to_ras[:, [*order[::-1], 3]], scan.name)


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


def _coarse_grid(image: Volume) -> Grid:
    """Voxels of about 2 mm over the same field of view, an even number along each axis."""
    shape = 2 * np.maximum(np.rint(image.spacing * image.array.shape / 4), 1).astype(int)
    steps = (image.array.shape / shape)[::-1]
    to_own = np.diag([*steps, 1])
    to_own[:3, 3] = (steps - 1) / 2
    return Grid(tuple(shape.tolist()), image.ijk_to_ras @ to_own)


def _bias_field(image: Volume) -> Volume:
    tissue, sigma = image.array > 0.35, _BIAS_FIELD_MM / 4
    return replace(
        image, array=(separable.blur(image.array * tissue, sigma) + 0.02) / (separable.blur(tissue, sigma) + 0.02)
    )
