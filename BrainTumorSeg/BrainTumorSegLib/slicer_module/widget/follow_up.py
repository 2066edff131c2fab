"""Following a patient: the response, and the sizes over time."""

import base64
import io
from collections.abc import Callable, Hashable

import qt

from ...core.errors import InputError
from ..logic import Job, Node, SceneFollowUp, SceneVisit, Table
from .action import Action, offer_packages
from .criteria import CriteriaFields
from .inputs import Settings
from .pages import Page
from .review import Review
from .tables import add_table, show_table
from .visit_list import VisitList
from .visit_views import VisitViews
from .widgets import (
    SAME_PATIENT,
    Choices,
    add_text,
    as_lines,
    checkbox,
    embolden,
    logic,
    show_text,
)

_HOW = "Load all of one patient's visits. Click one to look at it, or to say more about it."
_CHANGED = "A visit or an outline has changed. Follow the patient again."
_CURVE_PIXELS = 360


class FollowUpSection:
    """`followed` is None until the patient has been followed, and again once anything that it rests on has changed."""

    def __init__(self, page: Page, choices: Choices, review: Review, settings: Settings) -> None:
        self._page, self._review, self._settings, rows = page, review, settings, page.rows
        self.followed: SceneFollowUp | None = None
        self.on_change: list[Callable[[], None]] = []
        self._as_found: SceneFollowUp | None = None
        self._signature: Hashable = None
        self._assessed_by: Hashable = None
        self._vouched_for: set[Node] = set()
        self.headline, self.findings, self.warnings = add_text(rows), add_text(rows), add_text(rows, warning=True)
        embolden(self.headline)
        self.views = VisitViews(rows, review)
        self.sizes, self.candidates, self.curves = add_table(rows), add_table(rows), add_text(rows)
        self.curves.setTextFormat(qt.Qt.RichText)
        self.lesions, self.notes = add_table(rows), add_text(rows)
        add_text(rows, _HOW)
        self.list = VisitList(rows, choices, self.views.show_visit, self.refresh)
        self.fields = CriteriaFields(rows, choices, self.refresh)
        self.one_patient = checkbox(SAME_PATIENT, self._vouch)
        rows.addWidget(self.one_patient)
        self.follow = Action(
            rows, "Follow the patient", "the follow-up", check=self._check, start=self._start, done=self._take
        )
        self.sizes.connect("cellClicked(int,int)", self.views.show_side_by_side)
        self.candidates.connect("cellClicked(int,int)", self.views.show_candidate)
        page.on_opened.append(self.refresh)
        page.on_left.append(self.views.close)
        review.on_change.append(self.refresh)
        self._show(None)

    def refresh(self) -> None:
        if logic.scene.is_busy() or not (self._page.is_open or self.followed):  # finding the visits takes time
            return
        self.list.refresh()
        self.fields.refresh(self._visits)
        # The user's word was for the visits of that moment, and the next one to be loaded may be a stranger's.
        self.one_patient.checked = self.one_patient.checked and self._scans <= self._vouched_for
        if self._as_found and self._signature != self._current_signature():
            self.follow.say(_CHANGED if self._as_found.withdraw() else "")
            self._as_found = None
        clinical = [(visit.steroid_dose, visit.clinical_status) for visit in self._visits]
        assessed_by = self._as_found and (self._signature, self.list.baseline_index, self.fields.criteria, *clinical)
        if assessed_by != self._assessed_by:
            self._assessed_by = assessed_by
            self._show(self._reassessed())
        self.follow.refresh()

    @property
    def _visits(self) -> list[SceneVisit]:
        return [visit for visit in self.list.visits if not visit.is_left_out]

    @property
    def _scans(self) -> set[Node]:
        return {visit.reference for visit in self._visits}

    def _reassessed(self) -> SceneFollowUp | None:
        """Apply what needs no new segmentation: the baseline, the criteria and the clinical data."""
        followed, index = self._as_found, self.list.baseline_index
        if followed is None:
            return None
        sources = [visit.source for visit in followed.found.visits]
        try:
            followed = followed.reassessed(self.fields.criteria, self._visits)
        except InputError as error:
            followed.withdraw()
            show_text(self.fields.problem, str(error))
            return None
        return followed.with_baseline(None if index is None else sources.index(index))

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
        options |= vars(self.fields.criteria)
        return logic.start_follow_patient(self._visits, same_patient=self.one_patient.checked, **options)

    def _take(self, followed: SceneFollowUp) -> None:
        as_given = sorted(zip(followed.found.visits, followed.visits, strict=True), key=lambda pair: pair[0].source)
        self._signature = logic.following.signature_of([visit for _, visit in as_given])
        self._as_found, self._assessed_by = followed, None
        self.refresh()
        self._review.present_visit(followed.visits[-1])
        self._page.scroll_to_top()
        if self._page.is_open:
            self.views.show_side_by_side()

    def _show(self, followed: SceneFollowUp | None) -> None:
        self.followed = followed
        self.views.take(followed)
        tables = _narrow(followed) if followed else (None, None, None)
        for view, table in zip((self.sizes, self.lesions, self.candidates), tables, strict=True):
            show_table(view, table)
        headline, findings, warnings, curves, notes = _describe(followed) if followed else [""] * 5
        for label, text in ((self.headline, headline), (self.findings, findings), (self.warnings, warnings)):
            show_text(label, text)
        self.curves.text, self.curves.visible = curves, bool(curves)
        show_text(self.notes, notes)
        for listener in self.on_change:
            listener()


def _narrow(followed: SceneFollowUp) -> tuple[Table, Table, Table]:
    """Keep the full tables in the scene. Give those of the visits, lesions and candidates as they fit the panel."""
    from ...report.course import tables, wording

    followed.keep_tables()
    found = followed.found
    visits = tables.visit_table(found, with_reasons=False)
    sizes = [(row[0], *map(str, row[2:])) for row in visits.rows]
    titles = [title.replace(", mL", "\n(mL)") for title in visits.header[2:]]
    lesions = tables.lesion_table(found, found.region, with_diameters=False)
    tracks: list[tuple[str, ...]] = [(*row[:2], row[2 + found.baseline], row[-1]) for row in lesions.rows]
    last = len(found.visits) - 1
    candidates: list[tuple[str, ...]] = [
        (wording.candidate_in_words(found, last, candidate),) for candidate in found.visits[last].candidates
    ]
    return (
        Table(("Visit", *titles), sizes),
        Table(("Lesion", "Location", "Baseline", "Latest"), tracks),
        Table(("At the latest visit. Click a row to look at it.",), candidates),
    )


def _describe(followed: SceneFollowUp) -> list[str]:
    """The headline, the findings, the warnings, the curves as rich text, and the notes."""
    from ...report.course import pictures, wording

    found = followed.found
    headline, *findings = wording.conclusion(found)
    images = []
    for chart in pictures.volume_charts(found):
        file = io.BytesIO()
        chart.thumbnail((_CURVE_PIXELS, _CURVE_PIXELS))
        chart.save(file, "PNG")
        images.append(f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">')
    notes = as_lines(wording.likeness_notes(found))
    return [headline, as_lines(findings), as_lines(wording.warnings(found)), "<br>".join(images), notes]
