"""
Follow one patient's tumour through any number of visits.

  braintumorseg follow-up march/ june/ october/ -o results/ --dates 2024-03-01 2024-06-03 2024-10-07
  braintumorseg follow-up dicom_export/ -o results/ --post-operative 2024-03-04

Visits are ordered by date, and without dates as given. A label file in a visit's folder counts as its reviewed
outline; the other visits are segmented. In place of folders, a list of cases as for batch can choose each scan.

OUT_DIR gets follow-up.html, follow-up.csv and VISIT.nii.gz. Edit those labels and run the command again: they are
kept as reviewed, and the other visits' outlines keep to them wherever the scans agree.
"""

import argparse
import datetime
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..batch.batch import digest_of
from ..batch.discovery import find_cohort
from ..batch.output_folder import file_digest
from ..batch.patients import Patient
from ..core.errors import InputError
from ..core.labels import Convention
from ..follow_up import FollowedVisit, FollowUp, VisitInput, find_visits, follow_patient, wording
from ..follow_up.course import Origin
from ..follow_up.inputs import named_apart, visit_called
from ..follow_up.outputs import PAGE, check_folder, follow_up_data, labels_path, save_follow_up, write_follow_up_page
from ..io.cases import LEFT_OUT, CaseFiles
from ..io.outputs import check_output, is_recorded, why_kept, written_whole
from ..io.provenance import provenance_path
from .options import (
    CONVENTIONS,
    add_model_arguments,
    add_overwrite_argument,
    add_region_argument,
    add_same_patient_argument,
    add_trust_argument,
)
from .progress_bar import progress_bar

_PDF = "follow-up.pdf"
_SCANS_RECORD = ".follow-up.json"
_LIST_ENDINGS = (".csv", ".tsv", ".txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("visits", metavar="VISIT_DIR", type=Path, nargs="+", help="a visit's folder; or a patient's, or a list")
    add("-o", "--output", metavar="OUT_DIR", type=Path, required=True, help="a folder for the results")
    add("--dates", metavar="YYYY-MM-DD", type=_date, nargs="+", help="one for each visit, in place of DICOM's")
    add("--baseline", metavar="VISIT", help="its name or date; by default the first visit, or the first after surgery")
    add("--post-operative", metavar="VISIT", nargs="*", help="the first visit after each operation; by itself, all")
    add("--outlines", metavar="LABELS", nargs="+", help='for each visit its reviewed outline, or "none"')
    add("--labels", choices=CONVENTIONS, help="the convention of the outlines, if it is not recognised")
    add_region_argument(parser)
    add_model_arguments(parser)
    add("--json", action="store_true", help="print JSON instead of a summary")
    add("--pdf", action="store_true", help=f"also write {_PDF}")
    add("--anonymous", action="store_true", help="leave the patient, dates and names out of the page, table and JSON")
    add_same_patient_argument(parser)
    add_trust_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    folder, overwrite = arguments.output, arguments.overwrite
    visits, baseline = _given_visits(arguments)
    record = _read_record(folder)
    digests = {labels_path(folder, visit.name).name: _scans_digest(visit) for visit in visits}
    visits = [_with_edit(visit, folder, record, digests) for visit in visits]
    inputs = [path for visit in visits if isinstance(visit.scans, CaseFiles) for path in visit.scans.scan_files]
    inputs += [visit.outline for visit in visits if isinstance(visit.outline, Path)]
    to_write = (labels_path(folder, visit.name) for visit in visits if not visit.outline)
    check_folder(folder, to_write, inputs, overwrite=overwrite)
    with_pdf = arguments.pdf or is_recorded(folder / _PDF)  # an earlier run's would be out of date
    if with_pdf:
        check_output(folder / _PDF, overwrite=overwrite)
    with progress_bar() as progress:
        followed = follow_patient(
            visits,
            baseline=baseline,
            same_patient=arguments.same_patient,
            method=arguments.method,
            model=arguments.model,
            as_published=arguments.as_published,
            trust_sequences=arguments.trust_sequences,
            progress=progress,
        )
    written = save_follow_up(followed, folder, anonymous=arguments.anonymous, overwrite=overwrite)
    record |= {path.name: digests[path.name] for path in written.values()}
    for visit in followed.visits:
        path = labels_path(folder, visit.name)
        if record.get(path.name) == digests[path.name] and _is_superseded(path, visit, inputs):
            path.unlink()
            provenance_path(path).unlink(missing_ok=True)
            del record[path.name]
    with written_whole(folder / _SCANS_RECORD) as partial:
        partial.write_text(json.dumps(record), encoding="ascii")
    if with_pdf:
        write_follow_up_page(followed, folder / _PDF, anonymous=arguments.anonymous, overwrite=overwrite)
    for line in [
        *(f"{one.name}: {one.reading}." for one in followed.visits if one.reading),
        *wording.warnings(followed),
    ]:
        print(line, file=sys.stderr)
    shown = followed.anonymised() if arguments.anonymous else followed
    print(json.dumps(follow_up_data(shown), indent=2) if arguments.json else "\n".join(_summary(shown, folder)))


def _given_visits(arguments: argparse.Namespace) -> tuple[list[VisitInput], str | None]:
    """With what the options say of each; and the baseline, if the options or a list name one."""
    visits, baseline = _found_visits(arguments.visits)
    for option, values in (("--dates", arguments.dates), ("--outlines", arguments.outlines)):
        if values and len(values) != len(visits):
            names = ", ".join(visit.name for visit in visits)
            raise InputError(f"{option} has {len(values)} values, and needs one for each of the visits: {names}.")
    for index, date in enumerate(arguments.dates or ()):
        visits[index] = replace(visits[index], date=date)
    for index, path in enumerate(arguments.outlines or ()):
        visits[index] = replace(visits[index], outline=None if path == LEFT_OUT else Path(path), reviewed=True)
    for name in [visit.name for visit in visits] if arguments.post_operative == [] else arguments.post_operative or ():
        index = visit_called(_name_of(name, visits), [(visit.name, visit.identity().date) for visit in visits])
        visits[index] = replace(visits[index], post_operative=True)
    baseline = _name_of(arguments.baseline, visits) if arguments.baseline else baseline
    convention = Convention(arguments.labels) if arguments.labels else None
    return [replace(visit, convention=convention, region=arguments.region) for visit in visits], baseline


def _found_visits(places: Sequence[Path]) -> tuple[list[VisitInput], str | None]:
    """A single list, or a single folder of visits' folders, is read as by batch."""
    first = places[0]
    if len(places) > 1 or not (first.suffix.lower() in _LIST_ENDINGS and first.is_file()):
        try:
            return find_visits(*places), None
        except InputError as error:
            if len(places) > 1 or not first.is_dir() or len(find_cohort(first.absolute()).entries) < 2:
                hint = "\nfollow-up takes such choices from the columns of a list." if "--t" in str(error) else ""
                raise InputError(f"{error}{hint}") from error
    patient = Patient("", tuple(find_cohort(first.absolute()).entries))
    visits = [replace(one, outline=one.scans.labels) for one in patient.visits() if isinstance(one.scans, CaseFiles)]
    return named_apart(visits), patient.baseline()


def _name_of(text: str, visits: list[VisitInput]) -> str:
    """The name of the one visit in this folder, else the text. The folders 2023/mri and 2024/mri share their own."""
    if any(visit.name == text for visit in visits):
        return text
    inside = [
        visit.name
        for visit in visits
        if isinstance(visit.scans, CaseFiles)
        and Path(text).resolve() in (folder.resolve() for folder in visit.scans.scan_files[0].absolute().parents)
    ]
    return inside[0] if len(inside) == 1 else text


def _with_edit(visit: VisitInput, folder: Path, record: dict[str, str], digests: dict[str, str]) -> VisitInput:
    """An earlier run's labels of these very scans are the visit's outline, once they are edited."""
    path = labels_path(folder, visit.name)
    has_own = isinstance(visit.outline, Path) and (visit.reviewed or why_kept(visit.outline))
    if has_own or record.get(path.name) != digests[path.name] or not (path.is_file() and why_kept(path)):
        return visit
    return replace(visit, outline=path, reviewed=True, convention=None, region=None)


def _is_superseded(path: Path, visit: FollowedVisit, inputs: Sequence[Path]) -> bool:
    """Whether an earlier run's labels are still as it wrote them, and the visit now has another, reviewed outline."""
    is_unused = visit.origin is Origin.REVIEWED and path.is_file() and not any(map(path.samefile, inputs))
    return is_unused and not why_kept(path)


def _scans_digest(visit: VisitInput) -> str:
    """Of each scan's first file."""
    assert isinstance(visit.scans, CaseFiles)
    return digest_of([file_digest(path) for _, path in sorted(visit.scans.scans.items())])


def _read_record(folder: Path) -> dict[str, str]:
    """For each label file, a digest of the scans that it was made from. Another patient's visits may be named alike."""
    try:
        return dict(json.loads((folder / _SCANS_RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _summary(followed: FollowUp, folder: Path) -> Iterator[str]:
    table = wording.visit_table(followed, followed.region)
    lines = [[cell.replace("²", "2") for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
    yield from ("", *wording.conclusion(followed), *followed.notes, wording.NO_CATEGORY, f"See {folder / PAGE}.")


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a date as YYYY-MM-DD") from None
