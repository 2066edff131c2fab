"""The panel: its pages, the Segment button, and keeping in step with the scene."""

from typing import Any

import qt
import slicer

from ...core.errors import InputError, WouldReplaceError
from ..logic import Job, Node
from ..worker import pool
from . import slice_controllers
from .action import Action, abandon_all, after_pause, offer_packages
from .comparison import ComparisonSection
from .corrections import CorrectionSection
from .export import ExportSection
from .follow_up import FollowUpSection
from .inputs import ScanSection, Settings
from .meanings import MeaningTable
from .measurements import MeasurementSection
from .pages import Page, Pages
from .places import PlacesSection
from .provenance import ProvenanceSection
from .quitting import QuitGuard
from .review import Review
from .summary import ResultSummary
from .training import TrainingSection
from .widgets import Choices, add_row, button, embolden, logic

_PAUSE_MS = 100  # a volume gets its file, its name and its study only after it has entered the scene


class Panel:
    def __init__(self) -> None:
        self.widget = qt.QWidget()
        rows = qt.QVBoxLayout(self.widget)
        rows.setContentsMargins(0, 0, 0, 0)
        self.pages, self._choices = Pages(rows), Choices()
        self._fill_pages()
        self.next = button("", lambda: self._next_page().open())
        self.footer = add_row(rows, self.review.selector, self.next)
        self.footer.layout().setStretch(0, 1)
        training, export = self.training, self.export
        lasting = training.fine_tune, training.train, training.add, export.export, export.report, export.page
        self._quit_guard = QuitGuard([*lasting, self.follow_up.follow])

        self._has_new_scans, self._has_new_scene = False, True
        self._shown_scans: list[Node] = []
        self._pause = after_pause(_PAUSE_MS, self._catch_up)
        self._scene_watch, self._node_watch, self._view_watch = (logic.scene.Watch() for _ in range(3))
        self.scans.on_change.append(self._refresh)
        self.scans.on_other_visit.append(self._leave_visit)
        self.settings.on_change(self._refresh)
        self.review.on_change.append(self._refresh_footer)
        self.pages.tabs.connect("currentChanged(int)", self._refresh_footer)
        self._scene_watch.scene(self)
        self._catch_up()

    def _fill_pages(self) -> None:
        pages, choices = self.pages, self._choices
        self.scans = ScanSection(pages.segment.rows, choices)
        settings = self.settings = Settings(pages.segment.rows, choices)
        self.segment = Action(
            settings.start_rows, "Segment", "segmenting", check=self._check, start=self._start, done=self._present
        )
        self.segment.button.minimumHeight = 34
        embolden(self.segment.button)

        review = self.review = Review(choices, self.scans)
        rows = review.add_rows(pages.review)
        self.result = ResultSummary(rows, review)
        self.places = PlacesSection(self.result.findings, review)
        self.corrections = CorrectionSection(self.result.tools, review, pages.review)
        self.provenance = ProvenanceSection(rows, review)
        self.meanings = MeaningTable(pages.review.rows, review)
        pages.review.on_left.append(logic.marker.remove_marker)

        rows = review.add_rows(pages.measure)
        self.measurements = MeasurementSection(rows, review, pages.measure, self.result.lesions)
        self.comparison = ComparisonSection(rows, review, choices)

        self.follow_up = FollowUpSection(pages.follow_up, choices, review, settings)

        self.export = ExportSection(review.add_rows(pages.send), review, choices, self.follow_up)
        self.training = TrainingSection(pages.send.rows, choices, review, settings)

    def cleanup(self) -> None:
        for watch in (self._scene_watch, self._node_watch, self._view_watch):
            watch.stop()
        self._pause.stop()
        self._choices.disconnect()
        self._quit_guard.remove()
        self.pages.leave()
        self.corrections.brush.discard_editor()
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
        self.pages.review.open()
        self.pages.review.scroll_to_top()
        if before not in (None, node):
            self.segment.say(f"The result before, {logic.scene.name_of(before)}, is kept but hidden.")

    def _refresh(self) -> None:
        """Enable Segment, or say why not."""
        self.segment.refresh()
        self.settings.refresh()
        # The obstacle may be cleared elsewhere in Slicer, by loading voxels into a node or changing its transform.
        self._node_watch.nodes([*self.scans.chosen.values(), self.settings.output.currentNode()], self.segment.refresh)

    def _next_page(self) -> Page:
        pages = self.pages
        if pages.current is pages.measure and len(logic.visits()) < 2:
            return pages.send
        return pages.all[(pages.all.index(pages.current) + 1) % len(pages.all)]

    def _refresh_footer(self) -> None:
        self.footer.visible = self.review.selector.nodeCount() > 0
        self.next.visible = self.review.labels is not None and not self.pages.send.is_open
        if self.review.labels:
            self.next.text = f"Next: {self._next_page().title.lower()}"

    def _leave_visit(self, scan: Node) -> None:
        """The selectors have turned to this scan's visit. An outline from elsewhere follows a choice by hand."""
        self.settings.forget_visit()
        if self.review.record or self._has_new_scans:
            self._hide_other_visits(scan)

    def _check_views(self) -> None:
        """No outline may stay over a scan that is not known to be of its visit. The user may show it again."""
        before, self._shown_scans = self._shown_scans, logic.views.shown_scans()
        for scan in self._shown_scans:
            if scan not in before:
                self._hide_other_visits(scan)

    def _hide_other_visits(self, scan: Node) -> None:
        logic.ownership.hide_outlines_of_other_visits([scan])
        scans = self.review.scans
        if self.review.node and scans and not logic.recognition.share_a_visit([scan], scans):
            self.review.dismiss()
            self.segment.say("")
            if not self.pages.follow_up.is_open:
                self.pages.segment.open()

    def _catch_up(self) -> None:
        if logic.scene.is_busy():
            self._pause.start()
            return
        if self._has_new_scene:
            self._take_scene()
        elif self._has_new_scans:
            self.scans.fill()
        self.follow_up.views.follow_scene()
        self._check_views()
        self._has_new_scans = self._has_new_scene = False
        self._view_watch.views(self._pause.start)
        self.comparison.compare.refresh()
        self.follow_up.refresh()
        self._refresh_footer()
        self._refresh()

    def _take_scene(self) -> None:
        """Another patient may have been loaded between opening the scene and opening this module."""
        logic.side_by_side.close()  # the scene may have been saved in the middle of it
        self._choices.load()
        self.scans.adopt()
        self.review.refresh()
        self._shown_scans = []
        shown, chosen = logic.views.shown_scans(), self.scans.chosen.values()
        if self._has_new_scans or not chosen or (shown and not logic.recognition.share_a_visit(shown, chosen)):
            self.scans.fill()
        if self.review.labels and logic.views.shows_change_map():
            logic.views.show_result(self.review.outline)
        (self.pages.review if self.review.labels else self.pages.segment).open()

    def on_added(self, is_new_scan: bool) -> None:
        self._has_new_scans |= is_new_scan
        self._pause.start()

    def on_removing(self, node: Node) -> None:
        self._choices.forget(node)
        self.corrections.forget(node)
        self._pause.start()

    def on_imported(self) -> None:
        self._has_new_scene = True
        self._pause.start()

    def on_closing(self) -> None:
        self.pages.leave()
        self.review.let_go()
        self.corrections.brush.discard_editor()
        slice_controllers.hold()

    def on_closed(self) -> None:
        slice_controllers.release()
        pool.dismiss_idle()
        self.settings.trust.checked = self.settings.surgery.checked = False
        self.export.reviewer.text = ""
        if self.segment.job is None:  # else it is about to say why it has stopped
            self.segment.say("")
        self.on_imported()
