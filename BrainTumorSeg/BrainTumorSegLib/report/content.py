"""What a report is about, and all that it found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.study import Study
from ..core.volume import Volume
from ..io.provenance import Provenance
from ..measure.change import Change, compare, growth_map
from ..measure.measurements import Measurements, measure
from ..measure.sampling import middle_of, nearest_values
from .alignment import Alignment, align


@dataclass(frozen=True, eq=False)
class Visit:
    """
    A segmentation as it stands.

    Attributes
    ----------
    tissues
        `Tissue` values in the space of the study's reference scan. Their name is the report's title.
    regions
        Those that the labels can tell.
    reading
        How a label file's numbers were understood, if the labels come from one.
    """

    tissues: Volume
    regions: tuple[Region, ...] = ALL_REGIONS
    study: Study | None = None
    provenance: Provenance | None = None
    reading: str | None = None

    def __post_init__(self) -> None:
        if self.scan and (box := boxes.around(self.tissues.array != 0)):
            everywhere = Volume(np.broadcast_to(True, self.scan.array.shape), self.scan.ijk_to_ras)
            if not nearest_values(everywhere, middle_of(self.tissues, box)):
                raise InputError(f"The tumour in {self.tissues.name} lies outside {self.scan.name}: they do not match.")

    @property
    def scan(self) -> Volume | None:
        return self.study.reference if self.study else None

    @cached_property
    def measurements(self) -> Measurements:
        return measure(self.tissues, self.regions, self.scan)

    @cached_property
    def edited(self) -> bool | None:
        """None if there is no record to compare with."""
        return self.provenance.was_edited(self.tissues) if self.provenance else None


@dataclass(frozen=True, eq=False)
class FollowUp:
    previous: Visit
    alignment: Alignment
    change: Change


@dataclass(frozen=True, eq=False)
class Report:
    visit: Visit
    follow_up: FollowUp | None = None

    @classmethod
    def of(cls, visit: Visit, previous: Visit | None = None) -> "Report":
        if previous is None:
            return cls(visit)
        alignment = align(previous.scan, visit.scan)
        change = compare(previous.measurements, visit.measurements, alignment.motion)
        return cls(visit, FollowUp(previous, alignment, change))

    def growth_map(self, region: Region) -> Volume:
        """`Growth` values on the present labels' grid."""
        if self.follow_up is None:
            raise ValueError("A growth map needs an earlier visit.")
        return growth_map(self.follow_up.previous.tissues, self.visit.tissues, region, self.follow_up.alignment.motion)
