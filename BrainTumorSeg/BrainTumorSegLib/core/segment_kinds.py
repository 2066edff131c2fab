"""The segments that a result can hold: their IDs, names, colours and standard codes."""

from dataclasses import dataclass
from typing import NamedTuple

from .labels import TISSUE_COLOURS, Region, Tissue
from .segmentation import Segmentation


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


CATEGORY = Code("SCT", "49755003", "Morphologically Abnormal Structure")
BRAIN = Code("SCT", "12738006", "Brain")

_ENHANCING_LESION = Code("NCIt", "C113842", "Enhancing Lesion")
_GENERAL_LIST = "Segmentation category and type - 3D Slicer General Anatomy list"
_DICOM_LIST = "Segmentation category and type - DICOM master list"

# Only codes that Slicer's own lists hold, so that its terminology browser shows them. None says "enhancing".
_CODES = {
    "whole": (_GENERAL_LIST, "SCT^4147007^Mass"),
    "core": (_DICOM_LIST, "SCT^108369006^Neoplasm"),
    "necrosis": (_GENERAL_LIST, "SCT^6574001^Necrosis"),
    "edema": (_GENERAL_LIST, "SCT^79654002^Edema"),
    "enhancing": (_DICOM_LIST, "SCT^86049000^Neoplasm, Primary"),
}
_ID_PREFIX = "BrainTumorSeg_"

SEGMENT_IDS = tuple(_ID_PREFIX + meaning for meaning in _CODES)
"""Segments with any other ID are the user's."""


@dataclass(frozen=True)
class SegmentKind:
    meaning: str
    name: str
    label: Tissue

    @property
    def id(self) -> str:
        return _ID_PREFIX + self.meaning

    @property
    def colour(self) -> tuple[float, float, float]:
        return TISSUE_COLOURS[self.label]

    @property
    def code(self) -> Code:
        """For DICOM, which does have a code for enhancing tumour."""
        return _ENHANCING_LESION if self.label is Tissue.ENHANCING else Code(*_CODES[self.meaning][1].split("^"))

    @property
    def terminology(self) -> str:
        """As Slicer stores it."""
        context, code = _CODES[self.meaning]
        category = "SCT^49755003^Morphologically Altered Structure"
        return f"{context}~{category}~{code}~^^~Anatomic codes - DICOM master list~SCT^12738006^Brain~^^"


def kinds_in(result: Segmentation) -> list[SegmentKind]:
    """A label stands for a whole region where the result cannot divide that region further."""
    regions = {region.display_name: region.value for region in Region}
    return [SegmentKind(regions.get(name, label.name.lower()), name, label) for label, name in result.names.items()]
