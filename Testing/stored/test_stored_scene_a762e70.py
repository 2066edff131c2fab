"""A Slicer scene that was saved with commit a762e70 (release 0.2.0) opens whole, through the Logic's own methods."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer

from BrainTumorSegLib import InputError
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.slicer_module.logic import Logic
from support.mrml import labels_in, scene  # noqa: F401

STORED = Path(__file__).with_name("a762e70")
EXPECTED = json.loads((STORED / "expected" / "scene.json").read_text())
AS_SEGMENTED, AFTER_THE_STROKE, AFTER_THE_PLACE = EXPECTED["voxel_counts"]
logic = Logic()


@pytest.fixture
def nodes(scene, tmp_path):  # noqa: F811
    """March's result has a place, two updates and choices. June's is untouched, and checked. October is left out."""
    shutil.unpack_archive(STORED / "scene.mrb", tmp_path, "zip")
    scene.SetURL(str(next(tmp_path.rglob("*.mrml"))))
    assert scene.Import()
    return {name: slicer.util.getNode(name) for name in ("march", "march_t1c", "march_flair", "june", "june_flair")}


def voxel_counts(nodes):
    """How many voxels of March's result have each of the three labels."""
    return np.bincount(labels_in(nodes["march"], nodes["march_t1c"]).ravel())[1:].tolist()


def test_a_result_keeps_its_labels_and_its_record(nodes):
    record = logic.record(nodes["march"])
    assert voxel_counts(nodes) == AFTER_THE_PLACE
    assert record.method == "ensemble"
    assert record.volumes_ml == pytest.approx(EXPECTED["volumes_ml"])
    assert list(record.notes) == ["Suspicious, but not outlined: 0.5 mL, left, enhancing, at R -146 A 136 S 72 mm."]
    assert list(record.doubts) == [
        "The two models disagree on the whole tumour, most in its lateral part, on the right."
    ]
    [note] = logic.record(nodes["june"]).notes
    assert note.startswith("Only the whole tumour is outlined")


def test_the_updates_can_be_undone_and_made_again(nodes):
    result = nodes["march"]
    logic.undo_refine(result)
    assert voxel_counts(nodes) == AFTER_THE_STROKE
    logic.undo_refine(result)
    assert voxel_counts(nodes) == AS_SEGMENTED
    with pytest.raises(InputError, match="undo"):
        logic.undo_refine(result)

    logic.refine(result)
    assert voxel_counts(nodes) == pytest.approx(AFTER_THE_STROKE, rel=0.02)
    [place] = logic.record(result).places
    assert (place.side, place.volume_ml) == ("left", 0.512)
    enhancing_before = voxel_counts(nodes)[2]
    logic.accept(result, place)
    assert voxel_counts(nodes)[2] - enhancing_before == 64


def test_the_users_diameter_and_target_stand(nodes):
    chosen, other = logic.measure(nodes["march"]).lesions
    assert chosen.diameters.by_user
    assert chosen.diameters.lengths_mm[0] == pytest.approx(21.5, abs=0.01)
    assert chosen.target is False
    assert not other.diameters.by_user
    assert len(slicer.util.getNodesByClass("vtkMRMLTableNode")) == 1
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 8


def test_the_visits_are_as_the_user_described_them(nodes):
    visits = logic.visits()
    assert [str(visit.date) for visit in visits] == ["2024-03-01", "2024-06-03", "2024-10-07"]
    assert [visit.outline for visit in visits] == [nodes["march"], nodes["june"], None]
    assert [visit.post_operative for visit in visits] == [False, True, False]
    assert [visit.is_left_out for visit in visits] == [False, False, True]
    assert visits[1].reviewed
    assert visits[0].scans == {"t1c": nodes["march_t1c"], "flair": nodes["march_flair"]}


def test_only_a_changed_or_checked_result_is_protected(nodes):
    with pytest.raises(InputError, match="edited"):
        logic.segment(flair=nodes["march_flair"], output=nodes["march"])
    assert voxel_counts(nodes) == AFTER_THE_PLACE
    with pytest.raises(InputError, match="checked"):
        logic.segment(flair=nodes["june_flair"], output=nodes["june"])
    logic.describe_visit(logic.visits()[1], reviewed=False)
    assert logic.segment(flair=nodes["june_flair"], output=nodes["june"]) is nodes["june"]


@pytest.mark.parametrize("name", ["march", "june"])
def test_an_export_says_whether_it_was_edited(nodes, name, tmp_path, capsys):
    path = logic.export(nodes[name], tmp_path / "exported.nii.gz")
    capsys.readouterr()
    assert main(["report", str(path), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["edited"] is (name == "march")
    assert report["provenance"]["method"] == "ensemble"
