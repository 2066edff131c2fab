"""Which of a cohort's cases are one patient's visits: by a list's column, by BIDS, or by DICOM."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..core.errors import InputError
from ..follow_up.inputs import visit_from
from ..io.dicom.studies import dicom_samples
from ..io.entries import Entry
from ..io.visits import Listed, patient_key, patient_of, visits_of
from ..visit import Visit


@dataclass(frozen=True)
class Patient:
    """`name` is never DICOM's, which may go into no table: such a patient is called after the first case."""

    name: str
    entries: tuple[Entry, ...]

    def visits(self) -> list[Visit]:
        """Give the visits without outlines. Undated ones keep a list's order, or take that of their plain numbers."""
        return [visit_from(visit) for visit in visits_of(self.entries)]

    def listed(self) -> Listed:
        return Listed.among(self.entries)


def find_patients(entries: Sequence[Entry], is_dicom: Callable[[Entry], bool] = bool) -> list[Patient]:
    """Find the patients who have more than one visit. Headers are read only of the cases that `is_dicom` accepts."""
    patients_in = cache(_dicom_patients)  # many cases may lie in one folder
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if name := patient_of(entry):
            groups["named", patient_key(name)].append(entry)
        elif is_dicom(entry):
            try:
                identifiers = patients_in(entry.source)
                if len(identifiers) > 1:
                    identifiers = {series.patient for series in entry.find().series.values()}
            except (InputError, OSError):  # the case has failed, and its row says why
                continue
            if identifier := max(identifiers, default=""):
                groups["DICOM", identifier].append(entry)
    followed = [cases for cases in groups.values() if len(cases) > 1]
    return [Patient(patient_of(cases[0]) or cases[0].name, tuple(cases)) for cases in followed]


def _dicom_patients(source: Path) -> set[str]:
    if not source.is_dir():
        return set()
    return {series.patient for series in dicom_samples(source).values() if series}
