"""A follow-up's folder: the page, the table, the automatic outlines, and which scans each of those was made from."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.errors import InputError, WouldReplaceError
from ...follow_up.course import FollowUp, anonymous_name
from ...follow_up.edits import labels_path, read_scans_record, remove_outline, with_edits, write_scans_record
from ...follow_up.following import followed_again
from ...io.checksums import is_recorded
from ...io.label_output import save_labels
from ...io.outputs import check_output, check_outputs, overwrite_conflict, write_table
from ...io.tables import read_case_table
from ...io.whole_files import check_writable
from ..page import write_document
from .document import describe
from .numbers import follow_up_rows

PAGE, PDF, TABLE = "follow-up.html", "follow-up.pdf", "follow-up.csv"

_ANONYMOUS = ".anonymous"
_LOCK = ".follow-up.lock"


def save_follow_up(
    followed: FollowUp,
    folder: str | Path,
    *,
    anonymous: bool | None = None,
    pdf: bool = False,
    overwrite: bool = False,
) -> dict[int, Path]:
    """
    Write follow-up.html, follow-up.csv, and NAME.nii.gz for each visit that has no reviewed outline.

    An outline that was edited there since an earlier run is kept, and is measured in place of the automatic one.

    Parameters
    ----------
    anonymous
        Whether to leave the patient, the dates and all names out of every file. By default as the folder was written.
    pdf
        Whether to write follow-up.pdf too. An earlier run's is always renewed.
    overwrite
        Whether to replace files that this program did not write, or that were edited since.

    Returns
    -------
    The label files, by the index of their visit.
    """
    folder = Path(folder)
    with sole_writer(folder):
        followed = _with_edits_in(folder, followed)
        if anonymous is None:
            anonymous = is_anonymous(folder)
        if anonymous:
            followed = followed.anonymised()
        made = {index: visit for index, visit in enumerate(followed.visits) if not visit.is_reviewed}
        paths = {index: labels_path(folder, visit.name) for index, visit in made.items()}
        check_folder(folder, paths.values(), pdf=pdf, overwrite=overwrite)

        for page in _pages(folder, pdf):
            write_follow_up_page(followed, page, overwrite=overwrite)
        write_table(folder / TABLE, follow_up_rows(followed), overwrite=overwrite)
        for index, path in paths.items():
            save_labels(made[index].result, path, overwrite=overwrite)

        written = {path.name: made[index].scan_digest for index, path in paths.items()}
        if anonymous:
            (folder / _ANONYMOUS).touch()
            _remove_named_outlines(folder, written)
        else:
            (folder / _ANONYMOUS).unlink(missing_ok=True)
        write_scans_record(folder, read_scans_record(folder) | written)
    return paths


def write_follow_up_page(
    followed: FollowUp, path: str | Path, *, anonymous: bool = False, overwrite: bool = False
) -> None:
    """A path that ends in .pdf gives a PDF, and any other HTML. `anonymous` leaves out the patient, dates and names."""
    check_output(Path(path), overwrite=overwrite)
    write_document(describe(followed.anonymised() if anonymous else followed), Path(path), overwrite=overwrite)


def check_folder(
    folder: Path, labels: Iterable[Path], inputs: Iterable[Path] = (), *, pdf: bool, overwrite: bool
) -> None:
    """Refuse, before any work, what `save_follow_up` could not write."""
    labels = list(labels)
    try:
        check_outputs([*_pages(folder, pdf), folder / TABLE, *labels], inputs, overwrite=overwrite)
    except WouldReplaceError as error:
        if not any(map(overwrite_conflict, labels)):
            raise
        raise WouldReplaceError(f"{error} To keep an outline as its visit's, give it with --outlines.") from None


def is_anonymous(folder: Path) -> bool:
    """Tell whether a folder was written without the patient's identity."""
    if (folder / _ANONYMOUS).exists():
        return True

    try:  # release 0.2.0 left no mark, and a copy may lack hidden files
        first = read_case_table(folder / TABLE).get(anonymous_name(0))
    except InputError:
        return False
    return first is not None and not first.get("date")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuse other runs while the block writes to a folder. A folder that stays empty is not left behind."""
    from filelock import FileLock, Timeout  # Slicer does not bundle it

    check_writable(folder / PAGE)
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(str(folder.absolute() / _LOCK), is_singleton=True)  # so that the holder may take it again
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another follow-up is writing to {folder}. Wait for it, or choose another folder.") from error

    try:
        yield
    finally:
        lock.release()
        if not lock.is_locked:
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                for path in missing:
                    path.rmdir()


def _with_edits_in(folder: Path, followed: FollowUp) -> FollowUp:
    if followed.request is None:
        return followed
    visits = with_edits(followed.request.visits, folder, warnings.warn)
    return followed if visits == list(followed.request.visits) else followed_again(followed, visits)


def _remove_named_outlines(folder: Path, written: dict[str, str]) -> None:
    """Remove the unedited outlines that an earlier run made of the same scans, under the visits' own names."""
    for name, digest in read_scans_record(folder).items():
        if name not in written and digest in written.values() and not overwrite_conflict(folder / name):
            remove_outline(folder / name)


def _pages(folder: Path, pdf: bool) -> list[Path]:
    return [folder / PAGE, folder / PDF] if pdf or is_recorded(folder / PDF) else [folder / PAGE]
