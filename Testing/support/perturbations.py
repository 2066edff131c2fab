"""A skull-stripped study as other tools or another scanner would have given it. The head stays the same."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from BrainTumorSegLib.core import boxes, separable
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from support.clinical import Protocol, make_clinical, rigid


def cropped(study, margin=14):
    """Without most of the background, which only takes time."""
    box = boxes.grown(boxes.around(outline(study).array), margin, study.reference.array.shape)
    shift = rigid((0, 0, 0), [part.start for part in box[::-1]])
    return _each(study, lambda scan: Volume(scan.array[box], scan.ijk_to_ras @ shift, scan.name))


def outline(study):
    return replace(
        study.reference, array=np.any([scan.array != 0 for scan in study.scans.values()], axis=0), name="mask"
    )


def resampled(scan, degrees=(0, 0, 0), shift=(0, 0, 0), interpolator=sitk.sitkLinear):
    """The content turned about the middle and shifted within its grid, by a rotation vector and voxels in i, j, k."""
    matrix = rigid(degrees, shift, np.array(scan.array.shape[::-1]) / 2)
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    image = sitk.GetImageFromArray(scan.array.astype(np.float32))
    return replace(scan, array=sitk.GetArrayFromImage(sitk.Resample(image, transform, interpolator)))


def shifted(study, rng):
    return _each(study, lambda scan: resampled(scan, shift=(0.5, 0.5, 0.5)))


def turned(study, rng):
    degrees = 8 * _direction(rng)
    return _each(study, lambda scan: resampled(scan, degrees))


def shifted_cubically(study, rng):
    def spline(scan):
        array = scan.array.astype(np.float32)
        for axis, length in enumerate(array.shape):
            matrix = ndimage.shift(np.eye(length, dtype=np.float32), (0.4, 0), order=3, mode="nearest")
            array = separable.along(array, matrix, axis)
        return replace(scan, array=array)

    return _each(study, spline)


def on_faint_background(study, rng):
    return _each(study, lambda scan: replace(scan, array=scan.array + 0.01 * _noise(scan, rng)))


def noisy(study, rng):
    """Rician noise of 5% of the brain's median, in the background too."""

    def with_noise(scan):
        sigma = np.float32(0.05 * np.median(scan.array[scan.array > 0]))
        return replace(scan, array=np.hypot(scan.array + sigma * _noise(scan, rng), sigma * _noise(scan, rng)))

    return _each(study, with_noise)


def biased(study, rng):
    """A gain that rises by 60% over 15 cm, in another direction for each scan."""

    def with_field(scan):
        slopes = np.log(1.6) / 150 * _direction(rng)
        places = np.indices(scan.array.shape, np.float32, sparse=True)
        return replace(
            scan, array=scan.array * np.exp(sum(float(by) * at for by, at in zip(slopes, places, strict=True)))
        )

    return _each(study, with_field)


def with_own_mask(study, rng, margin_mm=0):
    mask = outline(study)
    if margin_mm:
        ball = np.linalg.norm(np.indices((2 * abs(margin_mm) + 1,) * 3) - abs(margin_mm), axis=0) <= abs(margin_mm)
        grow = ndimage.binary_dilation if margin_mm > 0 else ndimage.binary_erosion
        mask = replace(mask, array=grow(mask.array, ball))
    return Study(study.scans, replace(mask, array=mask.array.astype(np.uint8)))


def thick_sliced(study, rng):
    """All scans but the reference are moved by 3 degrees and 2 mm, and have axial slices of 5 mm."""

    def thick(scan):
        if scan is study.reference:
            return scan
        array = resampled(scan, 3 * _direction(rng), 2 * _direction(rng)).array
        slabs = array[: len(array) // 5 * 5].reshape(-1, 5, *array.shape[1:]).mean(axis=1)
        return Volume(slabs, scan.ijk_to_ras @ rigid((0, 0, 0), (0, 0, 2)) @ np.diag([1, 1, 5, 1]), scan.name)

    return _each(study, thick)


def with_skull(study, rng):
    """A generated head around the brain, tilted by up to 5 degrees about each axis, with a scanner's noise."""
    protocols = dict.fromkeys(study.scans, Protocol())
    return make_clinical(study, rng.integers(2**31), protocols, tilt=5, motion=(0, 0), bias=0).study


def with_fluid(study, share=1 / 3):
    """With fluid painted into the middle of the brain and into a cyst, until it fills a share of the brain."""
    brain, t2 = outline(study).array, study.scans["t2"].array
    points = np.argwhere(brain[::4, ::4, ::4]) * 4
    centre, spread = points.mean(axis=0), points.std(axis=0)
    places = np.indices(brain.shape, np.float32, sparse=True)
    ventricles, cyst = (
        size * np.sqrt(sum(((at - c) / s) ** 2 for at, c, s in zip(places, middle, spread, strict=True)))
        for middle, size in ((centre, 1), (centre + spread * (0.5, -1, -0.8), 2.5))
    )
    distance = np.minimum(ventricles, cyst)
    fluid = brain & (distance < np.quantile(distance[brain], share))
    own_fluid = ndimage.binary_erosion(brain & (t2 >= np.quantile(t2[brain], 0.9)))
    t1 = study.scans["t1"].array
    own_fluid &= t1 <= np.quantile(t1[own_fluid], 0.2)
    rng = np.random.default_rng(0)

    def painted(scan):
        level, tissue = np.median(scan.array[own_fluid]), np.median(scan.array[brain])
        return replace(scan, array=np.where(fluid, np.abs(level + 0.03 * tissue * _noise(scan, rng)), scan.array))

    return _each(study, painted)


def _each(study, change):
    return Study({sequence: change(scan) for sequence, scan in study.scans.items()})


def _noise(scan, rng):
    return rng.standard_normal(scan.array.shape, np.float32)


def _direction(rng):
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)
