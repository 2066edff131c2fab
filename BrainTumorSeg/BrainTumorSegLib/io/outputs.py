"""
Output files, which appear whole or not at all, and never replace a file that is not ours.

A label file is known as ours by its provenance. Most other formats have no room for a mark, so each folder that gets
one also gets a hidden list of checksums. A DICOM file holds its own, since viewers import every file of a folder.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError

CHECKSUMS = ".braintumorseg-outputs"

_PREAMBLE_BYTES = 128  # a DICOM file starts with these, which the standard leaves to its writer (PS3.10, 7.1)


class WouldReplaceError(InputError):
    """The output exists, and only `overwrite` would replace it."""


def check_output(path: Path, inputs: Iterable[Path] = (), *, overwrite: bool = False) -> None:
    """
    Refuse, before any work, an output that cannot be written or whose writing would lose something.

    Parameters
    ----------
    inputs
        Files that are never replaced.
    overwrite
        Whether to replace a file that this program did not write, or that was edited since.
    """
    try:
        if path.exists():
            if not path.is_file():
                raise InputError(f"The output {path} is a {'folder' if path.is_dir() else 'device'}; give a file name.")
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"The output {path} is one of the inputs.")
            if not os.access(path, os.W_OK):  # renaming would replace it all the same
                raise InputError(f"The output {path} cannot be written: it is read-only.")
        if not overwrite and (reason := why_kept(path)):
            raise WouldReplaceError(
                f"The output {reason}. Choose another name, or replace it with --overwrite (in Python, overwrite=True)."
            )
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"The output {path} cannot be written: {error.strerror}.") from error


def why_kept(path: Path) -> str | None:
    """Why writing here would lose something, starting with the file's name. None if it holds our unedited output."""
    from .label_output import why_labels_kept  # which writes through this module

    return None if is_recorded(path) else why_labels_kept(path)


def is_recorded(path: Path) -> bool:
    """Tell whether a file is still as `output_file` wrote it, or as `record_output` noted it."""
    if not path.is_file():
        return False
    if _is_dicom_name(path):
        with path.open("rb") as file:
            if file.read(_PREAMBLE_BYTES) == _preamble(path, path.name):
                return True
    return _is_listed(_checksum(path, path.name), path.parent)


@contextmanager
def output_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """`written_whole` for a file of the user's choosing: it obeys `check_output`, and a later run knows it as ours."""
    check_output(path, overwrite=overwrite)
    with written_whole(path) as partial:
        yield partial
        if _is_dicom_name(path):
            with partial.open("r+b") as file:
                file.write(_preamble(partial, path.name))
        else:
            record_output(path, partial)


def record_output(path: Path, contents: Path | None = None) -> None:
    """Note that `path` is our output as long as it holds what it does now, or what the file `contents` does."""
    checksum = _checksum(contents or path, path.name)
    if not _is_listed(checksum, path.parent):
        # Appending needs no lock. Where the list is another user's, the next run asks for --overwrite.
        with suppress(PermissionError), (path.parent / CHECKSUMS).open("ab") as checksums:
            checksums.write(checksum + b"\n")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a hidden path with the same ending to write to, and rename it over whatever is at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.urandom(6).hex()}{''.join(path.suffixes[-2:]).lower()}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_dicom_name(path: Path) -> bool:
    return path.suffix.lower() == ".dcm"


def _preamble(contents: Path, name: str) -> bytes:
    return _checksum(contents, name, start=_PREAMBLE_BYTES).ljust(_PREAMBLE_BYTES, b"\0")


def _checksum(contents: Path, name: str, start: int = 0) -> bytes:
    """With the name, so that a copy which the user keeps is the user's. The list shows no name."""
    with contents.open("rb") as file:
        file.seek(start)
        return hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(name))).hexdigest().encode()


def _is_listed(checksum: bytes, folder: Path) -> bool:
    with suppress(FileNotFoundError, PermissionError):
        return checksum in (folder / CHECKSUMS).read_bytes()
    return False
