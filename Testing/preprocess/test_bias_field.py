"""The bias correction removes a known field, and does not take a tumour for one."""

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import MriSequence, find_case, read_labels, read_study
from BrainTumorSegLib.preprocess.bias_field import correct_bias_field
from BrainTumorSegLib.preprocess.normalisation import interior_points, local_means
from support.tiny_cases import distance

SHAPE = (128, 160, 128)
MASK = distance(SHAPE, (64, 80, 64), (60, 76, 60)) < 1
FLAIR = MriSequence.FLAIR


def log_field_found(image, mask, sequence, left_out=None):
    """The logarithm of the field that is removed, at the brain's interior points, and those points."""
    points = interior_points(mask)
    chosen = points if left_out is None else points[~left_out.take(points)]
    values, expected = local_means(image, chosen), np.ones(len(chosen), np.float32)
    # What is removed from two images that differ by 1 everywhere differs by the gain.
    plain, raised = (
        correct_bias_field(image + np.float32(by), sequence, points=chosen, values=values, expected=expected)[0]
        for by in (0, 1000)
    )
    return -np.log((raised - plain).take(points) / 1000), points


def flair(seed):
    """Two tissues in a fine pattern, and scattered fluid that is as dark as in a usual FLAIR."""
    rng = np.random.default_rng(seed)
    tissue, fluid = (ndimage.gaussian_filter(rng.normal(size=SHAPE).astype(np.float32), 2.5) for _ in range(2))
    image = np.where(fluid > np.quantile(fluid, 0.93), 42, np.where(tissue > 0, 105, 95))
    return (image + rng.normal(0, 3, SHAPE)).astype(np.float32)


def known_log_field(seed, spread):
    z, y, x = (2 * at / side - 1 for at, side in zip(np.indices(SHAPE, sparse=True), SHAPE, strict=True))
    a, b, c, d, e = np.random.default_rng(seed).normal(size=5)
    field = a * z + b * y + c * x + d * (x * x + y * y) + e * y * z
    return (field * spread / field[MASK].std()).astype(np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_field_is_found_beside_a_large_diffuse_tumour(seed):
    tumour = ndimage.gaussian_filter((distance(SHAPE, (70, 55, 40), (36, 42, 30)) < 1).astype(np.float32), 4)
    field = known_log_field(seed, 0.12)
    found, points = log_field_found(flair(seed) * (1 + 0.25 * tumour) * np.exp(field), MASK, FLAIR)
    assert (tumour.take(points) > 0.5).mean() > 0.15
    assert (found - field.take(points)).std() < 0.03


def test_an_even_scan_is_left_even():
    assert log_field_found(flair(0), MASK, FLAIR)[0].std() < 0.01


@pytest.mark.parametrize("name", ["BraTS-SSA-00115-000", "BraTS-SSA-00116-000", "BraTS-GLI-00116-000"])
def test_a_real_field_is_the_same_with_and_without_the_labelled_tumour(name, real_case):
    case = find_case(real_case(name))
    image, tumour = read_study(case).scans[FLAIR].array.astype(np.float32), read_labels(case.labels).tissues.array > 0
    without, points = log_field_found(image, image > 0, FLAIR, left_out=ndimage.binary_dilation(tumour, iterations=4))
    difference = log_field_found(image, image > 0, FLAIR)[0] - without
    inside = tumour.take(points)
    contrast = np.log(np.median(image[tumour]) / np.median(image.take(points[~inside])))
    assert abs(difference[inside].mean() - difference[~inside].mean()) < 0.1 * contrast
