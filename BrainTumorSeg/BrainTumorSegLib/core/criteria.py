"""What the user says about a patient's disease, by which the responses are assessed."""

import datetime
import math
from dataclasses import dataclass
from enum import StrEnum

from .errors import InputError


class Disease(StrEnum):
    """Which parts of the tumour count."""

    ENHANCING = "enhancing"
    NON_ENHANCING = "non-enhancing"
    MIXED = "mixed"


class Measure(StrEnum):
    """Which size of the targets decides."""

    VOLUME = "volume"
    PRODUCTS = "products"


class ClinicalStatus(StrEnum):
    """`WORSE` is a decline that the tumour has caused."""

    BETTER = "better"
    STABLE = "stable"
    WORSE = "worse"


_OTHER_WORDS = {
    "improved": ClinicalStatus.BETTER,
    "unchanged": ClinicalStatus.STABLE,
    "declined": ClinicalStatus.WORSE,
    "deteriorated": ClinicalStatus.WORSE,
}


@dataclass(frozen=True)
class Criteria:
    """The settings that hold for all of a patient's visits."""

    disease: Disease = Disease.MIXED
    measure: Measure = Measure.VOLUME
    radiotherapy_end: datetime.date | None = None

    @classmethod
    def of(
        cls, disease: str | None = None, measure: str | None = None, radiotherapy_end: datetime.date | str | None = None
    ) -> "Criteria":
        """Take a user's words, with None for a default. A date as text is YYYY-MM-DD."""
        if disease and disease not in list(Disease):
            raise InputError(f"The disease is {disease!r}, and should be one of {', '.join(Disease)}.")
        if measure and measure not in list(Measure):
            raise InputError(f"The measure is {measure!r}, and should be one of {', '.join(Measure)}.")
        end = as_date(radiotherapy_end, "The end of radiotherapy")
        return cls(Disease(disease or cls.disease), Measure(measure or cls.measure), end)


def as_date(given: datetime.date | str | None, subject: str) -> datetime.date | None:
    """Take a date, a date with a time, or YYYY-MM-DD. `subject` begins the message if it is none of these."""
    try:
        return datetime.datetime.fromisoformat(str(given)).date() if given else None
    except ValueError:
        raise InputError(f"{subject}, {given}, is no date such as 2024-03-31.") from None


def read_clinical_status(text: str | None) -> ClinicalStatus | None:
    """Give None for an empty text."""
    word = _as_text(text)
    if not word:
        return None
    if word not in (*ClinicalStatus, *_OTHER_WORDS):
        raise InputError(f"The clinical status is {text!r}, and should be one of {', '.join(ClinicalStatus)}.")
    return _OTHER_WORDS.get(word) or ClinicalStatus(word)


def read_steroid_dose(dose: str | float | None) -> float | None:
    """Read a daily dose in mg, such as "4", "0,5" or "2 mg". Give None for an empty text."""
    text = _as_text(dose)
    if not text:
        return None
    try:
        milligrams = float(text.removesuffix("mg").replace(",", "."))
    except ValueError:
        milligrams = math.nan
    if not 0 <= milligrams < math.inf:
        raise InputError(f"The steroid dose is {dose!r}, and should be a number of mg a day, or 0 for none.")
    return milligrams


def _as_text(value: str | float | None) -> str:
    """A table that was read with pandas has NaN in its empty cells."""
    is_empty = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_empty else str(value).strip().casefold()
