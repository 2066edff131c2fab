"""The summary's columns, and the contact sheet: one self-contained page with a picture of every case."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import Region
from ..core.meanings import declared_by
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..io.label_files import read_label_file
from ..io.outputs import write_table
from ..measure.measurements import SUMMARY_COLUMNS, measure, summary_row
from ..measure.overlay import overlay_picture
from ..measure.scores import score
from .output_folder import CONTACT_SHEET, SUMMARY, CaseRecord, OutputFolder, Row

_SCORES = ("dice", "hd95")
_FIRST_COLUMNS = (
    *("case", "status", "cause", "labels"),
    *(f"{region}_ml" for region in Region),
    *("side", "whole_longest_mm", "whole_perpendicular_mm", "enhancing_lesions", "enhancing_sum_of_products_mm2"),
    *("confidence", "doubts", "notes", "sequences", "source", "scans"),
)
"""Programs may read these by their position, so new ones follow them."""
COLUMNS = (
    *dict.fromkeys((*_FIRST_COLUMNS, *SUMMARY_COLUMNS)),
    *("study_date", "method", "truth"),
    *(f"{region}_{name}" for name in _SCORES for region in Region),
    "form",
)

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Contact sheet</title>
<style>
body { margin: 1.5rem; font: 15px/1.4 system-ui, sans-serif; color: #e4e4e4; background: #1b1b1d }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 1rem }
article { padding: .7rem; background: black; overflow-wrap: anywhere; break-inside: avoid }
article.failed { grid-column: 1 / -1 }
h2 { margin: 0; font-size: 1rem }
p { margin: .2rem 0; white-space: pre-line }
header { margin-bottom: 1rem }
img { width: 100% }
.cause { color: #ff9185 }
.doubts { color: #ffce63 }
.notes { color: #aaa }
</style>
"""


def measurements_of(tissues: Volume, regions: tuple[Region, ...], study: Study) -> Row:
    """What the labels cannot tell is left out, never given as 0."""
    date = study.identity.date if study.identity else None
    return {**summary_row(measure(tissues, regions, study.reference)), "study_date": date.isoformat() if date else None}


def scores_of(
    tissues: Volume, regions: tuple[Region, ...], truth: Path, *, convention: str | None, region: Region | None
) -> Row:
    """Of the regions that both tell, with the truth read as by `read_label_file`. A bad truth fails no case."""
    try:
        with declared_by("--truth-labels"):
            true = read_label_file(truth, convention, region)
        scores = score(tissues, true, regions)
    except InputError as error:
        return {"truth": f"Not scored: {error}"}
    cells = {f"{each}_{name}": round(scores[each][name], 4) for each in scores for name in _SCORES}
    return {"truth": f"{truth.name}, read as {true.reading}", **cells}


def picture_of(tissues: Volume, regions: tuple[Region, ...], study: Study) -> str:
    """FLAIR shows the edema best, but on a grid of its own it may not lie where the labels do."""
    shown = {study.reference_sequence: study.reference}
    flair = study.scans.get(MriSequence.FLAIR)
    if flair and np.allclose(flair.ijk_to_ras, study.reference.ijk_to_ras, atol=1e-3):
        shown[MriSequence.FLAIR] = flair
    picture = overlay_picture({sequence.display_name: scan for sequence, scan in shown.items()}, tissues, regions)
    jpeg = io.BytesIO()
    picture.reduce(2).save(jpeg, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(jpeg.getvalue()).decode()


def write_overviews(output: OutputFolder, rows: Sequence[Row]) -> None:
    with output.writing(SUMMARY) as partial:
        write_table(partial, rows)
    with output.writing(CONTACT_SHEET) as partial:
        _write_contact_sheet(partial, rows, output.path)


def _write_contact_sheet(path: Path, rows: Sequence[Row], folder: Path) -> None:
    """The pictures are read from the records in `folder` one at a time, so that memory does not grow with them."""
    counts = ", ".join(f"{count} {status}" for status, count in sorted(Counter(row["status"] for row in rows).items()))
    with path.open("w", encoding="utf-8") as page:
        page.write(f"{_HEAD}<header><h1>Contact sheet</h1><p>Cases: {counts}. Failures come first, then cases with a ")
        page.write("doubt, then the rest, each from the lowest estimated Dice.</p></header>\n<main>\n")
        for row in sorted(rows, key=_review_order):
            page.write(_card(row, CaseRecord.of(folder / str(row["labels"])) if row["labels"] else None))
        page.write("</main>\n</html>\n")


def _review_order(row: Row) -> tuple[bool, bool, float]:
    return row["status"] != "failed", not row["doubts"], 1 if row["confidence"] is None else float(row["confidence"])


def _card(row: Row, record: CaseRecord | None) -> str:
    facts = [f"{region} {ml:.1f} mL" for region in Region if (ml := row[f"{region}_ml"]) is not None]
    if row["status"] == "edited":
        facts.append("edited")
    elif row["confidence"] is not None:
        facts.append(f"estimated Dice {row['confidence']:.2f}")
    texts = {"facts": " · ".join(facts), **{column: row[column] for column in ("cause", "doubts", "notes")}}
    lines = "".join(f'<p class="{kind}">{escape(str(text))}</p>' for kind, text in texts.items() if text)
    picture = f'<img alt="Three planes" src="data:image/jpeg;base64,{escape(record.picture)}">' if record else ""
    return f'<article class="{row["status"]}"><h2>{escape(str(row["case"]))}</h2>{lines}{picture}</article>\n'
