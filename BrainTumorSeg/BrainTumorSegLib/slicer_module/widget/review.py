"""Which outline is under review, and telling the sections when it changes."""

from collections.abc import Callable

import slicer

from ...core.errors import InputError
from ...core.segmentation import Segmentation
from ..logic.edits import note_corrections
from ..logic.nodes import LABELMAP_CLASS, OUTPUT_CLASSES, Node
from ..logic.outline import Outline
from ..logic.record import read_record
from ..logic.scans import Scans
from ..logic.views import centre_on, hide_result, show_result
from .choices import Choices
from .polling import after_pause
from .scans import ScanSection
from .widgets import Widget, add_section, on_other_node

_PAUSE_MS = 250


class Review:
    """
    Attributes
    ----------
    labels
        The outline as last read. None if none is chosen, or if it cannot be read, which `problem` then explains.
    on_other, on_change
        Called when another node comes under review, and then, as after every edit, when it has been read.
    """

    def __init__(self, layout: Widget, choices: Choices, scans: ScanSection) -> None:
        self._choices, self._scans = choices, scans
        self.on_other: list[Callable[[], None]] = []
        self.on_change: list[Callable[[], None]] = []
        self.node: Node | None = None
        self.labels: Segmentation | None = None
        self.problem = ""
        self._borrowed_scans: Scans = {}
        self._watch = slicer.util.VTKObservationMixin()
        self._pause = after_pause(_PAUSE_MS, self.refresh)
        self.section, self.rows = add_section(layout, "Result", collapsed=False)
        self.selector = choices.selector("Review", OUTPUT_CLASSES, "Choose a segmentation to review")
        on_other_node(self.selector, self._on_chosen)
        self.rows.addWidget(self.selector)
        scans.on_change.append(self._on_scans_changed)

    @property
    def outline(self) -> Outline:
        """Raises the `InputError` that says why there is none."""
        if self.node is None:
            raise InputError("Choose a segmentation to review.")
        record = read_record(self.node)
        if record and record.inputs:
            return Outline.of(self.node)
        return Outline.of(self.node, {key: scan for key, scan in self._borrowed_scans.items() if scan.GetScene()})

    def present(self, node: Node) -> None:
        """Review this node, and turn the views to it."""
        with self._choices.automatically():
            self.selector.setCurrentNode(node)
        before = self.node
        self._take(node)
        if before not in (None, node) and before.GetScene():  # two overlays would blend into colours that mean nothing
            hide_result(before)
        if self.labels:
            record, reference = read_record(node), self.outline.reference
            show_result(node, reference, record and record.superpixels)
            centre_on(self.labels.tissues, reference)

    def refresh(self) -> None:
        self._pause.stop()
        if slicer.mrmlScene.IsBatchProcessing():
            self._pause.start()
        elif self.selector.currentNode() is not self.node:
            self._take(self.selector.currentNode())
        else:
            self._read()

    def show_if_needed(self) -> None:
        self.section.visible = self.selector.nodeCount() > 0

    def cleanup(self) -> None:
        self._pause.stop()
        self._watch.removeObservers()

    def _take(self, node: Node | None) -> None:
        self.node, self.labels, self._borrowed_scans = node, None, self._scans.chosen
        for listener in self.on_other:
            listener()
        self._read()

    def _read(self) -> None:
        self._pause.stop()
        self._watch.removeObservers()
        self.labels, self.problem = None, ""
        if self.node is not None:
            try:
                note_corrections(self.node)
                self._observe(self.outline)
                self.labels = self.outline.read()
            except InputError as error:
                self.problem = str(error)
        self.show_if_needed()
        for listener in self.on_change:
            listener()

    def _observe(self, outline: Outline) -> None:
        node, segments = outline.node, slicer.vtkSegmentation
        events = [(each, each.TransformModifiedEvent) for each in (node, outline.reference)]
        if node.IsA(LABELMAP_CLASS):
            events.append((node, node.ImageDataModifiedEvent))
        else:
            kinds = (
                segments.SourceRepresentationModified,
                segments.SegmentModified,
                segments.SegmentRemoved,
                segments.SegmentAdded,
            )
            events += [(node.GetSegmentation(), kind) for kind in kinds]
        for subject, event in events:
            self._watch.addObserver(subject, event, self._on_edited)

    def _on_chosen(self) -> None:
        if self._choices.is_by_hand and (node := self.selector.currentNode()):
            self.present(node)
        else:  # the scene may be in the middle of a change
            self._pause.start()

    def _on_scans_changed(self) -> None:
        # Loading the next patient must not put their scans under a segmentation from elsewhere.
        if self._choices.is_by_hand or not self._borrowed_scans:
            self._borrowed_scans = self._scans.chosen
        if self.node is not None:
            self._pause.start()

    def _on_edited(self, subject: object, event: str) -> None:
        self._pause.start()
