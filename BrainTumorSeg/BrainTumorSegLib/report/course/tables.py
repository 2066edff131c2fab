"""A follow-up's tables, for the page, the terminal and the panel alike."""

from ...core.criteria import Measure
from ...core.labels import Region
from ...follow_up.course import FollowUp
from ...follow_up.sizes import FollowedLesion
from ...measure.change import Trend
from ..blocks import Tabular
from ..wording import in_millilitres, in_per_cent
from .wording import PART_NAMES, reason, short_response, size_in_words, visit_name

_NOT_SHOWN = "not shown"


def visit_table(followed: FollowUp, *, with_reasons: bool = True) -> Tabular:
    """Give a row for each visit, with its response and the volume of each region."""
    header = ["Visit", "Outline", "Response", *["Reason"] * with_reasons]
    rows = []
    for index, visit in enumerate(followed.visits):
        row = [f"{index + 1}: {visit_name(visit)}", visit.origin, short_response(followed.assessments[index])]
        row += [reason(followed, index)] * with_reasons
        rows.append(row + [_volume(followed.volumes_ml(region)[index]) for region in followed.lesion_regions])
    return Tabular([*header, *(f"{region.capitalize()}, mL" for region in followed.lesion_regions)], rows, len(header))


def parts_table(followed: FollowUp) -> Tabular:
    """Give a row for each part of the tumour at the last visit, whether it counts for the response or not."""
    header = ["Part", "Response", "All of it, mL", "From baseline", "Targets, mL", "From baseline", "From nadir"]
    header += ["Targets, mm²", "From baseline", "From nadir"]
    last, rows = len(followed.visits) - 1, []
    for region in followed.lesion_regions:
        name = PART_NAMES[region].capitalize() + (" (whole tumour)" if region is Region.WHOLE else "")
        before, now = (followed.comparable_ml(region, last)[index] for index in (followed.baseline, last))
        change = "" if before is None or now is None or last == followed.baseline else in_per_cent(Trend(before, now))
        volume = _volume(followed.volumes_ml(region)[last])
        rows.append([name, _part_response(followed, last, region), volume, change, *_sums(followed, last, region)])
    return Tabular(header, rows, 2)


def target_table(followed: FollowUp, region: Region) -> Tabular:
    """Give a row for each visit, with one part's response and its targets by both measures."""
    header = ["Visit", "Response of this part", "All of it, mL", "mL a month"]
    header += ["Targets, mL", "From baseline", "From nadir", "Targets, mm²", "From baseline", "From nadir"]
    rows = []
    for index, volume in enumerate(followed.volumes_ml(region)):
        rate, _ = followed.growth_rate(index, region)
        row = [str(index + 1), _part_response(followed, index, region), _volume(volume)]
        rows.append([*row, "" if rate is None else f"{rate:+z.2f}", *_sums(followed, index, region)])
    return Tabular(header, rows, 2)


def lesion_table(followed: FollowUp, region: Region, *, with_diameters: bool = True) -> Tabular:
    """Give a row for each lesion of 0.1 mL or more, with its size at each visit; and one for the cavity."""
    rows = []
    for lesion in followed.lesions(region):
        largest = max(range(len(followed.visits)), key=lesion.track.volumes_ml.__getitem__)
        location = followed.location_of(lesion.track.lesions[largest][0].mask, largest)
        name = lesion.track.name + " (target)" * followed.is_target(lesion)
        sizes = [_size(lesion, index, with_diameters=with_diameters) for index in range(len(followed.visits))]
        rows.append([name, location.description if location else "", *sizes])
    cavities = [visit.cavity_ml for visit in followed.visits]
    if any(cavities):
        rows.append(["Resection cavity", "", *(f"{in_millilitres(ml)} mL" if ml else "none" for ml in cavities)])
    numbers = [f"Visit {number}" for number in range(1, len(followed.visits) + 1)]
    return Tabular(["Lesion", "Location", *numbers], rows, 2)


def _volume(volume_ml: float | None) -> str:
    return _NOT_SHOWN if volume_ml is None else in_millilitres(volume_ml)


def _part_response(followed: FollowUp, index: int, region: Region) -> str:
    if index <= followed.baseline:
        return short_response(followed.assessments[index])
    part = followed.part(index, region)
    if part is None:
        return "not counted"
    if part.response is None:
        return "none"
    assessment = followed.assessments[index]
    return f"{part.response}, decides" if part is assessment.deciding and len(assessment.parts) > 1 else part.response


def _sums(followed: FollowUp, index: int, region: Region) -> list[str]:
    """Give the targets' size and its change from the baseline and from the nadir, by volume and then by products."""
    totals, part = followed.target_sum(index, region), followed.part(index, region)
    if totals is None:
        return ["no target" if index >= followed.baseline else "", *[""] * 5]
    cells = []
    for measure, size in zip(Measure, (in_millilitres(totals[0]), f"{totals[1]:.0f}"), strict=True):
        total = part.sums[measure] if part and part.sums else None
        cells += [size, in_per_cent(total.from_baseline), in_per_cent(total.from_nadir)] if total else [size, "", ""]
    return cells


def _size(lesion: FollowedLesion, index: int, *, with_diameters: bool) -> str:
    size = lesion.sizes.sizes[index]
    if not size.volume_ml:
        return "none" if size.is_imaged else _NOT_SHOWN
    volume = f"{in_millilitres(size.volume_ml)} mL"
    if not with_diameters:
        return volume
    return f"{volume}; {size_in_words(lesion, index)}" + ("" if size.is_imaged else "; not wholly imaged")
