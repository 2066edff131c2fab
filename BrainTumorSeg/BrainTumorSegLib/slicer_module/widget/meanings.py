"""The table in which the user says what the labels of an outline from elsewhere mean."""

import qt

from ...core.meanings import Meaning
from .review import Review
from .widgets import Widget, add_box, add_text, breakable, combo, logic

_HOW = "What each label of this outline means:"
_UNSAID = "Choose..."
_MOST_ROWS = 40
_TITLES = {
    Meaning.WHOLE: "Whole tumour",
    Meaning.EDEMA: "Edema",
    Meaning.CORE: "Tumour core",
    Meaning.NECROSIS: "Necrosis",
    Meaning.NON_ENHANCING: "Non-enhancing core",
    Meaning.ENHANCING: "Enhancing tumour",
    Meaning.CAVITY: "Resection cavity",
    Meaning.OTHER: "Not tumour",
    Meaning.IGNORE: "Left out of scores",
    Meaning.HEALTHY: "Erases tumour",
}


class MeaningTable:
    """
    Attributes
    ----------
    boxes
        By each label's number or name, the box in which its meaning is chosen.
    """

    def __init__(self, layout: Widget, review: Review) -> None:
        self._review = review
        self.boxes: dict[str, Widget] = {}
        self.section, rows = add_box(layout)
        add_text(rows, _HOW)
        self._form = qt.QFormLayout()
        self._form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        rows.addLayout(self._form)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        node, reference = self._review.node, self._review.reference
        is_foreign = node is not None and reference is not None and logic.imported.is_from_elsewhere(node)
        meanings = logic.imported.label_meanings(node, reference) if is_foreign else {}
        if len(meanings) > _MOST_ROWS:  # an atlas or a scan
            meanings = {}
        if list(meanings) != list(self.boxes):
            self._add_rows(list(meanings))
        for label, meaning in meanings.items():
            self.boxes[label].currentText = _TITLES[meaning] if meaning else _UNSAID
        self.section.visible = bool(meanings)

    def _add_rows(self, labels: list[str]) -> None:
        for _ in self.boxes:
            self._form.removeRow(0)
        self.boxes = {label: combo([_UNSAID, *_TITLES.values()]) for label in labels}
        for label, box in self.boxes.items():
            name = qt.QLabel(breakable(label, 20))
            name.setTextFormat(qt.Qt.PlainText)
            name.wordWrap = len(label) > 20
            self._form.addRow(name, box)
            box.connect("activated(int)", self._declare)

    def _declare(self) -> None:
        """Nothing is read until every label has its meaning."""
        by_title = {title: meaning for meaning, title in _TITLES.items()}
        if all(box.currentText in by_title for box in self.boxes.values()):
            node = self._review.node
            logic.declare(node, {label: by_title[box.currentText] for label, box in self.boxes.items()})
            self._review.present(node)
