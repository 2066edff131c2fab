"""Dates as people write them in tables and in the names of folders. One that has two readings is never guessed."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from ..core.errors import InputError
from .tables import plain_text

_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = _ORDERS = ("dmy", "mdy", "ymd")
_SHORT_NUMBERS = re.compile(r"(?<![\d:])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)(?![\d:])")
_YEAR_LAST_DIGITS = re.compile(r"^(\d\d)(\d\d)((?:19|20)\d\d)(?!\d)")
_YEAR_LEADS = re.compile(r"\d{4}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:19|20)\d\d"
_FORMS_IN_NAMES = (
    rf"{_YEAR}(?:[-. ]\d\d?[-. ]\d\d?|_\d\d_\d\d|\d{{4}})",  # Brats18_2013_2_1 holds no date
    rf"(?:\d\d?[-_. ]\d\d?[-_. ]|\d{{4}}){_YEAR}",
    rf"\d\d?[-_. ]*{_MONTH}[-_. ]*{_YEAR}",
    rf"(?<![a-z]){_MONTH}[-_. ]*\d\d?[-_., ]+{_YEAR}",
)
_IN_NAME = re.compile(rf"(?<!\d)(?:{'|'.join(_FORMS_IN_NAMES)})(?!\d)", re.IGNORECASE)


def read_date(text: str, others: Iterable[str] = ()) -> datetime:
    """
    Read a date, with its time of day if it has one.

    Parameters
    ----------
    text
        The date as it was written.
    others
        The other dates of the same list or folder. They settle whether the day or the month comes first.

    Raises
    ------
    InputError
        If the text is no whole date, or if it has several readings and the others do not settle which is meant.
    """
    readings = _readings(text)
    if not readings:
        raise InputError(f"{text!r} is not a date. Write it as YYYY-MM-DD.")
    dates = set(readings.values())
    if len(dates) == 1:
        return dates.pop()

    orders = set(readings)
    for other in filter(None, map(_readings, others)):
        orders &= set(other)
    settled = {readings[order] for order in orders}
    if len(settled) == 1:
        return settled.pop()
    choices = " or ".join(str(date.date()) for date in sorted(dates))
    raise InputError(f"{text!r} could be {choices}. Write it as YYYY-MM-DD.")


def is_date(text: str) -> bool:
    """Tell whether a text is a whole date in any reading. A number alone is none, unless it has eight digits."""
    return bool(_readings(text))


def dates_in_name(name: str) -> list[str]:
    """List the dates that a folder's or a file's name holds, as text for `read_date`."""
    texts = [match[0].replace("_", "-") for match in _IN_NAME.finditer(name)]
    return list(filter(is_date, texts))


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[str, datetime]:
    """Give the date that a text is in each order of day, month and year that fits it."""
    text = _YEAR_LAST_DIGITS.sub(r"\1-\2-\3", plain_text(text).strip())
    if re.fullmatch(r"[\d.]{0,7}", text) and not _SHORT_NUMBERS.match(text):
        return {}
    numbers = None if _YEAR_LEADS.match(text) else _SHORT_NUMBERS.search(text)
    if not numbers:  # the year leads, or the month is a word
        date = _parse(text, _MONTH_FIRST)
        return dict.fromkeys(_ORDERS, date) if date else {}

    written = dict(enumerate(map(int, numbers.groups())))
    readings = {}
    for order in _ORDERS:
        date = _parse(f"{'/'.join(numbers.groups())} {text[: numbers.start()]} {text[numbers.end() :]}", order)
        # dateutil takes the order as a hint only, and turns to another where that does not fit.
        if date and (date.day, date.month) == (written[order.index("d")], written[order.index("m")]):
            readings[order] = date
    return readings


def _parse(text: str, order: str) -> datetime | None:
    from dateutil import parser  # type: ignore[import-untyped, unused-ignore]

    # dateutil fills in what is missing from a default, so a whole date is one that two defaults agree on.
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 2)
    options = {"dayfirst": order == _DAY_FIRST, "yearfirst": order == _YEAR_FIRST, "ignoretz": True}
    try:
        first, second = (parser.parse(text, default=default, **options) for default in defaults)
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
