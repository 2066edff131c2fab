"""The brush, the diameters, the marker, the 3-D view and the follow-up, in Slicer's own views."""

import datetime

import numpy as np
import qt
import slicer
from scipy import ndimage

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.slicer_module.logic import side_by_side, views

from . import studies
from .case import WindowTest, masks, outlined
from .window import (
    click,
    click_row,
    coloured_share,
    drag,
    pause,
    pixel_of,
    pixels_of,
    press_shortcut,
    run,
    slice_widget,
)


class Tools(WindowTest):
    def test_the_brush_is_4_mm_wide_and_a_stroke_can_be_taken_back(self) -> None:
        _, scan = self.segment_generated()
        stroke = self.paint_stroke()
        width_mm = stroke.any(axis=(0, 2)).sum()  # across the stroke, in voxels of 1 mm
        assert 3 <= width_mm <= 5, width_mm
        press_shortcut(qt.QKeySequence.Undo)
        assert not outlined(self.panel.corrections.brush.strokes, scan).any()
        press_shortcut("Esc")
        pause()
        assert self.panel.corrections.paint.text == "Correct with strokes"

    def test_the_user_says_what_the_labels_of_another_program_mean(self) -> None:
        studies.add_scans("A")
        truth = studies.small_study()["truth"]
        two_labels = np.array([0, 1, 1, 2], np.uint8)[truth.array]
        node = slicer.util.addVolumeFromArray(two_labels, truth.ijk_to_ras, "Theirs", "vtkMRMLLabelMapVolumeNode")
        pause()
        self.panel.review.selector.setCurrentNode(node)
        assert self.panel.review.labels is None
        box = self.panel.meanings.boxes["2"]
        box.currentText = "Enhancing tumour"
        box.activated(box.currentIndex)
        self.save_and_reopen()
        labels = self.panel.review.labels
        assert labels, self.panel.review.problem
        assert np.array_equal(Region.ENHANCING.mask(labels.tissues.array), two_labels == 2)
        self.close_scene()
        assert not self.panel.meanings.boxes

    def test_one_stroke_brings_back_erased_edema(self) -> None:
        click(self.panel.scans.sample)
        result, scan = self.segment(), self.panel.scans.chosen["t1c"]
        edema = masks(result, scan)["edema"]
        rows = np.flatnonzero(edema.any(axis=(0, 2)))
        erased = edema & (np.arange(edema.shape[1]) < rows[len(rows) // 3])[:, None]
        kept = (edema & ~erased).astype(np.uint8)
        slicer.util.updateSegmentBinaryLabelmapFromArray(kept, result, "BrainTumorSeg_edema", scan)
        deepest = np.unravel_index(ndimage.distance_transform_cdt(erased).argmax(), erased.shape)
        views.jump_to([int(index) for index in deepest[::-1]], scan)
        stroke = self.paint_stroke("This is edema")
        self.take_picture("stroke")
        run(self.panel.corrections.update)
        assert masks(result, scan)["edema"][erased].sum() > 5 * stroke.sum()
        self.take_picture("update")
        click(self.panel.corrections.undo)
        assert np.array_equal(masks(result, scan)["edema"], kept)
        click(self.panel.corrections.clear)
        run(self.panel.segment)
        self.settle()
        click_row(self.panel.measurements.table, 0)
        self.take_picture("measurements")

    def test_a_diameter_is_seen_and_dragged_after_an_update_of_a_turned_scan(self) -> None:
        scans = studies.add_scans("A")
        transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(studies.turned(20)))
        for scan in scans.values():
            scan.SetAndObserveTransformNodeID(transform.GetID())
        result, panel = self.segment(), self.panel
        panel.pages.measure.open()
        stroke = self.paint_stroke("This is necrotic or non-enhancing core")
        run(panel.corrections.update)
        self.settle()

        click_row(panel.measurements.table, 0)
        line = slicer.util.getNode("Enhancing 1 longest")
        start, end = slicer.util.arrayFromMarkupsControlPoints(line, world=True)
        assert max(abs(pixel_of(start)[2]), abs(pixel_of(end)[2])) < 0.5, "Its ends are off the slice."
        x, y = pixel_of(0.75 * start + 0.25 * end)[:2].round().astype(int)
        red, green, blue = pixels_of()[y - 1 : y + 2, x - 1 : x + 2].reshape(-1, 3).T
        assert np.any(blue > 2 * np.maximum(red, green)), "The blue line lies under the outline."

        length = line.GetLineLengthWorld()
        drag(end, end + 0.2 * (start - end))
        self.settle()
        diameters = self.logic.measure(result).lesions_by_region["enhancing"][0].diameters
        assert diameters.by_user
        assert any(abs(mm - 0.8 * length) < 2 for mm in diameters.lengths_mm)
        assert np.array_equal(outlined(self.logic.strokes(result), scans["t1c"]), stroke), "The drag has painted."

    def test_an_uncertain_region_is_marked_and_the_mark_is_not_saved(self) -> None:
        self.segment_generated()
        assert not _is_cyan().any()
        click(self.panel.result.next_uncertain)
        ring = np.argwhere(_is_cyan())
        assert len(ring) > 20
        assert np.linalg.norm(ring - ring.mean(axis=0), axis=1).min() > 5, "The mark covers what it marks."
        self.save_and_reopen()
        assert not _is_cyan().any()

    def test_the_3d_view_is_centred_on_the_head(self) -> None:
        placement = studies.turned(0, shift=(200, -300, 150))
        studies.add_scans("A", placement=placement)
        self.segment()
        click(self.panel.result.surface)
        scan = studies.small_study()["t1c"]
        middle = (placement @ scan.ijk_to_ras @ (*np.argwhere(scan.array).mean(axis=0)[::-1], 1))[:3]
        camera = slicer.app.layoutManager().threeDWidget(0).threeDView().cameraNode()
        assert np.linalg.norm(camera.GetFocalPoint() - middle) < 5

    def test_two_visits_are_read_side_by_side(self) -> None:
        moved = studies.turned(8, shift=(6, -9, 4))
        earlier = studies.add_scans("Earlier", placement=moved)
        self.segment_generated("Later")
        truth = studies.small_study()["truth"]
        is_kept = (truth.array == 2) | ndimage.binary_erosion(np.isin(truth.array, (1, 3)), iterations=2)
        smaller = np.where(is_kept, truth.array, 2 * (truth.array > 0)).astype(np.uint8)
        outline = slicer.util.addVolumeFromArray(
            smaller, moved @ truth.ijk_to_ras, "Drawn", "vtkMRMLLabelMapVolumeNode"
        )
        for visit, date in zip(self.logic.visits(), ("2024-01-09", "2024-04-02"), strict=True):
            self.logic.describe_visit(visit, date=datetime.date.fromisoformat(date))
        self.logic.describe_visit(self.logic.visits()[0], outline=outline)
        self.logic.describe_visit(self.logic.visits()[1], reviewed=True)
        self.panel.pages.follow_up.open()
        pause()
        run(self.panel.follow_up.follow)
        assert self.panel.follow_up.followed, self.panel.follow_up.follow.status.text
        self.settle()
        self.take_picture("follow-up")

        left, right = side_by_side.VIEWS
        assert min(coloured_share(left), coloured_share(right)) > 0.001, "The views do not show both outlines."
        offsets = [slice_widget(view).sliceLogic().GetSliceOffset() for view in (left, right)]
        interactor = slice_widget(left).sliceView().interactor()
        for _ in range(10):  # slices of 2 mm
            interactor.MouseWheelForwardEvent()
        for view, before in zip((left, right), offsets, strict=True):
            moved_mm = slice_widget(view).sliceLogic().GetSliceOffset() - before
            assert abs(moved_mm - 20) < 2, f"{view} has moved by {moved_mm} mm."
        assert _correlation(pixels_of(left), pixels_of(right)) > 0.97, "The views do not show the same anatomy."
        assert earlier["t1c"].GetParentTransformNode() is None

        slicer.util.setSliceViewerLayers(background=self.panel.scans.chosen["flair"])
        self.settle()
        assert not side_by_side.is_shown(), "The later scan is shown as the earlier one."
        click(self.panel.follow_up.views.pair)
        self.settle()
        assert side_by_side.is_shown()

        self.save_and_reopen()
        assert slicer.app.layoutManager().layout == slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        assert coloured_share() > 0.005, "The reopened scene shows no outline."
        assert len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == 5


def _is_cyan() -> np.ndarray:
    red, green, blue = np.moveaxis(pixels_of(), -1, 0)
    return (np.minimum(green, blue) > red + 150) & (abs(green - blue) < 20)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Two views' widths may differ by a pixel."""
    width = min(first.shape[1], second.shape[1])
    return float(np.corrcoef(first[:, :width].ravel(), second[:, :width].ravel())[0, 1])
