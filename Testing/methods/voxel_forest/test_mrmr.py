from functools import cache

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from BrainTumorSegLib.methods.voxel_forest.training import BINS, discretised, mutual_information, rank_features


@pytest.mark.parametrize("seed", range(5))
def test_mutual_information_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(16, size=500)
    second = (first // 4 * rng.integers(2, size=500) * (seed > 0)).astype(np.uint8)
    assert mutual_information(first, second) == pytest.approx(mutual_info_score(first, second), abs=1e-12)


def test_bins_hold_equal_counts():
    assert np.bincount(discretised(np.random.default_rng(0).lognormal(size=20 * BINS))).tolist() == [20] * BINS


@pytest.mark.parametrize("seed", range(3))
def test_each_choice_is_the_best_by_the_definition(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(600, 7)) @ rng.normal(size=(7, 7))
    classes = np.digitize(samples[:, :3].sum(axis=1), [-2, 2])
    columns = [*map(discretised, samples.T), classes]
    shared = cache(lambda a, b: mutual_info_score(columns[a], columns[b]))
    ranking = rank_features(samples, classes)
    assert sorted(ranking) == list(range(7))
    for place, chosen in enumerate(ranking):
        merits = {a: shared(a, -1) - np.mean([shared(a, b) for b in ranking[:place]] or 0) for a in ranking[place:]}
        assert chosen == max(merits, key=merits.get)


def test_a_copy_of_the_best_feature_comes_last():
    strong, weak, noise = np.random.default_rng(0).normal(size=(3, 3000))
    samples = np.transpose([noise, strong, strong, weak])
    assert rank_features(samples, (2 * strong + weak > 0).astype(int)) == [1, 3, 0, 2]
