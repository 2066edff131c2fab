"""Painting strokes, and updating the result from them."""

from ...core.errors import InputError
from ..logic import Job, Node
from .action import Action, abandon, after_pause, keep_polling
from .brush import Brush
from .pages import Page
from .review import Review
from .widgets import Widget, add_box, add_text, button, enable, logic

_HOW = "Paint a little inside each mistake, and click Update. The whole mistake follows. Ctrl+Z takes a stroke back."


class CorrectionSection:
    """Its controls show only while the brush is up, or once there are strokes."""

    def __init__(self, rows: Widget, review: Review, page: Page) -> None:
        self._review = review
        self.preparing: Job | None = None
        self.paint = button("", self._toggle_brush)
        rows.addWidget(self.paint)
        self.brush = Brush(rows, self.put_brush_down)
        self.controls, inner = add_box(rows)
        self.undo, self.clear = button("Undo update", self._undo), button("Clear strokes", self._clear)
        beside = (self.undo, self.clear)
        self.update = Action(
            inner, "Update", "the update", check=self._check, start=self._start, done=review.show_changed, beside=beside
        )
        self.how = add_text(inner, _HOW)
        self._once_laid_out = after_pause(50, lambda: page.area.ensureWidgetVisible(self.controls, 0, 0))
        page.on_left.append(self.put_brush_down)
        review.on_other += [self.put_brush_down, self.update.reset]
        review.on_change.append(self._refresh)

    def put_brush_down(self) -> None:
        self.brush.put_down()
        self._name_button()

    def forget(self, node: Node) -> None:
        """Left alone, the editor might go on to paint in another segmentation."""
        if node is self.brush.strokes:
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
        self.controls.visible = bool(self._strokes or self.update.status.text)
        self._name_button()

    def _check(self) -> None:
        if self._strokes is None:
            raise InputError("Paint a stroke first.")

    def _name_button(self) -> None:
        is_painting = self.brush.strokes is not None
        self.paint.text = "Put the brush down" if is_painting else "Correct with strokes"
        self.how.visible = is_painting

    def _toggle_brush(self) -> None:
        if self.brush.strokes:
            self.put_brush_down()
            return
        with self.update.explaining():
            original = self._review.outline
            outline = original.as_result()
            if outline.node is not original.node:
                self._review.present(outline.node)
                name = logic.scene.name_of(original.node)
                self.update.say(f"The corrections go into a copy; {name} stays as it is.")
            self.brush.pick_up(outline)
            self._once_laid_out.start()
            abandon(self.preparing)
            self.preparing = logic.corrections.start_preparing(outline)
            keep_polling(self.preparing, lambda job: None)  # if it fails, the update will say why
        self._refresh()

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
