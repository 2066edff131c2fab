"""Closing and reopening scenes, loading other patients, reloading the module, and quitting."""

from unittest import mock

import qt
import slicer
import vtk

from . import studies
from .case import WindowTest
from .window import click, coloured_share, pause, slice_widget, wait_until


class Scenes(WindowTest):
    def test_an_error_in_the_log_is_noticed(self) -> None:
        vtk.vtkOutputWindow.GetInstance().DisplayErrorText("This error is part of a test.")
        assert any("part of a test" in error for error in self.log.new_errors())

    def test_no_outline_stays_over_another_patients_scan(self) -> None:
        result, first = self.segment_generated()
        unnamed = slicer.util.addVolumeFromArray(studies.small_study(1)["t1c"].array, None, "unnamed")
        unnamed.CopyOrientation(first)
        slicer.util.setSliceViewerLayers(background=unnamed)
        self.settle()
        assert (self.panel.review.node, coloured_share()) == (None, 0)

        second = studies.add_scans("B", seed=1)["t1c"]
        pause()
        self.panel.review.selector.setCurrentNode(result)
        self.settle()
        assert slice_widget().sliceLogic().GetBackgroundLayer().GetVolumeNode() is first
        assert coloured_share() > 0.005
        slicer.util.setSliceViewerLayers(background=second)
        self.settle()
        assert (self.panel.review.node, coloured_share()) == (None, 0)

    def test_the_reviewers_name_goes_with_the_scene(self) -> None:
        self.segment_generated()
        self.panel.export.reviewer.text = "A reviewer"
        self.close_scene()
        assert not self.panel.export.reviewer.text

    def test_a_saved_result_shows_after_strokes_in_another_scene(self) -> None:
        result, _ = self.segment_generated()
        result.GetDisplayNode().SetSegmentVisibility("BrainTumorSeg_necrosis", False)
        path = str(self.folder / "result.mrb")
        assert slicer.util.saveScene(path)
        self.paint_stroke()
        self.close_scene()
        slicer.util.loadScene(path)
        self.settle()
        shown = self.panel.review.node.GetDisplayNode().GetVisibleSegmentIDs()
        assert sorted(shown) == ["BrainTumorSeg_edema", "BrainTumorSeg_enhancing"], shown
        assert coloured_share() > 0.005

    def test_after_reload_only_the_new_panel_follows_the_scene(self) -> None:
        result = self.logic.segment(**studies.add_scans("A"))
        slicer.util.reloadScriptedModule("BrainTumorSeg")
        self.panel.review.selector.setCurrentNode(result)
        self.settle()
        assert self.panel.provenance.section.collapsed
        assert self.panel.provenance.steps.visibleRegion().isEmpty(), "Text shows from under a folded section."
        self.close_scene()
        click(self.panel.scans.sample)
        pause()
        assert len(self.panel.scans.chosen) == 4

    def test_quitting_during_training_is_asked_about(self) -> None:
        result, _ = self.segment_generated()
        folder, training = self.folder / "site", self.panel.training
        self.logic.add_to_training_set(result, folder)
        training.folder.currentPath = str(folder)
        self.addCleanup(setattr, training.folder, "currentPath", "")
        click(training.train.button)
        with mock.patch.object(slicer.util, "confirmOkCancelDisplay", return_value=False) as ask:
            assert training.train.job is not None, training.train.status.text
            event = qt.QCloseEvent()
            slicer.app.sendEvent(slicer.util.mainWindow(), event)
        assert not event.isAccepted()
        assert "has not finished training" in ask.call_args.args[0]
        training.train.job.cancel()
        wait_until(lambda: training.train.job is None)
