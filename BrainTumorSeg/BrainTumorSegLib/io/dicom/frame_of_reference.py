"""Whether the coordinates of DICOM labels are those of the scans."""

from collections.abc import Iterable
from pathlib import Path

from pydicom import Dataset

from ...core.errors import InputError
from .headers import quietly, read_header
from .series import Series


def check_frame_of_reference(file: Dataset, path: Path, scans: Iterable[Series]) -> None:
    """
    Refuse labels that name a frame of reference which none of the scans has.

    Parameters
    ----------
    file
        The header of a Segmentation or an RT Structure Set.
    path
        Where it is stored, for the message.
    scans
        The DICOM series that were given with it.
    """
    with quietly():
        headers = [read_header(series.frames[0].path) for series in scans]
        if not headers or not all(header.get("FrameOfReferenceUID") for header in headers):
            return  # an anonymiser removed it, and our exports of such a scan name a new one
        of_scans = _uids(headers, "FrameOfReferenceUID")
        of_file = _uids([file, *file.get("ReferencedFrameOfReferenceSequence", [])], "FrameOfReferenceUID")
        of_structures = _uids(file.get("StructureSetROISequence", []), "ReferencedFrameOfReferenceUID")

    # A structure set may list further frames, in which it has no structure.
    names_only_others = bool(of_file) and of_file.isdisjoint(of_scans)
    if names_only_others or not of_structures <= of_scans:
        raise InputError(
            f"{path} is of another frame of reference than the scans, so its positions do not apply to them. "
            "Give the scans that it was drawn on, or export it on these scans from the program that registered them."
        )


def _uids(items: Iterable[Dataset], keyword: str) -> set[str]:
    return {str(item.get(keyword)) for item in items if item.get(keyword)}
