"""The outlines that an earlier ``follow-up`` left in its folder. They belong to scans, and not to names."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import MriSequence
from ..io.cases import CaseFiles
from ..io.checksums import digest_of, file_digest
from ..io.names import fit_for_a_file
from ..io.outputs import overwrite_conflict
from ..io.provenance import provenance_path
from ..io.whole_files import written_whole
from ..visit import Visit

_SCANS_RECORD = ".follow-up.json"


def with_edits(visits: Sequence[Visit], folder: Path, tell: Callable[[str], object]) -> list[Visit]:
    """
    Give each visit the outline that was made from its scans and edited since, unless it has one of its own.

    Parameters
    ----------
    visits, folder
        The visits, and the folder that an earlier follow-up wrote.
    tell
        Called with a line for each edit that belongs to none of the visits.
    """
    edits: dict[Visit, Path] = {}
    for path, digest in _earlier_outlines(folder).items():
        if not overwrite_conflict(path):
            continue
        visit = _visit_of(path, digest, visits)
        if visit is None and not any(_is_outline_of(path, each) for each in visits):
            tell(f"{path} is an edit on other scans than these. To use it, give it with --outlines.")
        if visit is None or _has_own_outline(visit):
            continue
        if visit in edits:
            raise InputError(f"{edits[visit]} and {path} are both edits of {visit.name}. Move one of them away.")
        edits[visit] = path

    return [
        replace(visit, outline=edits[visit], reviewed=True, convention=None, region=None) if visit in edits else visit
        for visit in visits
    ]


def remove_superseded(visits: Sequence[Visit], folder: Path, in_use: Collection[Path]) -> None:
    """Remove these visits' unedited outlines that a reviewed one, or one under another name, has replaced."""
    for path, digest in _earlier_outlines(folder).items():
        if any(map(path.samefile, in_use)) or overwrite_conflict(path):
            continue
        if _visit_of(path, digest, visits):
            remove_outline(path)
    write_scans_record(folder, read_scans_record(folder))


def named_outlines(folder: Path) -> list[Path]:
    """Give the outlines that are still called after a visit, in a folder that is otherwise anonymous."""
    return [path for path in _earlier_outlines(folder) if not re.fullmatch(r"visit \d+\.nii\.gz", path.name)]


def labels_path(folder: Path, name: str) -> Path:
    return folder / f"{fit_for_a_file(name)}.nii.gz"


def read_scans_record(folder: Path) -> dict[str, str]:
    """Give for each label file a digest of the scans that it was made from. Another patient's may be named alike."""
    try:
        stored = json.loads((folder / _SCANS_RECORD).read_bytes())
        return {name: str(digest) for name, digest in stored.items() if name == Path(name).name}
    except (OSError, ValueError, AttributeError):
        return {}


def write_scans_record(folder: Path, record: dict[str, str]) -> None:
    present = {name: digest for name, digest in record.items() if (folder / name).exists()}
    with written_whole(folder / _SCANS_RECORD) as partial:
        partial.write_text(json.dumps(present), encoding="ascii")


def remove_outline(path: Path) -> None:
    path.unlink(missing_ok=True)
    provenance_path(path).unlink(missing_ok=True)


def _earlier_outlines(folder: Path) -> dict[Path, str]:
    return {folder / name: digest for name, digest in read_scans_record(folder).items() if (folder / name).is_file()}


def _is_outline_of(path: Path, visit: Visit) -> bool:
    return isinstance(visit.outline, str | Path) and Path(visit.outline).resolve() == path.resolve()


def _has_own_outline(visit: Visit) -> bool:
    if isinstance(visit.outline, str | Path):
        return bool(visit.reviewed or overwrite_conflict(Path(visit.outline)))
    return visit.outline is not None and visit.is_reviewed(visit.outline)


def _visit_of(labels: Path, digest: str, visits: Sequence[Visit]) -> Visit | None:
    """The visit of the file's own name is tried first, which mostly spares reading the others."""
    namesake_first = sorted(visits, key=lambda visit: labels_path(labels.parent, visit.name) != labels)
    return next((visit for visit in namesake_first if _has_scans(visit, digest)), None)


def _has_scans(visit: Visit, digest: str) -> bool:
    sequence, colon, _ = digest.partition(":")
    if colon:
        return sequence in visit.sequences and visit.study().digest(MriSequence(sequence)) == digest

    if not isinstance(visit.scans, CaseFiles):  # release 0.2.0 stored a digest of each scan's first file
        return False
    return digest == digest_of([file_digest(path) for _, path in sorted(visit.scans.scans.items())])
