import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

from BrainTumorSegLib.core import separable
from support.random_boxes import random_box

pytestmark = pytest.mark.parametrize("seed", range(8))


def an_image(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=rng.integers(1, 20, 3)).astype(np.float32), rng


def test_blur_is_scipys_gaussian_in_any_box(seed):
    image, rng = an_image(seed)
    sigma, box = rng.uniform(0.3, 8), random_box(image.shape, rng)
    expected = ndimage.gaussian_filter(image, sigma, mode="constant", truncate=3)
    np.testing.assert_allclose(separable.blur(image, sigma), expected, atol=1e-5)
    np.testing.assert_allclose(separable.blur(image, sigma, box), expected[box], atol=1e-5)


def test_cube_mean_is_scipys_uniform_filter(seed):
    image, rng = an_image(seed)
    size, box = 2 * seed + 1, random_box(image.shape, rng)
    expected = ndimage.uniform_filter(image, size, mode="constant")
    np.testing.assert_allclose(separable.cube_mean(image, size, box), expected[box], atol=1e-5)


def test_enlarge_is_scipys_linear_zoom(seed):
    image, rng = an_image(seed)
    factor = (1, 2, 4)[seed % 3]
    expected = ndimage.zoom(image, factor, order=1, mode="nearest", grid_mode=True)
    box = random_box(expected.shape, rng)
    np.testing.assert_allclose(separable.enlarge(image, factor), expected, atol=1e-5)
    np.testing.assert_allclose(separable.enlarge(image, factor, box), expected[box], atol=1e-5)


def test_halve_reduces_blocks_of_the_last_three_axes(seed):
    rng = np.random.default_rng(seed)
    stack = rng.integers(100, size=(3, *(2 * rng.integers(1, 6, 3))))
    assert np.array_equal(separable.halve(stack), block_reduce(stack, (1, 2, 2, 2), np.sum))
    assert np.array_equal(separable.halve(stack[0], np.maximum), block_reduce(stack[0], 2, np.max))


@pytest.mark.parametrize("in_slabs", [False, True])
def test_apply_multiplies_each_axis_even_by_matrices_of_zeros(seed, in_slabs, monkeypatch):
    if in_slabs:
        monkeypatch.setattr(separable, "_LARGE", 0)
        monkeypatch.setattr(separable, "_SLAB", 2)
    image, rng = an_image(seed)
    matrices = [rng.normal(size=(rng.integers(1, 25), n)) * (rng.random(n) < 0.6) for n in image.shape]
    matrices[1] *= seed > 0
    expected = np.einsum("kji,ak,bj,ci->abc", image, *matrices, optimize=True)
    np.testing.assert_allclose(separable.apply(image, [m.astype(np.float32) for m in matrices]), expected, atol=1e-3)


def test_interpolation_is_numpys(seed):
    rng = np.random.default_rng(seed)
    values, positions = rng.normal(size=seed + 1), rng.uniform(-2, seed + 3, 30)
    expected = np.interp(positions, np.arange(len(values)), values)
    np.testing.assert_allclose(separable.interpolation_matrix(positions, len(values)) @ values, expected, atol=1e-5)
