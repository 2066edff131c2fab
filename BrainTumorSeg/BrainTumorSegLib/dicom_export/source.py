"""
The series that a DICOM result refers to, as tidy headers.

Scanners and anonymisers break the standard in many ways that do not matter for reading, but that highdicom and PACS
refuse. So a result copies only the patient and the study, and takes its geometry from the grid that was read.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.uid import UID, EnhancedMRImageStorage, MRImageStorage, generate_uid
from pydicom.valuerep import DA, TM, format_number_as_ds

from ..core.version import VERSION
from ..core.volume import FLIP_LPS_RAS
from ..io.dicom.headers import read_header
from ..io.dicom.label_objects import PRODUCT
from ..io.dicom.series import Series

UTF_8 = "ISO_IR 192"
"""The character set of all that we write. highdicom 0.27 takes it only as a field of the finished data set."""

_COPIED = ("PatientID", "PatientName", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
_SERIES_NUMBERS_FROM = 9000  # after the scanner's own


@dataclass(frozen=True)
class SourceSlice:
    """Where a slice is stored. `frame` counts from 1, and is None in a classic file."""

    series: str
    sop_class: str
    sop_instance: str
    frame: int | None

    def reference(self, *, with_frame: bool = True) -> Dataset:
        item = dataset(ReferencedSOPClassUID=self.sop_class, ReferencedSOPInstanceUID=self.sop_instance)
        if with_frame and self.frame:
            item.ReferencedFrameNumber = self.frame
        return item


@dataclass(frozen=True, eq=False)
class Source:
    """
    Attributes
    ----------
    study
        The patient's and the study's fields, and the frame of reference.
    slices, ijk_to_lps
        The slices in the order of k, and the 4 x 4 matrix from voxels to DICOM's millimetres.
    """

    series: Series
    study: Dataset
    slices: tuple[SourceSlice, ...]
    ijk_to_lps: np.ndarray

    @classmethod
    def of(cls, series: Series) -> "Source":
        headers = {path: read_header(path) for path in dict.fromkeys(frame.path for frame in series.frames)}
        first = headers[series.frames[0].path]
        series_uid = _uid(first, "SeriesInstanceUID", str(series.frames[0].position))
        slices = []
        for frame in series.frames:
            header = headers[frame.path]
            is_enhanced = "PerFrameFunctionalGroupsSequence" in header
            sop_class = UID(str(header.get("SOPClassUID") or ""))
            if "Image Storage" not in sop_class.name:
                sop_class = EnhancedMRImageStorage if is_enhanced else MRImageStorage
            instance = _uid(header, "SOPInstanceUID", series_uid + frame.path.name)
            own_series = str(header.get("SeriesInstanceUID") or series_uid)
            slices.append(SourceSlice(own_series, sop_class, instance, frame.index + 1 if is_enhanced else None))
        return cls(series, _study_fields(first, series_uid), tuple(slices), FLIP_LPS_RAS @ series.ijk_to_ras())

    def new_series(self, offset: int, description: str) -> dict[str, Any]:
        """highdicom's arguments for a result's own series, whose number is 9000, the offset and the source's."""
        return {
            "series_instance_uid": highdicom.UID(),
            "series_number": _SERIES_NUMBERS_FROM + offset + (self.series.number or 0) % 1000,
            "series_description": long_string(description),
            "sop_instance_uid": highdicom.UID(),
            "instance_number": 1,
            "manufacturer": PRODUCT,
            "manufacturer_model_name": PRODUCT,
            "software_versions": VERSION,
            "device_serial_number": "none",
        }

    def files_by_series(self) -> dict[str, list[SourceSlice]]:
        """One slice of each file. Some anonymisers give every file a series of its own."""
        by_series = defaultdict(list)
        for each in {each.sop_instance: each for each in self.slices}.values():
            by_series[each.series].append(each)
        return by_series

    def image_header(self, index: int, series_uid: str, instance_uid: str) -> Dataset:
        """A slice as a classic MR image without pixels, under these UIDs."""
        matrix = self.ijk_to_lps[:3]
        between_columns, between_rows = np.linalg.norm(matrix[:, :2], axis=0)
        along_row, along_column = matrix[:, 0] / between_columns, matrix[:, 1] / between_rows
        (distance,) = decimals([abs(np.cross(along_row, along_column) @ matrix[:, 2])])
        header = dataset(
            SOPClassUID=MRImageStorage,
            SOPInstanceUID=instance_uid,
            SeriesInstanceUID=series_uid,
            Modality="MR",
            Rows=self.series.frames[0].shape[0],
            Columns=self.series.frames[0].shape[1],
            ImagePositionPatient=decimals(matrix @ (0, 0, index, 1)),
            ImageOrientationPatient=decimals([*along_row, *along_column]),
            PixelSpacing=decimals([between_rows, between_columns]),
            SliceThickness=distance,  # labels fill the gaps between slices too, as their volumes do
            SpacingBetweenSlices=distance,
        )
        header.update(self.study)
        return header


def dataset(**fields: Any) -> Dataset:
    item = Dataset()
    for keyword, value in fields.items():
        setattr(item, keyword, value)
    return item


def decimals(numbers: Any) -> list[str]:
    """As DICOM's decimal strings, of 16 characters at most."""
    return [format_number_as_ds(round(float(number), 8)) for number in numbers]


def long_string(text: str) -> str:
    """Text as DICOM's LO allows it: 64 bytes, without backslashes or control characters."""
    return "".join(filter(str.isprintable, text.replace("\\", "/"))).encode()[:64].decode(errors="ignore").strip()


def _study_fields(header: Dataset, series_uid: str) -> Dataset:
    present = (keyword for keyword in _COPIED_IF_PRESENT if header.get(keyword))
    return dataset(
        **{keyword: str(header.get(keyword) or "") for keyword in (*_COPIED, *present)},
        SpecificCharacterSet=UTF_8,
        PatientSex=header.PatientSex if header.get("PatientSex") in ("M", "F", "O") else "",
        PatientBirthDate=_valid(DA, header.get("PatientBirthDate"), "[-./]"),
        StudyDate=_valid(DA, header.get("StudyDate"), "[-./]"),
        StudyTime=_valid(TM, header.get("StudyTime"), ":"),
        StudyInstanceUID=_uid(header, "StudyInstanceUID", series_uid),
        FrameOfReferenceUID=_uid(header, "FrameOfReferenceUID", series_uid),
        PositionReferenceIndicator="",
    )


def _valid(kind: type, value: Any, separators: str) -> str:
    """A date or time without its separators, or nothing if it is a placeholder."""
    text = re.sub(separators, "", str(value or ""))
    try:
        kind(text)
    except ValueError:
        return ""
    return text


def _uid(header: Dataset, keyword: str, context: str) -> str:
    """Where an anonymiser removed a UID, every result of this series gets the same new one."""
    return str(header.get(keyword) or generate_uid(entropy_srcs=[keyword, context]))
