"""All superpixels at once must give what libraries give for each alone."""

import numpy as np
import pytest
from mahotas.features.texture import haralick_features
from scipy import ndimage, stats
from skimage import feature, filters

from BrainTumorSegLib.methods.superpixel_svm.features import (
    FEATURE_NAMES,
    HARALICK,
    PixelPairs,
    curvature,
    gradient,
    otsu_thresholds,
    superpixel_features,
)
from BrainTumorSegLib.methods.superpixel_svm.superpixels import Superpixels, slic0

THRESHOLDS = np.array([80.0, 110.0, 140.0, 170.0])
ANGLES = np.radians([0, 45, 90, 135])


@pytest.fixture(params=range(3))
def a_slice(request):
    """Texture up to three borders of the image, and background along the fourth."""
    rng = np.random.default_rng(request.param)
    grey = (128 + 150 * ndimage.gaussian_filter(rng.normal(size=(45, 38)), 1)).clip(10, 255).astype(np.float32)
    grey[:14] = 0
    return grey, slic0(grey, 9)


def masks_of(superpixels):
    return [superpixels.labels == label for label in range(1, superpixels.count + 1)]


def named_features(grey, superpixels, levels=(16,)):
    return dict(zip(FEATURE_NAMES, superpixel_features(grey, superpixels, THRESHOLDS, levels).T, strict=True))


def matrix_by_scikit_image(image, mask, levels):
    steps = np.where(mask, np.floor(image * levels).clip(0, levels - 1), levels).astype(np.uint8)
    return feature.graycomatrix(steps, [1], ANGLES, levels + 1, symmetric=True)[:levels, :levels].sum(axis=(2, 3))


def test_there_are_69_distinct_features():
    assert len(set(FEATURE_NAMES)) == len(FEATURE_NAMES) == 69


def test_superpixels_cover_the_brain_and_leave_out_the_background(a_slice):
    grey, superpixels = a_slice
    assert np.mean(superpixels.labels[grey > 0] > 0) > 0.99
    assert not superpixels.labels[grey == 0].any()
    assert all(mask.any() for mask in masks_of(superpixels))


@pytest.mark.parametrize("side", [5, 12])
def test_superpixels_have_the_size_asked_for_and_follow_an_edge(side):
    disc = np.hypot(*(np.indices((72, 60)) - 31.3)) < 19
    superpixels = slic0(np.where(disc, 170, 90).astype(np.float32), side)
    assert superpixels.sizes.mean() == pytest.approx(side**2, rel=0.2)
    assert np.mean(superpixels.painted(superpixels.means(disc) > 0.5) != disc) < 0.005


def test_first_order_features_equal_numpy_and_scipy(a_slice):
    grey, superpixels = a_slice
    features = named_features(grey, superpixels)
    for index, mask in enumerate(masks_of(superpixels)):
        values = grey[mask].astype(float)
        shares = np.histogram(values, 64, (0, 256))[0] / len(values)
        expected = {
            "energy": values @ values,
            "entropy": stats.entropy(shares, base=2),
            "uniformity": shares @ shares,
            "mean": values.mean(),
            "root mean square": np.sqrt(np.mean(values**2)),
            "variance": values.var(),
            "standard deviation": values.std(),
            "mean absolute deviation": np.abs(values - values.mean()).mean(),
            "skewness": stats.skew(values),
            "kurtosis": stats.kurtosis(values, fisher=False),
            "minimum": values.min(),
            "10th percentile": np.percentile(values, 10),
            "median": np.median(values),
            "90th percentile": np.percentile(values, 90),
            "maximum": values.max(),
            "range": np.ptp(values),
            "interquartile range": stats.iqr(values),
        }
        assert {name: features[name][index] for name in FEATURE_NAMES[:17]} == pytest.approx(expected, 1e-4, 1e-5)


@pytest.mark.parametrize("levels", [8, 64])
def test_cooccurrence_matrices_equal_scikit_image(a_slice, levels):
    grey, superpixels = a_slice
    matrices = PixelPairs.within(superpixels).matrices(grey / 255, levels)
    expected = [matrix_by_scikit_image(grey / 255, mask, levels) for mask in masks_of(superpixels)]
    np.testing.assert_array_equal(matrices, expected)


def test_a_superpixel_as_wide_as_the_slice_pairs_no_pixels_across_the_border():
    image = np.random.default_rng(0).random((5, 4))
    matrices = PixelPairs.within(Superpixels(np.ones((5, 4), int))).matrices(image, 8)
    np.testing.assert_array_equal(matrices[0], matrix_by_scikit_image(image, True, 8))


def test_texture_features_equal_mahotas_on_all_three_maps(a_slice):
    grey, superpixels = a_slice
    features = named_features(grey, superpixels, levels=(8, 32))
    maps = {"grey": grey / 255, "gradient": gradient(grey) / 63.75, "curvature": curvature(grey) / 2 + 0.5}
    for kind, image in maps.items():
        ours = np.column_stack([features[f"{kind} {name}"] for name in HARALICK])
        for row, mask in zip(ours, masks_of(superpixels), strict=True):
            matrices = [matrix_by_scikit_image(image, mask, levels).astype(np.int32) for levels in (8, 32)]
            expected = [haralick_features([matrix], use_x_minus_y_variance=True)[0] for matrix in matrices]
            np.testing.assert_allclose(row, np.mean(expected, axis=0), rtol=1e-3, atol=2e-3)


def test_gradient_and_curvature_use_the_operators_of_scikit_image(a_slice):
    grey, superpixels = a_slice
    np.testing.assert_allclose(gradient(grey), filters.roberts(grey), atol=1e-3)
    y, x = (filters.prewitt(grey.astype(float), axis=axis) / 2 for axis in (0, 1))
    yy, xy, xx = (filters.prewitt(slope, axis=axis) / 2 for slope, axis in ((y, 0), (y, 1), (x, 1)))
    expected = ((xx * y**2 - 2 * xy * x * y + yy * x**2) / (x**2 + y**2 + 1e-12) ** 1.5).clip(-1, 1)
    means = [expected[mask].mean() for mask in masks_of(superpixels)]
    np.testing.assert_allclose(named_features(grey, superpixels)["curvature"], means, atol=1e-3)


def test_the_contours_of_a_cone_bend_by_one_over_their_radius():
    radius = np.hypot(*(np.indices((61, 61)) - 30))
    ring = (radius > 8) & (radius < 25)
    np.testing.assert_allclose(curvature(3 * radius)[ring], 1 / radius[ring], rtol=0.03)


def test_fractal_features_equal_plain_box_counting(a_slice):
    grey, superpixels = a_slice
    features = named_features(grey, superpixels)
    for number, threshold in enumerate(THRESHOLDS, 1):
        channel = grey >= threshold
        edge = channel & ~ndimage.binary_erosion(channel, border_value=1)
        for index, mask in enumerate(masks_of(superpixels)):
            points = np.argwhere(edge & mask)
            boxes = [max(len(np.unique(points // side, axis=0)), 1) for side in (1, 2, 4)]
            brightness = grey[channel & mask].mean() if channel[mask].any() else 0
            expected = [channel[mask].mean(), brightness, -np.polyfit(np.log([1, 2, 4]), np.log(boxes), 1)[0]]
            ours = [features[f"channel {number} {name}"][index] for name in ("area", "brightness", "dimension")]
            assert ours == pytest.approx(expected, 1e-4, 1e-5)


def test_otsu_thresholds_part_five_tissues():
    tissues = np.repeat(np.arange(5), 4000)
    grey = np.random.default_rng(0).normal(30 + 45 * tissues, 4)
    np.testing.assert_array_equal(np.digitize(grey, otsu_thresholds(grey)), tissues)


def test_flat_and_single_pixel_superpixels_have_finite_features():
    grey = np.full((6, 6), 100.1, np.float32)
    labels = np.ones((6, 6), int)
    labels[2, 2] = 2
    assert np.isfinite(superpixel_features(grey, Superpixels(labels), otsu_thresholds(grey), (8,))).all()
