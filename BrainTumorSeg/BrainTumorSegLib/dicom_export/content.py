"""What a DICOM result says, whichever object carries it: the segments, and how they came about."""

from dataclasses import dataclass
from functools import cached_property

import highdicom
import numpy as np

from ..core.labels import OUTERMOST_TISSUE, Convention, Region
from ..core.segment_kinds import CATEGORY, Code, SegmentKind, kinds_in
from ..core.segmentation import Segmentation
from ..io.dicom.label_objects import DESCRIPTIONS, PRODUCT
from .source import long_string

_TISSUE = Code("SCT", "85756007", "Tissue")  # Slicer's own code for a segment of unknown kind


@dataclass(frozen=True, eq=False)
class ExportedSegment:
    """`mask` is indexed [k, j, i] on the source's grid, `colour` is RGB to 255, and `algorithm` is DICOM's term."""

    name: str
    mask: np.ndarray
    colour: tuple[int, ...]
    code: Code
    algorithm: str
    meaning: str | None

    @property
    def category(self) -> Code:
        return CATEGORY if self.meaning else _TISSUE


@dataclass(frozen=True, eq=False)
class ExportContent:
    """A result on the source's grid."""

    result: Segmentation

    @cached_property
    def algorithm(self) -> str:
        """DICOM's term for who outlined the tumour itself."""
        if not self.result.provenance.is_of_a_method:
            return "MANUAL"
        return "SEMIAUTOMATIC" if self.result.has_edited_tissues else "AUTOMATIC"

    @property
    def algorithm_name(self) -> str:
        provenance = self.result.provenance
        return long_string(f"{PRODUCT} {provenance.method_title}") if provenance.is_of_a_method else PRODUCT

    @cached_property
    def description(self) -> str:
        """What a PACS shows in its list of series."""
        return f"{self.algorithm_name}, {DESCRIPTIONS[self.result.status]}"

    @cached_property
    def segments(self) -> list[ExportedSegment]:
        """The result's own, and then the user's."""
        labels = Convention.BRATS_2023.from_tissues(self.result.tissues.array)
        return [
            ExportedSegment(
                kind.name, labels == int(kind.label), _rgb(kind.colour), kind.code, self.algorithm, kind.meaning
            )
            for kind in kinds_in(self.result)
        ] + [
            ExportedSegment(
                long_string(own.name) or "unnamed",
                own.mask(labels.shape),
                _rgb(own.colour),
                _TISSUE,
                "AUTOMATIC" if own.is_proposed else "MANUAL",
                None,
            )
            for own in self.result.user_segments
        ]


def region_code(region: Region) -> Code:
    return SegmentKind(region.value, region.display_name, OUTERMOST_TISSUE[region]).code


def concept(code: Code) -> highdicom.sr.CodedConcept:
    return highdicom.sr.CodedConcept(code.value, code.scheme, code.meaning)


def _rgb(colour: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colour)
