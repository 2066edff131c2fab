"""Strokes, updates and undoing them. Here a stroke relabels the whole connected piece that it lies in."""

import numpy as np
import pytest
import slicer
import vtk

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.methods.registry import DEFAULT_METHOD
from BrainTumorSegLib.slicer_module.logic.logic import Logic
from BrainTumorSegLib.slicer_module.logic.segments import has_changed
from BrainTumorSegLib.slicer_module.worker import pool
from support.mrml import (
    OBLIQUE,
    SHAPE,
    add_linear,
    add_scan,
    add_warp,
    affine,
    brush,
    labels_in,
    mask_of,
    masks,
    paint,
    save_and_reopen,
    segmentations,
    tissues,
)

logic = Logic()
STRAY, NECROSIS = (-1, 0, -1), (3, 4, 5)


def without_stray():
    labels = tissues()
    labels[STRAY] = 0
    return labels


def editor_on(node, segment_id, scan):
    editor = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
    editor.SetAndObserveSegmentationNode(node)
    editor.SetAndObserveSourceVolumeNode(scan)
    editor.SetSelectedSegmentID(segment_id)
    return editor


def stroke(node, scan, says, where, **scans):
    brush(editor_on(logic.strokes(node, **scans), says, scan), mask_of(where))


@pytest.mark.parametrize("transform", [lambda: None, lambda: add_linear(affine((10, 40, -25))), add_warp])
def test_each_update_changes_the_result_in_place_and_can_be_undone(segment, transform):
    scan = add_scan("scan", transform=transform())
    node = segment(t2=scan)
    stroke(node, scan, "not_tumour", STRAY)
    assert logic.refine(node) is node
    assert np.array_equal(labels_in(node, scan), without_stray())
    stroke(node, scan, "enhancing", NECROSIS)
    logic.refine(node)
    assert np.array_equal(labels_in(node, scan), np.where(without_stray() == 1, 3, without_stray()))
    for expected in (without_stray(), tissues()):
        logic.undo_refine(node)
        assert np.array_equal(labels_in(node, scan), expected)
    assert not has_changed(node)
    with pytest.raises(InputError, match="no update to undo"):
        logic.undo_refine(node)


def test_the_case_is_studied_once_until_its_scans_change(segment, segmenter):
    scan = add_scan("scan")
    node = segment(t2=scan, trust_sequences=True)
    stroke(node, scan, "not_tumour", STRAY)
    for _ in range(2):
        logic.refine(node)
    assert [call.trust_sequences for call in segmenter.studied] == [True]
    slicer.util.arrayFromVolume(scan)[0, 0, 0] = 9
    slicer.util.arrayFromVolumeModified(scan)
    logic.refine(node)
    assert [call.study.reference.array[0, 0, 0] for call in segmenter.studied] == [0, 9]


def test_edits_by_hand_outlast_an_update_and_its_undoing(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    edema, expected = editor_on(node, "BrainTumorSeg_edema", scan), without_stray()
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node, progress=lambda *_: brush(edema, mask_of((0, 0, 0))))
    expected[0, 0, 0] = 2
    assert np.array_equal(labels_in(node, scan), expected)
    brush(edema, mask_of(NECROSIS))
    logic.undo_refine(node)
    expected[NECROSIS] = expected[STRAY] = 2
    assert np.array_equal(labels_in(node, scan), expected)


def test_an_update_keeps_the_users_segment_and_renews_the_surface(segment, tmp_path):
    scan = add_scan("scan", ijk_to_ras=affine((20, -35, 50)))  # Slicer would reverse a left-handed one on loading
    node = segment(t2=scan)
    brush(editor_on(node, node.GetSegmentation().AddEmptySegment("mine", "mine"), scan), mask_of(np.s_[7, 8:, :3]))
    node.CreateClosedSurfaceRepresentation()
    stroke(node, scan, "edema", NECROSIS)
    logic.refine(node)
    assert node.GetClosedSurfaceInternalRepresentation("BrainTumorSeg_necrosis").GetNumberOfPoints() == 0
    assert node.GetClosedSurfaceInternalRepresentation("BrainTumorSeg_edema").GetNumberOfPoints() > 0
    kind = vtk.reference("")
    node.GetSegmentation().GetNthSegment(0).GetTag("DICOM.SegmentAlgorithmType", kind)
    assert kind == "SEMIAUTOMATIC"
    save_and_reopen(tmp_path)
    node, scan = segmentations()[0], slicer.util.getNode("scan")
    assert np.array_equal(labels_in(node, scan), np.where(tissues() == 1, 2, tissues()))
    assert np.array_equal(masks(node, scan)["mine"], mask_of(np.s_[7, 8:, :3]))
    assert masks(logic.strokes(node), scan)["This is edema"][NECROSIS]


def test_an_update_and_its_undoing_keep_overlaps(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    paint(node, "BrainTumorSeg_edema", scan, tissues() > 0)  # the edema now lies under the core too
    before = masks(node, scan)
    assert (before["edema"] & before["enhancing tumour"]).any()
    stroke(node, scan, "enhancing", NECROSIS)
    logic.refine(node)
    after = masks(node, scan)
    assert np.array_equal(after["edema"], tissues() > 1)
    assert np.array_equal(after["enhancing tumour"], np.isin(tissues(), (1, 3)))
    logic.undo_refine(node)
    assert all(np.array_equal(mask, before[name]) for name, mask in masks(node, scan).items())


def test_strokes_make_and_unmake_a_resection_cavity(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    stroke(node, scan, "cavity", NECROSIS)
    logic.refine(node)
    assert np.array_equal(masks(node, scan)["resection cavity"], tissues() == 1)
    assert np.array_equal(labels_in(node, scan), tissues() * (tissues() != 1))
    stroke(node, scan, "enhancing", NECROSIS)
    logic.refine(node)
    assert not masks(node, scan)["resection cavity"].any()
    logic.undo_refine(node)
    assert np.array_equal(masks(node, scan)["resection cavity"], tissues() == 1)
    logic.undo_refine(node)
    assert np.array_equal(labels_in(node, scan), tissues())
    assert not masks(node, scan)["resection cavity"].any()


def test_an_update_can_be_undone_in_a_reopened_scene(segment, tmp_path):
    """The scan is left-handed, so Slicer reverses its slices on loading."""
    scan = add_scan("scan")
    node = segment(t2=scan)
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node)
    save_and_reopen(tmp_path)
    node, original = segmentations()[0], add_scan("original")
    assert np.array_equal(labels_in(node, original), without_stray())
    logic.undo_refine(node)
    assert np.array_equal(labels_in(node, original), tissues())


def test_the_default_methods_probabilities_are_not_computed_again(segment, segmenter):
    scan = add_scan("scan")
    node = segment(t2=scan, method=DEFAULT_METHOD, probabilities=True)
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node)
    assert not segmenter.studied
    pool.dismiss_idle()  # as when the scene is closed
    logic.refine(node)
    [call] = segmenter.studied
    assert np.array_equal(call.probabilities["whole"].array, 0.75 * (tissues() > 0))


def test_a_segment_added_after_an_update_starts_empty(scene, segment):
    scan, node = add_scan("scan"), scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    paint(node, node.GetSegmentation().AddEmptySegment("mine", "mine"), scan)
    segment(t2=scan, output=node)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)  # as saving does
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node)
    node.GetSegmentation().AddEmptySegment("new", "new")
    assert [masks(node, scan)[name].sum() for name in ("mine", "new")] == [1, 0]
    assert np.array_equal(labels_in(node, scan), without_stray())


def test_edits_in_finer_voxels_outlast_an_update_which_goes_into_a_copy(segment):
    scan = add_scan("scan")
    halved = OBLIQUE @ affine(scale=(0.5, 0.5, 0.5), shift=(-0.25, -0.25, -0.25))
    fine = add_scan("fine", np.zeros(np.multiply(SHAPE, 2), np.int16), halved)
    node = segment(t2=scan)
    stroke(node, scan, "enhancing", NECROSIS)
    logic.refine(node)
    node.SetReferenceImageGeometryParameterFromVolumeNode(fine)
    paint(node, "BrainTumorSeg_edema", fine)
    edited = masks(node, fine)["edema"]
    assert edited[:2, :2, :2].sum() == 1
    stroke(node, scan, "not_tumour", STRAY)
    assert not labels_in(logic.refine(node), scan)[STRAY]
    with pytest.raises(InputError, match="moved or resampled"):
        logic.undo_refine(node)
    assert np.array_equal(masks(node, fine)["edema"], edited)


def test_a_result_that_is_stored_as_surfaces_is_corrected_in_a_copy(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    node.CreateClosedSurfaceRepresentation()
    node.SetSourceRepresentationToClosedSurface()
    stroke(node, scan, "enhancing", (0, 0, 0))
    copy = logic.refine(node)
    assert copy is not node
    assert labels_in(copy, scan)[0, 0, 0] == 3


def test_undoing_does_not_misplace_a_result_that_has_been_moved(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node)
    node.SetAndObserveTransformNodeID(add_linear(affine(shift=(3, 0, 0))).GetID())
    with pytest.raises(InputError, match="moved or resampled"):
        logic.undo_refine(node)


def test_labels_from_elsewhere_are_corrected_in_a_copy(scene, segmenter):
    scan, theirs = add_scan("scan"), np.where(tissues() == 3, 4, tissues()).astype(np.uint8)
    labelmap = slicer.util.addVolumeFromArray(theirs, OBLIQUE, "theirs", "vtkMRMLLabelMapVolumeNode")
    strokes = slicer.util.addVolumeFromArray(mask_of(STRAY) * np.uint8(255), OBLIQUE, "s", "vtkMRMLLabelMapVolumeNode")
    copy = logic.refine(labelmap, strokes, t2=scan)
    assert np.array_equal(labels_in(copy, scan), without_stray())
    assert np.array_equal(slicer.util.arrayFromVolume(labelmap), theirs)
    logic.undo_refine(copy)
    assert np.array_equal(labels_in(copy, scan), tissues())


def test_strokes_say_only_what_the_result_can_hold(segment, segmenter):
    segmenter.changes = {"regions": (Region.WHOLE,)}
    scan = add_scan("scan")
    assert list(masks(logic.strokes(segment(t2=scan)), scan)) == [
        f"This is {name}" for name in ("not tumour", "whole tumour", "resection cavity")
    ]


def test_an_update_needs_strokes_and_a_rerun_sets_the_old_ones_aside(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    with pytest.raises(InputError, match="holds no strokes"):
        logic.refine(node, segment(t2=scan))
    stroke(node, scan, "not_tumour", STRAY)
    logic.refine(node)
    segment(t2=scan, output=node, overwrite=True)
    with pytest.raises(InputError, match="Paint a stroke first"):
        logic.refine(node)
    with pytest.raises(InputError, match="no update to undo"):
        logic.undo_refine(node)


def test_a_failed_update_changes_nothing(segment, segmenter):
    scan = add_scan("scan")
    node = segment(t2=scan)
    paint(logic.strokes(node), "not_tumour", scan, STRAY)
    segmenter.error = InputError("No.")
    with pytest.raises(InputError, match="No"):
        logic.refine(node)
    assert not has_changed(node)
