"""The report as one HTML page that needs no other file, and prints on A4."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.labels import Region
from ..core.sequences import ALL_SEQUENCES
from ..core.version import VERSION
from ..io.outputs import check_output, output_file
from ..measure.change import LesionChange, Match, Trend
from ..measure.diameters import DEFINITION
from ..measure.measurements import Lesion, Measurements
from .content import Comparison, Report, Visit
from .markup import Html, figure, joined, table, tag
from .pictures import change_pictures, visit_pictures
from .wording import LESIONS, NO_VERDICT, NOT_RECORDED, RESEARCH_USE, findings, in_per_cent

_LISTED = 8  # lesions in a table; beyond them only those that matter to RANO are listed
_LESION_TITLES = {Region.ENHANCING: "Enhancing lesions", Region.WHOLE: "Whole tumour"}
_EDITED = {None: NOT_RECORDED, False: "no", True: "yes: the labels differ from those that the method gave"}

_HEAD = Html("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
@page { size: A4; margin: 14mm 15mm 16mm;
  @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif; color: #555; } }
body { font: 9.5pt/1.35 system-ui, Arial, sans-serif; color: #1a1a1a; background: #fff; max-width: 180mm;
  margin: 0 auto; overflow-wrap: anywhere; }
@media screen { body { padding: 10mm 4mm; } }
h1 { font-size: 17pt; margin: 0; }
h2 { font-size: 12.5pt; margin: 5mm 0 2mm; border-bottom: 1.5px solid #1a1a1a; }
h3 { font-size: 10pt; margin: 3.5mm 0 1mm; }
h2, h3 { break-after: avoid; }
p, ul { margin: 1.5mm 0; }
ul { padding-left: 5mm; }
figure, table, .whole { break-inside: avoid; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 0.6mm 1.5mm; text-align: right; border-bottom: 1px solid #ccc; overflow-wrap: normal; }
th { font-size: 8.5pt; color: #444; vertical-align: bottom; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
figure { margin: 3mm 0; }
img { display: block; max-width: 100%; max-height: 90mm; margin-bottom: 1mm; }
figcaption, .small { font-size: 8.5pt; color: #444; }
dl { display: grid; grid-template-columns: 36mm 1fr; gap: 0.6mm 2mm; margin: 0; }
dt { color: #444; }
dd { margin: 0; }
.warning { border: 1.5px solid #b34700; border-left-width: 5px; padding: 1.5mm 3mm; }
</style>
""")


def write_page(report: Report, path: str | Path, *, overwrite: bool = False) -> None:
    """Write the page, whole or not at all. ``write_page(Report.of(Visit(tissues, study=study)), "report.html")``."""
    check_output(Path(path), overwrite=overwrite)
    name = report.visit.tissues.name
    page = tag("html", tag("head", _HEAD, tag("title", f"Tumour measurements: {name}")), _body(report), lang="en")
    with output_file(Path(path), overwrite=overwrite) as partial:
        partial.write_text(f"<!DOCTYPE html>\n{page}", encoding="utf-8", errors="backslashreplace")


def _body(report: Report) -> Html:
    visit, follow_up = report.visit, report.follow_up
    return tag(
        "body",
        tag("h1", "Tumour measurements"),
        tag("p", tag("b", visit.tissues.name)),
        tag("p", RESEARCH_USE, kind="small"),
        *_warnings(visit, "Check this result."),
        *(_warnings(follow_up.previous, "Check the earlier result.") if follow_up else ()),
        *_sizes(visit),
        *(figure(*picture) for picture in visit_pictures(visit)),
        *(_change(report, follow_up) if follow_up else ()),
        _origin("How the labels were made", visit),
        _origin("How the earlier labels were made", follow_up.previous) if follow_up else "",
        _together(
            tag("h2", "Definitions"),
            *(tag("p", text, kind="small") for text in (LESIONS, DEFINITION, f"Measured by BrainTumorSeg {VERSION}.")),
        ),
    )


def _warnings(visit: Visit, lead: str) -> Iterator[Html]:
    if visit.provenance and visit.provenance.doubts:
        since = " The labels have been edited since." if visit.edited else ""
        yield tag("p", tag("b", lead), " ".join(map(str, visit.provenance.doubts)), since, kind="warning")


def _sizes(visit: Visit) -> Iterator[Html]:
    found = visit.measurements
    yield tag("h2", "Sizes")
    titles = [region.display_name.capitalize() for region in found.volumes_ml]
    yield table(["Side", *titles], [[found.side or "not told", *(f"{ml:.2f} ml" for ml in found.volumes_ml.values())]])
    yield from (tag("p", note, kind="small") for note in found.notes)
    for region in found.lesions_by_region:
        yield _together(tag("h3", _LESION_TITLES[region]), *_lesions(found, region))


def _lesions(found: Measurements, region: Region) -> Iterator[Html]:
    lesions, targets = found.lesions_by_region[region], found.targets(region)
    if not lesions:
        yield tag("p", "None.")
        return
    listed = [lesion for lesion in lesions if lesion.number <= _LISTED or lesion.diameters.measurable]
    header = ["Lesion", "Side", "Volume, ml", "Longest, mm", "Perpendicular, mm", "Product, mm²", "Measurable"]
    yield table(header, (_lesion_row(lesion, lesion in targets) for lesion in listed))
    yield from _unlisted(len(lesions) - len(listed))
    total = f"{found.sum_of_products_mm2(region):.0f} mm²" if targets else "no lesion is measurable"
    yield tag("p", "Sum of the targets' products: ", tag("b", total))


def _lesion_row(lesion: Lesion, is_target: bool) -> list[object]:
    diameters = lesion.diameters
    return [
        lesion.number,
        lesion.side or "not told",
        f"{lesion.volume_ml:.2f}",
        *(f"{length:.1f}" for length in diameters.lengths_mm),
        f"{diameters.product_mm2:.0f}",
        "yes, target" if is_target else "yes" if diameters.measurable else "no",
    ]


def _unlisted(count: int) -> Iterator[Html]:
    if count:
        yield tag("p", f"And {count} more, too small to measure, which JSON and CSV list.", kind="small")


def _change(report: Report, follow_up: Comparison) -> Iterator[Html]:
    volumes = follow_up.change.volumes_ml.items()
    yield _together(
        tag("h2", f"Change since {follow_up.previous.tissues.name}"),
        tag("p", follow_up.alignment.note, kind="small" if follow_up.alignment.sure else "warning"),
        table(
            ["Region", "Before, ml", "Now, ml", "Change"],
            ([region.display_name.capitalize(), *_trend_cells(trend, 2)] for region, trend in volumes),
        ),
    )
    for region, change in follow_up.change.lesions.items():
        if change.matches:
            yield _together(tag("h3", _LESION_TITLES[region]), *_matches(change))
    yield tag("p", NO_VERDICT, kind="small")
    yield from (figure(*picture) for picture in change_pictures(report, follow_up))


def _matches(change: LesionChange) -> Iterator[Html]:
    matches = enumerate(change.matches)
    listed = [match for place, match in matches if place < _LISTED or match.is_target or match.newly_measurable]
    rows = [_match_row(_match_title(match), match) for match in listed]
    if change.targets.before:
        rows.append([tag("b", cell) for cell in _match_row("Targets together", change.targets)])
    header = ["Lesion before → now", "Before, ml", "Now, ml", "Change", "Before, mm²", "Now, mm²", "Change"]
    yield table(header, rows)
    yield from _unlisted(len(change.matches) - len(listed))
    yield tag("ul", *(tag("li", sentence) for sentence in findings(change)))


def _match_title(match: Match) -> str:
    before, now = (", ".join(str(each.number) for each in visit) or "none" for visit in (match.before, match.now))
    return f"{before} → {now} ({match.course}{', target' if match.is_target else ''})"


def _match_row(title: str, match: Match) -> Sequence[object]:
    return [title, *_trend_cells(match.volume_ml, 2), *_trend_cells(match.product_mm2, 0)]


def _trend_cells(trend: Trend, decimals: int) -> list[str]:
    return [f"{trend.before:.{decimals}f}", f"{trend.now:.{decimals}f}", in_per_cent(trend)]


def _origin(title: str, visit: Visit) -> Html:
    given = {str(sequence): scan.name for sequence, scan in visit.study.scans.items()} if visit.study else {}
    facts: dict[str, Sequence[object]] = {
        "Labels": [visit.tissues.name + (f", read as {visit.reading}" if visit.reading else "")],
        "Scans given": _scan_names(given) or ["none"],
    }
    facts |= {key: [NOT_RECORDED] for key in ("Segmented from", "Preparation", "Method", "Model")}
    if made := visit.provenance:
        facts |= {
            "Segmented from": ["scans of the same names"]
            if given and given == made.inputs
            else _scan_names(made.inputs) or [NOT_RECORDED],
            "Preparation": made.preparation or ["nothing to report"],
            "Method": [f"{made.method}, in BrainTumorSeg {made.program}"],
            "Model": [", ".join(f"{key}: {value}" for key, value in made.model.items()) or NOT_RECORDED],
            "Notes": made.notes,
            "Estimated Dice": [] if made.confidence is None else [f"{made.confidence:.2f}, by the method itself"],
        }
    facts["Doubts"] = [NOT_RECORDED if made is None else "see the top of the report" if made.doubts else "none raised"]
    facts["Edited"] = [_EDITED[visit.edited]]
    entries = (
        joined([tag("dt", key), tag("dd", *(tag("div", line) for line in lines))])
        for key, lines in facts.items()
        if lines
    )
    return _together(tag("h2", title), tag("dl", *entries))


def _scan_names(names: dict[str, str]) -> list[str]:
    return [f"{sequence.display_name}: {names[sequence]}" for sequence in ALL_SEQUENCES if sequence in names]


def _together(*parts: Html) -> Html:
    """Printed on one page, if it fits."""
    return tag("div", *parts, kind="whole")
