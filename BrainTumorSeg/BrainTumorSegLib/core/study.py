"""One patient's scans from one visit."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .errors import InputError
from .sequences import ALL_SEQUENCES, REFERENCE_ORDER, MriSequence
from .volume import Volume


@dataclass(frozen=True)
class Identity:
    """Whose scans they are, by DICOM, with "" or None for what is not given. Only the report's page may show it."""

    name: str = field(default="", repr=False)
    patient_id: str = field(default="", repr=False)
    birth_date: datetime.date | None = field(default=None, repr=False)
    date: datetime.date | None = None
    series: Mapping[MriSequence, str] = field(default_factory=dict)
    time: str = ""
    """Of the study, as HHMMSS. It orders the studies of one day."""

    @property
    def moment(self) -> tuple[datetime.date, str]:
        """To sort by."""
        return self.date or datetime.date.min, self.time


@dataclass(frozen=True, eq=False)
class Study:
    """
    `brain_mask` is the user's own outline of the brain: not zero inside, on any grid in the reference's space.
    `preference` is the order in which the sequences are chosen as the reference.
    """

    scans: Mapping[MriSequence, Volume]
    brain_mask: Volume | None = None
    preference: tuple[MriSequence, ...] = REFERENCE_ORDER
    identity: Identity | None = None

    def __post_init__(self) -> None:
        if not self.scans:
            raise InputError("No scan was given: at least one of T1, contrast T1, T2 and FLAIR is needed.")
        if unknown := set(self.scans) - set(ALL_SEQUENCES):
            raise InputError(f"Unknown sequence {unknown.pop()!r}: the names are {', '.join(ALL_SEQUENCES)}.")

    @property
    def sequences(self) -> tuple[MriSequence, ...]:
        return tuple(sequence for sequence in ALL_SEQUENCES if sequence in self.scans)

    @property
    def reference_sequence(self) -> MriSequence:
        return next(sequence for sequence in self.preference if sequence in self.scans)

    @property
    def reference(self) -> Volume:
        """The scan on whose grid results are given."""
        return self.scans[self.reference_sequence]

    def only(self, sequences: Iterable[MriSequence]) -> "Study":
        return replace(self, scans={sequence: self.scans[sequence] for sequence in sequences})
