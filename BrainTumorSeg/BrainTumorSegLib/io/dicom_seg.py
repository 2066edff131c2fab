"""Writing DICOM Segmentation files. highdicom is an extra and pydicom is slow to import, so both are loaded late."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.segmentation import Segmentation
from ..core.sequences import REFERENCE_ORDER
from .cases import CaseFiles
from .dicom.series import Series
from .outputs import check_output, output_file


def is_dicom_output(path: Path) -> bool:
    return path.suffix.lower() == ".dcm"


def check_dicom_output(path: Path, case: CaseFiles, *, overwrite: bool = False) -> None:
    """Refuse, before any work, a DICOM Segmentation that could not be written, or that would replace an image."""
    series = _source(case, path)
    if find_spec("highdicom") is None:
        raise InputError(f'Writing {path} takes highdicom: pip install "braintumorseg[dicom-seg]".')
    from .dicom.headers import find_series, read_header

    check_output(path, case.scan_files, overwrite=True)
    if path.exists() and any(found.fields["Modality"] != "SEG" for found in find_series([path])):
        raise InputError(f"The output {path} is a DICOM image, which would be lost.")
    check_output(path, overwrite=overwrite)
    header = read_header(series.frames[0].path)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID"):
        if not header.get(keyword):
            raise InputError(f"The {series} has no {keyword}, which {path} must refer to. Write .nii.gz instead.")


def save_dicom_seg(result: Segmentation, case: CaseFiles, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a result as a DICOM Segmentation of the series on whose grid it lies, from the case that gave it."""
    path = Path(path)
    check_dicom_output(path, case, overwrite=overwrite)
    series = _source(case, path)
    if result.tissues.array.shape != (len(series.frames), *series.frames[0].shape) or not np.allclose(
        result.tissues.ijk_to_ras, series.ijk_to_ras(), atol=1e-3
    ):
        raise InputError(f"The result does not lie on the grid of the {series}.")
    from .dicom.headers import quietly
    from .dicom.seg_object import segmentation_object

    with quietly(), output_file(path, overwrite=overwrite) as partial:
        segmentation_object(result, series).save_as(partial)


def _source(case: CaseFiles, path: Path) -> Series:
    reference = next((sequence for sequence in REFERENCE_ORDER if sequence in case.scans), None)
    if reference is None or reference not in case.series:
        raise InputError(
            f"{path} would be a DICOM Segmentation, which must refer to a DICOM series, but the scan that it lies on "
            "is not DICOM. Write .nii.gz or .seg.nrrd instead."
        )
    return case.series[reference]
