"""Labels as a binary DICOM Segmentation."""

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from ..core.segment_kinds import BRAIN
from ..core.version import VERSION
from .content import ExportContent, ExportedSegment, concept
from .source import UTF_8, Source, dataset


def segmentation_object(content: ExportContent, source: Source) -> Dataset:
    segments = content.segments
    # highdicom takes one multi-frame file or classic files of one series. Each slice is given to it as a classic file,
    # and the references are then set to where the slices really are.
    stem = highdicom.UID()[:40] + "1"
    stand_ins = {f"{stem}.{index}": each for index, each in enumerate(source.slices)}
    used = np.flatnonzero(np.any([segment.mask.any(axis=(1, 2)) for segment in segments], axis=0))
    chosen = used if len(used) else np.array([0])  # a file must hold at least one frame
    file = highdicom.seg.Segmentation(
        source_images=[source.image_header(index, stem, f"{stem}.{index}") for index in chosen.tolist()],
        pixel_array=np.stack([segment.mask[chosen] for segment in segments], axis=-1),
        segmentation_type="BINARY",
        segment_descriptions=[_description(number, each, content) for number, each in enumerate(segments, 1)],
        omit_empty_frames=bool(len(used)),
        content_label="TUMOUR",
        content_description=content.description,
        **source.new_series(0, content.description),
    )
    file.SpecificCharacterSet = UTF_8
    for frame in file.PerFrameFunctionalGroupsSequence:
        (image,) = frame.DerivationImageSequence[0].SourceImageSequence
        if real := stand_ins.get(image.ReferencedSOPInstanceUID):  # the frames of one slice share this item
            image.update(real.reference())
    file.SourceImageSequence = [source.slices[index].reference() for index in chosen]
    file.ReferencedSeriesSequence = [
        dataset(SeriesInstanceUID=uid, ReferencedInstanceSequence=[each.reference(with_frame=False) for each in files])
        for uid, files in source.files_by_series().items()
    ]
    return file


def _description(number: int, segment: ExportedSegment, content: ExportContent) -> highdicom.seg.SegmentDescription:
    algorithm = highdicom.AlgorithmIdentificationSequence(
        content.algorithm_name, codes.DCM.ArtificialIntelligence, VERSION
    )
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=concept(segment.category),
        segmented_property_type=concept(segment.code),
        algorithm_type=segment.algorithm,
        algorithm_identification=None if segment.algorithm == "MANUAL" else algorithm,
        anatomic_regions=[concept(BRAIN)],
        display_color=highdicom.color.CIELabColor.from_rgb(*segment.colour),
    )
