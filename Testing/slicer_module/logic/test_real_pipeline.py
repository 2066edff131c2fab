"""The Logic with the shipped models."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.io.cases import find_case, load_study
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.slicer_module.logic.inputs import read_study
from support.desktop import settle
from support.mrml import add_scan, labels_in, load_volume

CASE = "BraTS-GLI-00000-000"


def test_the_guides_example_runs(entry, tmp_path, monkeypatch, capsys):
    guide = (Path(entry.__file__).parents[1] / "docs" / "slicer.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", guide, re.S)[1], names)
    settle()
    assert slicer.util.arrayFromVolume(names["labelmap"]).any()
    assert capsys.readouterr().out.endswith(f"{names['labelmap'].GetName()}\n")
    assert slicer.util.arrayFromVolume(load_volume(tmp_path / "tumour.nii.gz")).max() == 4


def test_a_refusal_by_the_pipeline_reaches_the_caller(entry):
    with pytest.raises(InputError, match="flat"):
        entry.BrainTumorSegLogic().segment(t2=add_scan("flat", np.ones((40, 40, 40), np.int16)))


def test_the_scene_and_the_file_reader_give_the_same_study(scene, real_case):
    case = real_case(CASE)
    from_scene = read_study({sequence: load_volume(path) for sequence, path in find_case(case).scans.items()})
    for sequence, scan in load_study(case).scans.items():
        assert np.array_equal(from_scene.scans[sequence].array, scan.array)
        assert np.array_equal(from_scene.scans[sequence].ijk_to_ras, scan.ijk_to_ras)


@pytest.mark.parametrize("method", list(METHODS))
def test_logic_and_command_line_give_identical_labels(entry, real_case, tmp_path, method):
    case, written = real_case(CASE), tmp_path / "labels.nii.gz"
    command = [sys.executable, "-m", "BrainTumorSegLib", "segment", case, "-o", written, "--method", method]
    subprocess.run(command, check=True, cwd=Path(entry.__file__).parent)
    scans = {sequence: load_volume(path) for sequence, path in find_case(case).scans.items()}
    labels = labels_in(entry.BrainTumorSegLogic().segment(**scans, method=method), scans["t1c"])
    assert labels.any()
    assert np.array_equal(labels, slicer.util.arrayFromVolume(load_volume(written)))
