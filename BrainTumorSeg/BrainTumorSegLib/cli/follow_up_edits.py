"""The outlines that an earlier ``follow-up`` left in its folder. They belong to scans, and not to names."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..batch.batch import digest_of
from ..batch.output_folder import file_digest
from ..core.errors import InputError
from ..core.sequences import MriSequence
from ..follow_up.folder import labels_path, read_scans_record, remove_outline, write_scans_record
from ..io.cases import CaseFiles
from ..io.outputs import overwrite_conflict
from ..visit import Visit


def with_edits(visits: Sequence[Visit], folder: Path) -> list[Visit]:
    """Give each visit the outline that was made from its scans and edited since, unless it has one of its own."""
    edits: dict[Visit, Path] = {}
    for path, digest in _earlier_outlines(folder).items():
        if not overwrite_conflict(path):
            continue
        visit = _visit_of(path, digest, visits)
        if visit is None and not any(_is_outline_of(path, each) for each in visits):
            print(f"{path} is an edit on other scans than these. To use it, give it with --outlines.", file=sys.stderr)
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


def _earlier_outlines(folder: Path) -> dict[Path, str]:
    return {folder / name: digest for name, digest in read_scans_record(folder).items() if (folder / name).is_file()}


def _is_outline_of(path: Path, visit: Visit) -> bool:
    return isinstance(visit.outline, Path) and visit.outline.resolve() == path.resolve()


def _has_own_outline(visit: Visit) -> bool:
    return isinstance(visit.outline, Path) and bool(visit.reviewed or overwrite_conflict(visit.outline))


def _visit_of(labels: Path, digest: str, visits: Sequence[Visit]) -> Visit | None:
    """The visit of the file's own name is tried first, which mostly spares reading the others."""
    namesake_first = sorted(visits, key=lambda visit: labels_path(labels.parent, visit.name) != labels)
    return next((visit for visit in namesake_first if _has_scans(visit, digest)), None)


def _has_scans(visit: Visit, digest: str) -> bool:
    sequence, colon, _ = digest.partition(":")
    if colon:
        return sequence in visit.sequences and visit.study().digest(MriSequence(sequence)) == digest

    assert isinstance(visit.scans, CaseFiles)  # release 0.2.0 stored a digest of each scan's first file
    return digest == digest_of([file_digest(path) for _, path in sorted(visit.scans.scans.items())])
