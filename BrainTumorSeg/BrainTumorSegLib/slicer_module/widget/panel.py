"""The panel: its sections in order, the Segment button, and keeping in step with the scene."""

import qt
import slicer
import vtk

from ...core.errors import InputError
from ..logic.edits import has_edits
from ..logic.job import Job
from ..logic.nodes import SCAN_CLASS, Node
from ..worker import pool
from .action import Action
from .choices import Choices
from .comparison import ComparisonSection
from .corrections import CorrectionSection
from .downloads import offer_packages
from .export import ExportSection
from .follow_up import FollowUpSection
from .making import MakingSection
from .measurements import MeasurementSection
from .polling import abandon_all, after_pause
from .result import ResultSummary
from .review import Review
from .scans import ScanSection
from .settings import Settings
from .training import TrainingSection

_PAUSE_MS = 100  # a volume gets its file, its name and its study only after it has entered the scene


class Panel:
    def __init__(self) -> None:
        self.widget = qt.QWidget()
        rows = qt.QVBoxLayout(self.widget)
        rows.setContentsMargins(0, 0, 0, 0)
        choices = self._choices = Choices()
        self.scans = ScanSection(rows, choices)
        self.settings = Settings(rows, choices)
        self.segment = Action(rows, "Segment", check=self._check, start=self._start, done=self._present)
        self.segment.button.styleSheet = "font-weight: bold; padding: 6px"
        review = self.review = Review(rows, choices, self.scans)
        self.result = ResultSummary(review)
        self.corrections = CorrectionSection(review)
        self.measurements = MeasurementSection(review)
        self.follow_up = FollowUpSection(review, choices)
        self.comparison = ComparisonSection(review, choices)
        self.making = MakingSection(review)
        self.export = ExportSection(review, choices, self.follow_up)
        self.training = TrainingSection(rows, choices, review, self.settings)
        rows.addStretch(1)

        self._has_new_scans, self._has_new_scene = False, True
        self._pause = after_pause(_PAUSE_MS, self._catch_up)
        self._scene_watch, self._node_watch = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        self.scans.on_change.append(self._refresh)
        self.scans.on_other_visit.append(self.settings.forget_visit)
        self.settings.on_change(self._refresh)
        scene = slicer.mrmlScene
        self._scene_watch.addObserver(scene, scene.NodeAddedEvent, self._on_added)
        self._scene_watch.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._on_removing, priority=1.0)
        self._scene_watch.addObserver(scene, scene.EndImportEvent, self._on_imported)
        self._scene_watch.addObserver(scene, scene.EndCloseEvent, self._on_closed)
        self._catch_up()

    def cleanup(self) -> None:
        self._scene_watch.removeObservers()
        self._node_watch.removeObservers()
        self._pause.stop()
        self.corrections.put_brush_down()
        self.review.cleanup()
        abandon_all()
        pool.dismiss_idle()

    def _check(self) -> None:
        self.settings.request(self.scans.chosen, overwrite=True).check()  # edits are asked about on the click

    def _start(self) -> Job:
        output = self.settings.output.currentNode()
        overwrite = output is not None and has_edits(output)
        if overwrite and not slicer.util.confirmOkCancelDisplay("The output has been edited. Replace those edits?"):
            raise InputError("Your edits are kept. To segment beside them, set the output to a new segmentation.")
        offer_packages(self.settings.chosen_method)
        self.settings.refresh()
        return self.settings.request(self.scans.chosen, overwrite).start()

    def _present(self, node: Node) -> None:
        before = self.review.node
        self.review.present(node)
        if before not in (None, node):
            self.segment.say(f"The result before, {before.GetName()}, is kept but hidden.")

    def _refresh(self) -> None:
        """Enable Segment, or say why not."""
        self.segment.refresh()
        self.settings.refresh()
        # The obstacle may be cleared elsewhere in Slicer, by loading voxels into a node or changing its transform.
        self._node_watch.removeObservers()
        for node in {*self.scans.chosen.values(), self.settings.output.currentNode()} - {None}:
            for event in (vtk.vtkCommand.ModifiedEvent, node.TransformModifiedEvent):
                self._node_watch.addObserver(node, event, self._on_node_changed)

    def _catch_up(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            self._pause.start()
            return
        if self._has_new_scene:
            self._choices.load()
            self.scans.adopt()
        if self._has_new_scans or (self._has_new_scene and not self.scans.chosen):
            self.scans.fill()
        if self._has_new_scene:
            self.review.refresh()
        self._has_new_scans = self._has_new_scene = False
        self.review.show_if_needed()
        self.comparison.compare.refresh()
        self._refresh()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_added(self, scene: Node, event: str, node: Node) -> None:
        self._has_new_scans |= node.GetClassName() == SCAN_CLASS and not scene.IsImporting()
        self._pause.start()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_removing(self, scene: Node, event: str, node: Node) -> None:
        self._choices.forget(node)
        self.corrections.forget(node)
        self._pause.start()

    def _on_node_changed(self, node: Node, event: str) -> None:
        self.segment.refresh()

    def _on_imported(self, scene: Node, event: str) -> None:
        self._has_new_scene = True
        self._pause.start()

    def _on_closed(self, scene: Node, event: str) -> None:
        pool.dismiss_idle()
        self.settings.trust.checked = False
        if self.segment.job is None:  # else it is about to say why it has stopped
            self.segment.say("")
        self._on_imported(scene, event)
