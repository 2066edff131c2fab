"""What a follow-up's page says, and in which order."""

from collections.abc import Iterator

from ...core.labels import Region
from ...core.sequences import in_words
from ...core.version import VERSION
from ...follow_up.course import FollowUp
from ...follow_up.sizes import FollowedLesion
from ...measure.diameters import DEFINITION
from .. import wording as report_wording
from ..blocks import Block, ColourKey, Document, Facts, Heading, Paragraph, Tabular
from ..panels import LINE_COLOUR
from ..pictures import colour_of
from . import tables, wording
from .pictures import Slices, side_by_side, target_charts, volume_charts

_MOST_PICTURED = 3  # lesions of a region, beside those that a response rests on
_VISITS_IN_A_ROW = 4


def describe(followed: FollowUp) -> Document:
    identity, slices = followed.identity, Slices(followed)
    sections = [_first_page(followed, slices)]
    sections += [_part(followed, region, slices) for region in followed.lesion_regions if followed.lesions(region)]
    sections += [_subtractions(followed, slices), _details(followed)]
    subject = ", ".join(filter(None, (identity.name, identity.patient_id)))
    pages = [blocks for section in sections if (blocks := list(section))]
    return Document("Brain tumour follow-up", subject, report_wording.RESEARCH_USE, pages)


def _first_page(followed: FollowUp, slices: Slices) -> Iterator[Block]:
    yield Facts(list(_header(followed)), columns=2)
    lead, *paragraphs = wording.conclusion(followed)
    yield Paragraph(lead, "lead")
    yield from map(Paragraph, paragraphs)
    if count := len(followed.visits[-1].candidates):
        yield Paragraph(f"Candidate lesions at this visit, which are pictured but count in no size: {count}.")
    yield from (Paragraph(warning, "warning") for warning in wording.warnings(followed))
    yield tables.parts_table(followed)
    if len(followed.visits) > 1:
        yield side_by_side(volume_charts(followed))
    yield tables.visit_table(followed)
    if lesion := _deciding_lesion(followed):
        yield slices.lesion(lesion)
    if notes := wording.likeness_notes(followed):
        yield Paragraph(" ".join(notes), "small")


def _header(followed: FollowUp) -> Iterator[tuple[str, str]]:
    identity, criteria = followed.identity, followed.criteria
    born = f", born {identity.birth_date}" if identity.birth_date else ""
    yield "Patient", (identity.name or report_wording.NOT_RECORDED) + born
    yield "Patient ID", identity.patient_id or report_wording.NOT_RECORDED
    yield "Baseline", f"{wording.visit_name(followed.visits[followed.baseline])}, {wording.baseline_kind(followed)}"
    yield "Compared on", in_words(followed.sequences)
    yield "Assessed as", f"{criteria.disease} disease, by {wording.MEASURE_NAMES[criteria.measure]}"
    day = followed.radiotherapy_end_day
    yield "Radiotherapy", "no end given" if day is None else f"ended {criteria.radiotherapy_end or f'on day {day}'}"


def _part(followed: FollowUp, region: Region, slices: Slices) -> Iterator[Block]:
    yield Heading(wording.PART_NAMES[region].capitalize() + (", as the whole tumour" if region is Region.WHOLE else ""))
    yield tables.target_table(followed, region)
    if len(followed.visits) > 1 and (charts := target_charts(followed, region)):
        yield side_by_side(
            charts, "Thresholds of the deciding measure: progression in orange, partial response in grey."
        )
    table = tables.lesion_table(followed, region)
    for first in range(2, len(table.header), _VISITS_IN_A_ROW):
        header, *rows = ([*row[:2], *row[first : first + _VISITS_IN_A_ROW]] for row in (table.header, *table.rows))
        yield Tabular(header, rows, 0)
    yield from map(slices.lesion, _pictured(followed, region))
    colours = [(each.display_name, colour_of(each)) for each in followed.regions]
    added = {own.name: own.colour for visit in followed.visits for own in visit.labels.record.user_segments}
    yield ColourKey([*colours, *added.items(), ("diameters", tuple(part / 255 for part in LINE_COLOUR))])


def _deciding_lesion(followed: FollowUp) -> FollowedLesion | None:
    """Give the lesion that the last response is about, or else the largest target."""
    deciding = followed.assessments[-1].deciding
    lesions = _pictured(followed, deciding.region if deciding and deciding.summed + deciding.named else followed.region)
    named = {lesion.numbers for lesion in deciding.named} if deciding else set()
    return max(lesions, key=lambda lesion: lesion.track.numbers in named, default=None)


def _pictured(followed: FollowUp, region: Region) -> list[FollowedLesion]:
    """Give every lesion that a response rests on; then the largest, and the largest that have come or gone."""
    parts = filter(None, (followed.part(index, region) for index in range(len(followed.visits))))
    numbers = {number for part in parts for lesion in (*part.summed, *part.named) for number in lesion.numbers}
    lesions = sorted(followed.lesions(region), key=lambda lesion: -max(lesion.track.volumes_ml))
    needed = [lesion for lesion in lesions if followed.is_target(lesion) or numbers & set(lesion.track.numbers)]
    others = [lesion for lesion in lesions if lesion is lesions[0] or not all(lesion.track.lesions)]
    return needed + [lesion for lesion in others if lesion not in needed][:_MOST_PICTURED]


def _subtractions(followed: FollowUp, slices: Slices) -> Iterator[Block]:
    """Show the last visit less the baseline, or less the visit before if it is the baseline itself."""
    last = len(followed.visits) - 1
    before = min(followed.baseline, last - 1)
    figures = [slices.subtraction(before, last, region) for region in followed.lesion_regions if last]
    if any(figures):
        yield Heading("Subtraction")
        yield from filter(None, figures)
    candidates = [(index, candidate) for index, visit in enumerate(followed.visits) for candidate in visit.candidates]
    if candidates:
        yield Heading("Candidate lesions")
        yield from (slices.candidate(*pair) for pair in sorted(candidates, key=lambda pair: -pair[0]))


def _details(followed: FollowUp) -> Iterator[Block]:
    yield Heading("How the outlines were made")
    rows = []
    for number, visit in enumerate(followed.visits, 1):
        record = visit.labels.record.provenance
        made = "" if visit.is_reviewed else f"{record.method_title}, from {in_words(record.inputs)}"
        rows.append([str(number), visit.name, visit.origin, made or visit.reading])
    yield Tabular(["Visit", "Name", "Outline", "Source"], rows, 4)
    credits = (visit.labels.record.provenance.credit for visit in followed.visits)
    yield from (Paragraph(credit, "small") for credit in dict.fromkeys(credits) if credit)
    yield from (Paragraph(note, "small") for note in wording.visit_notes(followed))
    yield Heading("Definitions")
    texts = wording.RULES, wording.OUR_RULES, DEFINITION, report_wording.ATLAS_ESTIMATE, wording.PICTURES
    yield from (Paragraph(text, "small") for text in (*texts, f"Measured by BrainTumorSeg {VERSION}."))
