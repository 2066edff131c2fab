"""Looking at a result, correcting it and saving it, through the panel's widgets."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.volume import Volume
from support import pythonqt
from support.desktop import click, is_shown, rows_of, run, settle, wait_until
from support.mrml import (
    OBLIQUE,
    add_scan,
    add_segment,
    brush,
    labels_in,
    mask_of,
    paint,
    save_and_reopen,
    segmentations,
    tissues,
    world_positions,
)
from support.segmenter import STAGE

STRAY = (-1, 0, -1)


@pytest.fixture
def view(scene):
    node = scene.AddNewNodeByClass("vtkMRMLSliceNode")
    node.SetDimensions(100, 100, 1)
    return node


def centre_of(view):
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]


def nearest_voxel(point, scan):
    distances = np.linalg.norm(world_positions(scan) - point, axis=-1)
    return np.unravel_index(distances.argmin(), distances.shape)


def test_the_views_centre_on_the_core_and_then_on_a_clicked_lesion(view, panel, scans, result):
    assert tissues()[nearest_voxel(centre_of(view), scans["t1c"])] in (1, 3)
    view.JumpSliceByCentering(500, 500, 500)
    pythonqt.real(panel.measurements.table).cellClicked.emit(0, 2)
    assert tissues()[nearest_voxel(centre_of(view), scans["t1c"])] in (1, 3)


def test_the_uncertain_regions_are_visited_in_turn(view, panel, segmenter):
    scan = add_scan("t2", np.full((20, 20, 60), 2, np.int16), np.eye(4))
    chances = np.zeros((20, 20, 60), np.float32)
    chances[5:16, 5:16, 5:16], chances[5:16, 5:16, 40:51] = 0.7, 0.5
    settle()
    run(panel.segment)
    segmenter.changes = {"probabilities": {Region.WHOLE: Volume(chances, np.eye(4))}}
    run(panel.segment)
    for number, expected in ((1, (45, 10, 10)), (2, (10, 10, 10)), (1, (45, 10, 10))):
        click(panel.result.next_uncertain)
        assert centre_of(view) == pytest.approx(expected, abs=1)
        assert panel.result.place.text == f"Region {number} of 2: is this whole tumour?"
    assert panel.review.outline.reference is scan


def test_the_surface_is_one_click_away(panel, result):
    click(panel.result.surface)
    assert result.GetClosedSurfaceInternalRepresentation("BrainTumorSeg_edema").GetNumberOfPoints() > 0
    assert result.GetDisplayNode().GetSegmentOpacity3D("BrainTumorSeg_edema") < 1
    assert panel.result.surface.text == "Hide 3D"
    click(panel.result.surface)
    assert not result.GetSegmentation().ContainsRepresentation("Closed surface")


def test_edits_in_segment_editor_reach_the_volumes_the_table_and_the_lines(panel, scans, result, desktop):
    before, line = rows_of(panel.measurements.table), slicer.util.getNode("Enhancing 1 longest")
    length = line.GetLineLengthWorld()
    click(panel.result.edit)
    editor = desktop.editor.mrmlSegmentEditorNode()
    assert (desktop.module, editor.GetSegmentationNode(), editor.GetSourceVolumeNode()) == (
        "SegmentEditor",
        result,
        scans["t1c"],
    )
    editor.SetSelectedSegmentID("BrainTumorSeg_enhancing")
    brush(editor, mask_of(np.s_[1:6]))
    settle()
    assert "Enhancing tumour: 2.6 mL" in panel.result.volumes.text  # 900 voxels of 2.925 cubic millimetres
    assert (before[0][1], rows_of(panel.measurements.table)[0][1]) == ("0.16", "2.63")
    assert line.GetLineLengthWorld() > 2 * length
    assert "has been edited" in panel.result.notes.text
    assert not line.GetDisplayVisibility()
    panel.pages.measure.open()
    assert line.GetDisplayVisibility()
    panel.pages.review.open()
    assert not line.GetDisplayVisibility()


def test_no_tumour_is_said_only_until_one_is_painted(panel, segmenter):
    segmenter.changes = {"notes": (Notice(Code.NO_TUMOUR),)}
    scan = add_scan("t2", np.zeros_like(tissues()))
    settle()
    run(panel.segment)
    assert (panel.result.notes.text, panel.result.next_uncertain.enabled) == (Notice(Code.NO_TUMOUR), False)
    paint(panel.review.node, "BrainTumorSeg_edema", scan)
    settle()
    assert "outline is yours" in panel.result.notes.text
    assert Notice(Code.NO_TUMOUR) not in panel.result.notes.text


def test_the_images_behind_a_result_can_be_shown(scene, panel, scans):
    layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")

    def show(name):
        box = pythonqt.real(panel.provenance.image)
        box.setCurrentIndex(box.findText(name))
        box.activated.emit(box.currentIndex())
        ids = (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID(), layers.GetLabelVolumeID())
        return [each and scene.GetNodeByID(each).GetName().removeprefix("t1c any-scan ") for each in ids]

    settings = panel.settings
    settings.keep["prepared"].checked = settings.keep["probabilities"].checked = settings.keep[
        "superpixels"
    ].checked = True
    run(panel.segment)
    assert scene.GetNodeByID(layers.GetLabelVolumeID()).GetName() == "t1c any-scan superpixels"
    assert show("Brain mask, on the scan") == ["t1c", None, "brain mask"]
    assert show("Prepared FLAIR, with the brain mask") == ["prepared FLAIR", None, "brain mask"]
    assert show("Tumour core probability") == ["t1c", "tumour core probability", None]
    assert show("Superpixels") == ["t1c", None, "superpixels"]
    assert not panel.review.node.GetDisplayVisibility()
    assert show("The result") == ["t1c", None, None]
    assert panel.review.node.GetDisplayVisibility()


def test_paint_update_and_undo(panel, scans, result, segmenter):
    section = panel.corrections
    assert (section.update.obstacle.text, section.undo.enabled) == ("Paint a stroke first.", False)
    click(section.paint)
    settle()
    editor = section.brush.editor.mrmlSegmentEditorNode()
    assert (editor.GetActiveEffectName(), len(segmenter.studied)) == ("Paint", 1)
    brush(editor, mask_of(STRAY))
    run(section.update)
    assert np.array_equal(labels_in(result, scans["t1c"]), tissues() * ~mask_of(STRAY))
    assert len(segmenter.studied) == 1
    click(section.undo)
    assert np.array_equal(labels_in(result, scans["t1c"]), tissues())
    click(section.clear)
    run(section.update)
    assert section.update.status.text == "Paint a stroke first."


def test_an_update_need_not_wait_for_the_case_to_be_studied_and_can_be_cancelled(panel, scans, result, segmenter):
    section = panel.corrections
    segmenter.hold()
    click(section.paint)
    brush(section.brush.editor.mrmlSegmentEditorNode(), mask_of(STRAY))
    click(section.update.button)
    wait_until(lambda: section.update.status.text == STAGE)
    click(section.update.cancel)
    settle()
    assert np.array_equal(labels_in(result, scans["t1c"]), tissues())
    segmenter.release()
    run(section.update)
    assert not labels_in(result, scans["t1c"])[STRAY]


@pytest.mark.parametrize("event", ["module left", "page left", "strokes removed", "scene closed"])
def test_the_brush_is_put_down(scene, segmenter, open_panel, event):
    widget = open_panel()
    section = widget.panel.corrections
    add_scan("t2")
    settle()
    run(widget.panel.segment)
    click(section.paint)
    settle()
    editor, editor_widget = section.brush.editor.mrmlSegmentEditorNode(), pythonqt.real(section.brush.editor)
    {
        "module left": widget.exit,
        "page left": widget.panel.pages.measure.open,
        "strokes removed": lambda: scene.RemoveNode(editor.GetSegmentationNode()),
        "scene closed": lambda: scene.Clear(0),
    }[event]()
    settle()
    assert not editor.GetActiveEffectName()
    assert editor.GetSegmentationNode() is None
    assert not editor_widget._has_shortcuts


def test_labels_from_elsewhere_are_reviewed_and_corrected_in_a_copy(panel, scans):
    theirs = np.choose(tissues(), [0, 1, 2, 4]).astype(np.uint8)
    labelmap = slicer.util.addVolumeFromArray(theirs, OBLIQUE, "theirs", "vtkMRMLLabelMapVolumeNode")
    panel.review.selector.setCurrentNode(labelmap)
    assert "read as brats2021" in panel.result.notes.text
    assert "taken to outline t1c" in panel.result.notes.text
    click(panel.corrections.paint)
    settle()
    brush(panel.corrections.brush.editor.mrmlSegmentEditorNode(), mask_of(STRAY))
    run(panel.corrections.update)
    assert np.array_equal(labels_in(panel.review.node, scans["t1c"]), tissues() * ~mask_of(STRAY))
    assert np.array_equal(slicer.util.arrayFromVolume(labelmap), theirs)


def test_removing_the_result_removes_its_measurements(scene, panel, result):
    assert scene.GetNumberOfNodesByClass("vtkMRMLMarkupsLineNode") == 4
    scene.RemoveNode(result)
    settle()
    assert [scene.GetNumberOfNodesByClass(f"vtkMRML{kind}Node") for kind in ("MarkupsLine", "Table")] == [0, 0]
    assert not is_shown(panel.footer)


def test_removing_an_older_result_does_not_disturb_the_review(scene, view, panel, result):
    run(panel.segment)
    view.JumpSliceByCentering(50, 60, 70)
    scene.RemoveNode(result)
    settle()
    assert centre_of(view) == pytest.approx((50, 60, 70))


def test_results_are_compared_until_one_is_edited(panel, scans, result):
    section = panel.comparison
    assert not section.compare.button.enabled
    run(panel.segment)
    run(section.compare)
    assert [row[1:] for row in rows_of(section.table)] == [["1.000\n0.0 mm"] * 3]
    paint(segmentations()[1], "BrainTumorSeg_edema", scans["t1c"])
    settle()
    assert not rows_of(section.table)


def test_one_click_switches_the_scan_and_a_stroke_brings_the_one_that_shows_it(scene, panel, scans):
    layers = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")

    def shown():
        return scene.GetNodeByID(layers.GetBackgroundVolumeID()).GetName(), panel.result.switch.text

    run(panel.segment)
    assert shown() == ("t1c", "Show FLAIR")
    click(panel.result.switch)
    assert shown() == ("flair", "Show contrast T1")
    click(panel.result.switch)
    click(panel.corrections.paint)
    for says, scan in (("edema", "flair"), ("not_tumour", "flair"), ("enhancing", "t1c")):
        panel.corrections.brush.editor.setCurrentSegmentID(says)
        assert shown()[0] == scan
    settle()


def test_no_stroke_has_a_segments_colour(panel, result):
    click(panel.corrections.paint)
    settle()
    segments, strokes = (
        np.array([each.GetNthSegment(n).GetColor() for n in range(each.GetNumberOfSegments())])
        for each in (node.GetSegmentation() for node in segmentations())
    )
    assert np.linalg.norm(segments[:, None] - strokes, axis=-1).min() > 0.3


def say(panel, label, meaning):
    box = pythonqt.real(panel.meanings.boxes[label])
    box.setCurrentText(meaning)
    box.activated.emit(box.currentIndex())
    settle()


def test_labels_that_can_mean_several_things_are_read_once_the_user_has_said_which(panel, scans, tmp_path):
    theirs = np.choose(tissues(), [0, 1, 1, 2]).astype(np.uint8)
    panel.review.selector.setCurrentNode(
        slicer.util.addVolumeFromArray(theirs, OBLIQUE, "theirs", "vtkMRMLLabelMapVolumeNode")
    )
    assert panel.review.labels is None
    assert {label: box.currentText for label, box in panel.meanings.boxes.items()} == {"1": "Edema", "2": "Choose..."}
    say(panel, "2", "Enhancing tumour")
    save_and_reopen(tmp_path)
    settle()
    assert np.array_equal(panel.review.labels.tissues.array != 0, panel.review.labels.tissues.array >= 2)
    assert panel.review.labels.volumes_ml["enhancing"] == pytest.approx(np.sum(theirs == 2) * 0.002925)
    assert "1 = edema, 2 = enhancing" in panel.result.notes.text


def test_the_meaning_of_a_named_segment_can_be_changed(scene, panel, scans):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(scans["t1c"])
    for name, slices in (("GTV", np.s_[2:4]), ("Boost", np.s_[6])):
        add_segment(node, name, scans["t1c"], slices)
    panel.review.selector.setCurrentNode(node)
    assert [box.currentText for box in panel.meanings.boxes.values()] == ["Whole tumour", "Not tumour"]
    before = panel.review.labels.volumes_ml["whole"]
    say(panel, "Boost", "Whole tumour")
    assert panel.review.labels.volumes_ml["whole"] == pytest.approx(1.5 * before)
