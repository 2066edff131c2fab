"""The patient, the date and the series of a study."""

import datetime
import re
from collections.abc import Mapping
from pathlib import Path

from pydicom import Dataset
from pydicom.valuerep import PersonName

from ...core.errors import InputError
from ...core.sequences import REFERENCE_ORDER, MriSequence
from ...core.study import Identity
from .headers import quietly, read_header


def read_identity(files: Mapping[MriSequence, Path]) -> Identity:
    """From one DICOM file of each sequence. The patient and the date are those of the reference scan."""
    try:
        return _identity(files)
    except Exception as error:  # pydicom has no one error for a broken file
        raise InputError(f"The header of {' or '.join(map(str, files.values()))} is corrupt.") from error


def _identity(files: Mapping[MriSequence, Path]) -> Identity:
    with quietly():
        headers = {sequence: read_header(files[sequence]) for sequence in REFERENCE_ORDER if sequence in files}
        first = next(iter(headers.values()), Dataset())
        return Identity(
            _in_reading_order(PersonName(_text(first, "PatientName"))),
            _text(first, "PatientID"),
            _date(_text(first, "PatientBirthDate")),
            _date(_text(first, "StudyDate")) or _date(_text(first, "SeriesDate")),
            {
                sequence: ", ".join(filter(None, (_text(header, "SeriesNumber"), _text(header, "SeriesDescription"))))
                for sequence, header in headers.items()
            },
            _text(first, "StudyTime").replace(":", ""),
        )


def _text(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def _in_reading_order(name: PersonName) -> str:
    """Such as "Yamada, Tarou (山田 太郎)": the first spelling, family name first, and then any others."""
    spellings = [parts for spelling in name.components if (parts := [part for part in spelling.split("^") if part])]
    if not spellings:
        return ""
    (family, *given), *others = spellings
    return ", ".join(filter(None, (family, " ".join(given)))) + "".join(f" ({' '.join(each)})" for each in others)


def _date(text: str) -> datetime.date | None:
    """None for what an anonymiser left in a date's place."""
    try:
        return datetime.date.fromisoformat(re.sub(r"[.-]", "", text))
    except ValueError:
        return None
