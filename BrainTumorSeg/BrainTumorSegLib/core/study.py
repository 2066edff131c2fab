"""One patient's scans from one visit."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from .errors import InputError
from .labels import Region
from .sequences import ALL_SEQUENCES, REFERENCE_ORDER, MriSequence
from .volume import Volume

SHOWN_BY = {
    Region.WHOLE: (MriSequence.FLAIR, MriSequence.T2),
    Region.CORE: (MriSequence.T1C,),
    Region.ENHANCING: (MriSequence.T1C,),
}
"""The sequences that can tell each region, the best first."""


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


class ScansOnDemand(Mapping[MriSequence, Volume]):
    """Scans of these `names`, each of which is read when it is first used."""

    def __init__(self, names: Mapping[MriSequence, str], read: Callable[[MriSequence], Volume]) -> None:
        self.names, self._read = names, read
        self._scans: dict[MriSequence, Volume] = {}

    def __getitem__(self, sequence: MriSequence) -> Volume:
        if sequence not in self._scans:
            name = self.names[sequence]
            self._scans[sequence] = replace(self._read(sequence), name=name)
        return self._scans[sequence]

    def __contains__(self, sequence: object) -> bool:
        return sequence in self.names

    def __iter__(self) -> Iterator[MriSequence]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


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
    def names(self) -> Mapping[MriSequence, str]:
        """Of the scans, without reading any."""
        if isinstance(self.scans, ScansOnDemand):
            return self.scans.names
        return {sequence: scan.name for sequence, scan in self.scans.items()}

    @property
    def reference_sequence(self) -> MriSequence:
        return next(sequence for sequence in self.preference if sequence in self.scans)

    @property
    def reference(self) -> Volume:
        """The scan on whose grid results are given."""
        return self.scans[self.reference_sequence]

    def best_for(self, region: Region) -> MriSequence | None:
        """Which of its sequences tells a region best, if any does."""
        return next((sequence for sequence in SHOWN_BY[region] if sequence in self.scans), None)

    def digest(self, sequence: MriSequence) -> str:
        """Give "SEQUENCE:SUMS" of a scan's values, which no name, header, voxel order or type of number changes."""
        voxels, sums = self.scans[sequence].array, np.zeros(2, np.uint64)
        for plane in voxels:
            bits = plane.astype(np.float32).view(np.uint32).astype(np.uint64)
            sums += np.array([bits.sum(), (bits * bits >> np.uint64(7)).sum()])  # whole numbers add up in any order
        return f"{sequence}:{voxels.size:x}-{sums[0]:x}-{sums[1]:x}"

    def only(self, sequences: Iterable[MriSequence]) -> "Study":
        return replace(self, scans={sequence: self.scans[sequence] for sequence in sequences})
