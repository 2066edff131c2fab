import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core import boxes
from support.random_boxes import random_box, random_points

SHAPE = (9, 12, 7)
NUMBERED = np.arange(1, np.prod(SHAPE) + 1).reshape(SHAPE)


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def test_an_empty_mask_has_no_box():
    assert boxes.around(np.zeros(SHAPE, bool)) is None


def test_a_box_and_its_margin_are_those_of_a_dilated_mask(rng):
    _, mask = random_points(SHAPE, rng)
    box = boxes.around(mask)
    assert [box] == ndimage.find_objects(mask.astype(int))
    assert [boxes.grown(box, 2, SHAPE)] == ndimage.find_objects(ndimage.maximum_filter(mask.astype(int), 5))


def test_a_box_names_the_same_voxels_within_another_and_on_a_finer_grid(rng):
    box = random_box(SHAPE, rng)
    outer = boxes.grown(box, 2, SHAPE)
    assert np.array_equal(NUMBERED[outer][boxes.within(box, outer)], NUMBERED[box])
    assert boxes.shifted(boxes.within(box, outer), outer) == box
    cube = np.ones((3, 3, 3), int)
    assert np.array_equal(np.kron(NUMBERED, cube)[boxes.scaled(box, 3)], np.kron(NUMBERED[box], cube))


def test_a_union_is_the_box_around_both(rng):
    first, second, both = random_box(SHAPE, rng), random_box(SHAPE, rng), np.zeros(SHAPE, bool)
    both[first] = both[second] = True
    assert boxes.union(first, second) == ndimage.find_objects(both.astype(int))[0]


def test_padding_is_numpys(rng):
    box, margin = random_box(SHAPE, rng), int(rng.integers(12))
    expected = np.pad(NUMBERED, margin)[tuple(slice(part.start, part.stop + 2 * margin) for part in box)]
    assert np.array_equal(boxes.padded(NUMBERED, box, margin), expected)


def test_points_pick_what_their_mask_would(rng):
    points, mask = random_points(SHAPE, rng)
    assert np.array_equal(points.pick(NUMBERED[points.box]), NUMBERED[mask])
    assert np.array_equal(points.coordinates(), np.nonzero(mask))
    assert np.array_equal(points[np.arange(0, len(points), 2)].pick(NUMBERED[points.box]), NUMBERED[mask][::2])
    for margin in (0, 1, 9):
        padded = boxes.padded(NUMBERED, points.box, margin)
        assert np.array_equal(padded.take(points.indices_with_margin(margin)), NUMBERED[mask])


def test_the_occupied_box_is_of_any_values_and_never_empty(rng):
    _, mask = random_points(SHAPE, rng)
    assert [boxes.occupied(np.where(mask, np.nan, 0), 1)] == ndimage.find_objects(ndimage.maximum_filter(1 * mask, 3))
    assert boxes.shape_of(boxes.occupied(np.zeros(SHAPE))) == (1, 1, 1)


def test_the_neighbours_of_a_flat_index_share_a_side_with_it():
    cross = ndimage.generate_binary_structure(3, 1)
    found = NUMBERED.take(np.ravel_multi_index((4, 5, 3), SHAPE) + boxes.neighbours(SHAPE))
    assert found[0] == NUMBERED[4, 5, 3]
    assert sorted(found.ravel()) == NUMBERED[3:6, 4:7, 2:5][cross].tolist()
