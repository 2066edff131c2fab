import json

import nibabel
import numpy as np
import pytest
from PIL import Image

from BrainTumorSegLib.cli import demo, main
from BrainTumorSegLib.core.errors import InputError


def test_the_demo_segments_the_phantom_well_beside_an_earlier_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "braintumorseg-demo").mkdir()
    assert main(["demo"]) == 0
    folder = tmp_path / "braintumorseg-demo-2"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["braintumorseg-demo", folder.name]
    assert folder.name in capsys.readouterr().out

    scores = json.loads((folder / "scores.json").read_text())
    assert all(scores[region]["dice"] > 0.75 for region in ("whole", "core", "enhancing"))
    files = (folder / "tumour.nii.gz", folder / "case" / "phantom_seg.nii.gz")
    found, true = (np.asarray(nibabel.load(path).dataobj) > 0 for path in files)
    assert scores["whole"]["dice"] == pytest.approx(2 * (found & true).sum() / (found.sum() + true.sum()))
    with Image.open(folder / "overlay.png") as picture:
        assert np.count_nonzero(np.ptp(np.array(picture), axis=-1)) > 10_000


def test_the_demo_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "overlay.png").write_text("mine")
    assert main(["demo", "-o", str(tmp_path)]) == 2
    assert "overlay.png exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failed_demo_leaves_nothing(tmp_path, monkeypatch):
    def refuse(folder):
        assert len(list(folder.iterdir())) == 5
        raise InputError("refused")

    monkeypatch.setattr(demo, "load_study", refuse)
    assert main(["demo", "-o", str(tmp_path / "new")]) == 2
    assert not list(tmp_path.iterdir())
