"""Output files of the user's choosing, and the one rule for whether they may replace what is there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError, WouldReplaceError
from ..core.provenance import CORRECTED, Fingerprint, Status
from ..core.segmentation import Segmentation
from .checksums import is_recorded, mark_output
from .folders import is_dicom
from .names import image_ending
from .provenance import Record, provenance_path, read_record, segment_digests
from .tables import table_text
from .whole_files import check_writable, written_whole


def overwrite_conflict(path: Path, *, successor: Segmentation | None = None, by_refine: bool = False) -> str | None:
    """
    Say what writing to a path would lose, starting with the file's name. None if it would lose nothing.

    Only what this program wrote and can write again is replaced unasked: never an edit, a reviewer's report, or
    another program's file.

    Parameters
    ----------
    successor
        The labels that are to be written. A file of ours that holds just these may go, edited or not.
    by_refine
        Whether `refine` writes. It alone may replace its own result, which holds the user's corrections.
    """
    if is_recorded(path):
        return None
    if is_recorded(path, is_reviewed=True):
        return f"{path} is a report that names its reviewer"

    try:
        record = read_record(path) if image_ending(path) else None
    except InputError:
        return f"{provenance_path(path)} exists, and is not a record as this program wrote it"
    if not path.is_file():
        return None

    labels = _labels_with_provenance(path) if record or is_dicom(path) else None
    if labels is None and record is None:
        return f"{path} exists, and is not as this program wrote it"
    if labels and labels.status is Status.AUTOMATIC:
        return None
    if labels and ((successor and _are_same(labels, successor)) or (by_refine and _is_as_refined(labels, record))):
        return None
    return f"{path} was edited since it was made"


def check_output(path: Path, inputs: Iterable[Path] = (), *, overwrite: bool = False) -> None:
    """Do as `check_outputs`, for one file."""
    check_outputs([path], inputs, overwrite=overwrite)


def check_outputs(paths: Sequence[Path], inputs: Iterable[Path] = (), *, overwrite: bool = False) -> None:
    """
    Refuse, before any work, outputs that cannot be written or whose writing would lose something.

    The refusal names every file that `overwrite` would replace, so that nobody agrees to more than they were told.

    Parameters
    ----------
    inputs
        Files that are never replaced.
    overwrite
        Whether to replace files in spite of an `overwrite_conflict`.
    """
    inputs = list(inputs)
    for path in paths:
        check_writable(path, inputs)

    try:
        conflicts = [] if overwrite else list(filter(None, map(overwrite_conflict, paths)))
    except OSError as error:
        raise InputError(f"The output {error.filename} cannot be written: {error.strerror}.") from error
    if conflicts:
        reasons = " ".join(f"The output {conflict}." for conflict in conflicts)
        raise WouldReplaceError(
            f"{reasons} Choose another name, or replace {'it' if len(conflicts) == 1 else 'them all'} with "
            "--overwrite (in Python, overwrite=True)."
        )


@contextmanager
def output_file(path: Path, *, overwrite: bool = False, is_reviewed: bool = False) -> Iterator[Path]:
    """
    Give a path to write to in the place of an output, which obeys `check_output` and appears whole.

    A later run may replace the file, unless it `is_reviewed`: it then names the person who checked it.
    """
    check_output(path, overwrite=overwrite)
    with written_whole(path) as partial:
        yield partial
        mark_output(path, partial, is_reviewed=is_reviewed)


def write_table(path: Path, rows: Sequence[Mapping[str, object]], *, overwrite: bool = False) -> None:
    with output_file(path, overwrite=overwrite) as partial:
        partial.write_bytes(table_text(rows).encode("utf-8-sig"))  # by the byte-order mark Excel knows UTF-8


def _labels_with_provenance(path: Path) -> Segmentation | None:
    from .label_files import read_label_file  # SimpleITK is slow to import

    try:
        labels = read_label_file(path)
    except InputError:  # ours were readable as written
        return None
    return labels if labels.provenance.made else None


def _are_same(labels: Segmentation, other: Segmentation) -> bool:
    return Fingerprint.of(other.tissues).fits(labels.tissues) and segment_digests(labels) == segment_digests(other)


def _is_as_refined(labels: Segmentation, record: Record | None) -> bool:
    provenance = labels.provenance
    refined = provenance.refined or (provenance.made if provenance.method == CORRECTED else None)
    has_same_segments = record is None or segment_digests(labels) == record.segment_digests
    return refined is not None and refined.fits(labels.tissues) and has_same_segments
