"""Comparisons in a table: with an earlier study, or among the results of one study."""

import qt

from ...core.errors import InputError
from ..logic import OUTPUT_CLASSES, SCAN_CLASS, FollowUpResult, Job, Node, Outline, Table
from .action import Action
from .review import Review
from .widgets import (
    SAME_PATIENT,
    Choices,
    add_fields,
    add_table,
    add_text,
    as_lines,
    button,
    enable,
    logic,
    on_other_node,
    show_table,
    show_text,
)

_LEGEND = "In the change map, orange has grown, blue has shrunk, and grey is tumour at both visits."


class FollowUpSection:
    def __init__(self, review: Review, choices: Choices) -> None:
        self._review, self._shows_map, self._is_current = review, False, False
        self._reviewed: Node | None = None
        self.section, rows = review.add_section("Change since an earlier study")
        self.segmentation = choices.selector("Earlier", OUTPUT_CLASSES, "None")
        self.scan = choices.selector("EarlierScan", [SCAN_CLASS], "The one it was made from")
        add_fields(rows, {"Earlier segmentation:": self.segmentation, "Earlier scan:": self.scan})
        self.one_patient = qt.QCheckBox(SAME_PATIENT)
        rows.addWidget(self.one_patient)
        self.map = button("Show change map", self._toggle_map)
        self.compare = Action(
            rows,
            "Measure the change",
            "measuring",
            check=self._check,
            start=self._start,
            done=self._show,
            beside=(self.map,),
        )
        self.table, self.findings = add_table(rows), add_text(rows)
        for selector in (self.segmentation, self.scan):
            on_other_node(selector, self._forget)
            on_other_node(selector, lambda: self.one_patient.setChecked(False))
        review.on_other.append(self._forget_earlier)
        review.on_change.append(self._on_change)

    @property
    def earlier(self) -> Outline | None:
        node = self.segmentation.currentNode()
        return node and logic.comparison.earlier_outline(node, self.scan.currentNode())

    @property
    def same_patient(self) -> bool:
        return self.one_patient.checked

    def _forget_earlier(self) -> None:
        """The next outline may be another patient's, and the report would compare the two."""
        if logic.scene.holds(self._reviewed):
            for selector in (self.segmentation, self.scan):
                selector.setCurrentNode(None)
        self._reviewed = self._review.node
        self._forget()

    def _forget(self) -> None:
        self._is_current = self._shows_map = False
        show_table(self.table, None)
        show_text(self.findings, "")
        self.compare.reset()
        self._refresh_map()

    def _on_change(self) -> None:
        if self._is_current or self.compare.job:
            if self._shows_map and self._review.labels:
                self._toggle_map()
            self._forget()
            self.compare.say("The segmentation or its scans have changed. Measure the change again.")
        self.compare.refresh()

    def _check(self) -> Outline:
        if (earlier := self.earlier) is None:
            raise InputError("Choose the earlier study's segmentation.")
        return earlier

    def _start(self) -> Job:
        return logic.start_follow_up(self._review.outline, self._check(), same_patient=self.same_patient)

    def _show(self, found: FollowUpResult) -> None:
        self._is_current, self._shows_map = True, False
        show_table(self.table, found.table)
        show_text(self.findings, as_lines([*found.findings, _LEGEND]))
        logic.views.hide_result(self.segmentation.currentNode())
        self._toggle_map()

    def _toggle_map(self) -> None:
        outline, labelmap = self._review.outline, logic.comparison.change_map()
        self._shows_map = labelmap is not None and not self._shows_map
        if self._shows_map:
            logic.views.hide_result(outline.node)
            logic.views.show_layers(outline.reference, label=labelmap)
        else:
            logic.views.show_result(outline)
        self._refresh_map()

    def _refresh_map(self) -> None:
        self.map.text = "Show segmentation" if self._shows_map else "Show change map"
        enable(self.map, "" if self._is_current else "Measure the change first.", "")


class ComparisonSection:
    def __init__(self, review: Review, choices: Choices) -> None:
        self._review = review
        self.section, rows = review.add_section("Compare results")
        self.reference = choices.selector("Truth", OUTPUT_CLASSES, "None: compare them with each other")
        add_fields(rows, {"Reference:": self.reference})
        self.compare = Action(rows, "Compare", "comparing", check=self._check, start=self._start, done=self._show)
        self.table = add_table(rows)
        on_other_node(self.reference, self._forget)
        review.on_change.append(self._forget)

    def _forget(self) -> None:
        show_table(self.table, None)
        self.compare.reset()

    def _check(self) -> None:
        if len(logic.comparison.results_beside(self._review.outline)) < 2 and self.reference.currentNode() is None:
            raise InputError("Segment with another method too, or choose a reference.")

    def _start(self) -> Job:
        return logic.start_compare(logic.comparison.results_beside(self._review.outline), self.reference.currentNode())

    def _show(self, table: Table) -> None:
        show_table(self.table, table)
