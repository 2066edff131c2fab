"""An outline against its guide, on balls. The model's results are given, with the mistakes that a model makes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import Region, Study
from BrainTumorSegLib.core.segmentation import CAVITY, UserSegment
from BrainTumorSegLib.follow_up.steadying import Evidence, steadied
from support.clinical import dice
from support.results import changed, result_of
from support.shapes import balls, moved

HERE, THERE = (-12, 0, 0), (20, 0, 0)
ONLY = (Region.ENHANCING,)


def labels(lesions):
    return balls(*lesions, side_mm=64)


def evidence(true, found, seed, contrast=5):
    tissues = labels(found)
    noise = np.random.default_rng(seed).normal(0, 0.3, tissues.array.shape)
    image = ndimage.gaussian_filter(contrast * np.float32(labels(true).array > 0), 0.7) + noise.astype(np.float32)
    study = Study({"t1c": replace(tissues, array=image)}, replace(tissues, array=np.ones(image.shape, bool)))
    return Evidence(result_of(tissues, ONLY, "cascade"), study, study)


def outcome(before, found_before, now, found_now, guide=None, **scan):
    earlier, later = evidence(before, found_before, 0), evidence(now, found_now, 1, **scan)
    return steadied(later, earlier, labels(before if guide is None else guide), np.eye(4), regions=ONLY)


def overlap(result, lesions):
    return dice(result.tissues.array, labels(lesions).array)


@pytest.mark.parametrize(("diameter", "found"), [(20, 24), (20, 16), (24, 21), (17, 19)])
def test_the_outline_follows_the_scan_and_not_the_models_error(diameter, found):
    result = outcome([(20, HERE)], [(18, HERE)], [(diameter, HERE)], [(found, HERE)])
    assert result.volumes_ml[Region.ENHANCING] == pytest.approx(np.pi / 6 * (diameter / 10) ** 3, rel=0.12)


def test_stronger_enhancement_is_no_growth():
    same = [(20, HERE)]
    assert overlap(outcome(same, same, same, [(23, HERE)], contrast=8), same) > 0.95


@pytest.mark.parametrize("found_before", [[], [(7, THERE)]])
def test_a_known_small_lesion_is_kept_while_it_shows_and_no_longer(found_before):
    small = [(7, THERE)]
    assert overlap(outcome(small, found_before, small, []), small) > 0.85
    assert not outcome(small, found_before, [], []).tissues.array.any()


def test_a_new_lesion_is_taken_from_the_model():
    before, now = [(20, HERE)], [(20, HERE), (8, THERE)]
    result = outcome(before, before, now, now)
    assert result.tissues.array[labels(now[1:]).array > 0].mean() > 0.95 * 3


def test_what_the_model_finds_only_now_in_unchanged_scans_is_a_suspicious_place():
    both = [(20, HERE), (9, THERE)]
    result = outcome(both, both[:1], both, both, guide=both[:1])
    assert overlap(result, both[:1]) > 0.97
    (place,) = result.places
    assert place.position == pytest.approx(THERE, abs=1.5)
    assert not outcome(both, both, both, both, guide=both[:1]).places  # the reviewer has seen that one


def test_a_proposed_cavity_that_steadying_drops_is_not_taken_for_the_users_erasure():
    same = evidence([(20, HERE)], [(20, HERE)], 0)
    cavity = replace(UserSegment.of(CAVITY, labels([(9, THERE)]).array > 0), is_proposed=True)
    operated = replace(same, result=changed(same.result, user_segments=(cavity,), had_proposed_cavity=True))
    assert not steadied(operated, same, same.result.tissues, np.eye(4), regions=ONLY).is_edited


def test_the_guide_is_moved_with_its_scans():
    same, position = [(20, HERE), (7, THERE)], ((5, -8, 20), (30, 4, -9))
    earlier = evidence(same, same[:1], 0)
    study = Study({"t1c": moved(earlier.study.reference, *position)}, moved(earlier.study.brain_mask, *position))
    guide = moved(labels(same), *position)
    earlier = Evidence(replace(earlier.result, tissues=moved(earlier.result.tissues, *position)), study, study)
    back = labels(same).ijk_to_ras @ np.linalg.inv(guide.ijk_to_ras)
    assert overlap(steadied(evidence(same, same[:1], 1), earlier, guide, back, regions=ONLY), same) > 0.97
