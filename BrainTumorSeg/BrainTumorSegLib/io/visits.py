"""Finding one patient's visits: in their folders, in the patient's folder or DICOM export, or in a list."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from .case_lists import BASELINE, DISEASE, PATIENT, RADIOTHERAPY_END, read_case_list
from .cases import find_case, find_cases
from .dates import read_date
from .entries import Cohort, Entry, cohort_of
from .search import Search
from .sessions import subject_of
from .tables import plain_text
from .visit_order import FoundVisit, check_given_order, in_found_order, refuse_alphabetical_order, with_dates

_LIST_ENDINGS = (".csv", ".tsv", ".txt")
_SOURCE_FOLDER = re.compile("dicoms?|dcm|raw|source", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    """What a list says of a patient. `baseline` is the name of a visit."""

    baseline: str | None = None
    disease: str | None = None
    radiotherapy_end: date | None = None

    @classmethod
    def among(cls, entries: Sequence[Entry]) -> "Listed":
        """Read it from the patient's rows, of which one is enough to say it."""
        marked = [entry.name for entry in entries if entry.is_marked(BASELINE)]
        if len(marked) > 1:
            raise InputError(f"Both {marked[0]} and {marked[1]} are marked as the baseline.")
        diseases = {cell.casefold() for entry in entries if (cell := entry.cells.get(DISEASE))}
        ends = {
            read_date(cell, entry.listed_dates).date()
            for entry in entries
            if (cell := entry.cells.get(RADIOTHERAPY_END))
        }
        for column, values in ((DISEASE, diseases), (RADIOTHERAPY_END, ends)):
            if len(values) > 1:
                raise InputError(f"The column {column} says {' and '.join(sorted(map(str, values)))} of one patient.")
        return cls(min(marked, default=None), min(diseases, default=None), min(ends, default=None))


@dataclass(frozen=True)
class PatientVisits:
    """
    The visits of one patient.

    Attributes
    ----------
    visits
        They stand in the order of the places that were given. A list keeps its own, and a folder's are oldest first.
    listed
        What a list says of the patient.
    notes
        Lines that tell the user of the images, series, folders and columns that were skipped.
    """

    visits: Sequence[FoundVisit]
    listed: Listed
    notes: Sequence[str]


def search_visits(places: Sequence[Path], dates: Sequence[date] = ()) -> PatientVisits:
    """Find and date the visits at these places. `dates` has one for each visit, in place of those that are found."""
    visits: list[FoundVisit] = []
    notes: list[str] = []
    for place in places:
        place_visits, place_notes = _visits_at(place)
        visits += place_visits
        notes += place_notes

    if dates:
        check_one_for_each("--dates", dates, [visit.name for visit in visits])
        moments = [datetime.combine(day, time()) for day in dates]
        visits = [replace(visit, moment=moment) for visit, moment in zip(visits, moments, strict=True)]
    else:
        visits = with_dates(visits)
        check_given_order(visits)
        if len(places) > 1:
            refuse_alphabetical_order(visits)
    return PatientVisits(visits, Listed.among([visit.entry for visit in visits]), notes)


def visits_of(entries: Sequence[Entry]) -> list[FoundVisit]:
    """Choose the files of one patient's cases and date them. Where dates leave the order open, their positions tell."""
    visits = with_dates([FoundVisit(entry, entry.find()) for entry in entries])
    if not all(entry.cells for entry in entries):
        return in_found_order(visits)
    check_given_order(visits)
    return visits


def patient_of(entry: Entry) -> str:
    """Give the patient that a list's column or BIDS names for a case, or an empty text."""
    return entry.cells.get(PATIENT) or subject_of(entry)


def patient_key(name: str) -> str:
    """Give one spelling of a patient's name, whatever its letter case and spacing."""
    words = plain_text(name).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words)))


def check_one_for_each(option: str, values: Sequence[object], names: Sequence[str]) -> None:
    """
    Refuse an option that does not have a value for each visit.

    Parameters
    ----------
    option, values
        The option's name, and the values that it was given.
    names
        The names of the visits.
    """
    if len(values) != len(names):
        raise InputError(
            f"{option} has {len(values)} values, and needs one for each of the visits: {', '.join(names)}."
        )


def _visits_at(place: Path) -> tuple[list[FoundVisit], list[str]]:
    """Give the visits at one place, and the notes on what was skipped."""
    is_list = place.suffix.lower() in _LIST_ENDINGS and place.is_file()
    cohort = read_case_list(place.absolute()) if is_list else _cohort_of_visits(place)
    if cohort:
        _refuse_two_patients(place, cohort.entries)
        visits = [FoundVisit(entry, entry.find()) for entry in cohort.entries]
    else:
        visits = _studies_at(place)

    notes = cohort.notes if cohort else []
    for visit in visits:
        if is_list or not cohort or visit.files.series:  # a cohort names the images of its other cases itself
            notes += [f"Not used for {visit.name}: {line}" for line in visit.files.unused]

    if len(visits) > 1 and not is_list:
        visits = in_found_order(with_dates(visits))
        if all(visit.moment for visit in visits):
            visits.sort(key=lambda visit: visit.moment or datetime.min)
    return visits, notes


def _cohort_of_visits(place: Path) -> Cohort | None:
    """Give the cases of a patient's folder, or None for one visit's folder and for DICOM alone."""
    if not place.is_dir():
        return None
    search = Search(place.absolute(), is_one_case=True)
    cases = search.image_cases
    if not cases and search.first_dicom_file:
        return None
    if len(cases) == 1 and cases[0].source == search.root:
        sequences = [image.sequence for image in cases[0].scans if not image.is_copy]
        if len(set(sequences)) == len(sequences):
            return None

    search = Search(search.root)
    others = search.other_folders
    if len(search.image_cases) == len(others.dicom) == 1 and _SOURCE_FOLDER.fullmatch(others.dicom[0].name):
        return None  # one visit's images, beside the DICOM that they were converted from
    recognised = len(search.image_cases) + len(others.dicom)
    if recognised > 1 or (not recognised and len(others.unclear) > 1):
        return cohort_of(search)
    return None


def _studies_at(place: Path) -> list[FoundVisit]:
    """Give one visit's folder as a visit, and a DICOM export as a visit for each study."""
    return [FoundVisit(Entry(case.name, place, partial(find_case, place)), case) for case in find_cases(place)]


def _refuse_two_patients(place: Path, entries: Sequence[Entry]) -> None:
    patients = {patient_key(name): name for name in map(patient_of, entries) if name}
    if len(patients) > 1:
        first, second, *_ = patients.values()
        raise InputError(
            f"{place} holds the visits of more than one patient, such as {first} and {second}. "
            "Give one patient's, or follow them all with batch."
        )
