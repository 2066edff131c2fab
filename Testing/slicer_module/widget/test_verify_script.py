"""The script that users of desktop Slicer check their installation with."""

import runpy
from pathlib import Path

import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError

SCRIPT = Path(__file__).resolve().parents[3] / "scripts" / "verify_in_slicer.py"


@pytest.fixture
def exit_status(scene, open_panel, desktop, monkeypatch):
    scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")

    def verify():
        monkeypatch.setattr(
            slicer.util, "getModuleWidget", {"BrainTumorSeg": open_panel(), "SegmentEditor": desktop}.get
        )
        with pytest.raises(SystemExit) as caught:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return caught.value.code

    return verify


def test_it_passes_with_the_shipped_models(exit_status, capsys):
    assert exit_status() == 0, capsys.readouterr()
    assert capsys.readouterr().out.count("ok: ") == 11


def test_it_fails_and_says_why_if_nothing_is_segmented(exit_status, segmenter, capsys):
    segmenter.error = InputError("The model is damaged.")
    assert exit_status() == 1
    assert "The model is damaged." in capsys.readouterr().err
