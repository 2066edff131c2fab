"""A patient's visits once they are followed, and what their sizes say against the baseline and the nadir."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..core.labels import Region
from ..core.provenance import ANONYMISED
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import Identity
from ..core.volume import Volume
from ..measure.change import SMALLEST_CHANGE_ML, LesionChange, LesionTrack, growth_map, track_lesions
from ..measure.grids import moved
from ..measure.location import Location, locate
from ..measure.measurements import SMALLEST_FOCUS_ML, Measurements, summed_products
from .packing import PackedLabels, PackedVolume

MONTH_DAYS = 365.25 / 12


class Origin(StrEnum):
    REVIEWED = "reviewed"
    AUTOMATIC = "automatic"
    STEADIED = "steadied"


class Verdict(StrEnum):
    """A size assessment, and no response category."""

    BEFORE_BASELINE = "before the baseline"
    BASELINE = "baseline"
    GROWTH = "growth crosses a threshold"
    NEW_LESION = "new measurable lesion"
    SHRINKAGE = "shrinkage crosses a threshold"
    BELOW_THRESHOLDS = "change below the thresholds"
    UNCHANGED = "within repeatability"


@dataclass(frozen=True, eq=False)
class FollowedVisit:
    """
    Attributes
    ----------
    day
        Since the first visit. None unless all visits have a date.
    source
        Its position among the visits as they were given.
    steadied_by
        The index of the visit whose outline steadied this one.
    is_as_given
        Whether `result` is the outline that came with the visit.
    follows_surgery
        Whether it is the first scan after an operation.
    to_first
        4 x 4, from the RAS of `result` to that of the first visit's.
    is_aligned
        Whether its scan agrees with the one that it was registered to.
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
    origin: Origin
    steadied_by: int | None
    is_as_given: bool
    follows_surgery: bool
    labels: PackedLabels = field(repr=False)
    measurements: Measurements = field(repr=False)
    to_first: np.ndarray = field(repr=False)
    is_aligned: bool = True
    doubts: tuple[str, ...] = ()
    reading: str = ""
    scans: Mapping[MriSequence, PackedVolume] = field(default_factory=dict, repr=False)
    scan_digest: str = ""

    @property
    def result(self) -> Segmentation:
        """The outline that was measured, on the grid of this visit's own scan. It is unpacked at each call."""
        return self.labels.unpacked()

    @property
    def cavity_ml(self) -> float | None:
        record = self.labels.record
        return record.volume_ml_of(record.cavity) if record.cavity else None


@dataclass(frozen=True)
class Assessment:
    """
    One region at one visit. Growth is judged against the nadir, and shrinkage against the baseline.

    Attributes
    ----------
    nadir
        The index of the visit with the smallest volume, from the baseline to the visit before this one.
    new_lesions
        Those of 0.1 mL or more that the visit before did not show.
    ml_per_month, doubling_days
        Since the visit before, unless an operation lies between. The latter only for growth beyond the repeatability.
    """

    verdict: Verdict
    nadir: int | None = None
    from_baseline: LesionChange | None = None
    from_nadir: LesionChange | None = None
    new_lesions: tuple[LesionTrack, ...] = ()
    ml_per_month: float | None = None
    doubling_days: float | None = None


@dataclass(frozen=True)
class Resection:
    """The volume of a region at the visit before an operation, and at the visit of this `index`, after it."""

    index: int
    region: Region
    before_ml: float
    residual_ml: float

    @property
    def extent_percent(self) -> float | None:
        return max(100 * (1 - self.residual_ml / self.before_ml), 0) if self.before_ml else None


@dataclass(frozen=True, eq=False)
class FollowUp:
    """
    Attributes
    ----------
    visits
        Oldest first.
    baseline
        An index into `visits`.
    sequences, regions
        Those that all visits share, and those that they are compared on.
    given_sequences
        Each visit's own.
    template_to_first
        4 x 4, from the template's RAS to the first visit's, if it was found.
    """

    visits: tuple[FollowedVisit, ...]
    baseline: int
    sequences: tuple[MriSequence, ...]
    regions: tuple[Region, ...]
    given_sequences: tuple[frozenset[MriSequence], ...]
    identity: Identity = field(default_factory=Identity)
    template_to_first: np.ndarray | None = field(default=None, repr=False)

    @property
    def lesion_regions(self) -> list[Region]:
        """The compared regions whose lesions are followed: the enhancing tumour comes first."""
        candidates = (Region.ENHANCING, Region.WHOLE, Region.CORE)
        found = [each.measurements.lesions_by_region for each in self.visits]
        return [each for each in candidates if each in self.regions and all(each in own for own in found)]

    @property
    def region(self) -> Region:
        """The one to go by: the enhancing tumour if any visit has more than a trace of it, else the outermost."""
        regions = self.lesion_regions
        return next((each for each in regions if max(self.volumes_ml(each)) >= SMALLEST_CHANGE_ML), regions[-1])

    @property
    def days(self) -> list[int] | None:
        """Since the first visit, if all have a date."""
        return [visit.day for visit in self.visits if visit.day is not None] or None

    @property
    def tracks(self) -> dict[Region, tuple[LesionTrack, ...]]:
        """The lesions that have a number, in its order."""
        numbered = {region: self._tracks_at(len(self.visits) - 1, region) for region in self.lesion_regions}
        return {
            region: tuple(sorted((track for track in tracks if track.numbers), key=lambda track: track.numbers))
            for region, tracks in numbered.items()
        }

    @property
    def resections(self) -> list[Resection]:
        volumes = self.volumes_ml(self.region)
        after = [index for index, visit in enumerate(self.visits) if visit.follows_surgery and index]
        return [Resection(index, self.region, volumes[index - 1], volumes[index]) for index in after]

    def with_baseline(self, index: int) -> "FollowUp":
        return replace(self, baseline=range(len(self.visits))[index])

    def volumes_ml(self, region: Region) -> list[float]:
        return [visit.measurements.volumes_ml[region] for visit in self.visits]

    def products_mm2(self, region: Region) -> list[float]:
        """At each visit, the sum of products of the baseline's targets."""
        return [
            summed_products(
                lesion for track in self._tracks_at(index, region) if track.is_target for lesion in track.lesions[index]
            )
            for index in range(len(self.visits))
        ]

    def assessment(self, index: int, region: Region | None = None) -> Assessment:
        """Of the visit of this index, which may count from the end."""
        index, region = range(len(self.visits))[index], region or self.region
        tracks, volumes = self._tracks_at(index, region), self.volumes_ml(region)
        found = Assessment(Verdict.BASELINE if index == self.baseline else Verdict.BEFORE_BASELINE)
        if index:
            absent = (track for track in tracks if not track.lesions[index - 1])
            found = replace(found, new_lesions=tuple(t for t in absent if t.volumes_ml[index] >= SMALLEST_FOCUS_ML))
        days = self.days[index] - self.days[index - 1] if index and self.days else 0
        if days and not self.visits[index].follows_surgery:
            before, now = volumes[index - 1 : index + 1]
            has_grown = 0 < before < now and LesionChange.of(region, tracks, index - 1, index).total.direction > 0
            doubling = days / math.log2(now / before) if has_grown else None
            found = replace(found, ml_per_month=(now - before) / days * MONTH_DAYS, doubling_days=doubling)
        if index <= self.baseline:
            return found
        nadir = min(range(self.baseline, index), key=volumes.__getitem__)
        from_nadir = LesionChange.of(region, tracks, nadir, index, sense=int(nadir != self.baseline))
        from_baseline = LesionChange.of(region, tracks, self.baseline, index, sense=-int(nadir != self.baseline))
        verdict = _verdict(from_baseline, from_nadir)
        return replace(found, verdict=verdict, nadir=nadir, from_baseline=from_baseline, from_nadir=from_nadir)

    def location_of(self, track: LesionTrack) -> Location | None:
        """Where the track's largest part lay."""
        if self.template_to_first is None:
            return None
        parts = ((lesion, visit) for visit, own in zip(self.visits, track.lesions, strict=False) for lesion in own)
        lesion, visit = max(parts, key=lambda pair: pair[0].volume_ml)
        return locate(moved(lesion.mask, visit.to_first), self.template_to_first)

    def transform(self, source: int, target: int) -> np.ndarray:
        """4 x 4, from one visit's RAS to another's."""
        return np.linalg.solve(self.visits[target].to_first, self.visits[source].to_first)

    def growth_map(self, before: int, now: int, region: Region | None = None) -> Volume:
        """`Growth` values between the visits of these indices, on the grid of `now`."""
        earlier, later = (self.visits[index].labels.tissues.unpacked() for index in (before, now))
        return growth_map(earlier, later, region or self.region, self.transform(before, now))

    def anonymised(self) -> "FollowUp":
        """Without the patient, the dates, and the names of folders and files. The days between visits stay."""
        visits = []
        for index, visit in enumerate(self.visits):
            doubts = visit.doubts
            for name in filter(None, visit.labels.record.provenance.inputs.values()):
                doubts = tuple(doubt.replace(name, ANONYMISED) for doubt in doubts)
            labels, measurements = PackedLabels.of(visit.result.anonymised()), visit.measurements
            names = [segment.name for segment in labels.record.user_segments]
            sizes = tuple(zip(names, (ml for _, ml in measurements.user_segments_ml), strict=False))
            visit_without_names = replace(
                visit, labels=labels, measurements=replace(measurements, user_segments_ml=sizes)
            )
            reading = visit.reading and f"read as {labels.record.reading}"
            name = anonymous_name(index)
            visits.append(replace(visit_without_names, name=name, date=None, doubts=doubts, reading=reading))
        return replace(self, visits=tuple(visits), identity=Identity())

    def _tracks_at(self, index: int, region: Region) -> list[LesionTrack]:
        return [track.with_target_of(self.baseline) for track in self._history[region][max(index, self.baseline)]]

    @cached_property
    def _history(self) -> dict[Region, list[tuple[LesionTrack, ...]]]:
        transforms = [visit.to_first for visit in self.visits]
        found = [visit.measurements.lesions_by_region for visit in self.visits]
        return {each: list(track_lesions([own[each] for own in found], transforms)) for each in self.lesion_regions}


def anonymous_name(index: int) -> str:
    return f"visit {index + 1}"


def _verdict(from_baseline: LesionChange, from_nadir: LesionChange) -> Verdict:
    if any(threshold > 0 for threshold in from_nadir.thresholds):
        return Verdict.GROWTH
    if any(match.newly_measurable for match in from_nadir.new):
        return Verdict.NEW_LESION
    if any(threshold < 0 for threshold in from_baseline.thresholds):
        return Verdict.SHRINKAGE
    has_changed = from_baseline.total.direction or from_nadir.total.direction or from_nadir.new
    return Verdict.BELOW_THRESHOLDS if has_changed else Verdict.UNCHANGED
