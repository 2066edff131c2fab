"""
Follow one patient through any number of visits, and give each its response by RANO 2.0.

  braintumorseg follow-up march/ june/ october/ -o results/ --dates 2024-03-01 2024-06-03 2024-10-07
  braintumorseg follow-up dicom_export/ -o results/ --post-operative 2024-03-04

Visits are ordered by date, and without dates as given. A label file in a visit's folder counts as its reviewed
outline; the other visits are segmented. In place of folders, a list of cases as for batch can choose each scan,
and give the steroid dose and the clinical status for the overall response.

OUT_DIR gets follow-up.html, follow-up.csv and VISIT.nii.gz. Edit those labels and run the command again: they are
kept, and count as reviewed.
"""

import argparse
import datetime
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..follow_up import FollowUp, follow_patient
from ..follow_up.course import anonymous_name
from ..follow_up.edits import labels_path, named_outlines, remove_superseded, with_edits
from ..follow_up.inputs import find_listed_visits, order_of, visit_called
from ..io.cases import LEFT_OUT, CaseFiles
from ..io.visits import Listed, check_one_for_each
from ..report.course import wording
from ..report.course.folder import PAGE, PDF, check_folder, is_anonymous, save_follow_up, sole_writer
from ..report.course.numbers import follow_up_data
from ..report.course.tables import visit_table
from ..report.wording import in_ascii
from ..visit import Visit
from .options import (
    add_criteria_arguments,
    add_declaration_argument,
    add_model_arguments,
    add_overwrite_argument,
    add_region_argument,
    add_same_patient_argument,
    add_trust_argument,
    date_argument,
)
from .progress_bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("visits", metavar="VISIT_DIR", type=Path, nargs="+", help="a visit's folder; or a patient's, or a list")
    add("-o", "--output", metavar="OUT_DIR", type=Path, required=True, help="a folder for the results")
    add("--dates", metavar="YYYY-MM-DD", type=date_argument, nargs="+", help="one for each visit, in place of DICOM's")
    add_criteria_arguments(parser)
    add("--baseline", metavar="VISIT", help="its name or date; by default the first after radiotherapy or surgery")
    add("--post-operative", metavar="VISIT", nargs="*", help="the first visit after each operation; by itself, all")
    add("--outlines", metavar="LABELS", nargs="+", help='for each visit its reviewed outline, or "none"')
    add_declaration_argument(parser, "--labels", "the outlines' labels")
    add_region_argument(parser)
    add_model_arguments(parser)
    add("--json", action="store_true", help="print JSON instead of a summary")
    add("--pdf", action="store_true", help=f"also write {PDF}")
    add(
        "--anonymous",
        action=argparse.BooleanOptionalAction,
        help="leave the patient, dates and names out of every file; by default as OUT_DIR was written",
    )
    add_same_patient_argument(parser)
    add_trust_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.output
    visits, listed = _given_visits(arguments)

    with sole_writer(folder):
        anonymous = is_anonymous(folder) if arguments.anonymous is None else arguments.anonymous
        if anonymous and not arguments.anonymous:
            print(f"{folder} was written anonymously, and stays so without --no-anonymous.", file=sys.stderr)
        followed = _follow_and_save(with_edits(visits, folder, _tell), listed, anonymous, arguments)

    for visit in followed.visits:
        if visit.reading:
            print(f"{visit.name}: {visit.reading}.", file=sys.stderr)
    for warning in wording.warnings(followed):
        print(warning, file=sys.stderr)
    print(json.dumps(follow_up_data(followed), indent=2) if arguments.json else "\n".join(_summary(followed, folder)))


def _follow_and_save(visits: list[Visit], listed: Listed, anonymous: bool, arguments: argparse.Namespace) -> FollowUp:
    folder = arguments.output
    outlines = [visit.outline for visit in visits if isinstance(visit.outline, Path)]
    scans = [path for visit in visits if isinstance(visit.scans, CaseFiles) for path in visit.scans.scan_files]
    labels = _label_files(visits, folder, anonymous)
    for path in set(labels).intersection(outlines):
        raise InputError(f"{path} outlines another visit than it is named after. Move it, and give it with --outlines.")
    check_folder(folder, labels, [*scans, *outlines], pdf=arguments.pdf, overwrite=arguments.overwrite)

    with progress_bar() as progress:
        followed = follow_patient(
            visits,
            disease=arguments.disease or listed.disease,
            measure=arguments.measure,
            radiotherapy_end=arguments.radiotherapy_end or listed.radiotherapy_end,
            baseline=_name_of(arguments.baseline, visits) if arguments.baseline else listed.baseline,
            same_patient=arguments.same_patient,
            method=arguments.method,
            model=arguments.model,
            as_published=arguments.as_published,
            trust_sequences=arguments.trust_sequences,
            progress=progress,
        )

    followed = replace(followed, request=None)  # the edits are in it already
    written = save_follow_up(followed, folder, anonymous=anonymous, pdf=arguments.pdf, overwrite=arguments.overwrite)
    remove_superseded(visits, folder, in_use=[*written.values(), *outlines])
    if not anonymous:
        return followed

    for path in named_outlines(folder):
        print(f"{path} is kept, and is not anonymous. Move it away before you share the folder.", file=sys.stderr)
    return followed.anonymised()


def _label_files(visits: list[Visit], folder: Path, anonymous: bool) -> list[Path]:
    """Give the files that the visits without an outline will get."""
    if anonymous:
        visits = [replace(visits[source], name=anonymous_name(index)) for index, source in enumerate(order_of(visits))]
    return [labels_path(folder, visit.name) for visit in visits if not visit.outline]


def _given_visits(arguments: argparse.Namespace) -> tuple[list[Visit], Listed]:
    """With what the options say of each; and what a list says of the patient."""
    visits, listed = _found_visits(arguments.visits, arguments.dates or ())
    if arguments.outlines:
        check_one_for_each("--outlines", arguments.outlines, [visit.name for visit in visits])
    for index, path in enumerate(arguments.outlines or ()):
        visits[index] = replace(visits[index], outline=None if path == LEFT_OUT else Path(path), reviewed=True)
    for name in [visit.name for visit in visits] if arguments.post_operative == [] else arguments.post_operative or ():
        index = visit_called(_name_of(name, visits), [(visit.name, visit.identity().date) for visit in visits])
        visits[index] = replace(visits[index], post_operative=True)
    return [replace(visit, convention=arguments.labels, region=arguments.region) for visit in visits], listed


def _found_visits(places: Sequence[Path], dates: Sequence[datetime.date]) -> tuple[list[Visit], Listed]:
    """Find the visits, and say what is skipped."""
    try:
        return find_listed_visits(places, _tell, dates)
    except InputError as error:
        if "--t" not in str(error):
            raise
        raise InputError(f"{error}\nfollow-up takes such choices from the columns of a list.") from error


def _tell(note: str) -> None:
    print(note, file=sys.stderr)


def _name_of(text: str, visits: list[Visit]) -> str:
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


def _summary(followed: FollowUp, folder: Path) -> Iterator[str]:
    table = visit_table(followed, with_reasons=False)
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
    last = len(followed.visits) - 1
    candidates = [
        wording.candidate_in_words(followed, last, candidate) for candidate in followed.visits[last].candidates
    ]
    yield ""
    yield from map(in_ascii, [*wording.conclusion(followed), *candidates, *wording.likeness_notes(followed)])
    yield f"See {folder / PAGE}."
