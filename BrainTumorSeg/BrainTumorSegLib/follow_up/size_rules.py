"""
RANO 2.0 at one visit: from the lesions' sizes to the response of each part of the tumour.

These are pure functions. docs/rano.md gives each rule's source; those marked "ours" here are not RANO's.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

from ..core.criteria import Criteria, Disease, Measure
from ..core.labels import Region
from ..measure.change import SMALLEST_CHANGE_ML, Trend


class Response(StrEnum):
    BASELINE = "baseline"
    CR = "CR"
    PR = "PR"
    MR = "MR"
    SD = "SD"
    PD = "PD"
    NE = "NE"


class Reason(Enum):
    NEW_LESION = auto()
    BECAME_MEASURABLE = auto()
    GROWTH = auto()
    SEQUENCE_MISSING = auto()
    NOT_WHOLLY_IMAGED = auto()
    OPERATED = auto()
    NOTHING_MEASURABLE = auto()
    ALL_GONE = auto()
    SHRINKAGE = auto()
    NO_THRESHOLD = auto()


THRESHOLD_PERCENT = {
    Measure.PRODUCTS: {Response.PD: 25, Response.PR: -50, Response.MR: -25},
    Measure.VOLUME: {Response.PD: 40, Response.PR: -65, Response.MR: -40},
}
GROWTH_TO_JOIN_MM = 5
_LEAST_GROWTH = {Measure.PRODUCTS: GROWTH_TO_JOIN_MM**2, Measure.VOLUME: SMALLEST_CHANGE_ML}
_MOST_TARGETS, _MOST_TARGETS_OF_EACH_PART = 3, 2


@dataclass(frozen=True)
class Size:
    """
    One lesion at one visit. The defaults mean that it is not there.

    Attributes
    ----------
    reaches_beyond_core
        For a lesion of the whole tumour: whether a measurable part of it lies outside the core.
    is_imaged
        False if some of it may lie beyond the scan, or no scan shows its part of the tumour.
    choice
        Whether the user has made it a target, or said that it is none.
    """

    volume_ml: float = 0
    product_mm2: float = 0
    diameters_mm: tuple[float, float] = (0, 0)
    is_measurable: bool = False
    reaches_beyond_core: bool = False
    is_imaged: bool = True
    choice: bool | None = None

    def by(self, measure: Measure) -> float:
        return self.volume_ml if measure is Measure.VOLUME else self.product_mm2


@dataclass(frozen=True)
class LesionSizes:
    """One lesion from the first visit up to the one that is assessed. Lesions that have merged have several numbers."""

    numbers: tuple[int, ...]
    sizes: tuple[Size, ...]


Parts = Mapping[Region, Sequence[LesionSizes] | None]
"""The lesions of the enhancing and of the whole tumour. None if this visit's sequences cannot show that part."""


@dataclass(frozen=True)
class TargetSum:
    """
    The targets' summed size by one measure.

    Attributes
    ----------
    nadir
        The index of a visit.
    from_start
        Against the first visit that may be the nadir.
    """

    from_baseline: Trend
    nadir: int
    from_nadir: Trend
    from_start: Trend


@dataclass(frozen=True)
class PartResponse:
    """
    Attributes
    ----------
    response
        None for a part that had no disease at the baseline, as long as it has no new measurable lesion.
    named
        The lesions that the reason is about, if it is about single ones.
    summed
        The targets, and the lesions that have joined their sum.
    sums
        By both measures. None if nothing is summed, or the sums cannot be compared.
    """

    region: Region
    response: Response | None
    reason: Reason
    named: tuple[LesionSizes, ...] = ()
    summed: tuple[LesionSizes, ...] = ()
    sums: Mapping[Measure, TargetSum] | None = None


def choose_targets(parts: Parts, disease: Disease) -> dict[Region, set[int]]:
    """Give the numbers of the targets in each part that counts, from the lesions as the baseline shows them."""
    enhancing, whole = (parts.get(region) or () for region in (Region.ENHANCING, Region.WHOLE))
    enhances = any(lesion.sizes[-1].is_measurable for lesion in enhancing)
    reaches_beyond = any(lesion.sizes[-1].reaches_beyond_core for lesion in whole)

    counted = {}
    if disease is not Disease.NON_ENHANCING:
        counted[Region.ENHANCING] = enhancing
    if disease is Disease.NON_ENHANCING or (disease is Disease.MIXED and (reaches_beyond or not enhances)):
        counted[Region.WHOLE] = whole  # ours: the non-enhancing part is measured as the whole tumour
    most = _MOST_TARGETS_OF_EACH_PART if enhances and len(counted) > 1 else _MOST_TARGETS
    return {region: _largest(lesions, most) for region, lesions in counted.items()}


def respond(
    parts: Parts,
    targets: Mapping[Region, set[int]],
    criteria: Criteria,
    *,
    baseline: int,
    start: int,
    progressions: Collection[PartResponse] = (),
) -> list[PartResponse]:
    """
    Give the response of each part that counts, at the last visit of the lesions' sizes.

    Parameters
    ----------
    parts, criteria
        The lesions, and the kind of disease and the measure.
    targets
        From `choose_targets`.
    baseline, start
        The indices of the baseline, and of the first visit that may be the nadir. They differ after pseudoprogression.
    progressions
        The parts at earlier visits with confirmed PD. Their new lesions stay new when they merge with others.
    """
    responses = []
    for region, lesions in parts.items():
        if region is Region.WHOLE and criteria.disease is Disease.ENHANCING:
            continue
        if lesions is None:
            if region in targets or criteria.disease is Disease.MIXED:
                responses.append(PartResponse(region, Response.NE, Reason.SEQUENCE_MISSING))
            continue

        counted = lesions
        if region is Region.WHOLE and region not in targets:
            counted = [_beyond_the_core(lesion, baseline) for lesion in lesions]
        earlier = [part for part in progressions if part.region is region and part.reason is Reason.NEW_LESION]
        new = {number for part in earlier for lesion in part.named for number in lesion.numbers}
        response = _Part(region, counted, targets.get(region, set()), new, criteria.measure, baseline, start).response()
        had_disease = region in targets and any(lesion.sizes[baseline].volume_ml for lesion in lesions)
        if not had_disease and response.response is Response.SD:
            response = replace(response, response=None)
        responses.append(response)

    if any(part.region is Region.WHOLE and part.response is Response.CR for part in responses):
        # No tumour is left, so enhancement that was too small to measure is gone too.
        return [
            replace(part, response=Response.CR, reason=Reason.ALL_GONE) if part.response is Response.SD else part
            for part in responses
        ]
    return responses


def has_progressed_since_start(part: PartResponse, measure: Measure) -> bool:
    """Tell whether a part is PD against `start` itself, and not only against a later nadir."""
    if part.response is not Response.PD:
        return False
    threshold = THRESHOLD_PERCENT[measure][Response.PD]
    return part.reason is Reason.NEW_LESION or bool(part.sums and part.sums[measure].from_start.reaches(threshold))


def after_operation(part: PartResponse) -> PartResponse:
    """Ours: what a surgeon has removed is no response, so only progression can still be told."""
    return part if part.response in (Response.PD, None) else PartResponse(part.region, Response.NE, Reason.OPERATED)


def deciding_part(responses: Sequence[PartResponse]) -> PartResponse | None:
    """Give the part whose response is that of the whole visit. None if no part has a response."""
    precedence = (Response.PD, Response.NE, Response.PR, Response.MR, Response.SD, Response.CR)
    for response in precedence:
        if alike := [part for part in responses if part.response is response]:
            return max(alike, key=lambda part: part.reason is not Reason.NOTHING_MEASURABLE)
    return None


def _largest(lesions: Sequence[LesionSizes], most: int) -> set[int]:
    """Give the numbers of the user's targets, and of the largest measurable lesions as far as there is room."""
    chosen = [lesion for lesion in lesions if lesion.sizes[-1].choice]
    others = [lesion for lesion in lesions if lesion.sizes[-1].is_measurable and lesion.sizes[-1].choice is None]
    others.sort(key=lambda lesion: -lesion.sizes[-1].product_mm2)
    chosen += others[: max(most - len(chosen), 0)]
    return {number for lesion in chosen for number in lesion.numbers}


def _beyond_the_core(lesion: LesionSizes, baseline: int) -> LesionSizes:
    """Ours: where the baseline had no non-enhancing disease, a lesion is one that has grown by 40%, beyond its core."""
    sizes = []
    for size in lesion.sizes:
        trend = Trend(lesion.sizes[baseline].volume_ml, size.volume_ml)
        has_grown = trend.direction > 0 and trend.reaches(THRESHOLD_PERCENT[Measure.VOLUME][Response.PD])
        sizes.append(size if size.reaches_beyond_core and has_grown else Size(is_imaged=size.is_imaged))
    return replace(lesion, sizes=tuple(sizes))


@dataclass(frozen=True)
class _Part:
    """The enhancing or the non-enhancing part at one visit. `new` are numbers, and the indices as for `respond`."""

    region: Region
    lesions: Sequence[LesionSizes]
    targets: set[int]
    new: set[int]
    measure: Measure
    baseline: int
    start: int

    def response(self) -> PartResponse:
        summed = {lesion: since for lesion in self.lesions if (since := self._summed_since(lesion)) is not None}
        sums = self._sums(summed)
        response, reason, named = self._progression(summed, sums) or self._other_response(sums)
        compared = None if response is Response.NE else sums
        return PartResponse(self.region, response, reason, named, tuple(summed), compared)

    def _progression(
        self, summed: Mapping[LesionSizes, int], sums: Mapping[Measure, TargetSum] | None
    ) -> tuple[Response, Reason, tuple[LesionSizes, ...]] | None:
        if new := tuple(lesion for lesion in self.lesions if self._is_new_and_measurable(lesion)):
            return Response.PD, Reason.NEW_LESION, new
        if not sums:
            return None

        total = sums[self.measure]
        growth = total.from_nadir
        # Ours: among remnants too small to measure, a few voxels are a large share.
        is_measurable = any(lesion.sizes[-1].is_measurable for lesion in summed)
        is_sizeable = is_measurable or growth.now - growth.before >= _LEAST_GROWTH[self.measure]
        if not (is_sizeable and growth.reaches(THRESHOLD_PERCENT[self.measure][Response.PD])):
            return None
        joined = tuple(lesion for lesion, since in summed.items() if since > total.nadir)
        return Response.PD, Reason.BECAME_MEASURABLE if joined else Reason.GROWTH, joined

    def _other_response(
        self, sums: Mapping[Measure, TargetSum] | None
    ) -> tuple[Response, Reason, tuple[LesionSizes, ...]]:
        cut = [lesion for lesion in self.lesions if not lesion.sizes[-1].is_imaged]
        cut += [lesion for lesion in self.lesions if self._was_cut_at_baseline(lesion) and lesion not in cut]
        if cut:
            return Response.NE, Reason.NOT_WHOLLY_IMAGED, tuple(cut)
        if not (sums and self.targets):
            return Response.SD, Reason.NOTHING_MEASURABLE, ()
        if not any(lesion.sizes[-1].volume_ml for lesion in self.lesions):
            return Response.CR, Reason.ALL_GONE, ()

        for response in (Response.PR, Response.MR) if self.region is Region.WHOLE else (Response.PR,):
            if sums[self.measure].from_baseline.reaches(THRESHOLD_PERCENT[self.measure][response]):
                return response, Reason.SHRINKAGE, ()
        return Response.SD, Reason.NO_THRESHOLD, ()

    def _was_cut_at_baseline(self, lesion: LesionSizes) -> bool:
        """Tell whether a lesion that matters now cannot be compared with the baseline."""
        matters = self._is_target(lesion) or lesion.sizes[-1].is_measurable
        return matters and not lesion.sizes[self.baseline].is_imaged

    def _is_target(self, lesion: LesionSizes) -> bool:
        return not self.targets.isdisjoint(lesion.numbers)

    def _first_measurable_if_new(self, lesion: LesionSizes) -> int | None:
        """For a lesion that the baseline shows to be absent, give the first visit at which it is measurable."""
        for index in range(self.baseline, len(lesion.sizes)):
            size = lesion.sizes[index]
            if size.is_imaged:
                later = (at for at in range(index, len(lesion.sizes)) if lesion.sizes[at].is_measurable)
                return None if size.volume_ml else next(later, None)
            if size.volume_ml:
                break
        return None

    def _is_new_and_measurable(self, lesion: LesionSizes) -> bool:
        """It stays so for as long as it persists. Ours: one that came with a preliminary PD must have grown since."""
        first, now = self._first_measurable_if_new(lesion), lesion.sizes[-1]
        if first is not None and first <= self.start:
            growth = Trend(lesion.sizes[self.start].by(self.measure), now.by(self.measure))
            return now.is_measurable and growth.reaches(THRESHOLD_PERCENT[self.measure][Response.PD])
        return now.volume_ml > 0 and (first is not None or not self.new.isdisjoint(lesion.numbers))

    def _summed_since(self, lesion: LesionSizes) -> int | None:
        """Give the visit from which a lesion counts in the targets' sum, if it does."""
        if self._is_target(lesion):
            return self.baseline
        first = self._first_measurable_if_new(lesion)
        if first is not None:
            return first if first <= self.start else None
        if lesion.sizes[self.baseline].is_measurable:
            return None

        for index in range(self.baseline + 1, len(lesion.sizes)):
            earlier = [size for size in lesion.sizes[self.baseline : index] if size.is_imaged]
            if any(_has_become_measurable(size, lesion.sizes[index]) for size in earlier):
                return index
        return None

    def _sums(self, summed: Mapping[LesionSizes, int]) -> dict[Measure, TargetSum] | None:
        """A visit at which a summed lesion is not wholly imaged cannot be the nadir."""
        if not summed:
            return None
        present = len(self.lesions[0].sizes) - 1
        comparable = [at for at in range(self.start, present) if all(lesion.sizes[at].is_imaged for lesion in summed)]
        if not comparable:
            return None

        sums = {}
        for measure in Measure:
            totals = [
                sum((lesion.sizes[index].by(measure) for lesion, since in summed.items() if since <= index), 0.0)
                for index in range(present + 1)
            ]
            nadir = min(comparable, key=totals.__getitem__)
            since = [Trend(total, totals[-1]) for total in totals]
            sums[measure] = TargetSum(since[self.baseline], nadir, since[nadir], since[self.start])
        return sums


def _has_become_measurable(before: Size, now: Size) -> bool:
    """It must have grown by 5 x 5 mm. Ours: its volume must have grown too, or a rim's lines have only moved."""
    gains_mm = (later - earlier for earlier, later in zip(before.diameters_mm, now.diameters_mm, strict=True))
    has_grown = Trend(before.volume_ml, now.volume_ml).direction > 0
    return now.is_measurable and has_grown and round(min(gains_mm), 3) >= GROWTH_TO_JOIN_MM
