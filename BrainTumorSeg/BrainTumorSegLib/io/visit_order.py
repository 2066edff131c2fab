"""The dates of one patient's visits, and their order. Names order visits only by dates or by plain numbers."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from ..core.errors import InputError
from .case_files import CaseFiles
from .case_lists import DATE, DATE_COLUMNS
from .cases import identity_of
from .dates import dates_in_name, is_date, read_date
from .entries import Entry
from .sessions import session_row
from .tables import CASE_COLUMN, column_named

_HOW_TO_DATE = "Give their dates: in a list of cases, as acq_time in BIDS's sessions.tsv, or in the folders' names."
_NO_DATE = ("", "n/a", "na")
_SHORT_DATE = re.compile(r"(?<!\d)\d\d?([-._])\d\d?\1\d\d(?!\d)")
_DAY_AND_MONTH = re.compile(r"(?!19|20)(?:0[1-9]|[12]\d|3[01]){2}")


@dataclass(frozen=True)
class FoundVisit:
    """
    A case with its files chosen.

    Attributes
    ----------
    moment
        Its date, with the time of day if that is known.
    is_dated_from_above
        Whether the date is in the name of a folder above its own. That may as well be the day of an export.
    """

    entry: Entry
    files: CaseFiles
    moment: datetime | None = None
    is_dated_from_above: bool = False

    @property
    def name(self) -> str:
        return self.entry.name


def with_dates(visits: Sequence[FoundVisit]) -> list[FoundVisit]:
    """Date one patient's visits by their list, else by sessions.tsv, else by DICOM, else by their names."""
    sessions = [session_row(visit.entry) for visit in visits]
    dated = []
    for visit, session in zip(visits, sessions, strict=True):
        declared = visit.moment or _listed_date(visit.entry) or _session_date(visit.name, *session)
        dated.append(replace(visit, moment=declared or _dicom_date(visit.files)))
    if all(visit.moment for visit in dated):
        return dated

    _refuse_unknown_dates([visit.entry.cells for visit in visits], "the list", DATE)
    _refuse_unknown_dates([row for row, _ in sessions], "sessions.tsv", "acq_time")
    texts = _dates_in_names([visit.entry for visit in visits])
    for index, (visit, text) in enumerate(zip(visits, texts, strict=True)):
        if text and not dated[index].moment:
            is_from_above = text not in dates_in_name(f"{visit.name}/{visit.entry.source.name}")
            dated[index] = replace(visit, moment=_read(text, texts, visit.name), is_dated_from_above=is_from_above)
    return dated


def check_given_order(visits: Sequence[FoundVisit]) -> None:
    """Refuse visits whose order is left to the user, if a date is missing from their list or speaks against it."""
    undated = [visit.name for visit in visits if not visit.moment]
    if not undated:
        has_own_names = len({visit.name for visit in visits}) == len(visits)
        if has_own_names and any(visit.is_dated_from_above for visit in visits):
            _check_against_dates(visits)
        for indices in _by_day(visits):
            _check_against_dates([visits[index] for index in indices])
        return
    if any(visit.entry.cells.get(DATE, "").casefold() not in _NO_DATE for visit in visits):
        raise InputError(f"The list gives no date for {', '.join(undated)}. Give every visit its date, or none.")
    _check_against_dates(visits)


def refuse_alphabetical_order(visits: Sequence[FoundVisit]) -> None:
    """Refuse undated folders that a wildcard seems to have put in a wrong order, as visit10 before visit2."""
    names = [visit.name for visit in visits]
    if all(visit.moment for visit in visits) or names not in (sorted(names), sorted(names, key=str.casefold)):
        return
    if len(names) > 1 and all(map(_SHORT_DATE.search, names)):
        raise InputError(f"The dates in {', '.join(names)} can be read in several ways. Give them with --dates.")

    numbers = _plain_numbers(names)
    lower_names = [name.casefold() for name in names]
    counterparts = [name.replace("post", "pre").replace("after", "before") for name in lower_names]
    has_later_first = any(
        counterpart != lower_names[index] and counterpart in lower_names[index + 1 :]
        for index, counterpart in enumerate(counterparts)
    )
    if has_later_first or numbers != sorted(numbers):
        raise InputError(
            f"The visits {', '.join(names)} are in the order of the alphabet, which their names speak against. "
            "Give them oldest first, or with --dates."
        )


def in_found_order(visits: Sequence[FoundVisit]) -> list[FoundVisit]:
    """Arrange visits that a search has found, so that where their dates leave the order open, their positions tell."""
    if not all(visit.moment for visit in visits):
        ordered = _by_numbers(visits)
        _check_against_dates(ordered)
        return ordered

    ordered = list(visits)
    for indices in _by_day(visits):
        of_one_day = [visits[index] for index in indices]
        if len({visit.moment for visit in of_one_day}) == len(of_one_day):
            of_one_day.sort(key=lambda visit: visit.moment or datetime.min)
        else:
            of_one_day = _by_numbers(of_one_day)
        for index, visit in zip(indices, of_one_day, strict=True):
            ordered[index] = visit
    return ordered


def _read(text: str, others: Sequence[str] | frozenset[str], visit_name: str) -> datetime | None:
    if text.casefold() in _NO_DATE:
        return None
    try:
        return read_date(text, others)
    except InputError as error:
        raise InputError(f"The date of {visit_name}: {error}") from error


def _listed_date(entry: Entry) -> datetime | None:
    return _read(entry.cells.get(DATE, ""), entry.listed_dates, entry.name)


def _session_date(visit_name: str, row: Mapping[str, str], rows: Sequence[Mapping[str, str]]) -> datetime | None:
    column = column_named(row, "acq_time", *DATE_COLUMNS)
    if not column:
        return None
    return _read(row[column], [other[column] for other in rows], f"{visit_name} in sessions.tsv")


def _dicom_date(files: CaseFiles) -> datetime | None:
    identity = identity_of(files)
    if not (identity and identity.date):
        return None
    day = identity.date.isoformat()
    try:
        return datetime.fromisoformat(f"{day}T{identity.time}")
    except ValueError:  # the time is missing, or is what an anonymiser left
        return datetime.fromisoformat(day)


def _refuse_unknown_dates(rows: Sequence[Mapping[str, str]], table: str, standard_column: str) -> None:
    """
    Refuse a column of another name that may hold the visits' dates. A date of birth is the same in all their rows.

    Parameters
    ----------
    rows
        Each visit's row of a table.
    table
        What the message calls the table.
    standard_column
        The name that a column of dates should have there.
    """
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if column_named(columns, *DATE_COLUMNS):
        return
    for column in columns:
        cells = {row.get(column, "") for row in rows}
        if column not in (CASE_COLUMN, "folder", "session_id") and sum(map(is_date, cells)) > 1:
            raise InputError(
                f"The column {column!r} of {table} holds dates. If they are the scans', name it {standard_column!r}; "
                "if not, remove it."
            )


def _dates_in_names(entries: Sequence[Entry]) -> list[str]:
    """Give the date in each case's name or folders, or an empty text. One that all share is no visit's."""
    if len(entries) < 2:
        return [""] * len(entries)
    dates = []
    for entry in entries:
        source = Path(os.path.abspath(entry.source))  # noqa: PTH100 - a link's own name counts, so it is not resolved
        names = [entry.name, *source.parts[-3:]]
        dates.append({text for name in names for text in dates_in_name(name)})
    shared = set.intersection(*dates)
    return [min(texts - shared) if len(texts - shared) == 1 else "" for texts in dates]


def _by_day(visits: Sequence[FoundVisit]) -> list[list[int]]:
    """Give the positions of each day's visits."""
    days = defaultdict(list)
    for index, visit in enumerate(visits):
        if visit.moment:
            days[visit.moment.date()].append(index)
    return list(days.values())


def _check_against_dates(visits: Sequence[FoundVisit]) -> None:
    dated = [(visit.moment, visit) for visit in visits if visit.moment]
    for (first_moment, first), (second_moment, second) in pairwise(dated):
        is_left_to_dicom = first.files.series and second.files.series and len(dated) == len(visits)
        if first_moment > second_moment and not is_left_to_dicom:
            raise InputError(
                f"{first.name} comes before {second.name}, but is the later one by its date or time. "
                "Give the visits oldest first, or give each a date of its own."
            )


def _by_numbers(visits: Sequence[FoundVisit]) -> list[FoundVisit]:
    if len(visits) < 2:
        return list(visits)
    names = [visit.name for visit in visits]
    numbers = _plain_numbers(names)
    if not numbers:
        raise InputError(f"Nothing tells the order of {', '.join(names)}. {_HOW_TO_DATE}")
    by_number = dict(zip(numbers, visits, strict=True))
    return [by_number[number] for number in sorted(numbers)]


def _plain_numbers(names: Sequence[str]) -> list[int]:
    """Give the one number in which names differ. The list is empty if they differ otherwise, or if it may be a date."""
    if len({re.sub(r"\d+", "0", name.casefold()) for name in names}) > 1:
        return []
    places = zip(*(re.findall(r"\d+", name) for name in names), strict=True)
    differing = [digits for digits in places if len(set(digits)) > 1]
    if len(differing) != 1:
        return []

    numbers = [int(digits) for digits in differing[0]]
    may_be_dates = max(numbers) > 9999 or all(map(_DAY_AND_MONTH.fullmatch, differing[0]))
    if may_be_dates or len(set(numbers)) < len(numbers):
        return []
    return numbers
