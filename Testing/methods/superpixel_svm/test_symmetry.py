import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.methods.superpixel_svm.slices import Midline, asymmetric_cells, tumour_indices


def symmetric_slice(seed, shape=(240, 240)):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    rows, columns = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
    return ((128 + 150 * (texture + texture[:, ::-1])) * (np.hypot(rows / 80, columns / 60) < 1)).astype(np.float32)


@pytest.mark.parametrize(("degrees", "shift"), [(0, 0), (7, 0), (-11, 3), (4, -2)])
def test_a_turned_and_shifted_brain_is_put_upright(degrees, shift):
    upright = np.array([symmetric_slice(seed, (180, 148)) for seed in range(2)])
    turned = ndimage.rotate(np.roll(upright, shift, axis=2), degrees, axes=(1, 2), reshape=False, order=1)
    midline = Midline.of(turned)
    assert (np.degrees(midline.angle), midline.shift) == pytest.approx((degrees, shift))
    assert np.corrcoef(midline.corrected(turned[0])[30:210, 46:194].ravel(), upright[0].ravel())[0, 1] > 0.98


def test_asymmetric_cells_are_those_that_numpy_finds_poorly_correlated():
    rng = np.random.default_rng(0)
    half = rng.normal(100, 10, (240, 120))
    image = np.hstack([half, half[:, ::-1] + rng.normal(0, 7, half.shape)])
    cells = [np.s_[row : row + 15, column : column + 15] for row in range(0, 240, 15) for column in range(0, 120, 15)]
    expected = [np.corrcoef(image[cell].ravel(), image[:, ::-1][cell].ravel())[0, 1] < 0.81 for cell in cells]
    assert 20 < sum(expected) < 108
    assert asymmetric_cells(image).ravel().tolist() == expected


def test_a_symmetric_slice_has_no_suspect_area():
    assert tumour_indices(symmetric_slice(0)).tolist() == [0, 0]


def test_the_indices_of_a_lesion_two_cells_by_three():
    image = symmetric_slice(0)
    image[90:135, 135:165] = np.random.default_rng(0).normal(200, 10, (45, 30))
    assert tumour_indices(image) == pytest.approx([6 / 256, (45 * 30 - 43 * 28) / (45 * 30)])
