"""What a follow-up keeps of one visit."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.criteria import ClinicalStatus
from ..core.labels import Region
from ..core.provenance import ANONYMISED
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..measure.field_of_view import FieldOfView
from ..measure.measurements import Lesion, Measurements
from .packing import PackedLabels, PackedVolume
from .same_patient import Alignment
from .subtraction import Candidate


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowedVisit:
    """
    Attributes
    ----------
    day
        Since the first visit. None unless all visits have a date.
    source
        Its position among the visits as they were given.
    is_as_given
        Whether `result` is the outline that came with the visit.
    follows_surgery
        Whether it is the first scan after an operation.
    sequences, available_regions
        All that it has, and the regions that they and a reviewed outline can tell. Fewer may have been measured.
    fields_of_view
        For each region, those of the scans that its outline depends on.
    beyond_core
        The lesions of the whole tumour that reach measurably beyond the core.
    alignment, to_first
        To the visit before; and 4 x 4, from the RAS of `result` to that of the first visit's.
    doubts
        Sentences that say why its sizes may be wrong.
    scans
        For the pictures: the prepared scan that shows each region, in the space of `result`.
    scan_digest
        Of the scan that an automatic outline lies on. By it a later run knows the visit under another name.
    """

    name: str
    date: datetime.date | None
    day: int | None
    source: int
    is_reviewed: bool
    is_as_given: bool
    follows_surgery: bool
    steroid_dose: float | None
    clinical_status: ClinicalStatus | None
    sequences: frozenset[MriSequence]
    available_regions: frozenset[Region]
    labels: PackedLabels = field(repr=False)
    measurements: Measurements = field(repr=False)
    fields_of_view: Mapping[Region, tuple[FieldOfView, ...]] = field(repr=False)
    beyond_core: tuple[Lesion, ...] = field(repr=False)
    alignment: Alignment = field(repr=False)
    to_first: np.ndarray = field(repr=False)
    doubts: tuple[str, ...]
    reading: str
    candidates: tuple[Candidate, ...] = field(repr=False)
    scans: Mapping[MriSequence, PackedVolume] = field(repr=False)
    scan_digest: str

    @property
    def result(self) -> Segmentation:
        """The outline that was measured, on the grid of this visit's own scan. It is unpacked at each call."""
        return self.labels.unpacked()

    @property
    def origin(self) -> str:
        return "reviewed" if self.is_reviewed else "automatic"

    @property
    def cavity_ml(self) -> float | None:
        record = self.labels.record
        return record.volume_ml_of(record.cavity) if record.cavity else None

    @property
    def non_enhancing_ml(self) -> float | None:
        """The whole tumour less what enhances, and so with its edema."""
        volumes = self.measurements.volumes_ml
        return volumes[Region.WHOLE] - volumes.get(Region.ENHANCING, 0) if Region.WHOLE in volumes else None

    def anonymised(self, name: str) -> "FollowedVisit":
        """Leave out the date, and the names of folders, files and segments."""
        doubts = self.doubts
        for file_name in filter(None, self.labels.record.provenance.inputs.values()):
            doubts = tuple(doubt.replace(file_name, ANONYMISED) for doubt in doubts)
        labels = PackedLabels.of(self.result.anonymised())
        names = [segment.name for segment in labels.record.user_segments]
        sizes = tuple(zip(names, (ml for _, ml in self.measurements.user_segments_ml), strict=False))
        return replace(
            self,
            name=name,
            date=None,
            labels=labels,
            measurements=replace(self.measurements, user_segments_ml=sizes),
            doubts=doubts,
            reading=self.reading and f"read as {labels.record.reading}",
        )
