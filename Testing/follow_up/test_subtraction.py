"""Candidate lesions and the subtraction, on noisy prepared scans with bright shapes whose places are known."""

from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.follow_up.subtraction import Clue, find_candidates, in_bytes, subtracted
from support.shapes import balls, moved

SIDE_MM = 80
NOTHING, NODULE = balls(side_mm=SIDE_MM), balls((10, (12, -8, 6)), side_mm=SIDE_MM)
VESSEL = balls(((3, 3, 50), (0, 10, 0)), side_mm=SIDE_MM)


def scan(bright, seed, brightness=3):
    noise = np.random.default_rng(seed).normal(0, 0.3, bright.array.shape)
    brain = balls((74, (0, 0, 0)), side_mm=SIDE_MM).array > 0
    return in_bytes(replace(bright, array=noise + brightness * (bright.array > 0)), brain)


def clues(now, before, outlined=NOTHING, known=NOTHING, brightness=3):
    found = find_candidates(Region.ENHANCING, (scan(now, 1, brightness), outlined), (scan(before, 2), known))
    for candidate in found:
        assert candidate.place.position == pytest.approx((12, -8, 6), abs=2)
    return [candidate.clue for candidate in found]


def test_what_has_become_bright_is_a_candidate_unless_it_is_outlined():
    assert clues(NODULE, NOTHING) == [Clue.BRIGHTER]
    assert clues(NODULE, NOTHING, outlined=NODULE) == []


def test_what_is_still_bright_is_a_candidate_only_where_a_lesion_was():
    assert clues(NODULE, NODULE, known=NODULE) == [Clue.KNOWN_LESION]
    assert clues(NODULE, NODULE) == clues(NOTHING, NODULE, known=NODULE) == []


def test_a_vessel_and_a_higher_dose_give_no_candidate():
    assert clues(VESSEL, NOTHING) == clues(NODULE, NODULE, brightness=5) == []


def test_the_subtraction_follows_the_scans_positions():
    earlier = scan(balls((10, (2, -8, 6)), side_mm=SIDE_MM), 2)
    difference = subtracted(scan(NODULE, 1, brightness=5), moved(earlier, shift=(10, 0, 0))).array
    assert difference[NODULE.array > 0].mean() == pytest.approx(2, abs=0.1)
    assert np.nanmean(difference[NODULE.array == 0]) == pytest.approx(0, abs=0.01)
    assert np.isnan(difference[40, 40, :12]).all()
