"""What the report says and in which order: a first page that stands alone, more pictures, and the details last."""

from collections.abc import Iterator, Mapping, Sequence

from ..core.provenance import ANONYMISED
from ..core.sequences import ALL_SEQUENCES
from ..core.study import Identity
from ..core.version import VERSION
from ..follow_up.pair import Comparison
from ..measure.change import LesionChange, Match, Trend
from ..measure.diameters import DEFINITION
from ..measure.measurements import Lesion, Measurements
from ..measured_visit import MeasuredVisit
from . import wording
from .blocks import Block, Document, Facts, Heading, Paragraph, Tabular
from .content import Report
from .course import tables as course_tables, wording as course_wording
from .pictures import change_figures, colour_key, head_figure, lesion_figure, main_lesions, overview_figures
from .wording import NOT_RECORDED, in_millilitres, in_per_cent, lesion_name

_ON_FIRST_PAGE = 6  # lesions
_LISTED = 8  # lesions of a region; beyond them only those that matter to RANO are listed


def describe(report: Report) -> Document:
    visit, follow_up, identity = report.visit, report.follow_up, report.visit.identity
    subject = ", ".join(str(part) for part in (identity.name, identity.patient_id, identity.date) if part)
    sections = [_first_page(report), _change(report) if follow_up else (), _pictures(visit), _details(report)]
    return Document(
        "Brain tumour measurements",
        "" if report.anonymous else subject or visit.tissues.name,
        wording.RESEARCH_USE,
        [blocks for section in sections if (blocks := list(section))],
    )


def _first_page(report: Report) -> Iterator[Block]:
    visit, found, follow_up = report.visit, report.visit.measurements, report.follow_up
    yield Facts(list(_header(report)), columns=2)
    yield from _warnings(visit, "Check this result.")
    if follow_up:
        yield from _warnings(follow_up.previous, "Check the earlier result.")
    yield Paragraph(wording.summary(found), "lead")
    if follow_up:
        followed = follow_up.followed
        yield Paragraph(" ".join([*course_wording.conclusion(followed), *follow_up.notes]))
        if warnings := course_wording.course_warnings(followed, 1):
            yield Paragraph(" ".join(warnings), "warning")
    yield _volumes(found)
    if lesions := _first_page_lesions(found):
        yield from _lesion_tables(lesions)
        yield Paragraph(_sums(found, len(lesions)), "small")
    if notes := [*visit.segmentation.notes, *(note for note in found.notes if note != visit.mismatch)]:
        yield Paragraph(" ".join(notes))
    figures = [lesion_figure(visit, lesion, shrinks=True) for lesion in main_lesions(visit)]
    if figures := figures or ([head_figure(visit)] if visit.study else []):
        yield from figures
        yield colour_key(visit, lines=bool(lesions))


def _header(report: Report) -> Iterator[tuple[str, str]]:
    visit, identity = report.visit, report.visit.identity
    scans = visit.study.scans if visit.study else {}
    if report.anonymous:
        yield "Patient", ANONYMISED
    elif identity != Identity():
        born = f", born {identity.birth_date}" if identity.birth_date else ""
        yield "Patient", (identity.name or NOT_RECORDED) + born
        yield "Patient ID", identity.patient_id or NOT_RECORDED
        yield "Study date", str(identity.date or NOT_RECORDED)
    else:
        yield "Patient", f"{NOT_RECORDED} (no DICOM)"
        yield "Labels", visit.tissues.name
    yield "Reviewed by", report.reviewer or "no reviewer recorded"
    if visit.method:
        yield (
            "Outline",
            f"automatic ({visit.method}), {'then edited' if visit.segmentation.is_edited else 'not edited'}",
        )
    else:
        yield "Outline", "origin and edits not recorded"
    if identity.series:
        yield "Series", "\n".join(_by_sequence(identity.series))
    else:
        yield "Scans", ", ".join(sequence.display_name for sequence in ALL_SEQUENCES if sequence in scans) or "none"


def _warnings(visit: MeasuredVisit, lead: str) -> Iterator[Block]:
    if visit.mismatch:
        yield Paragraph(f"{lead} {visit.mismatch}", "warning")
    if doubts := visit.segmentation.doubts:
        since = ["The labels have been edited since."] if visit.segmentation.is_edited else []
        yield Paragraph(" ".join([lead, *doubts, *since]), "warning")


def _volumes(found: Measurements) -> Tabular:
    volumes = wording.named_volumes(found)
    return Tabular(
        [name[:1].upper() + name[1:] for name, _ in volumes], [[f"{in_millilitres(ml)} mL" for _, ml in volumes]], 0
    )


def _first_page_lesions(found: Measurements) -> list[Lesion]:
    """The targets, each region's largest lesion, and other lesions of 0.1 mL as there is room."""
    lesions = found.all_lesions
    needed = [lesion for lesion in lesions if lesion.target or lesion.number == 1]
    others = sorted((each for each in lesions if each not in needed), key=lambda lesion: -lesion.volume_ml)
    needed += [lesion for lesion in others if lesion.volume_ml >= 0.1][: max(_ON_FIRST_PAGE - len(needed), 0)]
    return [lesion for lesion in lesions if lesion in needed]


def _lesion_tables(lesions: Sequence[Lesion]) -> Iterator[Block]:
    located = lesions[0].location is not None
    places = ["Location", "Deep structures", "Crosses midline", "From precentral gyrus"] if located else []
    header = ["Lesion", *places, "Volume, mL", "Diameters, mm", "Target"]
    yield Tabular(header, [_lesion_row(lesion) for lesion in lesions], 4 if located else 1)


def _lesion_row(lesion: Lesion) -> list[str]:
    row, diameters = [lesion_name(lesion, short=True)], lesion.diameters
    if location := lesion.location:
        row += [location.description, ", ".join(location.structures) or "none"]
        row += ["yes" if location.crosses_midline else "no", wording.precentral_distance(location)]
    lengths = "{:.1f}\N{NO-BREAK SPACE}\N{MULTIPLICATION SIGN}\N{NO-BREAK SPACE}{:.1f}".format(*diameters.lengths_mm)
    target = (
        "yes" if lesion.target else "no" if diameters.measurable else f"not measurable: {diameters.why_not_measurable}"
    )
    by_user = " (user's)"
    return [
        *row,
        in_millilitres(lesion.volume_ml),
        lengths + by_user * diameters.by_user,
        target + by_user * lesion.target_by_user,
    ]


def _sums(found: Measurements, listed: int) -> str:
    sums = (
        f"{region.display_name} "
        + (f"{found.sum_of_products_mm2(region):.0f} mm²" if found.targets(region) else "none measurable")
        for region in found.lesions_by_region
    )
    more = len(found.all_lesions) - listed
    sentences = [f"Sum of the targets' products: {'; '.join(sums)}."]
    sentences += [f"Smaller lesions on the last page: {more}."] if more else []
    return " ".join(sentences + ([wording.ATLAS_ESTIMATE] if found.location else []))


def _pictures(visit: MeasuredVisit) -> Iterator[Block]:
    found, shown = visit.measurements, main_lesions(visit)
    if shown:
        yield Heading("Through the whole tumour")
        yield from overview_figures(visit)
        yield colour_key(visit, lines=False)
    if others := [lesion for lesion in found.all_lesions if lesion.target and lesion not in shown]:
        yield Heading("The other targets")
        yield from (lesion_figure(visit, lesion) for lesion in others)


def _since(follow_up: Comparison) -> str:
    name = follow_up.previous.tissues.name
    return f"since {follow_up.previous.identity.date or ('the earlier visit' if name == ANONYMISED else name)}"


def _change(report: Report) -> Iterator[Block]:
    follow_up = report.follow_up
    assert follow_up is not None
    yield Heading(f"Change {_since(follow_up)}")
    yield Paragraph(follow_up.alignment.note, "small" if follow_up.alignment.sure else "warning")
    if follow_up.notes:
        yield Paragraph(" ".join(follow_up.notes))
    yield course_tables.parts_table(follow_up.followed)
    volumes = follow_up.change.volumes_ml.items()
    rows = [[region.display_name.capitalize(), *_trend_cells(trend, 2)] for region, trend in volumes]
    yield Tabular(["Region", "Before, mL", "Now, mL", "Change"], rows)
    for change in follow_up.change.lesions.values():
        yield from _matches(change) if change.matches else ()
    yield Paragraph(f"{course_wording.RULES} {course_wording.OUR_RULES}", "small")
    yield from change_figures(report)


def _matches(change: LesionChange) -> Iterator[Block]:
    matches = enumerate(change.matches)
    listed = [
        match
        for place, match in matches
        if place < _LISTED or match.is_target or any(lesion.diameters.measurable for lesion in match.now)
    ]
    rows = [_match_row(_match_title(match), match) for match in listed]
    if change.targets.before:
        rows.append(_match_row("Targets together", change.targets))
    title = f"{change.region.display_name.capitalize()}: lesion before → now"
    yield Tabular([title, "Before, mL", "Now, mL", "Change", "Before, mm²", "Now, mm²", "Change"], rows)
    yield from _unlisted(len(change.matches) - len(listed))


def _match_title(match: Match) -> str:
    before, now = (", ".join(str(each.number) for each in visit) or "none" for visit in (match.before, match.now))
    return f"{before} → {now} ({match.course}{', target' if match.is_target else ''})"


def _match_row(title: str, match: Match) -> list[str]:
    return [title, *_trend_cells(match.volume_ml, 2), *_trend_cells(match.product_mm2, 0)]


def _trend_cells(trend: Trend, decimals: int) -> list[str]:
    return [f"{trend.before:.{decimals}f}", f"{trend.now:.{decimals}f}", in_per_cent(trend)]


def _unlisted(count: int) -> Iterator[Block]:
    if count:
        yield Paragraph(f"And {count} more, too small to measure, which JSON and CSV list.", "small")


def _details(report: Report) -> Iterator[Block]:
    found = report.visit.measurements
    first = _first_page_lesions(found)
    if others := [lesion for lesion in found.all_lesions if lesion not in first]:
        listed = [lesion for lesion in others if lesion.number <= _LISTED or lesion.diameters.measurable]
        yield Heading("Smaller lesions")
        yield from _lesion_tables(listed) if listed else ()
        yield from _unlisted(len(others) - len(listed))
    yield Heading("How the labels were made")
    yield _origin(report.visit)
    if report.follow_up:
        yield Heading("How the earlier labels were made")
        yield _origin(report.follow_up.previous)
    yield Heading("Definitions")
    texts = (wording.TISSUES, wording.LESIONS, DEFINITION, wording.LOCATION, wording.PICTURES)
    yield from (Paragraph(text, "small") for text in (*texts, f"Measured by BrainTumorSeg {VERSION}."))


def _origin(visit: MeasuredVisit) -> Facts:
    given, labels, made = visit.study.names if visit.study else {}, visit.segmentation, visit.segmentation.provenance
    facts: dict[str, Sequence[object]] = {
        "Labels": [visit.tissues.name + (f", read as {labels.reading}" if labels.reading else "")],
        "Scans given": _by_sequence(given) or ["none"],
        "Method": [NOT_RECORDED],
    }
    if visit.method:
        facts |= {
            "Method": [f"{visit.method}, in BrainTumorSeg {made.program}", *filter(None, [made.credit])],
            "Segmented from": ["the scans given"]
            if given and given == made.inputs
            else _by_sequence(made.inputs) or [NOT_RECORDED],
            "Preparation": made.preparation,
            "Model": [", ".join(f"{key}: {value}" for key, value in made.model.items()) or NOT_RECORDED],
            "Estimated Dice": [] if made.confidence is None else [f"{made.confidence:.2f}, by the method itself"],
            "Edited": ["yes: the labels differ from those that the method gave" if labels.is_edited else "no"],
            "SHA-256 as made": [made.made.digest] if made.made else [],
        }
    return Facts([(name, "\n".join(map(str, lines))) for name, lines in facts.items() if lines])


def _by_sequence(names: Mapping) -> list[str]:
    return [f"{sequence.display_name}: {names[sequence]}" for sequence in ALL_SEQUENCES if sequence in names]
