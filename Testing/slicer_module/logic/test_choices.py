"""The user's own diameters and targets."""

import numpy as np
import pydicom
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.slicer_module.logic import Logic
from support.mrml import (
    add_dicom_scan,
    add_linear,
    add_scan,
    affine,
    drag,
    paint,
    save_and_reopen,
    segmentations,
    two_nodules,
)

logic = Logic()
ENHANCING = "BrainTumorSeg_enhancing"


def choices(node):
    """Of each enhancing lesion, largest first: its longest diameter if that is the user's, and if it is a target."""
    lesions = logic.measure(node).lesions
    return [(each.diameters.by_user and round(each.diameters.lengths_mm[0], 1), each.target) for each in lesions]


@pytest.fixture
def scan(scene):
    return add_scan("scan", two_nodules(), affine(scale=(-1, 1, 2)))  # which Slicer reverses on loading


@pytest.fixture
def node(segment, scan):
    """The second nodule's longest line is dragged to 21.5 mm, and the first is no target."""
    node = segment(t1c=scan)
    first, _ = logic.measure(node).lesions
    drag("Enhancing 2 longest", 21.5)
    logic.choose(node, first, target=False)
    return node


def test_choices_outlast_an_edit_that_renumbers_the_lesions(node, scan):
    assert choices(node) == [(False, False), (21.5, True)]
    paint(node, ENHANCING, scan, np.s_[7:, 3:37, 40:68])
    assert choices(node) == [(21.5, True), (False, False)]
    assert slicer.util.getNode("Enhancing 1 longest").GetLineLengthWorld() == pytest.approx(21.5)


def test_choices_are_saved_with_the_scene(node, tmp_path):
    logic.measure(node)
    drag("Enhancing 1 longest", 29)  # and not measured since
    save_and_reopen(tmp_path)
    assert choices(segmentations()[0]) == [(29, False), (21.5, True)]


def test_choices_move_with_the_scan(node, scan):
    transform = add_linear(affine((0, 0, 25), shift=(60, 0, 0)))
    for each in (scan, node):
        each.SetAndObserveTransformNodeID(transform.GetID())
    assert choices(node) == [(False, False), (21.5, True)]
    for each in (scan, node):
        each.HardenTransform()
    assert choices(node) == [(False, False), (21.5, True)]


def test_choices_stay_with_their_own_outline_and_can_be_dropped(node, scan, segment):
    logic.measure(node)
    drag("Enhancing 1 longest", 29)
    assert choices(segment(t1c=scan)) == [(False, True), (False, True)]
    assert choices(node) == [(29, False), (21.5, True)]
    for lesion in logic.measure(node).lesions:
        logic.choose(node, lesion, lines=None, target=None)
    assert choices(node) == [(False, True), (False, True)]


def test_a_line_dragged_while_measuring_does_not_jump_back(node):
    job = logic.start_measure(node)
    drag("Enhancing 1 longest", 29)
    job.wait()
    assert slicer.util.getNode("Enhancing 1 longest").GetLineLengthWorld() == pytest.approx(29)
    assert choices(node)[0] == (29, False)


def test_a_result_with_choices_is_replaced_only_on_request(node, scan, segment):
    with pytest.raises(InputError, match="has been edited"):
        segment(t1c=scan, output=node)
    assert choices(segment(t1c=scan, output=node, overwrite=True)) == [(False, True), (False, True)]


def test_the_users_lines_go_into_the_report_and_into_dicom(segment, tmp_path, monkeypatch):
    scan = add_dicom_scan(tmp_path / "9", monkeypatch, Volume(two_nodules(), affine(scale=(-1, -1, 2))))
    scan.SetAndObserveTransformNodeID(add_linear(affine(shift=(70, 0, 0))).GetID())
    node = segment(t1c=scan)
    logic.measure(node)
    drag("Enhancing 2 longest", 21.5)
    assert "21.5" in logic.report(node, tmp_path / "report.html").read_text(encoding="utf-8")
    file = pydicom.dcmread(logic.export(node, tmp_path / "sr.dcm", format="sr"))
    assert pytest.approx(21.5) in [float(each.value) for each in file.iterall() if each.keyword == "NumericValue"]
