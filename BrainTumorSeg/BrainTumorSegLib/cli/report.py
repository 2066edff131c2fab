"""
Measure a segmentation: volumes, location, RANO's diameters, and the response since an earlier visit.

  braintumorseg report tumour.nii.gz --images case/ -o report.pdf
  braintumorseg report june.nii.gz --images june/ --previous march.nii.gz --previous-images march/ --json

The scans give the pictures and the location, and DICOM the patient. With those of both visits the two are registered;
without them the two label files are taken to lie in one space. --t1c, --previous-t1c and the like choose a scan, as
for segment.
"""

import argparse
import datetime
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..core.criteria import Criteria
from ..core.errors import InputError
from ..core.meanings import declared_by
from ..follow_up.inputs import read_outline
from ..io.cases import CaseFiles, find_case
from ..io.label_output import check_image_output, save_image
from ..io.outputs import check_output, write_table
from ..io.provenance import provenance_path
from ..report import check_page_name
from ..report.content import Report
from ..report.course.wording import conclusion, course_warnings
from ..report.numbers import report_data, report_rows
from ..report.page import write_page
from ..report.wording import in_ascii, in_per_cent, named_volumes, summary
from ..visit import Visit
from .options import (
    add_criteria_arguments,
    add_declaration_argument,
    add_overwrite_argument,
    add_region_argument,
    add_same_patient_argument,
    add_scan_arguments,
    check_apart,
    date_argument,
    given_scans,
    print_unused,
)

_PREVIOUS = "previous-"
_LISTED = 5  # lesions on the terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("segmentation", metavar="LABELS", type=Path, help="a label file")
    parser.add_argument("--images", metavar="CASE_DIR", type=Path, help="its scans")
    add_scan_arguments(parser)
    parser.add_argument("--previous", metavar="LABELS", type=Path, help="the label file of an earlier visit")
    parser.add_argument("--previous-images", metavar="CASE_DIR", type=Path, help="the earlier visit's scans")
    add_scan_arguments(parser, _PREVIOUS)
    parser.add_argument(
        "--dates", metavar="YYYY-MM-DD", type=date_argument, nargs=2, help="the earlier visit's and the present one's"
    )
    add_criteria_arguments(parser)
    parser.add_argument("-o", "--output", metavar="REPORT", type=Path, help="write the report, as .html or .pdf")
    parser.add_argument("--reviewer", metavar="NAME", default="", help="who checked the outline")
    parser.add_argument("--anonymous", action="store_true", help="leave out the patient, dates and file names")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a summary")
    parser.add_argument("--csv", metavar="FILE", type=Path, help="write the numbers as a table")
    parser.add_argument("--growth-map", metavar="FILE", type=Path, help="write an image: 1 shrunk, 2 kept, 3 grown")
    add_declaration_argument(parser, "--labels", "the labels")
    add_declaration_argument(parser, "--previous-labels", "the earlier labels")
    add_same_patient_argument(parser)
    add_region_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    present = (arguments.images, given_scans(arguments))
    previous = (arguments.previous_images, given_scans(arguments, _PREVIOUS))
    if not arguments.previous and any((*previous, arguments.previous_labels, arguments.dates, arguments.growth_map)):
        raise InputError("The earlier scans, --previous-labels, --dates and --growth-map need --previous.")
    if any(previous) and not any(present):
        raise InputError("--previous-images needs --images: aligning the visits takes the scans of both.")
    case, earlier = (find_case(folder, **scans) if folder or scans else None for folder, scans in (present, previous))
    if not arguments.anonymous:
        print_unused(case, earlier)
    _check_outputs(arguments, [each for each in (case, earlier) if each])
    visit, before = _read_visits(arguments, case, earlier)
    report = Report.of(
        visit,
        before,
        reviewer=arguments.reviewer,
        anonymous=arguments.anonymous,
        same_patient=arguments.same_patient,
        criteria=Criteria.of(arguments.disease, arguments.measure, arguments.radiotherapy_end),
    )
    if arguments.output:
        write_page(report, arguments.output, overwrite=arguments.overwrite)
    if arguments.csv:
        write_table(arguments.csv, report_rows(report), overwrite=arguments.overwrite)
    if arguments.growth_map and report.follow_up:
        save_image(
            report.growth_map(report.follow_up.change.region), arguments.growth_map, overwrite=arguments.overwrite
        )
    print(json.dumps(report_data(report), indent=2) if arguments.json else "\n".join(_summary(report)))
    for warning in filter(None, [report.visit.mismatch, *report.visit.segmentation.doubts]):
        print(f"Check this result. {warning}", file=sys.stderr)


def _check_outputs(arguments: argparse.Namespace, cases: list[CaseFiles]) -> None:
    inputs = [path for case in cases for path in (*case.scan_files, case.labels) if path]
    for labels in filter(None, (arguments.segmentation, arguments.previous)):
        inputs += [labels, provenance_path(labels)] if labels.is_file() else []
    for path in filter(None, (arguments.output, arguments.csv)):
        check_output(path, inputs, overwrite=arguments.overwrite)
    if arguments.growth_map:
        check_image_output(arguments.growth_map, inputs, overwrite=arguments.overwrite)
    check_apart(arguments.output, arguments.csv, arguments.growth_map)
    if arguments.output:
        check_page_name(arguments.output)


def _read_visits(
    arguments: argparse.Namespace, case: CaseFiles | None, earlier: CaseFiles | None
) -> tuple[Visit, Visit | None]:
    """Give the present visit, and the earlier one if there is one."""

    def read(path: Path, scans: CaseFiles | None, convention: str | None, date: datetime.date | None) -> Visit:
        visit = Visit(path.name, scans, date, path, convention=convention, region=arguments.region)
        labels = read_outline(visit) if arguments.previous else visit.segmentation()
        assert labels is not None
        print(f"{path.name} read as {labels.reading}.", file=sys.stderr)
        return replace(visit, outline=labels)

    then, now = arguments.dates or (None, None)
    visit = read(arguments.segmentation, case, arguments.labels, now)
    with declared_by("--previous-labels"):
        return visit, arguments.previous and read(arguments.previous, earlier, arguments.previous_labels, then)


def _summary(report: Report) -> Iterator[str]:
    found, follow_up = report.visit.measurements, report.follow_up
    trends = {region.display_name: trend for region, trend in follow_up.change.volumes_ml.items()} if follow_up else {}
    for name, volume in named_volumes(found):
        since = ""
        if trend := trends.get(name):
            compared = "" if trend.now == volume else f"; as compared, {trend.now:.2f} mL"
            since = f"{compared}; before, {trend.before:.2f} mL {in_per_cent(trend)}".rstrip()
        yield f"{name}: {volume:.2f} mL{since}"
    yield from [f"side: {found.side}", summary(found)] if found.side else found.notes
    for region, lesions in found.lesions_by_region.items():
        yield f"\nLesions of the {region.display_name}: {len(lesions)}"
        for lesion in lesions:
            if lesion.number <= _LISTED or lesion.diameters.measurable:
                size = " x ".join(f"{length:.1f}" for length in lesion.diameters.lengths_mm)
                measurable = (
                    f"not measurable ({why_not})" if (why_not := lesion.diameters.why_not_measurable) else "measurable"
                )
                where = f"; {lesion.location.description}" if lesion.location else ""
                yield f"  {lesion.number}: {lesion.volume_ml:.2f} mL, {size} mm, {measurable}{where}"
        yield f"  sum of the targets' products: {found.sum_of_products_mm2(region):.0f} mm2"
    if follow_up:
        sentences = [*conclusion(follow_up.followed), *course_warnings(follow_up.followed, 1)]
        yield from ("", *map(in_ascii, sentences), follow_up.alignment.note, *follow_up.notes)
