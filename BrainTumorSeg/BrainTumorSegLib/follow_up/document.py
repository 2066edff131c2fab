"""What a follow-up's page says, and in which order."""

from collections.abc import Iterator

from ..core.labels import Region
from ..core.sequences import in_words
from ..core.version import VERSION
from ..measure.diameters import DEFINITION
from ..report import wording as report_wording
from ..report.blocks import Block, ColourKey, Document, Facts, Heading, Paragraph, Tabular
from ..report.pictures import colour_of
from . import wording
from .course import FollowUp, Origin
from .pictures import curves, same_slice

_MOST_PICTURED = 3  # lesions beside the largest
_VISITS_IN_A_ROW = 8


def describe(followed: FollowUp) -> Document:
    identity = followed.identity
    others = [each for each in followed.lesion_regions if each is not followed.region and followed.tracks[each]]
    sections = [_first_page(followed), *(_other_region(followed, region) for region in others), _details(followed)]
    subject = ", ".join(filter(None, (identity.name, identity.patient_id)))
    return Document("Brain tumour follow-up", subject, report_wording.RESEARCH_USE, [list(each) for each in sections])


def _first_page(followed: FollowUp) -> Iterator[Block]:
    identity = followed.identity
    born = f", born {identity.birth_date}" if identity.birth_date else ""
    facts = [
        ("Patient", (identity.name or report_wording.NOT_RECORDED) + born),
        ("Patient ID", identity.patient_id or report_wording.NOT_RECORDED),
        ("Baseline", wording.visit_name(followed.visits[followed.baseline])),
        ("Compared on", in_words(followed.sequences)),
    ]
    yield Facts(facts, columns=2)
    yield from (Paragraph(warning, "warning") for warning in wording.warnings(followed))
    lead, *paragraphs = wording.conclusion(followed)
    yield Paragraph(lead, "lead")
    yield from map(Paragraph, paragraphs)
    yield Paragraph(" ".join([*wording.likeness_notes(followed), wording.NO_CATEGORY]), "small")
    yield from _region(followed, followed.region)


def _other_region(followed: FollowUp, region: Region) -> Iterator[Block]:
    yield Heading(region.display_name.capitalize())
    if region is Region.WHOLE:
        yield Paragraph(report_wording.NON_ENHANCING_ONLY, "small")
    yield from _region(followed, region)


def _region(followed: FollowUp, region: Region) -> Iterator[Block]:
    if len(followed.visits) > 1:
        yield curves(followed, region)
    yield wording.visit_table(followed, region)
    others = sorted(followed.tracks[region], key=lambda track: -max(track.volumes_ml))[1:]
    yield same_slice(followed, region)
    colours = [(each.display_name, colour_of(each)) for each in followed.regions]
    added = {own.name: own.colour for visit in followed.visits for own in visit.labels.record.user_segments}
    yield ColourKey([*colours, *added.items()])
    table = wording.lesion_table(followed, region)
    for first in range(2, len(table.header), _VISITS_IN_A_ROW) if table.rows else ():
        header, *rows = ([*row[:2], *row[first : first + _VISITS_IN_A_ROW]] for row in (table.header, *table.rows))
        yield Tabular(header, rows, 2)
    notable = [track for track in others if track.is_target or not track.lesions[followed.baseline]]
    yield from (same_slice(followed, region, track) for track in notable[:_MOST_PICTURED])


def _details(followed: FollowUp) -> Iterator[Block]:
    yield Heading("How the outlines were made")
    rows = []
    for number, visit in enumerate(followed.visits, 1):
        record = visit.labels.record.provenance
        made = f"{record.method_title}, from {in_words(record.inputs)}" if visit.origin is not Origin.REVIEWED else ""
        rows.append([str(number), visit.name, visit.origin, made or visit.reading])
    yield Tabular(["Visit", "Name", "Outline", "Source"], rows, 4)
    credits = (visit.labels.record.provenance.credit for visit in followed.visits)
    yield from (Paragraph(credit, "small") for credit in dict.fromkeys(credits) if credit)
    yield from (Paragraph(note, "small") for note in wording.visit_notes(followed))
    yield Heading("Definitions")
    texts = wording.THRESHOLDS, report_wording.LESIONS, DEFINITION, report_wording.ATLAS_ESTIMATE, wording.PICTURES
    yield from (Paragraph(text, "small") for text in (*texts, f"Measured by BrainTumorSeg {VERSION}."))
