"""
How a file without a provenance is known as ours and unchanged.

Most formats have no room for a mark, so each folder that gets such a file also gets a hidden list of checksums. A DICOM
file holds its own, since viewers import every file of a folder.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

CHECKSUMS = ".braintumorseg-outputs"

_PREAMBLE_BYTES = 128  # a DICOM file starts with these, which the standard leaves to its writer (PS3.10, 7.1)
_REVIEWED = "/reviewed"  # no file's name ends so


def file_digest(path: Path) -> str | None:
    """Give the SHA-256 of a file, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*values: object) -> str:
    """Give the SHA-256 of values that are fit for JSON."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def is_recorded(path: Path, *, is_reviewed: bool = False) -> bool:
    """Tell whether a file is still as it was recorded: as a plain output, or as one that names its reviewer."""
    if not path.is_file():
        return False
    if _is_dicom_name(path):
        with path.open("rb") as file:
            if file.read(_PREAMBLE_BYTES) == _preamble(path, _salt(path, is_reviewed)):
                return True
    return _is_listed(_checksum(path, _salt(path, is_reviewed)), path.parent)


def record_output(path: Path, contents: Path | None = None, *, is_reviewed: bool = False) -> None:
    """Note that `path` is our output as long as it holds what it does now, or what the file `contents` does."""
    checksum = _checksum(contents or path, _salt(path, is_reviewed))
    if not _is_listed(checksum, path.parent):
        # Appending needs no lock. Where the list is another user's, the next run asks for --overwrite.
        with suppress(PermissionError), (path.parent / CHECKSUMS).open("ab") as checksums:
            checksums.write(checksum + b"\n")


def mark_output(path: Path, contents: Path, *, is_reviewed: bool = False) -> None:
    """Do as `record_output`, but within the file where it is DICOM."""
    if _is_dicom_name(path):
        with contents.open("r+b") as file:
            file.write(_preamble(contents, _salt(path, is_reviewed)))
    else:
        record_output(path, contents, is_reviewed=is_reviewed)


def _salt(path: Path, is_reviewed: bool) -> str:
    """The name counts, so that a copy which the user keeps is the user's. The list shows no name."""
    return path.name + _REVIEWED if is_reviewed else path.name


def _is_dicom_name(path: Path) -> bool:
    return path.suffix.lower() == ".dcm"


def _preamble(contents: Path, salt: str) -> bytes:
    return _checksum(contents, salt, start=_PREAMBLE_BYTES).ljust(_PREAMBLE_BYTES, b"\0")


def _checksum(contents: Path, salt: str, start: int = 0) -> bytes:
    with contents.open("rb") as file:
        file.seek(start)
        return hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(salt))).hexdigest().encode()


def _is_listed(checksum: bytes, folder: Path) -> bool:
    with suppress(FileNotFoundError, PermissionError):
        return checksum in (folder / CHECKSUMS).read_bytes()
    return False
