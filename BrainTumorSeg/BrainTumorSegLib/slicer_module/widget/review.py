"""Which outline is under review. The pages Review, Measure and Send all work on it."""

from collections.abc import Callable
from contextlib import suppress

from ...core.errors import InputError
from ...core.meanings import UndeclaredLabelsError
from ...core.segmentation import Segmentation
from ..logic import OUTPUT_CLASSES, Node, Outline, ResultRecord, ScanNodes, SceneVisit
from .action import after_pause, ask_for_meanings
from .inputs import ScanSection
from .pages import Page
from .widgets import Choices, Widget, add_box, add_text, logic, on_other_node, show_text

_PAUSE_MS = 250
_NO_OUTLINE = "Segment first, or choose an outline below."


class Review:
    """
    Attributes
    ----------
    labels
        The outline as last read. None if none is chosen, or if it cannot be read, which `problem` then explains.
    on_other, on_change
        Called when another node comes under review, and then, as after every edit, when it has been read.
    """

    def __init__(self, choices: Choices, scans: ScanSection) -> None:
        self._choices, self._scans = choices, scans
        self.on_other: list[Callable[[], None]] = []
        self.on_change: list[Callable[[], None]] = []
        self.node: Node | None = None
        self.labels: Segmentation | None = None
        self.problem = ""
        self._watch, self._pause = logic.scene.Watch(), after_pause(_PAUSE_MS, self.refresh)
        self.selector = choices.selector("Review", OUTPUT_CLASSES, "Choose an outline to review")
        on_other_node(self.selector, self._on_chosen)
        scans.on_change.append(self._on_scans_changed)

    @property
    def record(self) -> ResultRecord | None:
        return self.node and logic.record(self.node)

    @property
    def outline(self) -> Outline:
        """Raises the `InputError` that says why there is none."""
        if self.node is None:
            raise InputError("Choose a segmentation to review.")
        scans = {} if (record := self.record) and record.inputs else self._scans_by_sequence
        return logic.outline(self.node, **{str(sequence): scan for sequence, scan in scans.items()})

    @property
    def scans(self) -> list[Node]:
        """The scans that the outline is of."""
        return list(self._scans_by_sequence.values())

    @property
    def reference(self) -> Node | None:
        """The scan that the outline lies on, if it has a usable one."""
        with suppress(InputError):
            return self.outline.reference
        return None

    @property
    def _scans_by_sequence(self) -> ScanNodes:
        if not logic.scene.holds(self.node):
            return {}
        record = self.record
        return record.inputs.scans if record and record.inputs else logic.ownership.given_scans_of(self.node)

    def add_rows(self, page: Page) -> Widget:
        """Give a layout that shows only while there is an outline. Otherwise the page says why there is none."""
        hint, (box, rows) = add_text(page.rows), add_box(page.rows)

        def refresh() -> None:
            box.visible = self.labels is not None
            show_text(hint, "" if self.labels else self.problem or _NO_OUTLINE)

        self.on_change.append(refresh)
        return rows

    def dismiss(self) -> None:
        """Take the outline out of the views and out of review. It stays in the scene."""
        if logic.scene.holds(self.node):
            logic.views.hide_result(self.node)
        self.let_go()

    def let_go(self) -> None:
        with self._choices.automatically():
            self.selector.setCurrentNode(None)
        self._take(None)

    def present_visit(self, visit: SceneVisit) -> None:
        """Its outline, or without one its scan alone."""
        if visit.outline is not None:
            self.present(visit.outline, visit.scans)
            return
        self.dismiss()
        logic.ownership.hide_outlines_of_other_visits(visit.scans.values())
        logic.views.show_layers(visit.reference)

    def present(self, node: Node, scans: ScanNodes | None = None) -> None:
        """Review this node, and turn the views to it. One from elsewhere lies on `scans`, or on the chosen ones."""
        with self._choices.automatically():
            self.selector.setCurrentNode(node)
        before = self.node
        self._take(node, scans)
        if before is not node and logic.scene.holds(before):  # two overlays blend into colours that mean nothing
            logic.views.hide_result(before)
        if self.labels:
            logic.ownership.hide_outlines_of_other_visits(self.scans)
            logic.views.show_result(self.outline, *list(self.record.extras.values() if self.record else ())[:1])
            logic.views.centre_on(self.labels.tissues, self.outline.reference)
            if self.record and self.record.places and not self.labels.tissues.array.any():
                logic.views.jump_to_candidate(self.record.places[0], self.outline.reference)

    def show_changed(self, node: Node) -> None:
        """After an update, which may have gone into a copy."""
        if node is self.node:
            self.refresh()
        else:
            self.present(node)

    def refresh(self) -> None:
        if logic.scene.is_busy():
            self._pause.start()
        elif self.selector.currentNode() is not self.node:
            self._take(self.selector.currentNode())
        else:
            self._read()

    def cleanup(self) -> None:
        self._pause.stop()
        self._watch.stop()

    def _take(self, node: Node | None, scans: ScanNodes | None = None) -> None:
        self.node, self.labels = node, None
        if scans or not self.scans:
            self._give_scans(scans or self._scans.chosen)
        logic.marker.remove_marker()
        for listener in self.on_other:
            listener()
        self._read()

    def _give_scans(self, scans: ScanNodes) -> None:
        """A result knows its own scans. Any other outline remembers those that it is reviewed on."""
        if logic.scene.holds(self.node) and not logic.scene.is_busy() and not (self.record and self.record.inputs):
            logic.ownership.give_scans(self.node, scans)

    def _read(self) -> None:
        self.cleanup()
        self.labels, self.problem = None, ""
        if self.node is not None:
            try:
                logic.segments.note_edits(self.node)
                self._watch.outline(self.outline, self._pause.start)
                self.labels = self.outline.read()
            except UndeclaredLabelsError as error:
                self.problem = ask_for_meanings(error)
            except InputError as error:
                self.problem = str(error)
        for listener in self.on_change:
            listener()

    def _on_chosen(self) -> None:
        if self._choices.is_by_hand and (node := self.selector.currentNode()):
            self.present(node)
        else:  # the scene may be in the middle of a change
            self._pause.start()

    def _on_scans_changed(self) -> None:
        # Loading the next patient must not put their scans under a segmentation from elsewhere.
        if self._choices.is_by_hand or not self.scans:
            self._give_scans(self._scans.chosen)
        if self.node is not None:
            self._pause.start()
