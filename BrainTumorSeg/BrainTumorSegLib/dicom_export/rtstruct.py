"""Labels as an RT Structure Set, for radiotherapy planning."""

from collections.abc import Iterator

import contourpy
import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from ..core import boxes
from .content import ExportContent
from .source import Source, dataset

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # retired, but what planning systems expect in a reference to a study


def structure_set(content: ExportContent, source: Source) -> Dataset:
    study = source.study
    file = highdicom.SOPClass(
        study_instance_uid=study.StudyInstanceUID,
        sop_class_uid=RTStructureSetStorage,
        modality="RTSTRUCT",
        transfer_syntax_uid=ImplicitVRLittleEndian,  # explicit lengths would limit a contour to 64 kB
        **source.new_series(1000, content.description),
    )
    file.update(study)
    file.OperatorsName, file.ApprovalStatus = "", "UNAPPROVED"
    file.StructureSetLabel, file.StructureSetName = "TUMOUR", file.SeriesDescription
    file.StructureSetDate, file.StructureSetTime = file.InstanceCreationDate, file.InstanceCreationTime
    series = [
        dataset(SeriesInstanceUID=uid, ContourImageSequence=[each.reference(with_frame=False) for each in files])
        for uid, files in source.files_by_series().items()
    ]
    in_study = dataset(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=study.StudyInstanceUID,
        RTReferencedSeriesSequence=series,
    )
    file.ReferencedFrameOfReferenceSequence = [
        dataset(FrameOfReferenceUID=study.FrameOfReferenceUID, RTReferencedStudySequence=[in_study])
    ]
    file.StructureSetROISequence, file.ROIContourSequence, file.RTROIObservationsSequence = [], [], []
    for number, segment in enumerate(content.segments, 1):
        roi = dataset(ROINumber=number, ROIName=segment.name, ROIGenerationAlgorithm=segment.algorithm)
        roi.ReferencedFrameOfReferenceUID = study.FrameOfReferenceUID
        outline = dataset(ReferencedROINumber=number, ROIDisplayColor=list(segment.colour))
        if contours := list(_contours(segment.mask, source)):
            outline.ContourSequence = contours
        file.StructureSetROISequence.append(roi)
        file.ROIContourSequence.append(outline)
        file.RTROIObservationsSequence.append(
            dataset(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="", ROIInterpreter="")
        )
    return file


def _contours(mask: np.ndarray, source: Source) -> Iterator[Dataset]:
    if not (box := boxes.around(mask)):
        return
    for index in range(box[0].start, box[0].stop):
        for polygon in _polygons(mask[index][box[1:]]):
            ijk = np.column_stack([polygon + np.array([box[2].start, box[1].start]), np.full(len(polygon), index)])
            points = ijk @ source.ijk_to_lps[:3, :3].T + source.ijk_to_lps[:3, 3]
            yield dataset(
                ContourImageSequence=[source.slices[index].reference()],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=points.round(4).ravel().tolist(),
            )


def _polygons(mask: np.ndarray) -> Iterator[np.ndarray]:
    """
    A slice's outlines as (points, 2) in (i, j), halfway between the voxels inside and outside.

    A hole is joined to its outline by a cut of no width, the standard's keyhole: planning systems disagree on whether a
    contour within another is a hole.
    """
    generator = contourpy.contour_generator(z=np.pad(mask, 1).astype(float), fill_type="OuterOffset")
    for points, offsets in zip(*generator.filled(0.5, 2), strict=True):
        outline, *holes = (_corners(ring[:-1] - 1) for ring in np.split(points, offsets[1:-1]))
        for hole in holes:
            near = np.linalg.norm(outline - hole[0], axis=1).argmin()
            outline = np.concatenate([outline[: near + 1], hole, hole[:1], outline[near:]])
        yield outline


def _corners(ring: np.ndarray) -> np.ndarray:
    """Without the points along straight stretches."""
    return ring[(ring - np.roll(ring, 1, axis=0) != np.roll(ring, -1, axis=0) - ring).any(axis=1)]
