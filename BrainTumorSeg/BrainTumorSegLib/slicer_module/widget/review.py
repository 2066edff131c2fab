"""Which outline is under review, what the panel shows first of it, and how it was made."""

from collections.abc import Callable
from contextlib import suppress

import qt
import slicer

from ...core.errors import InputError
from ...core.labels import Region, Tissue
from ...core.places import standing_doubts
from ...core.segmentation import Segmentation
from ...core.sequences import MriSequence
from ..logic import OUTPUT_CLASSES, Node, Outline, ResultRecord, ScanNodes, SceneVisit
from .action import after_pause
from .inputs import ScanSection
from .widgets import (
    Choices,
    Widget,
    add_fields,
    add_row,
    add_section,
    add_text,
    as_lines,
    button,
    enable,
    logic,
    on_other_node,
    sentence_case,
    show_text,
)

_PAUSE_MS = 250
_ALL_THE_USERS = "The model outlined no tumour; this outline is yours."
_EDITED = "It has been edited since the model made it."
_EDEMA = "Around the core is edema, which includes infiltrating tumour."
_ALL_CERTAIN = "The model has marked no place in this segmentation as uncertain."
_NOT_KEPT = "To see the prepared scans or the probabilities, tick them under Advanced and segment again."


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
        self._borrowed_scans: ScanNodes = {}
        self._watch, self._pause = logic.scene.Watch(), after_pause(_PAUSE_MS, self.refresh)
        self.section, self.rows = add_section(layout, "Result", collapsed=False)
        self.selector = choices.selector("Review", OUTPUT_CLASSES, "Choose a segmentation to review")
        on_other_node(self.selector, self._on_chosen)
        self.rows.addWidget(self.selector)
        scans.on_change.append(self._on_scans_changed)

    @property
    def record(self) -> ResultRecord | None:
        return self.node and logic.record(self.node)

    @property
    def outline(self) -> Outline:
        """Raises the `InputError` that says why there is none."""
        if self.node is None:
            raise InputError("Choose a segmentation to review.")
        scans = {} if (record := self.record) and record.inputs else self._borrowed_scans
        return logic.outline(self.node, **{str(key): scan for key, scan in scans.items() if logic.scene.holds(scan)})

    def add_section(self, title: str) -> tuple[Widget, Widget]:
        """A section that is there only while an outline is, and the layout in it."""
        section, rows = add_section(self.rows, title)
        self.on_change.append(lambda: section.setVisible(self.labels is not None))
        return section, rows

    def present_visit(self, visit: SceneVisit) -> None:
        """Its outline, or without one its scan alone."""
        if visit.outline is not None:
            self.present(visit.outline, visit.scans)
            return
        if logic.scene.holds(self.node):
            logic.views.hide_result(self.node)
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
            logic.views.show_result(self.outline, *list(self.record.extras.values() if self.record else ())[:1])
            logic.views.centre_on(self.labels.tissues, self.outline.reference)
            if self.record and self.record.places and not self.labels.tissues.array.any():
                logic.views.jump_to_point(self.record.places[0].position, self.outline.reference)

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

    def show_if_needed(self) -> None:
        self.section.visible = self.selector.nodeCount() > 0

    def cleanup(self) -> None:
        self._pause.stop()
        self._watch.stop()

    def _take(self, node: Node | None, scans: ScanNodes | None = None) -> None:
        self.node, self.labels, self._borrowed_scans = node, None, scans or self._scans.chosen
        for listener in self.on_other:
            listener()
        self._read()

    def _read(self) -> None:
        self.cleanup()
        self.labels, self.problem = None, ""
        if self.node is not None:
            try:
                logic.segments.note_edits(self.node)
                self._watch.outline(self.outline, self._pause.start)
                self.labels = self.outline.read()
            except InputError as error:
                self.problem = str(error)
        self.show_if_needed()
        for listener in self.on_change:
            listener()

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


class ResultSummary:
    """The volumes and warnings, and the ways to look at the result."""

    def __init__(self, review: Review) -> None:
        self._review, self._visited = review, 0
        self.volumes, self.notes = add_text(review.rows), add_text(review.rows)
        self.volumes.styleSheet = "font-weight: bold"
        self.warnings = add_text(review.rows, warning=True)
        self.surface, self.edit = button("Show 3D", self._toggle_surface), button("Edit", self._edit)
        self.next_uncertain = button("Next uncertain region", self._next_uncertain)
        self.switch, self._watch = button("", self._switch_scan), logic.scene.Watch()
        self._buttons = add_row(review.rows, self.switch, self.surface, self.edit, self.next_uncertain)
        self.place = add_text(review.rows)
        review.on_other.append(self._start_over)
        review.on_change.append(self._refresh)

    def cleanup(self) -> None:
        self._watch.stop()

    def _start_over(self) -> None:
        self._visited = 0
        show_text(self.place, "")

    def _refresh(self) -> None:
        labels, record = self._review.labels, self._review.record
        show_text(self.volumes, as_lines(_volumes(labels)) if labels else "")
        show_text(self.notes, as_lines(self._notes(labels, record)) if labels else self._review.problem)
        warnings = standing_doubts(record.doubts, labels.tissues) if record and labels else ()
        show_text(self.warnings, as_lines(["Check this result with care.", *warnings]) if warnings else "")
        self._buttons.visible = labels is not None
        self.surface.text = "Hide 3D" if labels and logic.segments.has_surface(self._review.node) else "Show 3D"
        has_places = record and record.inputs and record.uncertain
        enable(self.next_uncertain, "" if has_places else _ALL_CERTAIN, "Go to where the model was least sure.")
        self._watch.views(self._name_switch)
        self._name_switch()

    def _notes(self, labels: Segmentation, record: ResultRecord | None) -> list[str]:
        notes = [*labels.notes, *(record.notes if record else ())]
        if record:  # the places have a table of their own, which follows the edits
            notes = [note for note in notes if not any(each.description in note for each in record.provenance.places)]
        if record and record.provenance.is_cavity_proposed and not (labels.cavity and labels.cavity.is_proposed):
            from ...methods.cavity import PROPOSED

            notes = [note for note in notes if note != PROPOSED]
        is_filled = labels.tissues.array.any()
        if record and is_filled and not any(record.volumes_ml.values()):
            from ...pipeline import NO_TUMOUR

            notes = [_ALL_THE_USERS, *(note for note in notes if note != NO_TUMOUR)]
        elif record and self._review.outline.is_edited:
            notes.insert(0, _EDITED)
        if not (record and record.inputs):
            scan = logic.scene.name_of(self._review.outline.reference)
            notes.append(f"It is taken to outline {scan}. To change that, choose under Scans.")
        has_edema = Region.CORE in labels.regions and (labels.tissues.array == int(Tissue.EDEMA)).any()
        return [_EDEMA, *notes] if has_edema else notes

    def _other_scan(self) -> tuple[MriSequence, Node] | None:
        with suppress(InputError):  # its scans may be leaving the scene
            return logic.views.other_scan(self._review.outline) if self._review.labels else None
        return None

    def _name_switch(self) -> None:
        other = self._other_scan()
        self.switch.visible, self.switch.text = bool(other), f"Show {other[0].display_name}" if other else ""

    def _switch_scan(self) -> None:
        if other := self._other_scan():
            logic.views.show_background(other[1])

    def _toggle_surface(self) -> None:
        with slicer.util.tryWithErrorDisplay("The surface could not be made.", waitCursor=True):
            logic.views.toggle_surface(self._as_segmentation())
        self._refresh()

    def _edit(self) -> None:
        with slicer.util.tryWithErrorDisplay("Segment Editor could not be opened."):
            node = self._as_segmentation()
            slicer.util.selectModule("SegmentEditor")
            editor = slicer.util.getModuleWidget("SegmentEditor").editor
            editor.setSegmentationNode(node)
            editor.setSourceVolumeNode(self._review.outline.reference)

    def _as_segmentation(self) -> Node:
        """A labelmap has neither a surface nor an editor, so the review goes on with a copy."""
        if self._review.outline.is_labelmap:
            self._review.present(self._review.outline.as_result().node)
        return self._review.node

    def _next_uncertain(self) -> None:
        if (record := self._review.record) and record.inputs and record.uncertain:  # unless its scan has just gone
            number = self._visited % len(record.uncertain)
            place, self._visited = record.uncertain[number], number + 1
            logic.views.jump_to(place.voxel, record.inputs.reference)
            question = f"is this {place.region.display_name}?"
            show_text(self.place, f"Region {number + 1} of {len(record.uncertain)}: {question}")


def _volumes(labels: Segmentation) -> list[str]:
    volumes = [(region.display_name, ml) for region, ml in labels.volumes_ml.items()]
    for own in labels.user_segments:
        volumes.append((own.name + " (proposed)" * own.is_proposed, labels.volume_ml_of(own)))
    return [f"{sentence_case(name)}: {ml:.1f} mL" for name, ml in volumes]


class ProvenanceSection:
    """What was done to the scans, and the images to check it by."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self.section, rows = add_section(review.rows, "How it was made")
        self.steps, self.image = add_text(rows), qt.QComboBox()
        add_fields(rows, {"Show:": self.image})
        self.hint = add_text(rows)
        self.image.connect("activated(int)", self._show)
        review.on_other.append(self.image.clear)
        review.on_change.append(self._refresh)

    def _views(self) -> dict[str, Callable[[], None]]:
        record = self._review.record
        return logic.views.image_views(self._review.outline, record) if record and self._review.labels else {}

    def _refresh(self) -> None:
        names, record = list(self._views()), self._review.record
        self.section.visible = bool(names)
        if record:
            made = record.provenance
            by = f"By {made.method_title}, in BrainTumorSeg {made.program}."
            show_text(self.steps, as_lines([by, made.credit, *record.preparation]))
        if names != [self.image.itemText(number) for number in range(self.image.count)]:
            self.image.clear()
            self.image.addItems(names)
        self.image.enabled = len(names) > 1
        show_text(self.hint, "" if len(names) > 1 else _NOT_KEPT)

    def _show(self) -> None:
        if show := self._views().get(self.image.currentText):
            logic.views.hide_result(self._review.node)
            show()
        self._refresh()  # the image may have been removed from the scene
