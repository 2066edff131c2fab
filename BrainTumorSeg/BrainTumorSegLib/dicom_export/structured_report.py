"""Measurements as a DICOM structured report, by the template TID 1500. It needs no Segmentation beside it."""

from collections.abc import Iterator

import numpy as np
from highdicom import UID, sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from ..core.segment_kinds import BRAIN, Code
from ..io.dicom.label_objects import PRODUCT
from ..measure.diameters import Line
from ..measure.measurements import Lesion, Measurements
from .content import ExportContent, concept, region_code
from .source import UTF_8, Source

_Group = sr.MeasurementsAndQualitativeEvaluations


def structured_report(content: ExportContent, source: Source, measurements: Measurements) -> Dataset:
    evidence = []
    for files in source.files_by_series().values():
        for each in files:
            evidence.append(source.image_header(source.slices.index(each), each.series, each.sop_instance))
            evidence[-1].SOPClassUID = each.sop_class
    device = sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[PRODUCT]), name=content.algorithm_name)
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.BrainMRI,
        imaging_measurements=list(_groups(content, source, measurements)),
        title=codes.DCM.ImagingMeasurementReport,
    )
    file = sr.Comprehensive3DSR(evidence, report, is_complete=True, **source.new_series(2000, content.description))
    file.SpecificCharacterSet = UTF_8
    return file


def _groups(content: ExportContent, source: Source, measured: Measurements) -> Iterator[_Group]:
    """One for each region, each further segment and each lesion."""
    voxel_ml = content.result.tissues.voxel_mm3 / 1000
    volumes = [(region.display_name, region_code(region), ml) for region, ml in measured.volumes_ml.items()]
    regions = {name for name, _, _ in volumes}
    volumes += [
        (segment.name, segment.code, np.count_nonzero(segment.mask) * voxel_ml)
        for segment in content.segments
        if not (segment.meaning and segment.name in regions)
    ]
    for name, code, ml in volumes:
        yield _group(name, code, [_volume(ml)], [content.description])
    for region, lesions in measured.lesions_by_region.items():
        for lesion in lesions:
            sizes = [_volume(lesion.volume_ml), *_diameters(lesion, source.study.FrameOfReferenceUID)]
            name = f"{region.display_name}, lesion {lesion.number}"
            yield _group(name, region_code(region), sizes, [content.description, *_remarks(lesion)], side=lesion.side)


def _group(
    name: str, finding: Code, sizes: list[sr.Measurement], remarks: list[str], *, side: str | None = None
) -> _Group:
    sides = {"left": codes.SCT.Left, "right": codes.SCT.Right, "both": codes.SCT.Bilateral}
    group = _Group(
        sr.TrackingIdentifier(UID(), name),
        finding_type=concept(finding),
        finding_sites=[sr.FindingSite(concept(BRAIN), laterality=sides[side] if side else None)],
        measurements=sizes,
    )
    group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, "; ".join(remarks), "CONTAINS"))
    return group


def _volume(ml: float) -> sr.Measurement:
    return sr.Measurement(codes.SCT.Volume, round(float(ml), 3), codes.UCUM.CubicCentimeter)


def _diameters(lesion: Lesion, frame_of_reference: str) -> Iterator[sr.Measurement]:
    lines: tuple[Line, Line] = (lesion.diameters.longest, lesion.diameters.perpendicular)
    for name, line in zip((codes.SCT.LongAxis, codes.SCT.ShortAxis), lines, strict=True):
        ends = np.array([line.start, line.end]) * (-1, -1, 1)
        place = sr.CoordinatesForMeasurement3D("POLYLINE", ends, frame_of_reference)
        length = round(float(np.linalg.norm(ends[1] - ends[0])), 2)
        yield sr.Measurement(name, length, codes.UCUM.Millimeter, referenced_coordinates=[place])


def _remarks(lesion: Lesion) -> Iterator[str]:
    yield "measurable" if lesion.diameters.measurable else "not measurable"
    yield ("target" if lesion.target else "no target") + (", by the user's choice" if lesion.target_by_user else "")
    if lesion.choice and lesion.choice.lines:
        yield "lines drawn by the user"
