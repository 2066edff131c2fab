"""A Slicer scene that was saved with commit 6ba9d5f opens whole."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import slicer

from BrainTumorSegLib import InputError
from BrainTumorSegLib.slicer_module.logic.logic import Logic
from support.mrml import labels_in, masks, scene  # noqa: F401

STORED = Path(__file__).with_name("6ba9d5f")
logic = Logic()


@pytest.fixture
def nodes(scene, tmp_path):  # noqa: F811
    shutil.unpack_archive(STORED / "scene.mrb", tmp_path, "zip")
    scene.SetURL(str(next(tmp_path.rglob("*.mrml"))))
    assert scene.Import()
    return {name: slicer.util.getNode(name) for name in ("result", "edited", "t1c", "flair")}


def test_a_result_keeps_its_labels_its_record_and_its_scans(nodes, tmp_path):
    """The batch's case a was made from the same scans."""
    labels = np.asarray(nibabel.load(STORED / "batch" / "a.nii.gz").dataobj).T
    made = json.loads((STORED / "batch" / "a.nii.gz.provenance.json").read_text())
    record = logic.record(nodes["result"])
    assert (record.method, list(record.preparation)) == ("cascade", made["preparation"])
    assert record.volumes_ml["whole"] == pytest.approx(np.count_nonzero(labels) * 0.008)
    assert record.inputs.scans == {"t1c": nodes["t1c"], "flair": nodes["flair"]}
    logic.export(nodes["result"], tmp_path / "exported.nii.gz")
    assert np.array_equal(np.asarray(nibabel.load(tmp_path / "exported.nii.gz").dataobj).T, labels)


def test_an_edit_and_the_users_segment_are_still_protected(nodes):
    with pytest.raises(InputError, match="edited"):
        logic.segment(flair=nodes["flair"], method="cascade", output=nodes["edited"])
    segments = masks(nodes["edited"], nodes["flair"])
    assert segments["whole tumour"][40:43, 60:63, 50:53].all()
    assert segments["resection cavity"].sum() == 8
    assert logic.segment(flair=nodes["flair"], method="cascade", output=nodes["result"]) is nodes["result"]


def test_a_waiting_stroke_is_followed(nodes):
    stroke = np.s_[41, 60:63, 21]
    assert (labels_in(nodes["result"], nodes["t1c"])[stroke] == 2).all()
    assert (labels_in(logic.refine(nodes["result"]), nodes["t1c"])[stroke] == 0).all()


def test_measuring_again_reuses_the_saved_table_and_lines(nodes):
    def counts():
        return [len(slicer.util.getNodesByClass(f"vtkMRML{kind}Node")) for kind in ("Table", "MarkupsLine")]

    before = counts()
    logic.measure(nodes["result"])
    assert counts() == before == [1, 4]


def test_a_case_of_the_training_set_is_not_added_twice(nodes, tmp_path):
    folder = shutil.copytree(STORED / "training-set", tmp_path / "training-set")
    [case] = folder.iterdir()
    assert logic.add_to_training_set(nodes["result"], folder) == case
