"""Painting strokes with Segment Editor's brush, and updating the result from them."""

import slicer

from ...core.errors import InputError
from ..logic.correcting import can_undo, start_studying, start_update, undo_update
from ..logic.job import Job
from ..logic.nodes import Node
from ..logic.outline import Outline
from ..logic.strokes import add_strokes, clear_strokes, strokes_of
from .action import Action
from .polling import abandon, keep_polling
from .review import Review
from .widgets import Widget, add_row, add_section, add_text, button, enable

_HOW = "Choose what a stroke says, paint a dab inside each mistake, and click Update. The whole mistake follows."
_NEEDLESS_PARTS = (  # which only newer versions of Slicer can hide
    "addRemoveSegmentButtonsVisible",
    "maskingSectionVisible",
    "show3DButtonVisible",
    "specifyGeometryButtonVisible",
)


class CorrectionSection:
    def __init__(self, review: Review) -> None:
        self._review = review
        self.editor: Widget | None = None
        self.studying: Job | None = None
        self._painted: Node | None = None
        self.section, rows = add_section(review.rows, "Correct with strokes")
        add_text(rows, _HOW)
        self.paint = button("Paint strokes")
        self._editor_row = add_row(rows, self.paint)
        self.undo, self.clear = button("Undo update"), button("Clear strokes")
        beside = (self.undo, self.clear)
        self.update = Action(rows, "Update", check=self._check, start=self._start, done=self._show, beside=beside)
        self.paint.connect("clicked()", self._pick_up_brush)
        self.undo.connect("clicked()", self._undo)
        self.clear.connect("clicked()", self._clear)
        self.section.connect("contentsCollapsed(bool)", self._on_folded)
        review.on_other += [self.put_brush_down, self.update.reset]
        review.on_change.append(self._refresh)

    def put_brush_down(self) -> None:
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
        return self._review.node and strokes_of(self._review.node)

    def _refresh(self) -> None:
        node = self._review.node
        self.section.visible = self._review.labels is not None
        enable(self.undo, "" if node and can_undo(node) else "There is no update to undo.", "Edits by hand stay.")
        enable(self.clear, "" if self._strokes else "There are no strokes.", "The segmentation stays as it is.")
        self.update.refresh()

    def _check(self) -> None:
        if self._strokes is None:
            raise InputError("Paint a stroke first.")

    def _on_folded(self, is_folded: bool) -> None:
        if is_folded:
            self.put_brush_down()

    def _pick_up_brush(self) -> None:
        with self.update.explaining():
            original = self._review.outline
            outline = original.as_result()
            if outline.node is not original.node:
                self._review.present(outline.node)
                self.update.say(f"The corrections go into a copy; {original.node.GetName()} stays as it is.")
            strokes = self._strokes or add_strokes(outline.node, outline.read().regions, outline.reference)
            strokes.SetDisplayVisibility(True)
            editor = self._open_editor()
            editor.setSegmentationNode(strokes)
            editor.setSourceVolumeNode(outline.reference)
            editor.setCurrentSegmentID(strokes.GetSegmentation().GetNthSegmentID(0))
            editor.setActiveEffectByName("Paint")
            self._painted, self.paint.visible = strokes, False
            self._study_meanwhile(outline)
        self._refresh()

    def _study_meanwhile(self, outline: Outline) -> None:
        """While the user paints, so that the first update is quick too. If it fails, the update will say why."""
        abandon(self.studying)
        self.studying = start_studying(outline)
        keep_polling(self.studying, lambda job: None)

    def _open_editor(self) -> Widget:
        if self.editor is None:  # it takes Slicer a moment to make, and most results need none
            self.editor = slicer.qMRMLSegmentEditorWidget()
            self.editor.setEffectNameOrder(["Paint", "Erase"])
            self.editor.unorderedEffectsVisible = False
            self.editor.segmentationNodeSelectorVisible = False
            self.editor.sourceVolumeNodeSelectorVisible = False
            for part in _NEEDLESS_PARTS:
                if hasattr(self.editor, part):
                    setattr(self.editor, part, False)
            self.editor.autoShowSourceVolumeNode = False  # edema is painted on whichever scan shows it best
            self.editor.switchToSegmentationsButtonVisible = False
            self._editor_row.layout().addWidget(self.editor)
        self.editor.setMRMLSegmentEditorNode(_editor_node())
        self.editor.setMRMLScene(slicer.mrmlScene)
        self.editor.visible = True
        return self.editor

    def _start(self) -> Job:
        abandon(self.studying)  # if it is not done yet, the update does it
        return start_update(self._review.outline)

    def _show(self, node: Node) -> None:
        if node is self._review.node:
            self._review.refresh()
        else:
            self._review.present(node)

    def _undo(self) -> None:
        with self.update.explaining():
            undo_update(self._review.outline)
            self.update.say("The update is undone. Its strokes are still there: erase any that were wrong.")
        self._review.refresh()

    def _clear(self) -> None:
        if strokes := self._strokes:
            clear_strokes(strokes)


def _editor_node() -> Node:
    """The brush's settings, apart from those of the Segment Editor module."""
    node = slicer.mrmlScene.GetSingletonNode("BrainTumorSeg", "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag("BrainTumorSeg")
        slicer.mrmlScene.AddNode(node)
    return node
