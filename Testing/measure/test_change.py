import numpy as np
import pytest

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.measure.change import Growth, Trend, growth_map, track_lesions
from BrainTumorSegLib.measure.measurements import measure
from support.shapes import balls, grid, moved, with_ellipsoid

STILL = np.eye(4)
HERE, THERE, ASIDE = (0, 0, 0), (32, 0, 0), (0, -32, 0)


def parts_of_tracks(before, now, transform=STILL):
    """For each track, the number of its lesions at the two visits."""
    *_, tracks = track_lesions([measure(each).lesions for each in (before, now)], [transform, STILL])
    return sorted(tuple(map(len, track.lesions)) for track in tracks)


def test_the_same_labels_in_another_position_are_the_same_lesions():
    before = balls((24, HERE), (12, THERE), (7, (0, 19, 0)))
    now = moved(before, (0, 0, 70), (40, 10, -30))
    assert parts_of_tracks(before, now, now.ijk_to_ras @ np.linalg.inv(before.ijk_to_ras)) == [(1, 1)] * 3
    assert parts_of_tracks(before, now) == [(0, 1)] * 3 + [(1, 0)] * 3


def test_lesions_merge_split_appear_and_go():
    apart = balls((14, (-10, 0, 0)), (12, (10, 0, 0)), (11, ASIDE))
    joined = balls((30, HERE), (16, THERE))
    assert parts_of_tracks(apart, joined) == [(0, 1), (1, 0), (2, 1)]
    assert parts_of_tracks(joined, apart) == [(0, 1), (1, 0), (1, 2)]


def test_a_small_lesion_that_has_shifted_is_not_new():
    assert parts_of_tracks(balls((4, HERE)), balls((4, (7, 0, 0)))) == [(1, 1)]
    assert parts_of_tracks(balls((4, HERE)), balls((4, (12, 0, 0)))) == [(0, 1), (1, 0)]


@pytest.mark.parametrize(("now", "reached"), [(0.42, [40]), (0.419, []), (0.105, [-65]), (0.106, [])])
def test_a_threshold_counts_from_exactly_its_value(now, reached):
    assert list(filter(Trend(0.3, now).reaches, (40, -65))) == reached


def test_the_growth_map_of_a_shifted_ball_on_another_grid():
    before = with_ellipsoid(grid((1.2, 0.9, 1.5), (10, 20, 30)), 30, (-15, 0, 0))
    now = balls((30, (10, 0, 0)))
    transform = np.eye(4)
    transform[0, 3] = 15
    growth = growth_map(before, now, Region.ENHANCING, transform).array
    ball, lens = np.pi / 6 * 30**3, np.pi / 12 * (60 + 10) * (30 - 10) ** 2
    assert np.bincount(growth.ravel())[1:] == pytest.approx([ball - lens, lens, ball - lens], rel=0.03)
    assert np.nonzero(growth == Growth.SHRUNK)[2].mean() < np.nonzero(growth == Growth.GROWN)[2].mean()
