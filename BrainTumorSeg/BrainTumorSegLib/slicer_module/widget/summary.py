"""What the panel shows first of an outline: its volumes, its warnings, and the ways to look at it."""

import html
from contextlib import suppress

import numpy as np
import qt
import slicer

from ...core.errors import InputError
from ...core.labels import OUTERMOST_TISSUE, Region, Tissue
from ...core.notices import Code, without
from ...core.segmentation import Segmentation
from ...core.sequences import MriSequence
from ..logic import Node, ResultRecord
from .review import Review
from .widgets import Widget, add_row, add_text, as_lines, breakable, button, enable, logic, sentence_case, show_text

_ALL_THE_USERS = "The model outlined no tumour; this outline is yours."
_EDITED = "It has been edited since the model made it."
_EDEMA = "Around the core is edema, which includes infiltrating tumour."
_ALL_CERTAIN = "The model has marked no place in this segmentation as uncertain."
_INDENT_PIXELS = 14
_UNCERTAIN_RING_MM = 15


class ResultSummary:
    """
    Attributes
    ----------
    lesions
        Names the separate lesions, once they are measured.
    findings, tools
        The layouts for what else needs checking, before the buttons, and for correcting, after them.
    """

    def __init__(self, rows: Widget, review: Review) -> None:
        self._review, self._visited, self._watch = review, 0, logic.scene.Watch()
        self.volumes, self.lesions = add_text(rows), add_text(rows)
        self.volumes.setTextFormat(qt.Qt.RichText)
        self.warnings, self.findings = add_text(rows, warning=True), qt.QVBoxLayout()
        rows.addLayout(self.findings)
        self.switch, self.surface = button("", self._switch_scan), button("Show 3D", self._toggle_surface)
        self.next_uncertain = button("Next uncertain region", self._next_uncertain)
        self.edit = button("Segment Editor", self._edit, "Edit the outline with all of Slicer's tools.")
        add_row(rows, self.switch, self.surface)
        add_row(rows, self.next_uncertain, self.edit)
        self.place, self.tools = add_text(rows), qt.QVBoxLayout()
        rows.addLayout(self.tools)
        self.notes = add_text(rows)
        review.on_other.append(self._start_over)
        review.on_change.append(self._refresh)

    def cleanup(self) -> None:
        self._watch.stop()

    def _start_over(self) -> None:
        self._visited = 0
        show_text(self.place, "")

    def _refresh(self) -> None:
        labels, record = self._review.labels, self._review.record
        self.volumes.text = _volumes(labels, self._review.node) if labels else ""
        self.volumes.visible = labels is not None
        show_text(self.notes, as_lines(self._notes(labels, record)) if labels else "")
        warnings = labels.doubts if labels else ()
        show_text(self.warnings, as_lines(["Check this result with care.", *warnings]) if warnings else "")
        self.surface.text = "Hide 3D" if labels and logic.segments.has_surface(self._review.node) else "Show 3D"
        has_places = record and record.inputs and record.uncertain
        enable(self.next_uncertain, "" if has_places else _ALL_CERTAIN, "Go to where the model was least sure.")
        self._watch.views(self._name_switch)
        self._name_switch()

    def _notes(self, labels: Segmentation, record: ResultRecord | None) -> list[str]:
        notes: list[str] = list(without(labels.notes, Code.NOT_OUTLINED))  # the places have a table of their own
        if labels.reading:
            notes.insert(0, f"{labels.tissues.name} is read as {labels.reading}.")
        if record and labels.tissues.array.any() and not any(record.volumes_ml.values()):
            notes.insert(0, _ALL_THE_USERS)
        elif labels.provenance.is_of_a_method and labels.is_edited:
            notes.insert(0, _EDITED)
        if not (record and record.inputs):
            scan = logic.scene.name_of(self._review.outline.reference)
            notes.append(f"It is taken to outline {scan}. To change that, choose other scans under Segment.")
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
            logic.views.jump_to(place.voxel, record.inputs.reference, ring_mm=_UNCERTAIN_RING_MM)
            question = f"is this {place.region.display_name}?"
            show_text(self.place, f"Region {number + 1} of {len(record.uncertain)}: {question}")


def _volumes(labels: Segmentation, node: Node) -> str:
    """Give the volumes as rich text. Each region has its parts under it, and each segment has its colour."""
    colours = logic.segments.colours_of(node, labels)
    voxel_ml = labels.tissues.voxel_mm3 / 1000
    lines = []
    for depth, (region, ml) in enumerate(labels.volumes_ml.items()):
        tissue = OUTERMOST_TISSUE[region]
        name = labels.names[tissue]
        if name == region.display_name:  # it is not divided further
            lines.append(_line(name, ml, depth, colours[tissue], is_region=True))
        else:
            tissue_ml = np.count_nonzero(labels.tissues.array == int(tissue)) * voxel_ml
            lines.append(_line(region.display_name, ml, depth, None, is_region=True))
            lines.append(_line(name, tissue_ml, depth + 1, colours[tissue]))
    for segment in labels.user_segments:
        name = segment.name + " (proposed)" * segment.is_proposed
        lines.append(_line(name, labels.volume_ml_of(segment), 0, logic.segments.as_hex(segment.colour)))
    return "".join(lines)


def _line(name: str, ml: float, depth: int, colour: str | None, *, is_region: bool = False) -> str:
    style = f"margin-left: {depth * _INDENT_PIXELS}px; font-weight: {'bold' if is_region else 'normal'}"
    swatch = f'<span style="background: {colour}">&nbsp;&nbsp;&nbsp;</span> ' if colour else ""
    return f'<div style="{style}">{swatch}{html.escape(breakable(sentence_case(name)))}: {ml:.1f} mL</div>'
