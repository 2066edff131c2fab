"""Equalising sharpness, on a texture whose blur is known."""

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core import separable
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.preprocess.sharpness import equalise_sharpness

SHAPE = (64, 72, 60)
INNER = (slice(8, -8),) * 3


def texture(seed):
    noise = np.random.default_rng(seed).standard_normal(SHAPE)
    return np.float32(4 * ndimage.gaussian_filter(noise, 0.8) + 10 * ndimage.gaussian_filter(noise, 2))


def equalised(image):
    return equalise_sharpness(Brain({MriSequence.T1C: image}, np.ones(SHAPE, bool))).images[MriSequence.T1C]


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1, 2)])
def test_most_of_a_blur_is_evened_out(axes):
    sharp = texture(len(axes) + axes[0])
    blurred = ndimage.gaussian_filter(sharp, 0.5, axes=axes)
    before, after = (sharp - blurred)[INNER].std(), (equalised(sharp) - equalised(blurred))[INNER].std()
    assert after < 0.25 * before


def test_an_even_region_keeps_its_value_and_the_background_stays_empty():
    image, mask = texture(0), np.zeros(SHAPE, bool)
    image[20:40, 20:40, 20:40], mask[4:-4, 4:-4, 4:-4] = 3, True
    result = equalise_sharpness(Brain({MriSequence.T2: image * mask}, mask)).images[MriSequence.T2]
    np.testing.assert_allclose(result[24:36, 24:36, 24:36], 3, rtol=1e-5)
    assert not result[~mask].any()


def test_a_scan_without_detail_is_left_as_it_is():
    np.testing.assert_allclose(equalised(np.ones(SHAPE, np.float32)), 1, rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_separable_convolution_equals_scipys(seed):
    rng = np.random.default_rng(seed)
    array = expected = rng.standard_normal(rng.integers(1, 40, 3), np.float32)
    kernels = [np.concatenate([half, [2], half[::-1]]) for half in rng.uniform(-0.2, 1, (3, 3))]
    for axis, kernel in enumerate(kernels):
        expected = ndimage.convolve1d(expected, kernel / kernel.sum(), axis, mode="constant")
    for mask in (np.ones(array.shape, bool), array > 0.9 * array.max()):
        np.testing.assert_allclose(separable.convolve(array, kernels, mask), expected * mask, atol=1e-5)
