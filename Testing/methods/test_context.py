from itertools import product

import numpy as np
import pytest
from scipy.special import logit

from BrainTumorSegLib.methods.features.context import enclosure, lesion, opposite, surroundings
from BrainTumorSegLib.methods.features.points import Points
from support.random_boxes import assert_same_features, gaussian, random_points, random_prior
from support.tiny_cases import distance

SHAPE = (7, 12, 20)
FACES_AND_CORNERS = [*np.eye(3, dtype=int), *((1, *signs) for signs in product((-1, 1), repeat=2))]


def test_surroundings_equal_the_plain_ones():
    rng = np.random.default_rng(0)
    prior, chosen, plain = random_prior(SHAPE, rng), rng.random(SHAPE) < 0.5, {}
    for region, probability in zip(("whole", "core", "enhancing"), prior, strict=True):
        near, far = (np.sqrt(gaussian(probability, sigma)) for sigma in (1, 3))
        plain |= {region: probability, f"{region} logit": logit(probability.clip(4e-5))}
        plain |= {f"{region} blur 1": near, f"{region} blur 3": far}
        plain[f"{region} against peak"] = near / (near[chosen].max() + 0.05)
    assert_same_features(surroundings(prior, Points.of(chosen), (1, 3)), plain, chosen)


@pytest.mark.parametrize("doublings", [1, 3, 4])
def test_rays_meet_what_a_walk_along_them_meets(doublings):
    rng = np.random.default_rng(doublings)
    probability, chosen = rng.random(SHAPE, np.float32) ** 8, rng.random(SHAPE) < 0.3
    length = 2**doublings
    padded, starts = np.pad(probability, length), np.indices(SHAPE) + length

    def walk(direction):
        return np.max([padded[*(starts + np.reshape(direction, (3, 1, 1, 1)) * step)] for step in range(length)], 0)

    lines = np.array([[walk(axis), walk(np.negative(axis))] for axis in FACES_AND_CORNERS])
    plain = {
        "x rays mean": lines.mean(axis=(0, 1)),
        "x rays least": lines.min(axis=(0, 1)),
        "x rays between": lines.min(axis=1).mean(axis=0),
        "x rays most between": lines.min(axis=1).max(axis=0),
    }
    assert_same_features(enclosure("x", probability, Points.of(chosen), doublings), plain, chosen, atol=1 / 255)


def test_only_the_inside_of_a_shell_is_enclosed():
    depth = distance((21, 21, 21), (10, 10, 10), (6, 6, 6))
    inside, outside = depth < 0.6, depth > 1.2
    shell = ((depth > 0.65) & (depth < 1)).astype(np.float32)
    assert enclosure("x", shell, Points.of(inside), 4)["x rays least"] == pytest.approx(1)
    assert not enclosure("x", shell, Points.of(outside), 4)["x rays most between"].any()


@pytest.mark.parametrize("voxel_mm", [2, 4])
def test_each_lesion_is_weighed_against_the_largest(voxel_mm):
    main, stray = np.zeros((2, *SHAPE), bool)
    main[1:6, 1:9, 1:11], stray[1:3, 1:6, 14:19] = True, True
    prior = np.array([0.9 * main + 0.5 * stray, 0.5 * main, 0.3 * main], np.float32)
    main_ml, stray_ml, enhancing_ml = np.array([400 * 0.9, 50 * 0.5, 400 * 0.3]) * voxel_mm**3 / 1000
    plain = {
        "lesion share": (main * main_ml + stray * stray_ml) / (main_ml + 1),
        "near main lesion": np.sqrt(gaussian(0.9 * main, 8 / voxel_mm)),
        "enhancing share": np.sqrt(enhancing_ml / (main_ml + stray_ml + 1)),
    }
    everywhere = np.ones(SHAPE, bool)
    assert_same_features(lesion(prior, Points.of(everywhere), voxel_mm), plain, everywhere)
    nothing = dict.fromkeys(plain, 0)
    assert_same_features(lesion(0 * prior, Points.of(everywhere), voxel_mm), nothing, everywhere)


@pytest.mark.parametrize("seed", range(3))
def test_the_opposite_is_across_the_midline_of_the_grid_and_not_of_the_box(seed):
    rng = np.random.default_rng(seed)
    whole, (points, chosen) = random_prior(SHAPE, rng)[0], random_points(SHAPE, rng)
    assert_same_features(opposite(whole, points), {"whole opposite": np.flip(gaussian(whole, 1.5), 2)}, chosen)
