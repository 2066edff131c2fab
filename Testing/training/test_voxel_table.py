from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Tissue
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.voxel_forest.training import cross_validated_dice
from BrainTumorSegLib.methods.voxelwise import TissueForest, region_probabilities
from BrainTumorSegLib.training import voxel_table
from BrainTumorSegLib.training.sampling import by_interest, class_balanced
from BrainTumorSegLib.training.voxel_table import VoxelTable, draw_table
from support.tiny_cases import tiny_case


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return [tiny_case(folder, seed) for seed in range(3)]


def source(case):
    brain = case.brain()
    return Points.of(brain.mask), lambda points: {"flair": points.pick(brain.images["flair"])}


def test_samples_drawn_by_interest_stand_for_the_whole():
    rng = np.random.default_rng(0)
    interest, values = rng.lognormal(0, 1, 100_000), rng.random(100_000)
    chosen, stands_for = by_interest(interest, 5000, rng)
    assert len(chosen) == pytest.approx(5000, rel=0.05)
    assert interest[chosen].mean() > 2 * interest.mean()
    assert stands_for @ values[chosen] == pytest.approx(values.sum(), rel=0.08)


def test_classes_are_balanced_as_far_as_they_last():
    classes = np.repeat([0, 2, 4], [1000, 10, 500])
    chosen = class_balanced(classes, 300, np.random.default_rng(0))
    assert np.bincount(classes[np.unique(chosen)]).tolist() == [100, 0, 10, 0, 100]
    assert len(class_balanced(classes[:0], 300, np.random.default_rng(0))) == 0


def test_the_estimated_dice_is_near_that_of_all_voxels(cases):
    table = draw_table(cases, source, seed=0, progress=silent)
    for part in (table, table.thinned(4000)):
        estimates = part.dice(np.array([part.samples[:, 0] > 3] * 3))
        for case, estimate in zip(cases, estimates, strict=True):
            found = case.brain().images["flair"] > 3
            truths = [np.isin(case.tissues(), tissues) for tissues in ([1, 2, 3], [1, 3], [3])]
            exact = [2 * np.sum(found & true) / (found.sum() + true.sum()) for true in truths]
            assert estimate == pytest.approx(exact, abs=0.04)


def test_an_unbalanced_table_holds_the_tissues_in_their_true_shares(cases):
    table = draw_table(cases, source, seed=0, progress=silent, balanced=False)
    true = np.bincount(np.concatenate([case.tissues()[case.brain().mask] for case in cases]))
    assert np.bincount(table.tissues) / len(table.tissues) == pytest.approx(true / true.sum(), abs=0.01)


def test_a_tumour_that_was_not_drawn_from_counts_as_missed(cases):
    table = draw_table(cases, lambda case: None if case is cases[1] else source(case), seed=0, progress=silent)
    assert table.dice(voxel_table.region_masks(table.tissues)) == pytest.approx(np.array([[1] * 3, [0] * 3, [1] * 3]))


def test_the_table_does_not_grow_past_its_budget(cases, monkeypatch):
    monkeypatch.setattr(voxel_table, "MOST_SAMPLES", 1200)
    for repeats in (1, 10):
        table = draw_table(cases * repeats, source, seed=0, progress=silent)
        assert 1100 < len(table.samples) <= 1200
        assert len(set(table.cases)) == 3 * repeats


def test_healthy_cases_alone_are_refused(tmp_path):
    with pytest.raises(InputError, match="check their labels"):
        draw_table([tiny_case(tmp_path, 0, healthy=True)], source, seed=0, progress=silent)


def test_with_its_priors_back_the_forest_gives_bayes_answer():
    tissues = np.tile([Tissue.HEALTHY, Tissue.ENHANCING], 20_000)
    bright = np.random.default_rng(0).random(len(tissues)) < np.where(tissues, 0.8, 0.1)
    cases = np.arange(len(tissues)) // 20_000
    # The tumour is a tenth of a small case and a half of a large one; each case counts alike.
    stands_for = np.where(cases, 1000.0, np.where(tissues, 1, 9))
    table = VoxelTable(("x",), bright[:, None].astype(np.float32), tissues, cases, stands_for, np.ones((2, 3)))
    forest = TissueForest.from_arrays(table.fit_forest(seed=0, n_estimators=5).to_arrays())
    answer = forest.probabilities(np.array([[0], [1]], np.float32))
    expected = np.array([0.3 * 0.2 / (0.3 * 0.2 + 0.7 * 0.9), 0.3 * 0.8 / (0.3 * 0.8 + 0.7 * 0.1)])
    np.testing.assert_allclose(answer, [1 - expected, [0, 0], [0, 0], expected, [0, 0]], atol=0.015)
    as_drawn = table.fit_forest(seed=0, with_priors=False, n_estimators=5).probabilities(np.array([[0], [1]]))
    np.testing.assert_allclose(as_drawn[Tissue.ENHANCING], [0.2 / (0.2 + 0.9), 0.8 / (0.8 + 0.1)], atol=0.015)


def test_the_regions_add_up_their_tissues():
    assert region_probabilities(np.array([[1], [2], [4], [8], [16]])).ravel().tolist() == [30, 26, 8]


def test_cross_validation_owes_nothing_to_a_voxels_own_fold():
    folds = np.repeat([0, 1], 50)
    table = VoxelTable(("x",), folds[:, None].astype(np.float32), 2 * folds, folds, np.ones(100), np.ones((2, 3)))
    assert cross_validated_dice(
        replace(table, true_sizes=np.array([[0, 0, 0], [50, 0, 0]])), folds, 0
    ) == pytest.approx(4 / 6)  # both whole tumours are wrong
