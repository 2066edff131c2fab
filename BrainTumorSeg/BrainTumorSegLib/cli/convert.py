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

from ..dicom_export import series_of
from ..io.cases import find_case
from ..io.label_files import read_labels_of
from ..io.label_output import holds
from .options import (
    CONVENTIONS,
    add_labels_argument,
    add_overwrite_argument,
    add_region_argument,
    add_scan_arguments,
    given_scans,
)
from .output import LabelOutput, add_output_arguments, volume_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="LABELS", type=Path, help="a label image, DICOM-SEG or RTSTRUCT")
    add_output_arguments(parser)
    parser.add_argument("--images", metavar="CASE_DIR", type=Path, help="the scans that the labels were drawn on")
    add_scan_arguments(parser)
    add_labels_argument(parser)
    parser.add_argument("--input-labels", choices=CONVENTIONS, help="how LABELS is numbered, if that is not recognised")
    add_region_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    scans = given_scans(arguments)
    case = find_case(arguments.images, **scans) if arguments.images or scans else None
    file = read_labels_of(arguments.input, case, arguments.input_labels, arguments.region)
    result, inputs = file.result, [arguments.input, *(case.scan_files if case else ())]
    overwrite = arguments.overwrite or holds(arguments.output, result)
    output = LabelOutput.checked(arguments, series_of(case) if case else [], inputs, overwrite=overwrite)
    output.save(result, arguments.labels, file.provenance)
    print(f"Read as {file.reading}.", *volume_lines(result), sep="\n")
