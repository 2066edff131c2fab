"""Following a patient from the panel and the console."""

import datetime

import numpy as np
import pytest
import slicer
from PyQt5 import QtCore, QtTest

from BrainTumorSegLib.core.criteria import Criteria
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.slicer_module.logic import Logic, SceneVisit
from support import pythonqt
from support.desktop import click, is_shown, rows_of, run, settle
from support.mrml import add_dicom_scan, add_scan, affine, labels_in, paint, save_and_reopen, segmentations

logic = Logic()
GRID = affine(scale=(-1, -1, 2))


def nodule(side):
    """It enhances, and holds side * side / 100 mL."""
    labels = np.zeros((9, 40, 40), np.int16)
    labels[2:7, 5 : 5 + side, 5 : 5 + side] = 3
    return labels


def add_visit(name, side, sequences=("t1c", "flair")):
    return {sequence: add_scan(f"{name}_{sequence}", nodule(side), GRID) for sequence in sequences}


def choose(section, row):
    pythonqt.real(section.list.table).cellClicked.emit(row, 0)


def tick(box):
    pythonqt.real(box).click()


def type_into(field, text):
    field = pythonqt.real(field)
    field.selectAll()
    QtTest.QTest.keyClicks(field, text)
    QtTest.QTest.keyClick(field, QtCore.Qt.Key_Return)


def type_date(section, row, text):
    choose(section, row)
    type_into(section.list.date, text)


def pick(combo, text):
    combo = pythonqt.real(combo)
    combo.setCurrentText(text)
    combo.activated.emit(combo.currentIndex())


def volumes(section):
    assert section.followed, section.follow.status.text
    return pytest.approx(section.followed.found.volumes_ml("enhancing"))


@pytest.fixture
def section(panel):
    panel.pages.follow_up.open()
    return panel.follow_up


@pytest.fixture
def three(section):
    visits = [add_visit(name, side) for name, side in (("a", 20), ("b", 12), ("c", 19))]
    settle()
    return visits


def test_one_visit_is_not_followed(section):
    add_visit("a", 20)
    settle()
    assert "two visits or more" in section.follow.obstacle.text


def test_each_visit_is_segmented_and_the_last_is_judged_against_its_nadir(panel, section, three):
    run(section.follow)
    assert volumes(section) == [4, 1.44, 3.61]
    assert "progressive disease (PD) by imaging" in section.headline.text
    assert "since the nadir" in section.findings.text
    assert section.curves.text.count("<img") == 2
    assert (len(rows_of(section.sizes)), rows_of(section.lesions)[0][0]) == (3, "1 (target)")
    for node, scans, side in zip(segmentations(), three, (20, 12, 19), strict=True):
        assert np.array_equal(labels_in(node, scans["t1c"]), nodule(side))
    assert [node.GetDisplayVisibility() for node in segmentations()] == [0, 0, 1]
    run(section.follow)
    assert (len(segmentations()), volumes(section)) == (3, [4, 1.44, 3.61])
    click(section.views.map)
    changed = slicer.util.arrayFromVolume(slicer.util.getNode("*change map"))
    assert sorted(np.unique(changed[changed != 0], return_counts=True)[1]) == [5 * (400 - 361), 5 * 361]
    settle()


def test_the_baseline_is_changed_at_once_and_an_edit_ends_the_answer(panel, section, three, segmenter):
    run(section.follow)
    calls = len(segmenter.calls)
    choose(section, 1)
    tick(section.list.baseline)
    assert [row[1] for row in rows_of(section.sizes)][:2] == ["before the baseline", "baseline"]
    assert len(segmenter.calls) == calls
    edited = panel.review.node
    paint(edited, "BrainTumorSeg_enhancing", three[1]["t1c"], np.s_[2:7, 5:25, 5:25])
    settle()
    assert (section.followed, section.headline.text, is_shown(panel.export.page.row)) == (None, "", False)
    assert not slicer.util.getNodes("Follow-up *")
    assert [row[2] for row in rows_of(section.list.table)] == ["automatic", "checked", "automatic"]
    run(section.follow)
    assert (volumes(section), section.followed.found.baseline) == ([4, 4, 3.61], 1)
    assert np.array_equal(labels_in(edited, three[1]["t1c"]), nodule(20))


def test_criteria_and_clinical_data_change_the_response_at_once_and_are_saved(section, three, segmenter, tmp_path):
    for row, date in reversed(list(enumerate(("2024-01-01", "2024-03-01", "2024-04-15")))):
        type_date(section, next(at for at, each in enumerate(section.list.visits) if each.scans == three[row]), date)
    run(section.follow)
    calls = len(segmenter.calls)

    type_into(section.fields.radiotherapy_end, "2024-02-01")
    assert (section.followed.found.baseline, "(PD) by imaging, preliminary" in section.headline.text) == (1, True)
    pick(section.fields.measure, "products")
    assert "sum of products" in section.findings.text
    choose(section, 2)
    type_into(section.list.steroids, "much")
    assert "number of mg" in section.list.problem.text
    type_into(section.list.steroids, "4")
    pick(section.list.status, "worse")
    assert "overall progressive disease (PD)" in section.headline.text
    pick(section.fields.disease, "enhancing")
    assert len(segmenter.calls) == calls

    save_and_reopen(tmp_path)
    settle()
    assert rows_of(section.list.table)[2][3] == "steroids 4 mg, clinically worse"
    assert section.fields.criteria == Criteria.of("enhancing", "products", "2024-02-01")


def test_what_is_said_of_the_visits_orders_them_and_is_saved(section, three, tmp_path):
    type_date(section, 0, "31.03.2024")
    assert "not a date" in section.list.problem.text
    for row, date in enumerate(("2024-09-01", "2024-01-01", "2024-05-01")):
        type_date(section, row, date)
    theirs = slicer.util.addVolumeFromArray(nodule(15) - (nodule(3) > 0), GRID, "theirs", "vtkMRMLLabelMapVolumeNode")
    choose(section, 0)
    section.list.outline.setCurrentNode(theirs)
    tick(section.list.baseline)
    choose(section, 1)
    tick(section.list.left_out)
    expected = [
        ["b_t1c", "2024-01-01", "checked", "baseline"],
        ["c_t1c", "2024-05-01", "automatic", "left out"],
        ["a_t1c", "2024-09-01", "automatic", ""],
    ]
    assert rows_of(section.list.table) == expected
    save_and_reopen(tmp_path)
    settle()
    assert rows_of(section.list.table) == expected
    run(section.follow)
    assert "Say on the Review page" in section.follow.status.text
    logic.declare(slicer.util.getNode("theirs"), {2: "edema", 3: "enhancing"})
    run(section.follow)
    assert volumes(section) == [2.25 - 0.09, 4]


def test_two_patients_are_followed_only_on_the_users_word(section, tmp_path, monkeypatch):
    def load(patient, date):
        fields = {"PatientID": patient, "PatientName": patient, "StudyDate": date}
        scan = add_dicom_scan(tmp_path / patient, monkeypatch, Volume(nodule(20), GRID), **fields)
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        subject = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), patient)
        hierarchy.CreateItem(hierarchy.CreateStudyItem(subject, date), scan)
        settle()

    load("A", "20240101")
    load("B", "20230101")
    assert [row[1] for row in rows_of(section.list.table)] == ["2023-01-01", "2024-01-01"]
    run(section.follow)
    assert f'tick "{section.one_patient.text}"' in section.follow.status.text
    assert not segmentations()
    tick(section.one_patient)
    run(section.follow)
    assert volumes(section) == [4, 4]
    load("C", "20250101")
    assert (section.one_patient.checked, section.followed) == (False, None)


def test_the_console_compares_on_the_shared_sequences_and_keeps_earlier_results(scene, segmenter):
    first, second = add_visit("a", 20), add_visit("b", 12, ["flair"])
    own = logic.segment(**first)
    followed = logic.follow_patient([own, SceneVisit(second, date=datetime.date(2024, 1, 1))])
    assert (followed.found.sequences, followed.found.regions) == (("flair",), ("whole",))
    assert followed.visits[0].outline is not own
    assert logic.record(followed.visits[0].outline).inputs.reference is first["flair"]
    assert logic.visits()[0].scans == first
    logic.describe_visit(SceneVisit(first, own), reviewed=True)
    assert logic.follow_patient().visits[0].outline is own
    with pytest.raises(InputError, match="edited or checked"):
        logic.segment(**first, output=own)
    with pytest.raises(InputError, match="made from other scans"):
        logic.follow_patient([SceneVisit(first), SceneVisit(second, own)])


def test_an_edit_during_the_follow_up_stops_it_and_is_kept(scene, segmenter):
    first, _ = add_visit("a", 20), add_visit("b", 12)
    own = logic.segment(**first)
    with pytest.raises(InputError, match="changed during the follow-up"):
        logic.follow_patient(progress=lambda *_: paint(own, "BrainTumorSeg_edema", first["t1c"]))
    assert segmentations() == [own]
