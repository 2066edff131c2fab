"""Following every patient of a batch: one long table, and a spider plot. What a run has computed, the next reuses."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from ..core.errors import InputError
from ..core.labels import Region
from ..core.progress import Progress, silent
from ..core.segmentation import Segmentation
from ..core.version import VERSION
from ..follow_up.charts import BLUE, GREY, ORANGE, Curve, line_chart
from ..follow_up.course import MONTH_DAYS, Verdict
from ..follow_up.following import WorkStore, follow_patient
from ..follow_up.outputs import TABLE, follow_up_rows
from ..io.checksums import is_recorded
from ..io.label_files import read_labels
from ..io.label_output import save_labels
from ..io.outputs import overwrite_conflict, write_table
from ..io.whole_files import written_whole
from ..measure.change import VOLUME_THRESHOLDS
from ..processes.pool import Pool
from ..report.comparison import Alignment
from ..visit import Visit
from .batch import CaseWork, cause_of, digest_of
from .discovery import Entry
from .output_folder import RECORDS, CaseRecord, Row, printable
from .patients import Patient, find_patients

SPIDER_PLOT = "spider-plot.png"

_STORE = f"{RECORDS}/follow-up"
_MOST_NAMED = 15  # patients in the plot
_HIGHEST_PERCENT = 300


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
    """What a worker does with one patient, whose cases have their labels. Gives the rows, and the store's files."""

    cases: CaseWork
    same_patient: bool

    def __call__(self, patient: Patient) -> tuple[list[Row], list[str]]:
        store = _FolderStore(
            self.cases.output.path / _STORE, {each.name: self._digest(each) for each in patient.entries}
        )
        try:
            visits = patient.visits()
            asked = [(visit.name, str(visit.date)) for visit in visits], patient.baseline(), self.same_patient
            names = [visit.name for visit in visits]
            done = store.data(repr(asked), names, lambda: self._followed(patient, visits, store))
        except Exception as error:  # one patient must not end the batch
            return _not_followed(patient, error), store.used
        return [{"patient": patient.name, **row, "cause": ""} for row in done["rows"]], [*store.used, *done["used"]]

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
        followed = follow_patient(
            given,
            baseline=patient.baseline(),
            same_patient=self.same_patient,
            model=work.model,
            trust_sequences=work.trust_sequences,
            pictures=False,
            store=store,
        )
        # An anonymiser may have given everybody the same name and ID.
        if not self.same_patient and (other := next((one for one in followed.visits if not one.is_aligned), None)):
            raise InputError(f"{other.name} does not show the others' head. If it is theirs, give --same-patient.")
        rows = follow_up_rows(followed)
        for row, visit in zip(rows, followed.visits, strict=True):
            row["labels"] = store.last_labels.get(visit.name) if not visit.is_as_given else None
            row["labels"] = row["labels"] or work.output.labels_of(visit.name).name
        return {"rows": rows, "used": store.used}

    def _digest(self, entry: Entry) -> str:
        record = CaseRecord.of(self.cases.output.labels_of(entry.name))
        assert record
        return digest_of(record.recipe, record.request, record.described, self.cases.model_digest, VERSION)


def follow_cohort(
    entries: Sequence[Entry], work: CaseWork, pool: Pool, *, same_patient: bool, progress: Progress = silent
) -> list[Row]:
    """Write the table and the plot for the cases that have labels, unless no patient has two. Gives the rows."""

    def has_study_date(entry: Entry) -> bool:
        record = CaseRecord.of(work.output.labels_of(entry.name))
        return bool(record and record.measurements.get("study_date"))

    if not (patients := find_patients(entries, has_study_date)):
        if is_recorded(work.output.path / SPIDER_PLOT):  # an earlier run's, of other cases
            for path in filter(is_recorded, (work.output.path / name for name in (TABLE, SPIDER_PLOT))):
                path.unlink()
        return []
    found: dict[int, list[Row]] = {}
    used: set[str] = set()
    with closing(pool(PatientWork(work, same_patient), patients)) as results:
        for number, result in results:
            found[number], files = (
                (_not_followed(patients[number], result), []) if isinstance(result, Exception) else result
            )
            used.update(files)
            progress("Following the patients", len(found) / len(patients))
    rows: list[Row] = [
        {column: printable(cell) if isinstance(cell, str) else cell for column, cell in row.items()}
        for number in range(len(patients))
        for row in found[number]
    ]
    columns: Row = dict.fromkeys(next((row for row in rows if not row["cause"]), rows[0]))
    with work.output.writing(TABLE) as partial:
        write_table(partial, [columns | row for row in rows])
    with work.output.writing(SPIDER_PLOT) as partial:
        spider_plot(rows).save(partial)
    for path in (work.output.path / _STORE).glob("*"):
        if path.name.partition(".")[0] not in used and (path.suffix == ".json" or not overwrite_conflict(path)):
            path.unlink()
    return rows


def spider_plot(rows: Sequence[Row]) -> Image.Image:
    """Each patient's change in volume since the baseline: by months if all are dated, and else by visits."""
    courses = {}
    for name, group in groupby(rows, lambda row: str(row["patient"])):
        own = [row for row in group if row.get("assessment") not in (None, Verdict.BEFORE_BASELINE)]
        if len(own) > 1 and own[-1]["volume_from_baseline_percent"] is not None:
            courses[name] = own
    is_dated = all(own[0]["days_from_baseline"] is not None for own in courses.values())
    curves = []
    for name, own in courses.items():
        x = [float(row["days_from_baseline"] or 0) / MONTH_DAYS if is_dated else at for at, row in enumerate(own)]
        y = [min(float(row["volume_from_baseline_percent"] or 0), _HIGHEST_PERCENT) for row in own]
        has_grown = any(row["assessment"] in (Verdict.GROWTH, Verdict.NEW_LESION) for row in own)
        labels = [""] * (len(own) - 1) + [name[:24]] if len(courses) <= _MOST_NAMED else []
        curves.append(Curve(x, y, ORANGE if has_grown else BLUE, labels))
    end = max((curve.x[-1] for curve in curves), default=1)
    guides = [
        Curve((0, end), (level, level), GREY, [f"{level:+d}%"], is_guide=True)
        for level in VOLUME_THRESHOLDS[Region.ENHANCING]
    ]
    title = f"Change in volume, % (drawn up to {_HIGHEST_PERCENT}). Orange: growth past a threshold, or a new lesion"
    return line_chart(
        [*guides, *curves], title, f"{'Months' if is_dated else 'Visits'} since the baseline", (1200, 750)
    )


def _not_followed(patient: Patient, error: Exception) -> list[Row]:
    return [{"patient": patient.name, "case": entry.name, "cause": cause_of(error)} for entry in patient.entries]
