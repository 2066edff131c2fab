"""What was done to the scans, and the images to check it by."""

from collections.abc import Callable
from functools import partial

import qt

from ...core.sequences import ALL_SEQUENCES
from ..logic.record import Record, read_record
from ..logic.views import hide_result, show_outlines, show_probability, show_result
from .review import Review
from .widgets import add_fields, add_section, add_text, as_lines, show_text
from .wording import sentence_case

_NOT_KEPT = "To see the prepared scans, probabilities or superpixels, tick them under Advanced and segment again."


class MakingSection:
    def __init__(self, review: Review) -> None:
        self._review = review
        self.section, rows = add_section(review.rows, "How it was made")
        self.steps = add_text(rows)
        self.image = qt.QComboBox()
        add_fields(rows, {"Show:": self.image})
        self.hint = add_text(rows)
        self.image.connect("activated(int)", self._show)
        review.on_other.append(self._start_over)
        review.on_change.append(self._refresh)

    @property
    def _record(self) -> Record | None:
        return read_record(self._review.node) if self._review.labels else None

    def _start_over(self) -> None:
        self.image.clear()

    def _refresh(self) -> None:
        record = self._record
        self.section.visible = record is not None
        if record is None:
            return
        made = f"By {record.method}, in BrainTumorSeg {record.provenance.program}."
        show_text(self.steps, as_lines([made, *record.preparation]))
        names = list(self._views(record))
        if names != [self.image.itemText(number) for number in range(self.image.count)]:
            self.image.clear()
            self.image.addItems(names)
        self.image.enabled = len(names) > 1
        show_text(self.hint, "" if len(names) > 1 else _NOT_KEPT)

    def _views(self, record: Record) -> dict[str, Callable[[], None]]:
        node, scan, mask = self._review.node, self._review.outline.reference, record.prepared.get("mask")
        views = {"The result": partial(show_result, node, scan)}
        if mask:
            views["Brain mask, on the scan"] = partial(show_outlines, mask, scan)
        for sequence in (each for each in ALL_SEQUENCES if each in record.prepared):
            name = f"Prepared {sequence.display_name}, with the brain mask"
            views[name] = partial(show_outlines, mask, record.prepared[sequence])
        for region, volume in record.probabilities.items():
            views[sentence_case(f"{region.display_name} probability")] = partial(show_probability, volume, scan)
        if record.superpixels:
            views["Superpixels"] = partial(show_outlines, record.superpixels, scan)
        return dict(views)

    def _show(self) -> None:
        if (record := self._record) and (show := self._views(record).get(self.image.currentText)):
            hide_result(self._review.node)
            show()
        self._refresh()  # the image may have been removed from the scene
