"""The panel: its sections in order, the Segment button, and keeping in step with the scene."""

from typing import Any

import qt
import slicer

from ...core.errors import InputError
from ...io.outputs import WouldReplaceError
from ..logic import Job, Node
from ..worker import pool
from .action import Action, abandon_all, after_pause, offer_packages
from .comparison import ComparisonSection
from .corrections import CorrectionSection
from .export import ExportSection
from .follow_up import FollowUpSection
from .inputs import ScanSection, Settings
from .measurements import MeasurementSection
from .places import PlacesSection
from .review import ProvenanceSection, ResultSummary, Review
from .training import TrainingSection
from .widgets import Choices, logic

_PAUSE_MS = 100  # a volume gets its file, its name and its study only after it has entered the scene


class Panel:
    def __init__(self) -> None:
        self.widget = qt.QWidget()
        rows = qt.QVBoxLayout(self.widget)
        rows.setContentsMargins(0, 0, 0, 0)
        choices = self._choices = Choices()
        self.scans = ScanSection(rows, choices)
        self.settings = Settings(rows, choices)
        self.segment = Action(rows, "Segment", "segmenting", check=self._check, start=self._start, done=self._present)
        self.segment.button.styleSheet = "font-weight: bold; padding: 6px"
        review = self.review = Review(rows, choices, self.scans)
        self.result = ResultSummary(review)
        self.places = PlacesSection(review)
        self.corrections = CorrectionSection(review)
        self.measurements = MeasurementSection(review)
        self.comparison = ComparisonSection(review, choices)
        self.provenance = ProvenanceSection(review)
        self.follow_up = FollowUpSection(rows, choices, review, self.settings)
        self.export = ExportSection(review, choices, self.follow_up)
        self.training = TrainingSection(rows, choices, review, self.settings)
        rows.addStretch(1)

        self._has_new_scans, self._has_new_scene = False, True
        self._pause = after_pause(_PAUSE_MS, self._catch_up)
        self._scene_watch, self._node_watch = logic.scene.Watch(), logic.scene.Watch()
        self.scans.on_change.append(self._refresh)
        self.scans.on_other_visit.append(self.settings.forget_visit)
        self.settings.on_change(self._refresh)
        self._scene_watch.scene(self._on_added, self._on_removing, self._on_imported, self._on_closed)
        self._catch_up()

    def cleanup(self) -> None:
        self._scene_watch.stop()
        self._node_watch.stop()
        self._pause.stop()
        self.corrections.put_brush_down()
        for part in (self.review, self.result, self.measurements):
            part.cleanup()
        abandon_all()
        pool.dismiss_idle()

    @property
    def _arguments(self) -> dict[str, Any]:
        return {str(sequence): node for sequence, node in self.scans.chosen.items()} | self.settings.arguments

    def _check(self) -> None:
        logic.check_segment(**self._arguments, overwrite=True)  # edits are asked about on the click

    def _start(self) -> Job:
        offer_packages(self.settings.method.currentText)
        self.settings.refresh()
        try:
            return logic.start_segment(**self._arguments)
        except WouldReplaceError:
            name = logic.scene.name_of(self.settings.output.currentNode())
            if slicer.util.confirmOkCancelDisplay(f"{name} holds edits, or labels from elsewhere. Replace them?"):
                return logic.start_segment(**self._arguments, overwrite=True)
        raise InputError(f"{name} is kept. To segment beside it, set the output to a new segmentation.")

    def _present(self, node: Node) -> None:
        before = self.review.node
        self.review.present(node)
        if before not in (None, node):
            self.segment.say(f"The result before, {logic.scene.name_of(before)}, is kept but hidden.")

    def _refresh(self) -> None:
        """Enable Segment, or say why not."""
        self.segment.refresh()
        self.settings.refresh()
        # The obstacle may be cleared elsewhere in Slicer, by loading voxels into a node or changing its transform.
        self._node_watch.nodes([*self.scans.chosen.values(), self.settings.output.currentNode()], self.segment.refresh)

    def _catch_up(self) -> None:
        if logic.scene.is_busy():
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
        self.follow_up.refresh()
        self._refresh()

    def _on_added(self, is_scan: bool) -> None:
        self._has_new_scans |= is_scan
        self._pause.start()

    def _on_removing(self, node: Node) -> None:
        self._choices.forget(node)
        self.corrections.forget(node)
        self._pause.start()

    def _on_imported(self) -> None:
        self._has_new_scene = True
        self._pause.start()

    def _on_closed(self) -> None:
        pool.dismiss_idle()
        self.settings.trust.checked = self.settings.surgery.checked = False
        if self.segment.job is None:  # else it is about to say why it has stopped
            self.segment.say("")
        self._on_imported()
