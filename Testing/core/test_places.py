import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.places import Place
from BrainTumorSegLib.core.volume import Volume
from support.results import result_of

CENTRE = np.array([-31.0, 12.0, 40.0])


def grid(shape, steps):
    """Empty labels around the centre, and each voxel's distance from it."""
    to_ras = np.eye(4)
    to_ras[:3, :3], to_ras[:3, 3] = steps, CENTRE - steps @ ((np.array(shape[::-1]) - 1) / 2)
    at = np.moveaxis(np.indices(shape)[::-1], 0, -1) @ steps.T + to_ras[:3, 3]
    return Volume(np.zeros(shape, np.uint8), to_ras), np.linalg.norm(at - CENTRE, axis=-1)


def ball(radius):
    empty, distance = grid((15, 15, 15), np.diag([-1.0, -1, 1]))
    return Place.of(Volume(np.select([distance < radius / 2, distance < radius], [3, 2]), empty.ijk_to_ras), "left")


def test_it_tells_where_it_is_and_survives_json():
    place = ball(7)
    assert place.description == "1.4 mL, left, enhancing, at R -31 A 12 S 40 mm"
    assert Place.from_dict(json.loads(json.dumps(asdict(place)))) == place
    with pytest.raises(ValueError, match="damaged"):
        Place.from_dict(asdict(place) | {"voxels": "AAAA"})


@pytest.mark.parametrize("seed", range(4))
def test_it_is_added_where_it_lies_on_any_grid(seed):
    rng, place = np.random.default_rng(seed), ball(7)
    empty, distance = grid((30, 40, 44), Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.6, 1.5, 3))
    added = place.added_to(empty)
    assert np.all(added.array[distance < 2.5] == 3)
    assert np.all(added.array[distance < 6])
    assert not added.array[distance > 8].any()
    assert (place.is_outlined_in(empty), place.is_outlined_in(added)) == (False, True)


def test_it_takes_no_voxel_out_of_a_region():
    labels, distance = grid((21, 21, 21), np.eye(3))
    labels.array[:] = 1
    np.testing.assert_array_equal(ball(7).added_to(labels).array, np.where(distance < 3.5, 3, 1))


def test_it_is_not_lost_between_thick_slices():
    assert ball(2).added_to(grid((4, 21, 21), np.diag([1.0, 1, 8]))[0]).array.any()


def test_the_warning_that_nothing_is_outlined_ends_with_an_outline():
    doubts = (Notice(Code.ONLY_CANDIDATES), "Another.")
    empty, filled = (Volume(np.full((2, 2, 2), value, np.uint8), np.eye(4)) for value in (0, 3))
    assert [result_of(tissues, doubts=doubts).doubts for tissues in (empty, filled)] == [doubts, ("Another.",)]
