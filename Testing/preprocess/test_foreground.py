import numpy as np
import pytest

from BrainTumorSegLib.preprocess.foreground import with_holes_filled
from BrainTumorSegLib.preprocess.grid import Grid, resample_mask


@pytest.mark.parametrize("shape", [(5, 6, 7), (255, 4, 3), (3, 256, 4), (4, 3, 300)])
def test_a_hole_is_what_has_mask_on_all_six_sides(shape):
    mask = np.random.default_rng(0).random(shape) < 0.4
    expected = np.ones(shape, bool)
    for axis in range(3):
        before = mask.cumsum(axis)
        expected &= (before > 0) & (mask.sum(axis, keepdims=True) - before + mask > 0)
    assert np.array_equal(with_holes_filled(mask), expected)


@pytest.mark.parametrize("shift", [2, 2.3])
def test_a_resampled_mask_is_boolean_whether_it_is_copied_or_interpolated(shift):
    mask, moved = np.random.default_rng(0).random((4, 5, 9)) < 0.5, np.eye(4)
    moved[0, 3] = shift
    result = resample_mask(mask, Grid(mask.shape, np.eye(4)), Grid((4, 5, 6), moved))
    assert result.dtype == bool
    assert np.array_equal(result, mask[..., 2:8])
