"""The visits in the scene, and what the user says of each."""

import datetime
from collections.abc import Callable
from typing import Any

import qt

from ...core.criteria import ClinicalStatus
from ...core.errors import InputError
from ..logic import OUTPUT_CLASSES, SceneVisit, Table
from .tables import add_table, show_table
from .widgets import (
    Choices,
    Widget,
    add_box,
    add_fields,
    add_row,
    add_text,
    checkbox,
    combo,
    enable,
    logic,
    on_other_node,
    show_text,
)

_BASELINE = "Baseline"
_STATUSES = ("not given", *map(str, ClinicalStatus))


class VisitList:
    """The visits, and the fields of the one that was clicked."""

    def __init__(
        self, rows: Widget, choices: Choices, show: Callable[[SceneVisit], None], changed: Callable[[], None]
    ) -> None:
        self._show, self._changed = show, changed
        self.visits: list[SceneVisit] = []
        self.chosen: SceneVisit | None = None
        self.table = add_table(rows)
        self._fields, fields = add_box(rows)
        self.date = qt.QLineEdit()
        self.date.placeholderText = "YYYY-MM-DD"
        self.outline = choices.selector("VisitOutline", OUTPUT_CLASSES, "The visit's own result")
        self.steroids = qt.QLineEdit()
        self.steroids.placeholderText = "mg a day; 0 for none"
        self.status = combo(_STATUSES)
        self.status.toolTip = "Worse means a decline that the tumour has caused."
        labelled = {
            "Date:": self.date,
            "Outline:": self.outline,
            "Steroids:": self.steroids,
            "Clinically:": self.status,
        }
        add_fields(fields, labelled)
        self.reviewed = checkbox("I have checked it", lambda on: self._say(reviewed=on))
        self.surgery = checkbox("First after surgery", lambda on: self._say(post_operative=on))
        self.baseline = checkbox("Baseline", self._set_baseline)
        self.left_out = checkbox("Leave out", lambda on: self._say(is_left_out=on))
        add_row(fields, self.reviewed, self.surgery)
        add_row(fields, self.baseline, self.left_out)
        self.problem = add_text(rows)
        self._fields.visible, self._choices = False, choices
        self.table.connect("cellClicked(int,int)", self._choose)
        self.date.connect("editingFinished()", self._set_date)
        self.steroids.connect("editingFinished()", self._set_steroids)
        self.status.connect("activated(int)", lambda row: self._say(clinical_status=_STATUSES[row] if row else None))
        on_other_node(self.outline, self._set_outline)

    @property
    def baseline_index(self) -> int | None:
        """Among the visits that are followed, of the one that the user made the baseline."""
        marks = [self._is_baseline(visit) for visit in self.visits if not visit.is_left_out]
        return marks.index(True) if any(marks) else None

    def refresh(self) -> None:
        self.visits, before = logic.visits(), self.chosen
        show_table(self.table, Table(("Visit", "Date", "Outline", "Notes"), list(map(self._row, self.visits))))
        same = (each for each in self.visits if before and {*each.scans.values()} & {*before.scans.values()})
        visit = self.chosen = next(same, None)
        self._fields.visible = visit is not None
        with self._choices.automatically():
            self.outline.setCurrentNode(visit and visit.outline)
        if visit:
            self.table.setCurrentCell(self.visits.index(visit), 0)
            if not self.date.modified:  # not while it is being typed
                self.date.text = str(visit.date or "")
            if not self.steroids.modified:
                self.steroids.text = "" if visit.steroid_dose is None else f"{visit.steroid_dose:g}"
            self.status.currentText = str(visit.clinical_status or _STATUSES[0])
            self.reviewed.checked, self.surgery.checked = visit.is_reviewed, visit.post_operative
            self.baseline.checked, self.left_out.checked = self._is_baseline(visit), visit.is_left_out
            is_open = visit.outline is not None and not logic.visit_list.is_the_users(visit.outline)
            obstacle = "" if is_open else "An edited outline, or one from elsewhere, always counts as checked."
            enable(self.reviewed, obstacle, "A checked outline is measured as it is, and is never segmented again.")

    def _is_baseline(self, visit: SceneVisit) -> bool:
        return logic.scene.recall_node(_BASELINE) in visit.scans.values()

    def _row(self, visit: SceneVisit) -> tuple[str, ...]:
        notes = {
            "baseline": self._is_baseline(visit),
            "after surgery": visit.post_operative,
            "left out": visit.is_left_out,
            f"steroids {visit.steroid_dose or 0:g} mg": visit.steroid_dose is not None,
            f"clinically {visit.clinical_status}": visit.clinical_status is not None,
        }
        outline = "checked" if visit.is_reviewed else "automatic"
        return visit.name, str(visit.date or ""), outline, ", ".join(note for note, holds in notes.items() if holds)

    def _choose(self, row: int) -> None:
        visit = self.chosen = self.visits[row]
        self.date.modified = self.steroids.modified = False
        self._show(visit)
        self._changed()

    def _say(self, **said: Any) -> None:
        show_text(self.problem, "")
        if self.chosen:
            logic.describe_visit(self.chosen, **said)
        self._changed()

    def _set_baseline(self, is_baseline: bool) -> None:
        logic.scene.remember_node(_BASELINE, self.chosen.reference if self.chosen and is_baseline else None)
        self._changed()

    def _set_outline(self) -> None:
        if self._choices.is_by_hand:
            self._say(outline=self.outline.currentNode())

    def _set_steroids(self) -> None:
        was_typed, self.steroids.modified = self.steroids.modified, False
        if was_typed:
            try:
                self._say(steroid_dose=self.steroids.text)
            except InputError as error:
                self._changed()
                show_text(self.problem, str(error))

    def _set_date(self) -> None:
        text, was_typed, self.date.modified = self.date.text.strip(), self.date.modified, False
        if was_typed:
            try:
                self._say(date=datetime.date.fromisoformat(text) if text else None)
            except ValueError:
                self._changed()
                show_text(self.problem, f"{text} is not a date such as 2024-03-31.")
