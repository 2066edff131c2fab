"""Following every patient of a batch: their visits and their outcomes. What a run has computed, the next reuses."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.segmentation import Segmentation
from ..core.version import VERSION
from ..follow_up.builder import WorkStore
from ..follow_up.following import follow_patient
from ..follow_up.same_patient import Alignment
from ..io.checksums import digest_of, is_recorded
from ..io.label_files import read_labels
from ..io.label_output import save_labels
from ..io.outputs import overwrite_conflict, write_table
from ..io.whole_files import written_whole
from ..processes.pool import Pool
from ..report.course.folder import TABLE
from ..report.course.numbers import follow_up_rows, outcome_row
from ..visit import Visit
from .batch import CaseWork, cause_of
from .discovery import Entry
from .output_folder import RECORDS, CaseRecord, Row, printable
from .patients import Patient, find_patients
from .plots import spider_plot, waterfall_plot

RESPONSES, SPIDER_PLOT, WATERFALL_PLOT = "responses.csv", "spider-plot.png", "waterfall-plot.png"

_STORE = f"{RECORDS}/follow-up"


@dataclass(frozen=True)
class Followed:
    """One patient's rows for the table of visits and for that of patients, and the store's files that they need."""

    visits: list[Row]
    outcome: Row
    files: Sequence[str] = ()


@dataclass(frozen=True)
class _FolderStore(WorkStore):
    """Files named by a digest of all that decides them. `used` gathers those that this run needed."""

    folder: Path
    digests: Mapping[str, str]
    used: list[str] = field(default_factory=list)
    last_labels: dict[str, str] = field(default_factory=dict)

    def labels(self, step: str, visits: Sequence[str], make: Callable[[], Segmentation]) -> Segmentation:
        path = self._path(step, visits, ".nii.gz")
        result = read_labels(path) if path.exists() else make()
        if not path.exists():
            save_labels(result, path, overwrite=True)
        self.last_labels[visits[0]] = f"{_STORE}/{path.name}"
        return result

    def alignment(self, step: str, visits: Sequence[str], make: Callable[[], Alignment]) -> Alignment:
        def as_data() -> dict:
            found = make()
            return vars(found) | {"transform": found.transform.tolist()}

        stored = self.data(step, visits, as_data)
        return Alignment(np.array(stored["transform"]), stored["sure"], stored["note"])

    def data(self, step: str, visits: Sequence[str], make: Callable[[], dict]) -> dict:
        path = self._path(step, visits, ".json")
        if not path.exists():
            text = json.dumps(make())
            with written_whole(path) as partial:
                partial.write_text(text, encoding="ascii")
        return json.loads(path.read_bytes())

    def _path(self, step: str, visits: Sequence[str], ending: str) -> Path:
        self.used.append(digest_of(step, [self.digests[name] for name in visits]))
        return self.folder / (self.used[-1] + ending)


@dataclass(frozen=True, eq=False)
class PatientWork:
    """What a worker does with one patient. `disease` comes before a list's, and the `failed` cases have no labels."""

    cases: CaseWork
    same_patient: bool
    disease: str | None = None
    measure: str | None = None
    failed: Collection[str] = ()

    def __call__(self, patient: Patient) -> Followed:
        # The missing visit may be the baseline, the nadir or the progression.
        if failed := [entry.name for entry in patient.entries if entry.name in self.failed]:
            cause = f"There are no labels for {', '.join(failed)}. Mend that visit, or leave it out."
            return _not_followed(patient, InputError(cause))

        store = _FolderStore(
            self.cases.output.path / _STORE, {each.name: self._digest(each) for each in patient.entries}
        )
        try:
            visits = patient.visits()
            said = [
                (visit.name, visit.date, visit.post_operative, visit.steroid_dose, visit.clinical_status)
                for visit in visits
            ]
            asked = said, patient.listed(), self.same_patient, self.disease, self.measure
            names = [visit.name for visit in visits]
            done = store.data(repr(asked), names, lambda: self._followed(patient, visits, store))
        except Exception as error:  # one patient must not end the batch
            return replace(_not_followed(patient, error), files=store.used)
        *rows, outcome = ({"patient": patient.name, **row, "cause": ""} for row in (*done["rows"], done["outcome"]))
        return Followed(rows, outcome, [*store.used, *done["used"]])

    def _followed(self, patient: Patient, visits: Sequence[Visit], store: _FolderStore) -> dict:
        work, entries = self.cases, {entry.name: entry for entry in patient.entries}
        given = [
            replace(
                visit,
                outline=work.output.labels_of(visit.name),
                convention=work.convention_of(entries[visit.name]),
                post_operative=visit.post_operative or work.post_operative,
            )
            for visit in visits
        ]
        listed = patient.listed()
        followed = follow_patient(
            given,
            disease=self.disease or listed.disease,
            measure=self.measure,
            radiotherapy_end=listed.radiotherapy_end,
            baseline=listed.baseline,
            same_patient=self.same_patient,
            model=work.model,
            trust_sequences=work.trust_sequences,
            pictures=False,
            store=store,
        )
        # An anonymiser may have given everybody the same name and ID.
        if not self.same_patient and (other := next((one for one in followed.visits if not one.alignment.sure), None)):
            raise InputError(f"{other.name} does not show the others' head. If it is theirs, give --same-patient.")
        rows = follow_up_rows(followed)
        for row, visit in zip(rows, followed.visits, strict=True):
            row["labels"] = store.last_labels.get(visit.name) if not visit.is_as_given else None
            row["labels"] = row["labels"] or work.output.labels_of(visit.name).name
        return {"rows": rows, "outcome": outcome_row(followed), "used": store.used}

    def _digest(self, entry: Entry) -> str:
        record = CaseRecord.of(self.cases.output.labels_of(entry.name))
        assert record
        return digest_of(record.recipe, record.request, record.described, self.cases.model_digest, VERSION)


def follow_cohort(entries: Sequence[Entry], work: PatientWork, pool: Pool, progress: Progress = silent) -> list[Row]:
    """
    Write the tables and the plots, unless no patient has two visits. Give a row for each patient.

    Parameters
    ----------
    entries
        All cases.
    work, pool, progress
        What to do with each patient, where to do it, and whom to tell.
    """
    output = work.cases.output

    def may_be_dicom(entry: Entry) -> bool:
        record = CaseRecord.of(output.labels_of(entry.name))
        return entry.name in work.failed or bool(record and record.measurements.get("study_date"))

    if not (patients := find_patients(entries, may_be_dicom)):
        if is_recorded(output.path / SPIDER_PLOT):  # an earlier run's, of other cases
            earlier = (output.path / name for name in (TABLE, RESPONSES, SPIDER_PLOT, WATERFALL_PLOT))
            for path in filter(is_recorded, earlier):
                path.unlink()
        return []

    done: dict[int, Followed] = {}
    with closing(pool(work, patients)) as results:
        for number, result in results:
            done[number] = _not_followed(patients[number], result) if isinstance(result, Exception) else result
            progress("Following the patients", len(done) / len(patients))
    followed = [done[number] for number in range(len(patients))]
    visits = _as_table([row for patient in followed for row in patient.visits])
    outcomes = _as_table([patient.outcome for patient in followed])
    for name, rows in ((TABLE, visits), (RESPONSES, outcomes)):
        with output.writing(name) as partial:
            write_table(partial, rows)
    for name, plot in ((SPIDER_PLOT, spider_plot(visits, outcomes)), (WATERFALL_PLOT, waterfall_plot(outcomes))):
        with output.writing(name) as partial:
            plot.save(partial)

    used = {file for patient in followed for file in patient.files}
    for path in (output.path / _STORE).glob("*"):
        if path.name.partition(".")[0] not in used and (path.suffix == ".json" or not overwrite_conflict(path)):
            path.unlink()
    return outcomes


def _as_table(rows: Sequence[Row]) -> list[Row]:
    """Give all rows the columns of a patient who was followed."""
    columns: Row = dict.fromkeys(next((row for row in rows if not row["cause"]), rows[0]))
    return [
        columns | {column: printable(cell) if isinstance(cell, str) else cell for column, cell in row.items()}
        for row in rows
    ]


def _not_followed(patient: Patient, error: Exception) -> Followed:
    cause = cause_of(error)
    rows: list[Row] = [{"patient": patient.name, "case": entry.name, "cause": cause} for entry in patient.entries]
    return Followed(rows, {"patient": patient.name, "cause": cause})
