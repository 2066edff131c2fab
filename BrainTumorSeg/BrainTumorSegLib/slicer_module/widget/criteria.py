"""What the user says of the patient's disease, by which the responses are assessed."""

from collections.abc import Callable, Sequence

import qt

from ...core.criteria import Criteria, Disease, Measure
from ...core.errors import InputError
from ..logic import SceneVisit
from .widgets import Choices, Widget, add_fields, add_text, combo, logic, show_text


class CriteriaFields:
    """The disease and the end of radiotherapy are kept with the scans, so they never pass to another patient."""

    def __init__(self, rows: Widget, choices: Choices, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._visits: Sequence[SceneVisit] = ()
        self.disease = combo(map(str, (Disease.MIXED, Disease.ENHANCING, Disease.NON_ENHANCING)))
        self.disease.toolTip = "Which part of the tumour counts. In IDH-wild-type glioblastoma it is the enhancing one."
        self.measure = choices.combo("ResponseMeasure", map(str, Measure))
        self.radiotherapy_end = qt.QLineEdit()
        self.radiotherapy_end.placeholderText = "YYYY-MM-DD, if there was any"
        add_fields(
            rows, {"Disease:": self.disease, "Measure:": self.measure, "Radiotherapy ended:": self.radiotherapy_end}
        )
        self.problem = add_text(rows)
        self.disease.connect("activated(int)", self._keep)
        self.measure.connect("activated(int)", changed)
        self.radiotherapy_end.connect("editingFinished()", self._keep_typed)

    @property
    def criteria(self) -> Criteria:
        return Criteria.of(measure=self.measure.currentText, **logic.visit_list.said_of_patient(self._visits))

    def refresh(self, visits: Sequence[SceneVisit]) -> None:
        self._visits = visits
        criteria = self.criteria
        self.disease.currentText = str(criteria.disease)
        if not self.radiotherapy_end.modified:  # not while it is being typed
            self.radiotherapy_end.text = str(criteria.radiotherapy_end or "")

    def _keep_typed(self) -> None:
        if self.radiotherapy_end.modified:
            self._keep()

    def _keep(self) -> None:
        self.radiotherapy_end.modified = False
        show_text(self.problem, "")
        try:
            disease, end = self.disease.currentText, self.radiotherapy_end.text.strip()
            logic.describe_patient(self._visits, disease=disease, radiotherapy_end=end)
        except InputError as error:
            show_text(self.problem, str(error))
        self._changed()
