"""Following a patient: the visits in the scene, what the user says of each, and the sizes over time."""

import base64
import datetime
import io
from collections.abc import Callable, Hashable
from typing import Any

import qt

from ..logic import OUTPUT_CLASSES, Job, Node, SceneFollowUp, SceneVisit, Table
from .action import Action, offer_packages
from .inputs import Settings
from .review import Review
from .widgets import (
    SAME_PATIENT,
    Choices,
    Widget,
    add_fields,
    add_row,
    add_section,
    add_table,
    add_text,
    as_lines,
    button,
    checkbox,
    enable,
    logic,
    on_other_node,
    show_table,
    show_text,
)

_HOW = "Load all of one patient's visits. Click one to look at it, or to say more about it."
_LEGEND = "In the change map, orange has grown since the baseline, blue has shrunk, and grey is tumour at both visits."
_CHANGED = "A visit or an outline has changed. Follow the patient again."
_BASELINE = "Baseline"
_CURVE_PIXELS = 400


class VisitList:
    """The visits, and the fields of the one that was clicked."""

    def __init__(self, rows: Widget, choices: Choices, review: Review, changed: Callable[[], None]) -> None:
        self._review, self._changed = review, changed
        self.visits: list[SceneVisit] = []
        self.chosen: SceneVisit | None = None
        self.table, self._fields = add_table(rows), qt.QWidget()
        fields = qt.QVBoxLayout(self._fields)
        fields.setContentsMargins(0, 0, 0, 0)
        self.date = qt.QLineEdit()
        self.date.placeholderText = "YYYY-MM-DD"
        self.outline = choices.selector("VisitOutline", OUTPUT_CLASSES, "The visit's own result")
        add_fields(fields, {"Date:": self.date, "Outline:": self.outline})
        self.reviewed = checkbox("I have checked it", lambda on: self._say(reviewed=on))
        self.surgery = checkbox("First after surgery", lambda on: self._say(post_operative=on))
        self.baseline = checkbox("Baseline", self._set_baseline)
        self.left_out = checkbox("Leave out", lambda on: self._say(is_left_out=on))
        add_row(fields, self.reviewed, self.surgery)
        add_row(fields, self.baseline, self.left_out)
        rows.addWidget(self._fields)
        self.problem = add_text(rows)
        self._fields.visible, self._choices = False, choices
        self.table.connect("cellClicked(int,int)", self._choose)
        self.date.connect("editingFinished()", self._set_date)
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
            self.reviewed.checked, self.surgery.checked = visit.is_reviewed, visit.post_operative
            self.baseline.checked, self.left_out.checked = self._is_baseline(visit), visit.is_left_out
            is_open = visit.outline is not None and not logic.visit_list.is_the_users(visit.outline)
            obstacle = "" if is_open else "An edited outline, or one from elsewhere, always counts as checked."
            enable(self.reviewed, obstacle, "A checked outline is measured as it is, and steadies the other visits'.")

    def _is_baseline(self, visit: SceneVisit) -> bool:
        return logic.scene.recall_node(_BASELINE) in visit.scans.values()

    def _row(self, visit: SceneVisit) -> tuple[str, ...]:
        notes = {
            "baseline": self._is_baseline(visit),
            "after surgery": visit.post_operative,
            "left out": visit.is_left_out,
        }
        outline = "checked" if visit.is_reviewed else "automatic"
        return visit.name, str(visit.date or ""), outline, ", ".join(note for note, holds in notes.items() if holds)

    def _choose(self, row: int) -> None:
        visit = self.chosen = self.visits[row]
        self.date.modified = False
        self._review.present_visit(visit)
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

    def _set_date(self) -> None:
        text, was_typed, self.date.modified = self.date.text.strip(), self.date.modified, False
        if was_typed:
            try:
                self._say(date=datetime.date.fromisoformat(text) if text else None)
            except ValueError:
                self._changed()
                show_text(self.problem, f"{text} is not a date such as 2024-03-31.")


class FollowUpSection:
    """`followed` is None until the patient has been followed, and again once anything that it rests on has changed."""

    def __init__(self, layout: Widget, choices: Choices, review: Review, settings: Settings) -> None:
        self._review, self._settings = review, settings
        self.followed: SceneFollowUp | None = None
        self.on_change: list[Callable[[], None]] = []
        self._as_found: SceneFollowUp | None = None
        self._signature: Hashable = None
        self._vouched_for: set[Node] = set()
        self.section, rows = add_section(layout, "Follow-up")
        add_text(rows, _HOW)
        self.list = VisitList(rows, choices, review, self.refresh)
        self.one_patient = checkbox(SAME_PATIENT, self._vouch)
        rows.addWidget(self.one_patient)
        self.map = button("Show change map", self._toggle_map)
        self.follow = Action(
            rows,
            "Follow the patient",
            "the follow-up",
            check=self._check,
            start=self._start,
            done=self._take,
            beside=(self.map,),
        )
        self.headline, self.findings, self.warnings = add_text(rows), add_text(rows), add_text(rows, warning=True)
        self.headline.styleSheet = "font-weight: bold"
        self.curves = add_text(rows)
        self.curves.setTextFormat(qt.Qt.RichText)
        self.sizes, self.lesions, self.notes = add_table(rows), add_table(rows), add_text(rows)
        self._shows_map = False
        self.section.connect("contentsCollapsed(bool)", self.refresh)
        review.on_other.append(lambda: self._name_map(False))
        review.on_change.append(self.refresh)
        self._show(None)

    def refresh(self) -> None:
        if logic.scene.is_busy() or (self.section.collapsed and self.followed is None):  # finding the visits takes time
            return
        self.list.refresh()
        # The user's word was for the visits of that moment, and the next one to be loaded may be a stranger's.
        self.one_patient.checked = self.one_patient.checked and self._scans <= self._vouched_for
        if self._as_found and self._signature != self._current_signature():
            self.follow.say(_CHANGED if self._as_found.withdraw() else "")
            self._as_found = None
        followed, index = self._as_found, self.list.baseline_index
        if followed and index is not None:
            followed = followed.with_baseline([visit.source for visit in followed.found.visits].index(index))
        if (followed and followed.found.baseline) != (self.followed and self.followed.found.baseline):
            self._show(followed)
        self.follow.refresh()

    @property
    def _visits(self) -> list[SceneVisit]:
        return [visit for visit in self.list.visits if not visit.is_left_out]

    @property
    def _scans(self) -> set[Node]:
        return {visit.reference for visit in self._visits}

    def _current_signature(self) -> Hashable:
        return logic.following.signature_of(self._visits)

    def _vouch(self) -> None:
        self._vouched_for = self._scans

    def _check(self) -> None:
        logic.following.visits_to_follow(self._visits)

    def _start(self) -> Job:
        self.refresh()
        offer_packages(self._settings.method.currentText)
        options = {
            name: self._settings.arguments[name] for name in ("method", "as_published", "model", "trust_sequences")
        }
        return logic.start_follow_patient(self._visits, same_patient=self.one_patient.checked, **options)

    def _take(self, followed: SceneFollowUp) -> None:
        as_given = sorted(zip(followed.found.visits, followed.visits, strict=True), key=lambda pair: pair[0].source)
        self._signature = logic.following.signature_of([visit for _, visit in as_given])
        self._as_found = followed
        self._show(followed)
        for visit in followed.visits:
            logic.views.hide_result(visit.outline)
        self._review.present_visit(followed.visits[-1])

    def _show(self, followed: SceneFollowUp | None) -> None:
        if self._shows_map and self._review.labels:
            logic.views.show_result(self._review.outline)
        self.followed = followed
        self._name_map(False)
        tables = followed.keep_tables() if followed else (None, None)
        for view, table in zip((self.sizes, self.lesions), tables, strict=True):
            show_table(view, table)
        labels = self.headline, self.findings, self.warnings, self.curves, self.notes
        for label, text in zip(labels, _describe(followed) if followed else [""] * len(labels), strict=True):
            show_text(label, text)
        for listener in self.on_change:
            listener()

    def _toggle_map(self) -> None:
        if (followed := self.followed) is None:
            return
        shows_map, last = not self._shows_map, followed.visits[-1]
        self._review.present_visit(last)
        if shows_map:
            logic.views.hide_result(last.outline)
            labelmap = followed.add_change_map(followed.found.baseline, len(followed.visits) - 1)
            logic.views.show_layers(self._review.outline.reference, label=labelmap)
        self._name_map(shows_map)

    def _name_map(self, shows_map: bool) -> None:
        self._shows_map, self.map.text = shows_map, "Hide change map" if shows_map else "Show change map"
        followed = self.followed
        has_later = followed and followed.found.baseline < len(followed.visits) - 1
        enable(self.map, "" if has_later else "It takes a followed visit after the baseline.", _LEGEND)


def _describe(followed: SceneFollowUp) -> list[str]:
    """The headline, the findings, the warnings, the curves as rich text, and the notes."""
    from ...follow_up import pictures, wording

    found = followed.found
    headline, *findings = wording.conclusion(found)
    images = []
    for chart in pictures.size_charts(found, found.region):
        file = io.BytesIO()
        chart.thumbnail((_CURVE_PIXELS, _CURVE_PIXELS))
        chart.save(file, "PNG")
        images.append(f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">')
    notes = as_lines([*found.notes, wording.NO_CATEGORY])
    return [headline, as_lines(findings), as_lines(wording.warnings(found)), "<br>".join(images), notes]
