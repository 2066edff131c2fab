from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.preprocess.normalisation import LIMIT
from BrainTumorSegLib.training import augmentation
from support.tiny_cases import tiny_truth

FIRST, SECOND = tiny_truth(0), tiny_truth(1)


def separation(example, sequence, region):
    """How well a scan's brightness tells a region from the rest of the brain: 1/2 for not at all."""
    mask = example.brain.mask
    return roc_auc_score(example.truth[region][mask] > 0.5, example.brain.images[sequence][mask])


def test_a_healed_brain_shows_no_tumour_and_is_otherwise_unchanged():
    healed = augmentation.healed(FIRST)
    was_tumour = FIRST.truth[0] > 0
    assert healed.truth[:, was_tumour].max() < 0.1
    assert healed.truth.max() < 0.5
    assert FIRST.brain.images["flair"][was_tumour].mean() > 3
    assert abs(healed.brain.images["flair"][was_tumour].mean()) < 0.2
    mirror = was_tumour[..., ::-1]
    assert np.abs(healed.brain.images["flair"] - FIRST.brain.images["flair"])[mirror].mean() < 0.2


def test_an_unenhanced_tumour_keeps_its_core_and_loses_its_uptake():
    plain = augmentation.unenhanced(FIRST)
    assert np.array_equal(plain.truth[:2], FIRST.truth[:2])
    assert not plain.truth[2].any()
    assert plain.brain.images["t1c"][FIRST.truth[2] > 0].max() < 2
    assert np.array_equal(plain.brain.images["t2"], FIRST.brain.images["t2"])


@pytest.mark.parametrize("seed", range(6))
def test_a_graft_brings_its_labels_along(seed):
    result = augmentation.grafted(augmentation.healed(FIRST), SECOND, np.random.default_rng(seed))
    assert 0.03 < result.truth[0].sum() / SECOND.truth[0].sum() < 1.7
    assert separation(result, "flair", 0) > 0.98
    assert separation(result, "t1c", 2) > 0.98


def test_a_graft_is_known_in_a_host_whose_own_label_is_not():
    host = replace(FIRST, unknown=np.ones_like(FIRST.truth) - FIRST.truth)
    result = augmentation.grafted(host, SECOND, np.random.default_rng(0))
    grafted = result.truth[0] - FIRST.truth[0] > 0.9
    assert result.unknown[:, grafted].max() < 0.1
    assert np.array_equal(result.unknown[:, result.brain.images["t2"] == 0], host.unknown[:, ~FIRST.brain.mask])


def test_an_evenly_enhancing_mass_is_its_core_and_bright_throughout():
    mass = augmentation.as_enhancing_mass(FIRST, evenly=True)
    assert np.array_equal(mass.truth, FIRST.truth[[1, 1, 1]])
    assert mass.brain.images["t1c"][FIRST.truth[1] > 0].min() > 3


def test_rescanning_changes_the_scans_and_leaves_the_tumour_where_it_was():
    results = [augmentation.rescanned(FIRST, np.random.default_rng(seed)) for seed in range(8)]
    assert all(np.array_equal(result.truth, FIRST.truth) for result in results)
    assert all(np.abs(result.brain.images["t2"] - FIRST.brain.images["t2"]).mean() > 0.03 for result in results)
    assert min(separation(result, "flair", 0) for result in results) > 0.9


def test_every_variation_is_a_valid_example_and_spares_its_sources():
    case, donor = (SimpleNamespace(sequences=ALL_SEQUENCES, example=lambda _, e=e: e) for e in (FIRST, SECOND))
    subsets = set()
    for seed in range(60):
        result = augmentation.augmented(case, donor, 1, np.random.default_rng(seed))
        subsets.add(result.brain.sequences)
        assert np.all(np.diff([np.ones_like(result.truth[0]), *result.truth, 0 * result.truth[0]], axis=0) < 1e-5)
        assert not result.truth[:, ~result.brain.mask].any()
        for image in result.brain.images.values():
            assert image.dtype == np.float32
            assert np.abs(image).max() <= LIMIT
            assert not image[~result.brain.mask].any()
    assert ALL_SEQUENCES in subsets
    assert () not in subsets
    assert len(subsets) > 8
    for used, fresh in ((FIRST, tiny_truth(0)), (SECOND, tiny_truth(1))):
        assert np.array_equal(used.truth, fresh.truth)
        assert all(np.array_equal(used.brain.images[name], fresh.brain.images[name]) for name in ALL_SEQUENCES)
