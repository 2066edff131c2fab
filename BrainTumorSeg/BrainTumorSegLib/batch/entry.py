"""A cohort's member, before its files are opened."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..io.cases import CaseFiles


@dataclass(frozen=True)
class Entry:
    """`find` runs on a worker, so that reading DICOM headers is shared out, and a refusal fails one case only."""

    name: str
    source: Path
    find: Callable[[], CaseFiles]
