"""A small lesion among many, as in multiple sclerosis, is pointed to and not outlined."""

import numpy as np
import pytest

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.notices import Code, has_code
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.methods.postprocess import decide
from support.tiny_cases import distance

SHAPE = (80, 112, 112)
RIGHT, LEFT = 36, 76


def ball(centre, radius):
    return np.float32(distance(SHAPE, centre, (radius,) * 3) < 1)


def decided(sides, radius=9, enhances=False, spot_radius=3.5, regions=ALL_REGIONS):
    """A sure lesion on the right, and five bright spots at each of the sides."""
    lesion = ball((48, 56, RIGHT), radius)
    spots = sum(ball((24, y, x), spot_radius) for x in sides for y in range(24, 100, 16))
    scans = {MriSequence.T1C: 4 * lesion * enhances, MriSequence.FLAIR: 6 * (lesion + spots)}
    probabilities = dict(zip(ALL_REGIONS, (lesion, lesion * enhances, lesion * enhances), strict=True))
    return decide(
        boxes.whole(SHAPE), {region: probabilities[region] for region in regions}, Brain(scans, np.ones(SHAPE, bool))
    )


def test_a_small_lesion_among_plaques_in_both_hemispheres_becomes_a_place():
    result = decided([RIGHT, LEFT])
    assert not result.tissues.any()
    assert len(result.places) == 1
    assert has_code(result.notes, Code.PLAQUES)


@pytest.mark.parametrize(
    "case",
    [
        {"sides": []},
        {"sides": [RIGHT, RIGHT - 14]},
        {"sides": [RIGHT, LEFT], "radius": 15},
        {"sides": [RIGHT, LEFT], "enhances": True},
        {"sides": [RIGHT, LEFT], "enhances": True, "regions": ALL_REGIONS[:1]},
        {"sides": [RIGHT, LEFT], "radius": 14, "spot_radius": 3},
    ],
    ids=[
        "alone",
        "one-sided spots",
        "large",
        "enhancing",
        "enhancing, for a model that cannot tell",
        "far larger than all spots",
    ],
)
def test_any_other_lesion_is_outlined(case):
    result = decided(**case)
    assert result.tissues.any()
    assert not has_code(result.notes, Code.PLAQUES)
