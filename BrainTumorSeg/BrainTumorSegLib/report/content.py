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
from ..measure.grids import middle_of, nearest_values
from ..measure.measurements import Measurements, measure
from ..preprocess.registration import register_pair
from .wording import NOT_ALIGNED, POOR_AGREEMENT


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
class Alignment:
    """`transform` is 4 x 4, from the earlier visit's RAS to the present one's; `sure` if their scans then agree."""

    transform: np.ndarray
    sure: bool
    note: str


def align(scan: Volume | None, reference: Volume | None) -> Alignment:
    """Register a scan rigidly to another of the same head. Without both, nothing moves."""
    if scan is None or reference is None:
        return Alignment(np.eye(4), False, NOT_ALIGNED)
    found = register_pair(scan, reference)
    if found is None or not found.same_head:
        return Alignment(found.transform if found else np.eye(4), False, POOR_AGREEMENT)
    return Alignment(found.transform, True, f"The scans were aligned rigidly, by a move of {found.distance_mm:.1f} mm.")


@dataclass(frozen=True, eq=False)
class Comparison:
    previous: Visit
    alignment: Alignment
    change: Change


@dataclass(frozen=True, eq=False)
class Report:
    visit: Visit
    follow_up: Comparison | None = None

    @classmethod
    def of(cls, visit: Visit, previous: Visit | None = None) -> "Report":
        if previous is None:
            return cls(visit)
        alignment = align(previous.scan, visit.scan)
        change = compare(previous.measurements, visit.measurements, alignment.transform)
        return cls(visit, Comparison(previous, alignment, change))

    def growth_map(self, region: Region) -> Volume:
        """`Growth` values on the present labels' grid."""
        if self.follow_up is None:
            raise ValueError("A growth map needs an earlier visit.")
        return growth_map(
            self.follow_up.previous.tissues, self.visit.tissues, region, self.follow_up.alignment.transform
        )
