import numpy as np
import pytest

from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.wavelet_forest import features
from BrainTumorSegLib.preprocess.normalisation import MATCH_POINTS, match_histogram, quantiles
from support.plain_wavelet import plain_features
from support.random_boxes import random_points

pytestmark = pytest.mark.filterwarnings("ignore:Level value of 2 is too high")


@pytest.fixture(scope="module", params=[(24, 101, 18), (99, 13, 22), (10, 16, 102)], ids=str)
def scans_and_features(request):
    """One axis is longer than the wavelet reaches."""
    rng = np.random.default_rng(0)
    scans = {sequence: rng.normal(1, 2, request.param).astype(np.float32) for sequence in ALL_SEQUENCES}
    return scans, plain_features(scans)


def test_the_groups_hold_75_features():
    assert [len(names) for names in features.GROUPS.values()] == [4, 3, 36, 32]


@pytest.mark.parametrize("seed", [None, 0, 1, 2, 3])
def test_the_features_equal_the_plain_ones_in_any_box(scans_and_features, seed, monkeypatch):
    monkeypatch.setattr(features, "_MEDIANS_AT_ONCE", 500)
    scans, plain = scans_and_features
    mask = np.ones(scans["t1"].shape, bool)
    points, mask = (Points.of(mask), mask) if seed is None else random_points(mask.shape, np.random.default_rng(seed))
    fast = features.usman_features(scans, points)
    assert tuple(fast) == features.NAMES
    assert set(fast) == set(plain)
    for name, values in fast.items():
        np.testing.assert_allclose(values, plain[name][mask], atol=1e-5, err_msg=name)


def test_the_hybrids_features_are_the_plain_ones_and_cost_no_others(scans_and_features, monkeypatch):
    for costly in ("wavelet_texture", "_cube_extremes", "_medians"):
        monkeypatch.delattr(features, costly)
    scans, plain = scans_and_features
    fast = features.usman_features(scans, Points.of(np.ones(scans["t1"].shape, bool)), features.HYBRID_NAMES)
    assert len(fast) == 4 + 3 + 16
    for name, values in fast.items():
        np.testing.assert_allclose(values, plain[name].ravel(), atol=1e-5, err_msg=name)


@pytest.mark.parametrize("seed", range(5))
def test_histogram_matching_interpolates_between_landmarks_and_goes_straight_on_beyond(seed):
    rng = np.random.default_rng(seed)
    image, other = rng.normal(0, 2, 5000).astype(np.float32), rng.gamma(2, size=5000)
    own, reference = quantiles(image, MATCH_POINTS), quantiles(other, MATCH_POINTS)
    np.testing.assert_array_equal(own, np.quantile(image, MATCH_POINTS, method="nearest"))
    beyond = (image - image.clip(own[0], own[-1])) * np.ptp(reference) / np.ptp(own)
    expected = np.interp(image, own, reference) + beyond
    np.testing.assert_allclose(match_histogram(image, own, reference), expected, atol=2e-3)


def test_repeated_landmarks_keep_the_order_of_the_grey_levels():
    levels = np.arange(-12, 13, dtype=np.float32)
    matched = match_histogram(levels, np.array([-2, -2, -1, 0, 0, 0, 1], np.float32), np.linspace(-3, 3, 7))
    assert np.all(np.diff(matched) > 0)
