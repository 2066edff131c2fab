from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from BrainTumorSegLib.cli import corrector, main
from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region, Tissue
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.separable import blur
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.corrections import refine, training
from BrainTumorSegLib.corrections.corrector import Corrector
from BrainTumorSegLib.methods.protocol import Prediction
from BrainTumorSegLib.pipeline import load_model
from support.mistakes import relabelled, stroke_in
from support.tiny_cases import taken_as_prepared, tiny_case, tiny_example, tiny_study, write_case


def by_brightness(brain, *_, **__):
    """Stands for either half of the ensemble: tumour is what differs from zero, and all of it is edema."""
    whole = blur(np.abs(next(iter(brain.images.values()))) > 1.5, 1)
    box = boxes.around(whole > 0.3)
    return box, np.array([whole[box], 0.3 * whole[box], 0.1 * whole[box]])


@pytest.fixture(autouse=True)
def quick_halves(monkeypatch):
    monkeypatch.setattr(training.unet, "probabilities", by_brightness)
    monkeypatch.setattr(training.cascade, "probabilities", by_brightness)
    monkeypatch.setattr(training, "ROUNDS", (1, 1))


@pytest.mark.parametrize("seed", [0, 1, 11])
def test_the_flipped_heads_probabilities_come_back_to_where_the_tumour_is(seed):
    brain = tiny_example(0)[0].only(["t2"])
    _, (flipped, upright) = training.held_out_probabilities(
        brain, "case", load_model("ensemble", None), np.random.default_rng(seed)
    )
    assert upright.max() > 0.9
    np.testing.assert_allclose(flipped, upright, atol=1e-5)


def test_the_command_trains_a_corrector_that_carries_a_stroke_in_an_unseen_case(tmp_path):
    for seed in range(4):
        write_case(tmp_path / "cases" / f"case{seed}", *tiny_study(seed))
    with taken_as_prepared():
        assert main(["corrector", str(tmp_path / "cases"), "-o", str(tmp_path / "corrector")]) == 0
    brain, tissues = tiny_example(100)
    box, probabilities = by_brightness(brain)
    prediction = Prediction(box, tissues[box], dict(zip(ALL_REGIONS, probabilities, strict=True)))
    memory, truth = training.memory_and_tissues(brain, prediction)[0], Volume(tissues, np.eye(4))
    rim = tissues == Tissue.ENHANCING
    flawed, strokes = relabelled(truth, rim, Tissue.EDEMA), stroke_in(rim, truth, Tissue.ENHANCING)
    result = refine(memory, flawed, strokes, Corrector.load(tmp_path / "corrector"))
    assert np.count_nonzero(result.array != tissues) < 0.4 * rim.sum()


def test_the_fold_that_is_held_out_does_not_reach_the_corrector(tmp_path, monkeypatch):
    for seed in range(4):
        write_case(tmp_path / "cases" / f"case{seed}", *tiny_study(seed))
    fit = mock.Mock()
    monkeypatch.setattr(corrector, "fit_corrector", fit)
    with taken_as_prepared():
        assert main(["corrector", str(tmp_path / "cases"), "--hold-out", "2", "-o", str(tmp_path / "out")]) == 0
    assert [case.name for case in fit.call_args.args[0]] == ["case1", "case3"]


def test_cases_that_tell_only_the_whole_tumour_are_refused(tmp_path):
    cases = [replace(tiny_case(tmp_path, seed), regions=(Region.WHOLE,)) for seed in range(2)]
    with pytest.raises(InputError, match="edema, core and enhancing"):
        training.fit_corrector(cases, load_model("ensemble", None), seed=0, progress=silent)
