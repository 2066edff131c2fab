"""The four MRI sequences."""

from collections.abc import Iterable
from enum import StrEnum


class MriSequence(StrEnum):
    T1 = "t1"
    T1C = "t1c"
    T2 = "t2"
    FLAIR = "flair"

    @property
    def display_name(self) -> str:
        return "contrast T1" if self is MriSequence.T1C else self.upper()


ALL_SEQUENCES = tuple(MriSequence)

REFERENCE_ORDER = (MriSequence.T1C, MriSequence.FLAIR, MriSequence.T2, MriSequence.T1)
"""The first of these that a study has lends its grid to the result."""


def in_words(sequences: Iterable[MriSequence]) -> str:
    """List sequences for a message: "T1, T2 and FLAIR"."""
    listed = set(sequences)
    *first, last = (sequence.display_name for sequence in ALL_SEQUENCES if sequence in listed)
    return f"{', '.join(first)} and {last}" if first else last
