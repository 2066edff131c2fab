"""Simulated resections: that their labels say what their scans show, and that training takes them."""

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import load_model
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.training import resection
from BrainTumorSegLib.training.resection import resect
from support.tiny_cases import LOOKS, brief_training, distance, layers, taken_as_prepared, tiny_study, write_case

SHAPE = (64, 80, 96)
FLUID = (-5, -5, 7, -4)


@pytest.fixture(scope="module")
def case():
    """A layered tumour on one side, and a ventricle in the middle."""
    mask = distance(SHAPE, (31.5, 39.5, 47.5), (31, 39, 47)) < 1
    tissues = layers(distance(SHAPE, (34, 40, 24), (18, 20, 16))) * mask
    looks = LOOKS[tissues]
    looks[distance(SHAPE, (30, 40, 47.5), (10, 20, 7)) < 1] = FLUID
    images = (np.moveaxis(looks, -1, 0) + np.random.default_rng(0).normal(0, 0.3, (4, *SHAPE))) * mask
    return Brain(dict(zip(ALL_SEQUENCES, images.astype(np.float32), strict=True)), mask), tissues


@pytest.mark.parametrize("seed", range(12))
def test_the_cavity_is_no_tumour_and_only_what_is_labelled_so_takes_up_contrast(case, seed):
    brain, tissues = case
    before = brain.images[MriSequence.T1C].copy(), tissues.copy()
    after = resect(brain, tissues, np.random.default_rng(seed))
    np.testing.assert_equal((brain.images[MriSequence.T1C], tissues), before)

    assert (after.cavity & Region.CORE.mask(tissues)).sum() > 0.3 * Region.CORE.mask(tissues).sum()
    assert not after.tissues[after.cavity | ~brain.mask].any()
    uptake = after.brain.images[MriSequence.T1C] - after.brain.images[MriSequence.T1]
    assert np.median(uptake[ndimage.binary_erosion(after.cavity, iterations=2)]) < 0.3
    if (enhancing := after.tissues == Tissue.ENHANCING).any():
        assert np.median(uptake[enhancing]) > 0.7


def test_some_resections_leave_no_enhancing_tumour_and_some_hold_blood(case):
    results = [resect(*case, np.random.default_rng(seed)) for seed in range(30)]
    complete = [not Region.ENHANCING.mask(result.tissues).any() for result in results]
    with_blood = [(result.brain.images[MriSequence.T1][result.cavity] > 1.5).mean() > 0.05 for result in results]
    assert 0 < sum(complete) < 10
    assert 0 < sum(with_blood) < 20


def train(folder, model, *options):
    for seed in range(3):
        if not (folder / f"case{seed}").exists():
            write_case(folder / f"case{seed}", *tiny_study(seed))
    with taken_as_prepared(), brief_training():
        return main(["train", str(folder), "--method", "cascade", "--labels", "brats2021", "-o", str(model), *options])


def test_the_option_changes_the_model_but_not_its_count_of_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(resection, "_SMALLEST_CORE_MM3", 200)
    assert train(tmp_path / "site", tmp_path / "plain.npz") == 0
    assert train(tmp_path / "site", tmp_path / "resected.npz", "--resections") == 0
    plain, resected = (load_model(None, tmp_path / name) for name in ("plain.npz", "resected.npz"))
    assert plain.training["cases"] == resected.training["cases"] == 3
    assert any(not np.array_equal(values, resected.fitted.arrays[name]) for name, values in plain.fitted.arrays.items())


def test_the_option_is_refused_if_no_case_has_a_core_to_remove(tmp_path, capsys):
    assert train(tmp_path / "site", tmp_path / "model.npz", "--resections") != 0
    assert "A resection is simulated in a case with" in capsys.readouterr().err
    assert not (tmp_path / "model.npz").exists()
