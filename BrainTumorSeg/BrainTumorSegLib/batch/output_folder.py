"""
A batch's output folder. Workers write only to a staging folder within it; the batch's own process moves files from
there into place, in an order that leaves a state to resume from wherever it is cut off.
"""

import json
import os
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from ..core.labels import Region
from ..dicom_export import FORMATS
from ..io.checksums import record_output
from ..io.names import fit_for_a_file
from ..io.outputs import check_output
from ..io.provenance import provenance_path
from ..io.search import BATCH_RECORDS

SUMMARY, CONTACT_SHEET = "summary.csv", "contact-sheet.html"
RECORDS = BATCH_RECORDS
"""The folder within the output folder that holds the records."""

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class CaseRecord:
    """
    What a batch remembers of a case, so that it can resume. The names of the fields are those in stored folders.

    Attributes
    ----------
    recipe
        A digest of all that decides the result: the scans, the model, the options and the program's version.
    written, described
        Digests of the label file as it was made, and as `measurements` and `picture` show it. An edit parts them.
    making, measurements
        The case's cells in the summary.
    picture
        A JPEG in Base64.
    request
        A digest of the part of `recipe` that the user chose, which an update leaves alone. Release 0.1.0 kept none.
    description
        A digest of all else that decides `measurements`, such as the truth.
    provenance, predecessor
        Digests of the provenance file, and of the label file that this result was to replace.
    """

    recipe: str
    written: str
    described: str
    regions: list[Region]
    making: Row
    measurements: Row
    picture: str
    request: str | None = None
    description: str | None = None
    provenance: str | None = None
    predecessor: str | None = None

    @classmethod
    def of(cls, labels: Path) -> "CaseRecord | None":
        """None if it is missing or damaged."""
        try:
            return cls(**json.loads(record_path(labels).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="ascii")


@dataclass(frozen=True)
class OutputFolder:
    """With `overwrite`, files that are edited or not ours do not stand in the way of a new result."""

    path: Path
    overwrite: bool = False

    @classmethod
    @contextmanager
    def open(cls, path: Path, inputs: list[Path], *, overwrite: bool = False) -> Iterator["OutputFolder"]:
        """For one batch at a time. What an interrupted one left half-made is removed."""
        version = path / RECORDS / "version-2"
        is_unchecked = (path / RECORDS).is_dir() and not version.exists()
        for name in (SUMMARY, CONTACT_SHEET):
            check_output(path / name, inputs, overwrite=overwrite or is_unchecked)
        folder = cls(path.absolute(), overwrite)
        (path / RECORDS).mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path / RECORDS / "lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another batch is writing to {path}. Wait for it, or choose another folder.") from error
        with lock:
            if is_unchecked:
                folder._set_overviews_aside()
            version.touch()
            shutil.rmtree(folder.staging, ignore_errors=True)
            folder.staging.mkdir(exist_ok=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder.staging, ignore_errors=True)

    @property
    def staging(self) -> Path:
        return self.path / RECORDS / "partial"

    def labels_of(self, case: str) -> Path:
        return self.path / f"{fit_for_a_file(case)}.nii.gz"

    def accept(self, staged: Path, labels: Path) -> None:
        """The earlier labels stay until the last rename. The record comes first, and knows them as its predecessor."""
        for target in (dicom_path(labels, format) for format in FORMATS):  # before the record, which vouches for them
            if (staged / target.name).exists():
                record_output(target, staged / target.name)
                (staged / target.name).replace(target)
        for target in (record_path(labels), provenance_path(labels), labels):
            if (staged / target.name).exists():
                (staged / target.name).replace(target)
        shutil.rmtree(staged)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        yield self.staging / name
        check_output(self.path / name, overwrite=self.overwrite)  # it may have been edited while the batch ran
        record_output(self.path / name, self.staging / name)
        (self.staging / name).replace(self.path / name)

    def _set_overviews_aside(self) -> None:
        """Release 0.1.0 kept no checksums, so nothing shows whether the user has written in them."""
        for path in (self.path / SUMMARY, self.path / CONTACT_SHEET):
            names = (path.with_stem(f"{path.stem}-earlier{number or ''}") for number in count())
            if path.exists():
                path.rename(next(name for name in names if not os.path.lexists(name)))


def case_folded(labels: Path) -> str:
    """Equal for names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFC", labels.name).casefold()


def printable(text: str) -> str:
    """A file's name may hold bytes that are not Unicode."""
    return text.encode(errors="replace").decode()


def dicom_path(labels: Path, format: str) -> Path:
    return labels.with_name(f"{labels.name.removesuffix('.nii.gz')}.{format}.dcm")


def record_path(labels: Path) -> Path:
    return labels.parent / RECORDS / f"{labels.name}.json"
