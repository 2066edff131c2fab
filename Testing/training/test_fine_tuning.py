"""The held-back cases and the advice after fine-tuning. The U-Net's own fine-tuning is tested with its training."""

import sys

import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.training.fine_tuning import DEFAULT, NEW, START, FineTuned
from support.tiny_cases import brief_training, taken_as_prepared, tiny_study, write_case


@pytest.fixture
def train(tmp_path):
    def run(count, *options):
        for seed in range(count):
            study, truth = tiny_study(seed)
            write_case(tmp_path / "site" / f"case{seed}", study.only(["t2", "flair"]), truth)
        with brief_training(), taken_as_prepared():
            return main(["train", str(tmp_path / "site"), *options, "-o", str(tmp_path / "site.npz")])

    return run


@pytest.mark.parametrize(
    ("new", "start", "default", "advice"),
    [
        (0.85, 0.8, 0.82, "Use the new model"),
        (0.805, 0.8, 0.7, "Keep the start model"),
        (0.85, 0.8, 0.9, "Keep the shipped default"),
    ],
)
def test_the_new_model_is_advised_only_if_it_clearly_beats_every_other(new, start, default, advice):
    scores = {NEW: new, START: start, DEFAULT: default}
    tuned = FineTuned(None, ("a", "b"), {name: {Region.WHOLE: dice} for name, dice in scores.items()})
    assert tuned.verdict.startswith(advice)
    assert tuned.is_better == advice.startswith("Use")
    assert f"| shipped default | {default:.3f} |" in tuned.table


def test_half_of_the_ensemble_is_tuned_and_scored_beside_its_start_and_the_default(train, capsys):
    assert train(3, "--method", "cascade", "--start-from", "ensemble") == 0
    printed = capsys.readouterr().out
    assert all(f"| {name} | " in printed for name in (NEW, START, DEFAULT))
    assert "on 1 held-back case" in printed


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (2, ["--start-from", "cascade"], "3 cases or more"),
        (3, ["--start-from", "voxel-forest"], "cannot be fine-tuned"),
        (3, ["--start-from", "cascade", "--method", "unet"], "trained for cascade"),
        (3, ["--start-from", "missing.npz"], "does not exist"),
        (3, ["--steps", "5"], "is for the U-Net"),
        (3, ["--method", "unet"], "needs torch"),
    ],
)
def test_what_cannot_be_done_is_refused(count, options, message, train, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert train(count, *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "site.npz").exists()
