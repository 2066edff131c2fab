import numpy as np
import pytest

from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.measure.change import Growth, Trend, compare, growth_map
from BrainTumorSegLib.measure.measurements import measure
from support.shapes import balls, grid, moved, with_ellipsoid

STILL = np.eye(4)
HERE, THERE, ASIDE = (0, 0, 0), (32, 0, 0), (0, -32, 0)


def enhancing_change(before, now, transform=STILL):
    return compare(measure(before), measure(now), transform).lesions[Region.ENHANCING]


def courses(change):
    return [(match.course, len(match.before), len(match.now)) for match in change.matches]


def test_the_same_labels_in_another_position_have_not_changed():
    before = balls((24, HERE), (12, THERE), (4, (0, 17, 0)))
    now = moved(before, (0, 0, 70), (40, 10, -30))
    change = enhancing_change(before, now, now.ijk_to_ras @ np.linalg.inv(before.ijk_to_ras))
    assert courses(change) == [("matched", 1, 1)] * 3
    assert (change.targets.product_mm2.percent, change.targets.volume_ml.percent) == pytest.approx((0, 0), abs=1e-3)
    assert {match.course for match in enhancing_change(before, now).matches} == {"new", "gone"}


def test_lesions_merge_split_appear_and_go():
    apart = balls((14, (-10, 0, 0)), (12, (10, 0, 0)), (11, ASIDE))
    joined = balls((30, HERE), (16, THERE))
    assert courses(enhancing_change(apart, joined)) == [("merged", 2, 1), ("new", 0, 1), ("gone", 1, 0)]
    assert courses(enhancing_change(joined, apart)) == [("split", 1, 2), ("gone", 1, 0), ("new", 0, 1)]


def test_a_small_lesion_that_has_shifted_is_not_new():
    assert courses(enhancing_change(balls((4, HERE)), balls((4, (7, 0, 0))))) == [("matched", 1, 1)]
    assert len(enhancing_change(balls((4, HERE)), balls((4, (12, 0, 0)))).matches) == 2


@pytest.mark.parametrize(
    ("diameter", "product", "volume"), [(36, 25, 40), (31, None, None), (23, None, None), (18, -50, -65), (7, -50, -65)]
)
def test_thresholds_follow_the_targets(diameter, product, volume):
    change = enhancing_change(balls((30, HERE)), balls((diameter, HERE), (13, THERE)))
    assert (change.product_threshold, change.volume_threshold) == (product, volume)
    assert change.targets.volume_ml.percent == pytest.approx(100 * ((diameter / 30) ** 3 - 1), abs=3)
    assert [match.newly_measurable for match in change.matches] == [False, True]


def test_the_minor_thresholds_are_not_for_enhancing_tumour():
    change = compare(measure(balls((30, HERE))), measure(balls((23, HERE))), STILL).lesions[Region.WHOLE]
    assert (change.product_threshold, change.volume_threshold) == (-25, -40)


def test_only_the_volume_is_judged_of_what_was_not_measurable():
    change = enhancing_change(balls((5, HERE)), balls((20, HERE)))
    assert (change.product_threshold, change.volume_threshold) == (None, 40)
    assert change.matches[0].newly_measurable


@pytest.mark.parametrize(("now", "crossed"), [(0.42, 40), (0.419, None), (0.105, -65), (0.106, None)])
def test_a_threshold_counts_from_exactly_its_value(now, crossed):
    assert Trend(0.3, now).crossed((40, -65)) == crossed


def test_diameters_cross_no_threshold_unless_the_volume_bears_them_out():
    change = enhancing_change(balls((20, HERE)), with_ellipsoid(grid(), (26, 26, 12)))
    assert change.targets.product_mm2.percent > 50
    assert change.thresholds == []


def test_only_regions_that_both_visits_tell_are_compared():
    before = measure(with_ellipsoid(grid(), 20, tissue=Tissue.EDEMA), (Region.WHOLE,))
    change = compare(before, measure(balls((20, HERE))), STILL)
    assert list(change.volumes_ml) == list(change.lesions) == [change.region] == [Region.WHOLE]


def test_the_growth_map_of_a_shifted_ball_on_another_grid():
    before = with_ellipsoid(grid((1.2, 0.9, 1.5), (10, 20, 30)), 30, (-15, 0, 0))
    now = balls((30, (10, 0, 0)))
    transform = np.eye(4)
    transform[0, 3] = 15
    growth = growth_map(before, now, Region.ENHANCING, transform).array
    ball, lens = np.pi / 6 * 30**3, np.pi / 12 * (60 + 10) * (30 - 10) ** 2
    assert np.bincount(growth.ravel())[1:] == pytest.approx([ball - lens, lens, ball - lens], rel=0.03)
    assert np.nonzero(growth == Growth.SHRUNK)[2].mean() < np.nonzero(growth == Growth.GROWN)[2].mean()
