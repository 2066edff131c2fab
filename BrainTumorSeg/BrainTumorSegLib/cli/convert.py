"""
Write labels, edited or not, in another format.

  braintumorseg convert tumour.nii.gz --images study/ -o tumour.dcm
  braintumorseg convert tumour.nii.gz --images study/ -o structures.dcm --format rtstruct
  braintumorseg convert tumour.dcm -o tumour.seg.nrrd

A DICOM output joins the patient's study, and needs the DICOM scans that the labels lie on. So does reading another
program's structure set. Segments that you added are carried along.
"""

import argparse
from pathlib import Path

from ..core.meanings import declared_by
from ..dicom_export import series_of
from ..io.cases import find_case
from ..io.label_files import read_labels
from ..io.outputs import overwrite_conflict
from .options import (
    add_declaration_argument,
    add_labels_argument,
    add_overwrite_argument,
    add_region_argument,
    add_scan_arguments,
    given_scans,
    print_unused,
)
from .output import LabelOutput, add_output_arguments, volume_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="LABELS", type=Path, help="a label image, DICOM-SEG or RTSTRUCT")
    add_output_arguments(parser)
    parser.add_argument("--images", metavar="CASE_DIR", type=Path, help="the scans that the labels were drawn on")
    add_scan_arguments(parser)
    add_labels_argument(parser)
    add_declaration_argument(parser, "--input-labels", "the labels read")
    add_region_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    scans = given_scans(arguments)
    case = find_case(arguments.images, **scans) if arguments.images or scans else None
    print_unused(case)
    with declared_by("--input-labels"):
        result = read_labels(arguments.input, case, arguments.input_labels, region=arguments.region)
    inputs = [arguments.input, *(case.scan_files if case else ())]
    overwrite = arguments.overwrite or not overwrite_conflict(arguments.output, successor=result)
    output = LabelOutput.checked(arguments, series_of(case) if case else [], inputs, overwrite=overwrite)
    output.save(result, arguments.labels)
    print(f"Read as {result.reading}.", *volume_lines(result), sep="\n")
