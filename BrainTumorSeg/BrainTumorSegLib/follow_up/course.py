"""A patient's visits once they are followed: their responses, and the plain facts beside those."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.criteria import Criteria, Disease
from ..core.labels import Region
from ..core.sequences import MriSequence
from ..core.study import Identity
from ..core.volume import Volume
from ..measure.change import SMALLEST_CHANGE_ML, Change, LesionChange, LesionTrack, Match, Trend, growth_map
from ..measure.grids import moved
from ..measure.location import Location, locate
from ..measure.measurements import SMALLEST_FOCUS_ML
from ..visit import Visit
from .course_rules import Assessment, Outcome, TimePoint, assess, default_baseline, outcome
from .followed_visit import FollowedVisit
from .inputs import days_of
from .likeness import shown_by
from .size_rules import LesionSizes, PartResponse, choose_targets
from .sizes import FollowedLesion
from .subtraction import subtracted

MONTH_DAYS = 365.25 / 12
PARTS = (Region.ENHANCING, Region.WHOLE)
"""The regions that get a response. The whole tumour stands for the non-enhancing part."""
PARTS_THAT_COUNT = {Disease.ENHANCING: PARTS[:1], Disease.NON_ENHANCING: PARTS[1:], Disease.MIXED: PARTS}


@dataclass(frozen=True, eq=False)
class Request:
    """What `follow_patient` was given, so that it can be done again with an edited outline."""

    visits: Sequence[Visit]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Growth:
    """
    Of a region, or of one `lesion` in it, beyond the repeatability.

    Attributes
    ----------
    since
        The visit where it was smallest.
    was_imaged
        False if no earlier visit has imaged it wholly.
    """

    region: Region
    since: int
    volume_ml: Trend
    was_imaged: bool
    lesion: str | None = None


@dataclass(frozen=True)
class Resection:
    """The volumes before an operation and at the visit of this `index`, after it."""

    index: int
    region: Region
    before_ml: float
    residual_ml: float
    non_enhancing_ml: Trend | None

    @property
    def extent_percent(self) -> float | None:
        return max(100 * (1 - self.residual_ml / self.before_ml), 0) if self.before_ml else None


@dataclass(frozen=True, eq=False)
class FollowUp:
    """
    Attributes
    ----------
    visits
        Oldest first. An index into them may count from the end.
    sequences, regions
        Those that the visits share, and those that they are compared on.
    history
        For each region whose lesions are followed, their tracks as they stood after each visit.
    chosen_baseline
        The index of the baseline, if the user has chosen one.
    radiotherapy_end_day
        Since the first visit. It stays when the dates are left out.
    template_to_first
        4 x 4, from the template's RAS to the first visit's, if it was found.
    """

    visits: tuple[FollowedVisit, ...]
    sequences: tuple[MriSequence, ...]
    regions: tuple[Region, ...]
    history: Mapping[Region, Sequence[tuple[LesionTrack, ...]]] = field(repr=False)
    criteria: Criteria = field(default_factory=Criteria)
    chosen_baseline: int | None = None
    radiotherapy_end_day: int | None = None
    identity: Identity = field(default_factory=Identity)
    template_to_first: np.ndarray | None = field(default=None, repr=False)
    request: Request | None = field(default=None, repr=False)

    @property
    def baseline(self) -> int:
        if self.chosen_baseline is not None:
            return self.chosen_baseline
        days, operations = [visit.day for visit in self.visits], [visit.follows_surgery for visit in self.visits]
        return default_baseline(days, operations, self.radiotherapy_end_day)

    @cached_property
    def assessments(self) -> list[Assessment]:
        """The response at each visit."""
        return assess(self._time_points, self.baseline, self.criteria, self.radiotherapy_end_day)

    @property
    def outcome(self) -> Outcome:
        return outcome(self._time_points, self.assessments)

    @property
    def lesion_regions(self) -> list[Region]:
        """The regions whose lesions are followed: the enhancing tumour comes first."""
        return list(self.history)

    @property
    def region(self) -> Region:
        """The one to show first: one with targets, else one with more than a trace of tumour, else the outermost."""
        with_targets = [region for region, numbers in self._targets.items() if numbers]
        with_tumour = [
            region for region in self.history if max(ml or 0 for ml in self.volumes_ml(region)) >= SMALLEST_CHANGE_ML
        ]
        return [*with_targets, *with_tumour, self.lesion_regions[-1]][0]

    @property
    def days(self) -> list[int] | None:
        """Since the first visit, if all have a date."""
        return [visit.day for visit in self.visits if visit.day is not None] or None

    @property
    def resections(self) -> list[Resection]:
        resections = []
        for index, (before, after) in enumerate(zip(self.visits, self.visits[1:], strict=False), 1):
            change = self.change(index - 1, index) if after.follows_surgery else None
            if change is None or not change.volumes_ml:
                continue
            volumes = change.volumes_ml
            region = next(
                (each for each in change.lesions if volumes[each].before >= SMALLEST_CHANGE_ML), change.region
            )
            rest = None
            if before.non_enhancing_ml is not None and after.non_enhancing_ml is not None:
                rest = Trend(before.non_enhancing_ml, after.non_enhancing_ml)
            resections.append(Resection(index, region, volumes[region].before, volumes[region].now, rest))
        return resections

    def with_baseline(self, index: int | None) -> "FollowUp":
        """Assess it again from another visit on, or with None from the default baseline."""
        return replace(self, chosen_baseline=None if index is None else range(len(self.visits))[index])

    def with_criteria(self, criteria: Criteria) -> "FollowUp":
        """Assess it again. Nothing is segmented or registered anew."""
        _, end_day = days_of([visit.date for visit in self.visits], criteria.radiotherapy_end)
        return replace(self, criteria=criteria, radiotherapy_end_day=end_day)

    def volumes_ml(self, region: Region) -> list[float | None]:
        """Give a region's volume at each visit, and None where the visit cannot show it."""
        return [visit.measurements.volumes_ml.get(region) for visit in self.visits]

    def comparable_ml(self, region: Region, index: int) -> list[float | None]:
        """Give a region's volumes up to a visit, and None where a scan does not hold all of it."""
        sizes = [lesion.sizes.sizes for lesion in self._lesions[region][index]]
        volumes = self.volumes_ml(region)[: index + 1]
        return [ml if all(each[at].is_imaged for each in sizes) else None for at, ml in enumerate(volumes)]

    def lesions(self, region: Region, index: int = -1) -> list[FollowedLesion]:
        """Give the lesions that have reached 0.1 mL by a visit, in the order of their numbers."""
        numbered = [lesion for lesion in self._lesions[region][index] if lesion.track.numbers]
        return sorted(numbered, key=lambda lesion: lesion.track.numbers)

    def is_target(self, lesion: FollowedLesion) -> bool:
        return not self._targets.get(lesion.region, set()).isdisjoint(lesion.track.numbers)

    def part(self, index: int, region: Region) -> PartResponse | None:
        """Give one part's response at a visit after the baseline, if that part counts."""
        return next((part for part in self.assessments[index].parts if part.region is region), None)

    def target_sum(self, index: int, region: Region) -> tuple[float, float] | None:
        """Give the volume and the sum of products of a part's targets, with the lesions that have joined them."""
        part = self.part(index, region)
        summed = part.summed if part else [each.sizes for each in self.lesions(region, index) if self.is_target(each)]
        if not summed or index < self.baseline or self.volumes_ml(region)[index] is None:
            return None
        sizes = [lesion.sizes[-1] for lesion in summed]
        return sum(size.volume_ml for size in sizes), sum(size.product_mm2 for size in sizes)

    def new_lesions(self, index: int, region: Region) -> list[FollowedLesion]:
        """Give the lesions of 0.1 mL or more that a visit shows, and the baseline did not."""
        if index <= self.baseline or self.volumes_ml(region)[self.baseline] is None:
            return []
        absent = [lesion for lesion in self.lesions(region, index) if not lesion.track.lesions[self.baseline]]
        return [lesion for lesion in absent if lesion.track.volumes_ml[index] >= SMALLEST_FOCUS_ML]

    def vanished(self, index: int, region: Region) -> list[FollowedLesion]:
        """Give the lesions of 0.1 mL or more that a visit no longer shows, and the last that could have shown did."""
        showing = [at for at in range(index + 1) if self.volumes_ml(region)[at] is not None]
        if len(showing) < 2 or showing[-1] != index:
            return []
        absent = [lesion for lesion in self.lesions(region, index) if not lesion.track.lesions[index]]
        return [lesion for lesion in absent if lesion.track.volumes_ml[showing[-2]] >= SMALLEST_FOCUS_ML]

    def returned(self, index: int, region: Region) -> list[FollowedLesion]:
        """Give the baseline's lesions that a visit shows again, after the last that could have shown them did not."""
        returned = []
        for lesion in self.lesions(region, index):
            earlier = [size.volume_ml for size in lesion.sizes.sizes[self.baseline : index] if size.is_imaged]
            if earlier and earlier[0] and not earlier[-1] and lesion.track.volumes_ml[index] >= SMALLEST_FOCUS_ML:
                returned.append(lesion)
        return returned

    def growths(self, index: int) -> list[Growth]:
        """Give all growth beyond the repeatability since the baseline, whether or not it counts for the response."""
        growths = []
        for region in self.lesion_regions:
            is_imaged = [ml is not None for ml in self.comparable_ml(region, index)]
            if total := self._growth(index, region, self.volumes_ml(region), is_imaged):
                growths.append(total)
                continue
            for lesion in self.lesions(region, index):
                is_imaged = [size.is_imaged for size in lesion.sizes.sizes]
                growth = self._growth(index, region, lesion.track.volumes_ml, is_imaged)
                if growth and lesion.track.lesions[self.baseline]:  # the others are told as new
                    growths.append(replace(growth, lesion=lesion.track.name))
        return growths

    def growth_rate(self, index: int, region: Region) -> tuple[float | None, float | None]:
        """Give mL a month since the visit before, and for real growth the days in which the volume doubles."""
        if not (index and self.days) or self.visits[index].follows_surgery:
            return None, None
        days, (before, now) = self.days[index] - self.days[index - 1], self.comparable_ml(region, index)[-2:]
        if not days or before is None or now is None:
            return None, None
        has_grown = before > 0 and Trend(before, now).direction > 0
        return (now - before) / days * MONTH_DAYS, days / math.log2(now / before) if has_grown else None

    def change(self, before: int, now: int) -> Change:
        """Match the lesions of two visits."""
        earlier, later = (self.visits[index].measurements.volumes_ml for index in (before, now))
        volumes = {region: Trend(earlier[region], later[region]) for region in later if region in earlier}
        lesions = {}
        for region in filter(volumes.__contains__, self.lesion_regions):
            matches = [self._match(lesion, before, now) for lesion in self._lesions[region][now]]
            matches = [match for match in matches if match.before or match.now]
            matches.sort(key=lambda match: -max(match.volume_ml.before, match.volume_ml.now))
            lesions[region] = LesionChange(region, tuple(matches))
        return Change(volumes, lesions, self.region if self.region in lesions else next(iter(lesions), self.region))

    def location_of(self, mask: Volume, index: int) -> Location | None:
        """Tell where a mask in a visit's space lies."""
        if self.template_to_first is None:
            return None
        return locate(moved(mask, self.visits[index].to_first), self.template_to_first)

    def transform(self, source: int, target: int) -> np.ndarray:
        """4 x 4, from one visit's RAS to another's."""
        return np.linalg.solve(self.visits[target].to_first, self.visits[source].to_first)

    def growth_map(self, before: int, now: int, region: Region | None = None) -> Volume:
        """`measure.change.Growth` values between the visits of these indices, on the grid of `now`."""
        earlier, later = (self.visits[index].labels.tissues.unpacked() for index in (before, now))
        return growth_map(earlier, later, region or self.change(before, now).region, self.transform(before, now))

    def subtraction(self, before: int, now: int, sequence: MriSequence) -> Volume | None:
        """Give a later prepared scan less an earlier one, in the later visit's space, if both were kept."""
        earlier, later = (self.visits[index].scans.get(sequence) for index in (before, now))
        if earlier is None or later is None:
            return None
        return subtracted(later.unpacked(), moved(earlier.unpacked(), self.transform(before, now)))

    def anonymised(self) -> "FollowUp":
        """Without the patient, the dates, and the names of folders and files. The days between visits stay."""
        visits = tuple(visit.anonymised(anonymous_name(index)) for index, visit in enumerate(self.visits))
        criteria = replace(self.criteria, radiotherapy_end=None)
        return replace(self, visits=visits, criteria=criteria, identity=Identity(), request=None)

    @cached_property
    def _lesions(self) -> dict[Region, list[list[FollowedLesion]]]:
        """Each visit is assessed by the tracks as they stood then, so that no later visit changes its sizes."""
        baseline, measure = self.baseline, self.criteria.measure
        return {
            region: [
                [FollowedLesion(region, track, self.visits, baseline, measure) for track in tracks]
                for tracks in by_visit
            ]
            for region, by_visit in self.history.items()
        }

    @cached_property
    def _time_points(self) -> list[TimePoint]:
        baseline, time_points = self.visits[self.baseline], []
        for index, visit in enumerate(self.visits):
            parts: dict[Region, list[LesionSizes] | None] = {}
            for region in PARTS if index >= self.baseline else ():
                if all(region in each.measurements.lesions_by_region for each in (baseline, visit)):
                    parts[region] = [lesion.sizes for lesion in self._lesions[region][index]]
                elif _is_missing(region, baseline, visit):
                    parts[region] = None
            time_points.append(
                TimePoint(parts, visit.day, visit.steroid_dose, visit.clinical_status, visit.follows_surgery)
            )
        return time_points

    @cached_property
    def _targets(self) -> dict[Region, set[int]]:
        return choose_targets(self._time_points[self.baseline].parts, self.criteria.disease)

    def _growth(
        self, index: int, region: Region, volumes_ml: Sequence[float | None], is_imaged: Sequence[bool]
    ) -> Growth | None:
        shown = self.volumes_ml(region)
        earlier = {at: volumes_ml[at] or 0.0 for at in range(self.baseline, index) if shown[at] is not None}
        if not earlier or shown[index] is None:
            return None
        since = min(earlier, key=lambda at: (not is_imaged[at], earlier[at]))
        trend = Trend(earlier[since], volumes_ml[index] or 0.0)
        return Growth(region, since, trend, is_imaged[since]) if trend.direction > 0 else None

    def _match(self, lesion: FollowedLesion, before: int, now: int) -> Match:
        sizes, parts = lesion.sizes.sizes, lesion.track.lesions
        products = Trend(sizes[before].product_mm2, sizes[now].product_mm2)
        return Match(parts[before], parts[now], products, self.is_target(lesion))


def _is_missing(region: Region, baseline: FollowedVisit, visit: FollowedVisit) -> bool:
    """Tell whether a part that was not compared is so for want of this visit's scans or outline."""
    if region not in baseline.available_regions:
        return False
    lost = baseline.sequences and visit.sequences and region not in shown_by(baseline.sequences & visit.sequences)
    was_measured = region in baseline.measurements.lesions_by_region
    return bool(was_measured or lost or region not in visit.available_regions)


def anonymous_name(index: int) -> str:
    return f"visit {index + 1}"
