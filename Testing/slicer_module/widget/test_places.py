"""Suspicious places that were left out: listed, shown, accepted and taken out again."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.places import Place
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.slicer_module.logic import Logic
from support import pythonqt
from support.desktop import click, is_shown, rows_of, run, settle
from support.mrml import add_linear, add_scan, affine, labels_in, paint, save_and_reopen, segmentations

SHAPE, GRID = (20, 30, 60), affine(scale=(-1, 1, 1), shift=(30, 0, 0))
NODULE, PATCH = np.s_[4:13, 4:13, 41:50], np.s_[8:15, 20:27, 5:12]


def labels(nodule=False, patch=False):
    array = np.zeros(SHAPE, np.uint8)
    array[NODULE], array[PATCH] = 3 * nodule, 2 * patch
    return array


@pytest.fixture
def scan(panel, segmenter):
    """It is segmented: nothing is outlined, and two places are left out."""
    places = Place.of(Volume(labels(nodule=True), GRID), "left"), Place.of(Volume(labels(patch=True), GRID), "right")
    segmenter.changes = {"places": places, "notes": tuple(each.notice for each in places)}
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSliceNode")
    view.SetDimensions(100, 100, 1)
    view.SetOrientation("Axial")
    node = add_scan("t1c", labels().astype(np.int16), GRID)
    settle()
    run(panel.segment)
    return node


def centre():
    view = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceNode")
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]


def test_places_are_listed_and_the_views_go_to_them(panel, scan):
    assert rows_of(panel.places.table) == [["left", "0.7", "yes", "-15, 8, 8"], ["right", "0.3", "", "22, 23, 11"]]
    assert is_shown(panel.places.heading)
    assert Notice(Code.NO_TUMOUR) not in panel.result.notes.text
    assert centre() == pytest.approx((-15, 8, 8))
    pythonqt.real(panel.places.table).cellClicked.emit(1, 0)
    assert centre() == pytest.approx((22, 23, 11))


def test_one_click_accepts_a_place_and_another_takes_it_out_after_reopening(panel, scan, tmp_path):
    run(panel.places.accept)
    assert np.array_equal(labels_in(panel.review.node, scan), labels(nodule=True))
    assert "Enhancing tumour: 0.7 mL" in panel.result.volumes.text
    assert "left" not in panel.result.notes.text
    save_and_reopen(tmp_path)
    settle()
    assert [row[0] for row in rows_of(panel.places.table)] == ["right"]
    node, original = segmentations()[0], add_scan("original", labels(), GRID)
    run(panel.places.accept)
    assert np.array_equal(labels_in(node, original), labels(nodule=True, patch=True))
    assert (is_shown(panel.places.heading), is_shown(panel.places.accept.button)) == (False, False)
    for _ in range(2):
        click(panel.places.undo)
    assert not labels_in(node, slicer.util.getNode("t1c")).any()
    assert (len(rows_of(panel.places.table)), is_shown(panel.places.undo)) == (2, False)
    settle()


def test_a_place_that_was_painted_by_hand_leaves_the_list(panel, scan):
    place = Logic().record(panel.review.node).places[0]
    paint(panel.review.node, "BrainTumorSeg_enhancing", scan, NODULE)
    settle()
    assert [row[0] for row in rows_of(panel.places.table)] == ["right"]
    with pytest.raises(InputError, match="outlined already"):
        Logic().accept(panel.review.node, place)


def test_places_move_with_their_scan(panel, scan):
    transform, node = add_linear(affine((0, 0, 90), shift=(0, 0, 40))), panel.review.node
    for each in (scan, node):
        each.SetAndObserveTransformNodeID(transform.GetID())
    settle()
    assert rows_of(panel.places.table)[0][3] == "-8, -15, 48"
    run(panel.places.accept)
    assert np.array_equal(labels_in(node, scan), labels(nodule=True))


def test_a_ring_marks_the_place_that_one_goes_to_until_the_page_is_left(panel, scan):
    pythonqt.real(panel.places.table).cellClicked.emit(1, 0)
    [sphere] = slicer.util.getNodesByClass("vtkMRMLModelNode")
    distances = np.linalg.norm(slicer.util.arrayFromModelPoints(sphere) - (22, 23, 11), axis=1)
    assert np.ptp(distances) < 0.01
    assert 3.5 * 3**0.5 < distances[0] < 12  # it just clears the corners of the patch
    panel.pages.measure.open()
    assert not slicer.util.getNodesByClass("vtkMRMLModelNode")
