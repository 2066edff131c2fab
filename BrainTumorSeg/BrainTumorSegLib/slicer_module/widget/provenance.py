"""How the outline under review was made: what was done to the scans, and the images to check it by."""

from collections.abc import Callable

from .review import Review
from .widgets import Widget, add_fields, add_section, add_text, as_lines, combo, logic, show_text

_NOT_KEPT = "To see the prepared scans or the probabilities, tick them under Advanced and segment again."


class ProvenanceSection:
    def __init__(self, layout: Widget, review: Review) -> None:
        self._review = review
        self.section, rows = add_section(layout, "How it was made")
        self.steps, self.image = add_text(rows), combo()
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
