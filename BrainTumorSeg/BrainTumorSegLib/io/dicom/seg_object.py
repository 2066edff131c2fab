"""A result as a DICOM Segmentation object, through highdicom."""

from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from ...core.segment_kinds import BRAIN, CATEGORY, Code, SegmentKind, kinds_in
from ...core.segmentation import Segmentation
from ...core.version import VERSION
from .headers import read_header
from .series import Series

_PRODUCT = "BrainTumorSeg"
_SERIES_NUMBERS_FROM = 9000  # after the scanner's own
# The standard lets these be empty but not absent, and anonymisers remove them all the same.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyID", "StudyDate", "StudyTime", "AccessionNumber", "SliceThickness"),
)


def segmentation_object(result: Segmentation, series: Series) -> Dataset:
    kinds, labels = kinds_in(result), result.labels().array
    numbers = np.zeros_like(labels)
    for number, kind in enumerate(kinds, 1):
        numbers[labels == int(kind.label)] = number
    sources = [_source_header(path) for path in dict.fromkeys(frame.path for frame in series.frames)]
    positions = None
    if frames := sources[0].get("PerFrameFunctionalGroupsSequence"):
        if len(sources) == 1 and len(frames) == len(series.frames):
            numbers = numbers[np.argsort([frame.index for frame in series.frames])]
        else:  # other echoes lie among its frames, so it is referred to as a whole
            positions = [highdicom.PlanePositionSequence("PATIENT", frame.position) for frame in series.frames]
    return highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=numbers,
        plane_positions=positions,
        segmentation_type="BINARY",
        segment_descriptions=[_description(number, kind, result.method) for number, kind in enumerate(kinds, 1)],
        omit_empty_frames=bool(numbers.any()),  # a file must hold at least one frame
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBERS_FROM + (series.number or 0) % 1000,
        series_description=f"{_PRODUCT} {result.method}",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=_PRODUCT,
        manufacturer_model_name=_PRODUCT,
        software_versions=VERSION,
        device_serial_number="none",
        content_label="TUMOUR",
        specific_character_set="ISO_IR 192",
    )


def _source_header(path: Path) -> Dataset:
    header = read_header(path)
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword)
    return header


def _description(number: int, kind: SegmentKind, method: str) -> highdicom.seg.SegmentDescription:
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=kind.name,
        segmented_property_category=_concept(CATEGORY),
        segmented_property_type=_concept(kind.code),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            f"{_PRODUCT} {method}", codes.DCM.ArtificialIntelligence, VERSION
        ),
        anatomic_regions=[_concept(BRAIN)],
        display_color=highdicom.color.CIELabColor.from_rgb(*(round(255 * part) for part in kind.colour)),
    )


def _concept(code: Code) -> highdicom.sr.CodedConcept:
    return highdicom.sr.CodedConcept(code.value, code.scheme, code.meaning)
