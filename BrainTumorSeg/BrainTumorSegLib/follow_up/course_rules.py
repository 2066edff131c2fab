"""
RANO 2.0 over a patient's visits: the baseline, confirmation, the overall response and the best one.

These are pure functions. docs/rano.md gives each rule's source; those marked "ours" here are not RANO's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from ..core.criteria import ClinicalStatus, Criteria
from .size_rules import (
    PartResponse,
    Parts,
    Response,
    after_operation,
    choose_targets,
    deciding_part,
    has_progressed_since_start,
    respond,
)

PSEUDOPROGRESSION_DAYS = 12 * 7
CONFIRMATION_DAYS = 4 * 7

_BEST_FIRST = (Response.CR, Response.PR, Response.MR, Response.SD, Response.PD, Response.NE)
_RESPONDING = _BEST_FIRST[:3]


class Clinical(Enum):
    """Why the overall response differs from that by imaging."""

    DECLINE = auto()
    MORE_STEROIDS = auto()
    STILL_ON_STEROIDS = auto()


@dataclass(frozen=True)
class TimePoint:
    """What the rules need of one visit. `day` counts from any fixed date, and `steroid_dose` is in mg a day."""

    parts: Parts
    day: int | None = None
    steroid_dose: float | None = None
    clinical_status: ClinicalStatus | None = None
    follows_surgery: bool = False


@dataclass(frozen=True)
class Assessment:
    """
    The response at one visit.

    Attributes
    ----------
    response
        By imaging. None before the baseline.
    parts, deciding
        The response of each part that counts, and the one of them that decides.
    confirmed
        For CR, PR, MR and PD, and None for the others. Later visits can change it.
    is_pseudoprogression
        True for a preliminary PD that the later scan did not confirm, and for that scan.
    overall, clinical
        The response with the steroid dose and the clinical status, if they settle it, and why it differs.
    """

    response: Response | None = None
    parts: tuple[PartResponse, ...] = ()
    deciding: PartResponse | None = None
    confirmed: bool | None = None
    is_pseudoprogression: bool = False
    overall: Response | None = None
    clinical: Clinical | None = None


@dataclass(frozen=True)
class Outcome:
    """A patient's best response, and the index of the visit to which progression is dated."""

    best_response: Response | None
    progression: int | None
    is_progression_confirmed: bool | None


def default_baseline(days: Sequence[int | None], follows_surgery: Sequence[bool], radiotherapy_end: int | None) -> int:
    """Give the first visit after radiotherapy, else the first after the last operation, else the first of all."""
    for index, day in enumerate(days):
        if radiotherapy_end is not None and day is not None and day >= radiotherapy_end:
            return index
    return max((index for index, is_first in enumerate(follows_surgery) if is_first), default=0)


def assess(
    visits: Sequence[TimePoint], baseline: int, criteria: Criteria, radiotherapy_end: int | None = None
) -> list[Assessment]:
    """
    Assess every visit.

    Parameters
    ----------
    visits, baseline
        The visits, oldest first, and the baseline's index among them.
    criteria
        The kind of disease, and the measure that decides.
    radiotherapy_end
        Its last day, counted as the visits' days are.
    """
    targets = choose_targets(visits[baseline].parts, criteria.disease)
    assessments = [*[Assessment()] * baseline, Assessment(Response.BASELINE)]
    start, preliminary, has_progressed = baseline, None, False

    for index in range(baseline + 1, len(visits)):
        visit = visits[index]
        # The confirming scan is held against the preliminary one.
        against = preliminary if preliminary and _has_lasted(visits[preliminary], visit) else start
        progressions = [part for earlier in assessments if earlier.confirmed for part in earlier.parts]
        parts = respond(visit.parts, targets, criteria, baseline=baseline, start=against, progressions=progressions)
        if any(each.follows_surgery for each in visits[baseline + 1 : index + 1]):
            parts = list(map(after_operation, parts))
        assessments.append(_by_imaging(parts))
        is_progression = assessments[index].response is Response.PD

        if against == preliminary and assessments[index].response is not Response.NE:
            has_progressed = any(has_progressed_since_start(part, criteria.measure) for part in parts)
            # Growth from a smaller scan in between confirms nothing, and is a progression of its own.
            settling = slice(against, index if is_progression and not has_progressed else index + 1)
            assessments[settling] = _settled(assessments[settling], is_confirmed=has_progressed)
            start, preliminary = start if has_progressed else against, None
        if is_progression:
            if not (preliminary or has_progressed) and _is_soon_after_radiotherapy(visit, radiotherapy_end):
                preliminary = index
            assessments[index] = replace(assessments[index], confirmed=not preliminary)

    responses = [assessment.response for assessment in assessments]
    for index in range(baseline + 1, len(visits)):
        if responses[index] in _RESPONDING:
            assessments[index] = replace(assessments[index], confirmed=_is_sustained(responses, visits, index))
        overall, clinical = _overall(responses[index], visits[baseline], visits[index])
        assessments[index] = replace(assessments[index], overall=overall, clinical=clinical)
    return assessments


def outcome(visits: Sequence[TimePoint], assessments: Sequence[Assessment]) -> Outcome:
    """Sum up a course, by the overall response where there is one. What follows progression does not count."""
    responses = [assessment.overall or assessment.response for assessment in assessments]
    counted: list[Response] = []
    progression, is_confirmed = None, None
    for index, (response, assessment) in enumerate(zip(responses, assessments, strict=True)):
        is_decline = assessment.clinical is Clinical.DECLINE
        if response is None or response is Response.BASELINE:
            continue
        if response is Response.PD and assessment.is_pseudoprogression and not is_decline:
            continue
        is_unconfirmed = response in _RESPONDING and not _is_sustained(responses, visits, index)
        counted.append(Response.SD if is_unconfirmed else response)
        if response is Response.PD:
            progression, is_confirmed = index, bool(assessment.confirmed or is_decline)
            break
    return Outcome(min(counted, key=_BEST_FIRST.index, default=None), progression, is_confirmed)


def _by_imaging(parts: Sequence[PartResponse]) -> Assessment:
    deciding = deciding_part(parts)
    if deciding:
        return Assessment(deciding.response, tuple(parts), deciding)
    return Assessment(Response.SD if parts else Response.NE, tuple(parts))


def _settled(assessments: Sequence[Assessment], *, is_confirmed: bool) -> list[Assessment]:
    """Mark the visits from a preliminary PD to the scan that settles it."""
    settled = []
    for assessment in assessments:
        if assessment.response is Response.PD:
            settled.append(replace(assessment, confirmed=is_confirmed, is_pseudoprogression=not is_confirmed))
        else:
            settled.append(assessment)
    settled[-1] = replace(settled[-1], is_pseudoprogression=not is_confirmed)
    return settled


def _is_soon_after_radiotherapy(visit: TimePoint, end: int | None) -> bool:
    return end is not None and visit.day is not None and abs(visit.day - end) <= PSEUDOPROGRESSION_DAYS


def _has_lasted(earlier: TimePoint, later: TimePoint) -> bool:
    return earlier.day is not None and later.day is not None and later.day - earlier.day >= CONFIRMATION_DAYS


def _is_sustained(responses: Sequence[Response | None], visits: Sequence[TimePoint], index: int) -> bool:
    """Tell whether a visit's response, or a better one, lasts four weeks. A visit that is NE does not end it."""
    as_good = _BEST_FIRST[: _BEST_FIRST.index(responses[index]) + 1]
    lasting = []
    for indices in (range(index, -1, -1), range(index, len(visits))):
        unbroken = takewhile(lambda at: responses[at] in (*as_good, Response.NE), indices)
        lasting += [at for at in unbroken if responses[at] in as_good]
    return _has_lasted(visits[min(lasting)], visits[max(lasting)])


def _overall(
    by_imaging: Response | None, baseline: TimePoint, visit: TimePoint
) -> tuple[Response | None, Clinical | None]:
    """Give the overall response, or None if what is known of steroids and status leaves it open."""
    dose, first_dose, status = visit.steroid_dose, baseline.steroid_dose, visit.clinical_status
    if status is ClinicalStatus.WORSE:
        return Response.PD, Clinical.DECLINE
    if dose is None and status is None:
        return None, None
    if by_imaging in (Response.PD, Response.NE):
        return by_imaging, None
    if dose and first_dose is not None and dose > first_dose:
        return Response.NE, Clinical.MORE_STEROIDS
    if status is None or dose is None or (dose and first_dose is None):
        return None, None
    if by_imaging is Response.CR and dose:
        return Response.PR, Clinical.STILL_ON_STEROIDS
    return by_imaging, None
