"""Which of a cohort's cases are one patient's visits, and their order: by a list's columns, by BIDS, or by DICOM."""

import csv
import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..core.errors import InputError
from ..visit import Visit
from .discovery import POST_OPERATIVE, Entry, dicom_samples

_PATIENT_COLUMNS = ("patient", "patient_id", "patient id", "subject")
_DATE_COLUMNS = ("date", "study_date", "study date")
_BIDS_NAME = re.compile(r"(sub-[^\W_]+)_(ses-([^\W_]+))")


@dataclass(frozen=True)
class Patient:
    """`name` is never DICOM's, which may go into no table: such a patient is called after the first case."""

    name: str
    entries: tuple[Entry, ...]

    def visits(self) -> list[Visit]:
        """Without their outlines. Undated visits keep a list's order, or take that of the numbers in their names."""
        visits = [
            Visit(entry.name, entry.find(), _date_of(entry), post_operative=entry.is_marked(POST_OPERATIVE))
            for entry in self.entries
        ]
        visits = [replace(visit, date=visit.identity().date) for visit in visits]
        if all(visit.date for visit in visits) or all(entry.cells for entry in self.entries):
            return visits
        if len({re.sub(r"\d+", "0", visit.name) for visit in visits}) > 1:
            raise InputError(
                f"Nothing tells the order of {', '.join(visit.name for visit in visits)}. Give their dates: in a list "
                "of cases, or as acq_time in BIDS's sessions.tsv."
            )
        return sorted(visits, key=lambda visit: [int(number) for number in re.findall(r"\d+", visit.name)])

    def baseline(self) -> str | None:
        marked = [entry.name for entry in self.entries if entry.is_marked("baseline")]
        if len(marked) > 1:
            raise InputError(f"Both {marked[0]} and {marked[1]} are marked as the baseline.")
        return marked[0] if marked else None


def find_patients(entries: Sequence[Entry], is_dicom: Callable[[Entry], bool] = bool) -> list[Patient]:
    """Those who have more than one visit. Headers are read only of the cases for which `is_dicom` is true."""
    patients_in = cache(_dicom_patients)  # many cases may lie in one folder
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if listed := _cell(entry, _PATIENT_COLUMNS):
            groups[listed, ""].append(entry)
        elif bids := _BIDS_NAME.match(entry.name):
            groups[bids[1], ""].append(entry)
        elif is_dicom(entry):
            found = patients_in(entry.source)
            found = found if len(found) < 2 else {series.patient for series in entry.find().series.values()}
            if identifier := max(found, default=""):
                groups["", identifier].append(entry)
    return [Patient(name or own[0].name, tuple(own)) for (name, _), own in groups.items() if len(own) > 1]


def _cell(entry: Entry, columns: Sequence[str]) -> str:
    return next(filter(None, map(entry.cells.get, columns)), "")


def _dicom_patients(source: Path) -> set[str]:
    return {series.patient for series in dicom_samples(source).values() if series} if source.is_dir() else set()


def _date_of(entry: Entry) -> datetime.date | None:
    text = _cell(entry, _DATE_COLUMNS)
    if not text and (bids := _BIDS_NAME.match(entry.name)):
        text = _session_time(entry.source, bids[1], bids[2])
        text = text or (bids[3] if re.fullmatch(r"(19|20)\d{6}", bids[3]) else "")
    try:
        return datetime.datetime.fromisoformat(text).date() if text else None
    except ValueError as error:
        raise InputError(f"The date of {entry.name} is {text!r}. Write it as YYYY-MM-DD.") from error


def _session_time(source: Path, subject: str, session: str) -> str:
    tables = (folder / f"{subject}_sessions.tsv" for folder in source.parents if folder.name == subject)
    for table in filter(Path.is_file, tables):
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            times = {row.get("session_id"): row.get("acq_time") for row in csv.DictReader(file, delimiter="\t")}
        return (times.get(session) or "").replace("n/a", "").strip()
    return ""
