"""Writing a file so that it appears whole or not at all. `outputs` decides whether it may replace another."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the `inputs`."""
    try:
        if path.exists():
            if not path.is_file():
                raise InputError(f"The output {path} is a {'folder' if path.is_dir() else 'device'}; give a file name.")
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"The output {path} is one of the inputs.")
            if not os.access(path, os.W_OK):  # renaming would replace it all the same
                raise InputError(f"The output {path} cannot be written: it is read-only.")

        folder = next(parent for parent in path.absolute().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"The output {path} cannot be written: {error.strerror}.") from error


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a hidden path with the same ending to write to, and rename it over whatever is at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.urandom(6).hex()}{''.join(path.suffixes[-2:]).lower()}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        cause = error.__cause__ or error  # pydicom raises an error of its own making from the system's
        if getattr(cause, "errno", None) in _NO_ROOM:
            raise disk_full_error(path) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def disk_full_error(path: Path) -> OSError:
    return OSError(f"{path} could not be written. Is the disk full?")
