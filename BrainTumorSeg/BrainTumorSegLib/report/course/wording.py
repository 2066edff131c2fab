"""A follow-up in sentences, for the page, the terminal and the panel alike."""

from collections.abc import Iterable, Iterator

from ...core.criteria import Measure
from ...core.labels import Region
from ...core.sequences import in_words
from ...follow_up.course import PARTS_THAT_COUNT, FollowUp, Growth, Resection
from ...follow_up.course_rules import Assessment, Clinical
from ...follow_up.followed_visit import FollowedVisit
from ...follow_up.pair import not_compared
from ...follow_up.size_rules import GROWTH_TO_JOIN_MM, THRESHOLD_PERCENT, PartResponse, Reason, Response
from ...follow_up.sizes import FollowedLesion
from ...follow_up.subtraction import Candidate
from ...measure.change import REPEATABILITY_PERCENT, SMALLEST_CHANGE_ML, Trend
from ..wording import in_millilitres

RULES = (
    "Responses follow RANO 2.0 (Wen et al., J Clin Oncol 2023) as far as published summaries tell it; the manual gives "
    "each rule's source. Progression is +25% in the targets' sum of products or +40% in their volume against the "
    "nadir, which is the smallest sum from the baseline on, or a new measurable lesion. A partial response is -50% or "
    "-65% against the baseline, and a minor response of non-enhancing disease -25% or -40%. The targets are the "
    "baseline's, and each keeps its plane."
)
OUR_RULES = (
    "These choices are BrainTumorSeg's, and not RANO's: volume is the default measure; the non-enhancing part is "
    "measured as the whole tumour, with its edema; and a change in volume of under "
    f"{REPEATABILITY_PERCENT}% or {SMALLEST_CHANGE_ML} mL counts as within repeatability."
)
PICTURES = "The pictures show the scans as the model saw them, cut to the brain. The patient's right is on the left."

PART_NAMES = {Region.ENHANCING: "enhancing part", Region.WHOLE: "non-enhancing part", Region.CORE: "tumour core"}
MEASURE_NAMES = {Measure.VOLUME: "volume", Measure.PRODUCTS: "sum of products"}
_RESPONSE_NAMES = {
    Response.CR: "complete response",
    Response.PR: "partial response",
    Response.MR: "minor response",
    Response.SD: "stable disease",
    Response.PD: "progressive disease",
    Response.NE: "not evaluable",
}
_CLINICAL = {
    Clinical.DECLINE: "The patient's clinical status has declined.",
    Clinical.MORE_STEROIDS: "The steroid dose is higher than at the baseline.",
    Clinical.STILL_ON_STEROIDS: "A complete response needs the patient to be off steroids.",
}
_MOST_NAMED = 6  # lesions in a sentence


def visit_name(visit: FollowedVisit) -> str:
    return str(visit.date or visit.name)


def headline(followed: FollowUp) -> str:
    """Give the last visit's response."""
    assessment, name = followed.assessments[-1], visit_name(followed.visits[-1])
    if assessment.response in (None, Response.BASELINE):
        return f"{name} is the baseline, so there is no response yet."
    confirmation = _confirmation(assessment)
    by_imaging = f"{name}: {_named(assessment.response)} by imaging" + (f", {confirmation}" if confirmation else "")
    return f"{by_imaging}; overall {_named(assessment.overall)}." if assessment.overall else f"{by_imaging}."


def short_response(assessment: Assessment) -> str:
    """Give a response for a table's cell."""
    if assessment.response is None:
        return "before the baseline"
    words = ", ".join(filter(None, (assessment.response, _confirmation(assessment))))
    return f"{words}; overall {assessment.overall}" if assessment.overall else words


def reason(followed: FollowUp, index: int) -> str:
    """Say in one sentence why a visit has its response by imaging."""
    assessment = followed.assessments[index]
    if assessment.response is None:
        return "It comes before the baseline."
    if assessment.response is Response.BASELINE:
        return f"It is {baseline_kind(followed)}."
    if assessment.deciding:
        clause = _part_reason(followed, assessment.deciding)
    elif assessment.parts:
        clause = "the baseline shows no measurable disease, so no threshold applies"
    else:
        clause = "the visits' scans and outlines show no part of the tumour that counts"
    if assessment.is_pseudoprogression and assessment.response is not Response.PD:
        clause += ", so the earlier growth was pseudoprogression"
    return f"{clause[0].upper()}{clause[1:]}."


def baseline_kind(followed: FollowUp) -> str:
    visit, end = followed.visits[followed.baseline], followed.radiotherapy_end_day
    if followed.chosen_baseline is not None:
        return "the visit that the user chose"
    if end is not None and visit.day is not None and visit.day >= end:
        return "the first visit after radiotherapy"
    return "the first visit after surgery" if visit.follows_surgery else "the first visit"


def conclusion(followed: FollowUp) -> list[str]:
    """Give the last visit's response and what goes with it, in short paragraphs. The first is the headline."""
    last, assessment = len(followed.visits) - 1, followed.assessments[-1]
    paragraphs = [headline(followed)]
    if last > followed.baseline:
        paragraphs += [reason(followed, last), _CLINICAL[assessment.clinical] if assessment.clinical else ""]
    if (progression := followed.outcome.progression) and progression < last:
        paragraphs.append(f"Progression is dated to {visit_name(followed.visits[progression])}.")
    paragraphs += [_unreviewed(followed), *findings(followed, last)]
    paragraphs += [_resection(followed, resection) for resection in followed.resections]
    return list(filter(None, paragraphs))


def findings(followed: FollowUp, index: int) -> list[str]:
    """Give what the response does not tell: all growth beyond the repeatability, and the lesions that have come."""
    sentences = [_growth(followed, index, growth) for growth in followed.growths(index)]
    for region in followed.lesion_regions:
        largest_first = sorted(followed.new_lesions(index, region), key=lambda lesion: -lesion.track.volumes_ml[index])
        new = [lesion for lesion in largest_first if not _is_told_as_enhancing(followed, lesion, index)]
        sentences += [_new_lesion(followed, lesion, index) for lesion in new[:_MOST_NAMED]]
        for words, lesions in (("Also new", new[_MOST_NAMED:]), ("Back again", followed.returned(index, region))):
            if lesions:
                names = _lesions_in_words(lesion.track.name for lesion in lesions)
                sentences.append(f"{words}: {names} of the {region.display_name}.")
    return sentences


def candidate_in_words(followed: FollowUp, index: int, candidate: Candidate) -> str:
    place = candidate.place
    location = followed.location_of(place.tissues, index)
    kind = "enhancing" if candidate.region is Region.ENHANCING else "non-enhancing"
    where = location.description if location else place.side
    return f"Candidate {kind} lesion, not outlined: {in_millilitres(place.volume_ml)} mL, {where}; {candidate.clue}."


def warnings(followed: FollowUp) -> list[str]:
    sentences = [visit_warnings(followed, index) for index in range(len(followed.visits))]
    pairs = zip(followed.visits, sentences, strict=True)
    return [f"Check {visit_name(visit)}. {' '.join(own)}" for visit, own in pairs if own]


def visit_warnings(followed: FollowUp, index: int) -> list[str]:
    return [*followed.visits[index].doubts, *course_warnings(followed, index)]


def course_warnings(followed: FollowUp, index: int) -> list[str]:
    """Give the warnings that only the visits before can show."""
    sentences = []
    for region in followed.lesion_regions:
        if vanished := followed.vanished(index, region):
            lesions = _lesions_in_words(lesion.track.name for lesion in vanished)
            sentences.append(f"No longer outlined: {lesions} of the {region.display_name}. Look where it was.")
    return sentences


def likeness_notes(followed: FollowUp) -> list[str]:
    """Say what the visits lack, and what was left out for it."""
    notes = []
    all_sequences = frozenset().union(*(visit.sequences for visit in followed.visits))
    lacking = [
        f"{visit_name(visit)} lacks {in_words(all_sequences - visit.sequences)}"
        for visit in followed.visits
        if visit.sequences < all_sequences
    ]
    if lacking and followed.sequences:
        notes.append(f"The visits are compared on {in_words(followed.sequences)}: {'; '.join(lacking)}.")
    if len(followed.visits) > 1 and not followed.days:
        notes.append("Not every visit has a date: they are taken in the order given, and no response is confirmed.")
    notes += [*_plane_notes(followed), *not_compared(followed.regions)]

    for region in PARTS_THAT_COUNT[followed.criteria.disease] if followed.assessments[-1].parts else ():
        if followed.part(-1, region) is None:
            notes.append(f"The response leaves out the {PART_NAMES[region]}.")
    assessment = followed.assessments[-1]
    if assessment.response in _RESPONSE_NAMES and assessment.overall is None:
        notes.append("An overall response needs the clinical status, and the steroid dose now and at the baseline.")
    return notes


def visit_notes(followed: FollowUp) -> list[str]:
    """What the method noted at each automatic visit; a note that several share stands once."""
    numbers: dict[str, list[str]] = {}
    for number, visit in enumerate(followed.visits, 1):
        for note in () if visit.is_reviewed else visit.labels.record.provenance.notes:
            numbers.setdefault(note, []).append(str(number))
    return [f"Visit{'s' * (len(own) > 1)} {', '.join(own)}: {note}" for note, own in numbers.items()]


def size_in_words(lesion: FollowedLesion, index: int) -> str:
    """Give a lesion's diameters at a visit where it is present, and why it is not measurable if it is not."""
    lengths_mm, why_not = lesion.diameters[index][0].lengths_mm, lesion.why_not_measurable(index)
    if why_not:  # rounded down, so that 9.6 mm does not read as 10
        lengths_mm = int(round(lengths_mm[0], 3)), int(round(lengths_mm[1], 3))
    lengths = "{:.0f} \N{MULTIPLICATION SIGN} {:.0f} mm".format(*lengths_mm)
    return f"{lengths}, not measurable ({why_not})" if why_not else lengths


def _plane_notes(followed: FollowUp) -> Iterator[str]:
    """Name the lesions that were measured in one plane at the baseline, and must now be compared in another."""
    first = followed.baseline
    for region in followed.lesion_regions:
        planes = {each.track.numbers: each.diameters[first] for each in followed.lesions(region, first)}
        for lesion in filter(followed.is_target, followed.lesions(region)):
            then, now = planes.get(lesion.track.numbers), lesion.diameters[first]
            if then and now and then[0].plane is not now[0].plane:
                yield (
                    f"Lesion {lesion.track.name} of the {region.display_name} is compared in {now[0].plane} slices, at "
                    "the baseline too, since a later visit's slices are too thick for another plane."
                )


def _named(response: Response | None) -> str:
    assert response is not None
    return f"{_RESPONSE_NAMES[response]} ({response})"


def _confirmation(assessment: Assessment) -> str:
    if assessment.is_pseudoprogression and assessment.response is Response.PD:
        return "later shown to be pseudoprogression"
    if assessment.confirmed is False:
        return "preliminary"
    # Most progression needs no second scan, and the word would suggest that there was one.
    return "confirmed" if assessment.confirmed and assessment.response is not Response.PD else ""


def _part_reason(followed: FollowUp, part: PartResponse) -> str:
    name = PART_NAMES[part.region]
    lesions = _lesions_in_words("+".join(map(str, lesion.numbers)) for lesion in part.named)
    clauses = {
        Reason.NEW_LESION: f"{_what_is_new(followed, part)} ({lesions})",
        Reason.SEQUENCE_MISSING: f"this visit has no scan or outline that shows the {name} as the baseline's does",
        Reason.OPERATED: "an operation since the baseline is no response, so choose a later baseline",
        Reason.NOT_WHOLLY_IMAGED: f"the {name} is not wholly imaged at this visit or at the baseline ({lesions})",
        Reason.NOTHING_MEASURABLE: f"the baseline shows nothing measurable of the {name}, so no threshold applies",
        Reason.ALL_GONE: f"every lesion of the {name} is gone",
    }
    if part.reason in clauses:
        return clauses[part.reason]

    assert part.sums
    assert part.response
    measure = followed.criteria.measure
    total, subject = part.sums[measure], f"the targets' {MEASURE_NAMES[measure]}"
    since_nadir = f"{_changed(total.from_nadir, measure)} since the {_nadir_name(followed, total.nadir)}"
    since_baseline = f"{_changed(total.from_baseline, measure)} since the baseline"
    if part.reason is Reason.NO_THRESHOLD:
        is_new_nadir = total.from_nadir.now < total.from_nadir.before and not _is_preliminary(followed, total.nadir)
        is_one_change = is_new_nadir or total.nadir == followed.baseline
        changes = since_baseline if is_one_change else f"{since_baseline} and {since_nadir}"
        return f"in the {name}, {subject} {changes}, which reaches no threshold"

    threshold = f"where the threshold is {abs(THRESHOLD_PERCENT[measure][part.response])}%"
    if part.reason is Reason.SHRINKAGE:
        return f"in the {name}, {subject} {since_baseline}, {threshold}"
    growth = f"{subject} {since_nadir}" + (f", {threshold}" if total.from_nadir.before else "")
    if part.reason is Reason.GROWTH:
        return f"in the {name}, {growth}"
    least = f"{GROWTH_TO_JOIN_MM} \N{MULTIPLICATION SIGN} {GROWTH_TO_JOIN_MM} mm"
    joined = f"in the {name}, growth by {least} or more has made {lesions} measurable"
    return f"{joined}, and with it {growth}" if total.from_nadir.before else joined


def _nadir_name(followed: FollowUp, index: int) -> str:
    if index == followed.baseline:
        return "baseline"
    kind = "preliminary progression" if _is_preliminary(followed, index) else "nadir"
    return f"{kind} of {visit_name(followed.visits[index])}"


def _is_preliminary(followed: FollowUp, nadir: int) -> bool:
    """A scan is held against a preliminary PD, although an earlier sum was smaller."""
    return followed.assessments[nadir].response is Response.PD


def _what_is_new(followed: FollowUp, part: PartResponse) -> str:
    name = PART_NAMES[part.region]
    if not any(lesion.sizes[-1].is_measurable for lesion in part.named):
        return f"the {name} still has a new lesion that was measurable"
    if part.region is Region.WHOLE and not any(map(followed.is_target, followed.lesions(part.region))):
        return f"the baseline had no measurable {name}, and now there is one"
    return f"the {name} has a new measurable lesion"


def _changed(trend: Trend, measure: Measure) -> str:
    if measure is Measure.VOLUME:
        sizes = f"{in_millilitres(trend.before)} to {in_millilitres(trend.now)} mL"
    else:
        sizes = f"{trend.before:.0f} to {trend.now:.0f} mm²"
    if trend.percent is None:
        return f"has gone from {sizes}"
    # Rounded down, so that a change just short of a threshold does not read as that threshold.
    percent = int(round(abs(trend.percent), 4))
    if not percent:
        return f"has changed by under 1% ({sizes})"
    return f"has {'fallen' if trend.percent < 0 else 'grown'} by {percent}% ({sizes})"


def _lesions_in_words(names: Iterable[str]) -> str:
    names = list(names)
    return f"lesion{'s' * (len(names) > 1)} {', '.join(names)}"


def _unreviewed(followed: FollowUp) -> str:
    names = [visit_name(visit) for visit in followed.visits if not visit.is_reviewed]
    if len(names) == len(followed.visits):
        return "The outlines are automatic, and nobody has reviewed them."
    return f"Nobody has reviewed the automatic outline of {', '.join(names)}." if names else ""


def _growth(followed: FollowUp, index: int, growth: Growth) -> str:
    name = growth.region.display_name
    subject = f"Lesion {growth.lesion} of the {name}" if growth.lesion else f"In all, the {name}"
    since = "the baseline" if growth.since == followed.baseline else visit_name(followed.visits[growth.since])
    sentence = f"{subject} {_changed(growth.volume_ml, Measure.VOLUME)} since {since}, which is beyond repeatability."
    if not growth.was_imaged:
        sentence += " That visit's scan may miss a part of it."
    if followed.assessments[index].response is Response.PD:
        return sentence
    return f"{sentence} Judge it on the scans."


def _is_told_as_enhancing(followed: FollowUp, lesion: FollowedLesion, index: int) -> bool:
    """Tell whether a new lesion of the whole tumour is little more than a new enhancing one."""
    if lesion.region is not Region.WHOLE or Region.ENHANCING not in followed.lesion_regions:
        return False
    volumes_ml = [other.track.volumes_ml[index] for other in followed.new_lesions(index, Region.ENHANCING)]
    return lesion.track.volumes_ml[index] in volumes_ml


def _new_lesion(followed: FollowUp, lesion: FollowedLesion, index: int) -> str:
    location = followed.location_of(lesion.track.lesions[index][0].mask, index)
    where = f", {location.description}" if location else ""
    volume = in_millilitres(lesion.track.volumes_ml[index])
    is_new = lesion.sizes.sizes[followed.baseline].is_imaged
    status = "New since the baseline" if is_new else "Beyond the baseline's scan"
    name = f"lesion {lesion.track.name} of the {lesion.region.display_name}"
    return f"{status}: {name}{where}, {volume} mL, {size_in_words(lesion, index)}."


def _resection(followed: FollowUp, resection: Resection) -> str:
    return " ".join(_resection_sentences(resection, visit_name(followed.visits[resection.index])))


def _resection_sentences(resection: Resection, when: str) -> Iterator[str]:
    sizes = f"{in_millilitres(resection.residual_ml)} of {in_millilitres(resection.before_ml)} mL"
    extent = "" if resection.extent_percent is None else f"; the extent of resection is {resection.extent_percent:.0f}%"
    yield f"After surgery ({when}), the residual {resection.region.display_name} is {sizes}{extent}."
    rest = resection.non_enhancing_ml
    if rest and resection.region is not Region.WHOLE:
        sizes = f"{in_millilitres(rest.now)} of {in_millilitres(rest.before)} mL"
        yield f"The residual non-enhancing tumour, with its edema, is {sizes}."
