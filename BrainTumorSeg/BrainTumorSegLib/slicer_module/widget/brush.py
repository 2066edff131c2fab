"""Segment Editor's brush, with only the controls that strokes need. The editor itself stays hidden."""

from collections.abc import Callable

import qt
import slicer

from ..logic import Node, Outline
from .action import after_pause
from .widgets import Widget, add_box, add_row, checkbox, combo, logic

_PAINT, _ERASE = "Paint", "Erase"


class Brush:
    """
    Attributes
    ----------
    strokes
        The node that it paints in, or None while it is down.
    """

    def __init__(self, layout: Widget, stopped: Callable[[], None]) -> None:
        """`stopped` is called when the user ends painting in another way, such as by Escape."""
        self._once_stopped = after_pause(0, stopped)  # not from within the editor's shortcut, which goes with it
        self.editor: Widget | None = None
        self.strokes: Node | None = None
        self._outline: Outline | None = None
        self._scan: Node | None = None
        self._segment_ids: list[str] = []
        self._watch = logic.scene.Watch()
        self.says, self.erase = combo(), checkbox("Erase", self._choose_effect)
        self.size = qt.QSpinBox()
        self.size.minimum, self.size.maximum = 1, 40
        self.size.prefix, self.size.suffix = "Brush: ", " mm"
        self.controls, rows = add_box(layout)
        rows.addWidget(self.says)
        add_row(rows, self.size, self.erase)
        self.controls.visible = False
        self.says.connect("activated(int)", self._choose_segment)
        self.size.connect("valueChanged(int)", self._resize)

    def pick_up(self, outline: Outline) -> None:
        strokes = logic.strokes(outline)
        segments = logic.segments.legend_of(strokes)
        self._segment_ids = list(segments)
        self.says.clear()
        for name, colour in segments.values():
            self.says.addItem(_swatch(colour), name)
        if self.editor is None:  # it takes Slicer a moment to make, and most results need none
            self.editor = _make_editor()
        self.editor.setMRMLSegmentEditorNode(logic.scene.editor_node())
        self.editor.setMRMLScene(logic.scene.mrml())
        logic.corrections.set_up_brush(strokes, outline.reference)
        self.editor.setCurrentSegmentID(self._segment_ids[0])
        self.editor.setActiveEffectByName(_PAINT)
        self.editor.installKeyboardShortcuts()
        self.strokes, self._outline, self._scan = strokes, outline, None
        self.controls.visible = True
        self._watch.nodes([logic.scene.editor_node()], self._follow_editor)
        self._follow_editor()

    def put_down(self) -> None:
        self._watch.stop()
        self._once_stopped.stop()
        if self.editor is not None and self.strokes:
            self.editor.setActiveEffect(None)
            self.editor.uninstallKeyboardShortcuts()
            self.editor.removeViewObservations()
            self.editor.setSegmentationNode(None)
        self.strokes = self._outline = self._scan = None
        self.controls.visible = False

    def discard_editor(self) -> None:
        """Closing a scene blanks the editor's node, of which a living editor would complain in the log."""
        self.put_down()
        self.editor = None

    def _choose_segment(self) -> None:
        if self.editor is not None:
            self.editor.setCurrentSegmentID(self._segment_ids[self.says.currentIndex])
            self._choose_effect(self.erase.checked)

    def _choose_effect(self, erases: bool) -> None:
        if self.editor is not None:
            self.editor.setActiveEffectByName(_ERASE if erases else _PAINT)

    def _resize(self, diameter_mm: int) -> None:
        if self.strokes and diameter_mm != round(logic.corrections.brush_state().diameter_mm):
            logic.corrections.resize_brush(diameter_mm)

    def _follow_editor(self) -> None:
        """Keys and the mouse wheel change the brush too."""
        state = logic.corrections.brush_state()
        if not state.effect:
            self._once_stopped.start()
        self.erase.checked = state.effect == _ERASE
        was_blocked = self.size.blockSignals(True)
        self.size.value = round(state.diameter_mm)
        self.size.blockSignals(was_blocked)
        if state.segment_id in self._segment_ids:
            self.says.currentIndex = self._segment_ids.index(state.segment_id)
        scan = self._outline and logic.corrections.scan_for_stroke(self._outline)
        if logic.scene.holds(scan) and scan is not self._scan:  # after that, the user may switch scans at will
            logic.views.show_background(scan)
        self._scan = scan


def _make_editor() -> Widget:
    editor = slicer.qMRMLSegmentEditorWidget()
    editor.setEffectNameOrder([_PAINT, _ERASE])
    editor.unorderedEffectsVisible = False  # or the number keys would reach the other effects
    editor.autoShowSourceVolumeNode = False  # edema is painted on whichever scan shows it best
    return editor


def _swatch(colour: str) -> Widget:
    square = qt.QPixmap(12, 12)
    square.fill(qt.QColor(colour))
    return qt.QIcon(square)
