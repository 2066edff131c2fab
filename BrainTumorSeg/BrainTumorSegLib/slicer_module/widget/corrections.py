"""Painting strokes with Segment Editor's brush, and updating the result from them."""

import slicer

from ...core.errors import InputError
from ..logic import Job, Node
from .action import Action, abandon, keep_polling
from .review import Review
from .widgets import Widget, add_row, add_text, button, enable, logic

_HOW = "Choose what a stroke says, paint a little inside each mistake, and click Update. The whole mistake follows."
_NEEDLESS_PARTS = (
    "unorderedEffects segmentationNodeSelector sourceVolumeNodeSelector switchToSegmentationsButton "
    "addRemoveSegmentButtons maskingSection show3DButton specifyGeometryButton"
)


class CorrectionSection:
    def __init__(self, review: Review) -> None:
        self._review = review
        self.editor: Widget | None = None
        self.preparing: Job | None = None
        self._painted: Node | None = None
        self._watch, self._stroke_scan = logic.scene.Watch(), None
        self.section, rows = review.add_section("Correct with strokes")
        add_text(rows, _HOW)
        self.paint = button("Paint strokes", self._pick_up_brush)
        self._editor_row = add_row(rows, self.paint)
        self.undo, self.clear = button("Undo update", self._undo), button("Clear strokes", self._clear)
        beside = (self.undo, self.clear)
        self.update = Action(
            rows, "Update", "the update", check=self._check, start=self._start, done=review.show_changed, beside=beside
        )
        self.section.connect("contentsCollapsed(bool)", lambda is_folded: self.put_brush_down() if is_folded else None)
        review.on_other += [self.put_brush_down, self.update.reset]
        review.on_change.append(self._refresh)

    def put_brush_down(self) -> None:
        self._watch.stop()
        if self.editor is not None and self._painted:
            self.editor.setActiveEffect(None)
            self.editor.removeViewObservations()
            self.editor.setSegmentationNode(None)
            self.editor.visible = False
        self._painted = None
        self.paint.visible = True

    def forget(self, node: Node) -> None:
        """Left alone, the editor might go on to paint in another segmentation."""
        if node is self._painted:
            self.put_brush_down()

    @property
    def _strokes(self) -> Node | None:
        return self._review.node and logic.corrections.strokes_of(self._review.node)

    def _refresh(self) -> None:
        node = self._review.node
        can_undo = node and logic.updates.last_cause(node)
        enable(self.undo, "" if can_undo else "There is no update to undo.", "Edits by hand stay.")
        enable(self.clear, "" if self._strokes else "There are no strokes.", "The segmentation stays as it is.")
        self.update.refresh()

    def _check(self) -> None:
        if self._strokes is None:
            raise InputError("Paint a stroke first.")

    def _pick_up_brush(self) -> None:
        with self.update.explaining():
            original = self._review.outline
            outline = original.as_result()
            if outline.node is not original.node:
                self._review.present(outline.node)
                name = logic.scene.name_of(original.node)
                self.update.say(f"The corrections go into a copy; {name} stays as it is.")
            strokes = logic.strokes(outline)
            editor = self._open_editor()
            editor.setSegmentationNode(strokes)
            editor.setSourceVolumeNode(outline.reference)
            editor.setCurrentSegmentID("not_tumour")
            editor.setActiveEffectByName("Paint")
            self._painted, self.paint.visible = strokes, False
            self._stroke_scan = None
            self._watch.nodes([logic.scene.editor_node()], self._show_stroke_scan)
            abandon(self.preparing)
            self.preparing = logic.corrections.start_preparing(outline)
            keep_polling(self.preparing, lambda job: None)  # if it fails, the update will say why
        self._refresh()

    def _show_stroke_scan(self) -> None:
        """Only when another stroke is chosen: after that the user may switch scans at will."""
        scan = logic.corrections.scan_for_stroke(self._review.outline) if self._review.labels else None
        if scan is not None and scan is not self._stroke_scan:
            logic.views.show_background(scan)
        self._stroke_scan = scan

    def _open_editor(self) -> Widget:
        if self.editor is None:  # it takes Slicer a moment to make, and most results need none
            self.editor = slicer.qMRMLSegmentEditorWidget()
            self.editor.setEffectNameOrder(["Paint", "Erase"])
            for part in _NEEDLESS_PARTS.split():
                if hasattr(self.editor, f"{part}Visible"):  # older versions of Slicer cannot hide them all
                    setattr(self.editor, f"{part}Visible", False)
            self.editor.autoShowSourceVolumeNode = False  # edema is painted on whichever scan shows it best
            self._editor_row.layout().addWidget(self.editor)
        self.editor.setMRMLSegmentEditorNode(logic.scene.editor_node())
        self.editor.setMRMLScene(logic.scene.mrml())
        self.editor.visible = True
        return self.editor

    def _start(self) -> Job:
        abandon(self.preparing)  # if it is not done yet, the update does it
        return logic.start_refine(self._review.outline)

    def _undo(self) -> None:
        with self.update.explaining():
            logic.undo_refine(self._review.outline)
            self.update.say("The update is undone. Its strokes are still there: erase any that were wrong.")
        self._review.refresh()

    def _clear(self) -> None:
        if strokes := self._strokes:
            logic.corrections.clear_strokes(strokes)
