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

from ..dicom_export import check_dicom_output, dicom_format, save_dicom, series_of
from ..io.cases import find_case
from ..io.images import check_image_output
from ..io.label_files import read_labels_of
from ..io.label_output import holds, save_labels
from .options import (
    CONVENTIONS,
    add_format_argument,
    add_labels_argument,
    add_overwrite_argument,
    add_region_argument,
    add_scan_arguments,
    given_scans,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="LABELS", type=Path, help="a label image, DICOM-SEG or RTSTRUCT")
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help=".nii.gz, .nii, .nrrd, .seg.nrrd, .mha or .dcm"
    )
    add_format_argument(parser)
    parser.add_argument("--images", metavar="CASE_DIR", type=Path, help="the scans that the labels were drawn on")
    add_scan_arguments(parser)
    add_labels_argument(parser)
    parser.add_argument("--input-labels", choices=CONVENTIONS, help="how LABELS is numbered, if that is not recognised")
    add_region_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    output, scans = arguments.output, given_scans(arguments)
    format = dicom_format(output, arguments.format)
    case = find_case(arguments.images, **scans) if arguments.images or scans else None
    file = read_labels_of(arguments.input, case, arguments.input_labels, arguments.region)
    result, inputs = file.result, [arguments.input, *(case.scan_files if case else ())]
    overwrite = arguments.overwrite or holds(output, result)
    if format:
        series = series_of(case) if case else []
        check_dicom_output(output, series, inputs, overwrite=overwrite)
        save_dicom(result, series, output, format, provenance=file.provenance, overwrite=overwrite)
    else:
        check_image_output(output, inputs, overwrite=overwrite)
        save_labels(result, output, arguments.labels, file.provenance, overwrite=overwrite)
    print(f"Read as {file.reading}.")
    for region, volume in result.volumes_ml.items():
        print(f"{region.display_name}: {volume:.1f} ml")
    for own in result.user_segments:
        print(f"{own.name}: {own.voxels.sum() * result.tissues.voxel_mm3 / 1000:.1f} ml, not counted as tumour")
