"""One self-contained page with a picture of every case, the most doubtful first."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

from ..core.labels import Region
from .records import Record, Row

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


def write_contact_sheet(path: Path, rows: Sequence[Row], folder: Path) -> None:
    """The pictures are read from the records in `folder` one at a time, so that memory does not grow with them."""
    counts = ", ".join(f"{count} {status}" for status, count in sorted(Counter(row["status"] for row in rows).items()))
    with path.open("w", encoding="utf-8") as page:
        page.write(f"{_HEAD}<header><h1>Contact sheet</h1><p>Cases: {counts}. Failures come first, then cases with a ")
        page.write("doubt, then the rest, each from the lowest estimated Dice.</p></header>\n<main>\n")
        for row in sorted(rows, key=_trust):
            page.write(_card(row, Record.of(folder / str(row["labels"])) if row["labels"] else None))
        page.write("</main>\n</html>\n")


def _trust(row: Row) -> tuple[bool, bool, float]:
    return row["status"] != "failed", not row["doubts"], 1 if row["confidence"] is None else float(row["confidence"])


def _card(row: Row, record: Record | None) -> str:
    facts = [f"{region} {ml:.1f} ml" for region in Region if (ml := row[f"{region}_ml"]) is not None]
    if row["status"] == "edited":
        facts.append("edited")
    elif row["confidence"] is not None:
        facts.append(f"estimated Dice {row['confidence']:.2f}")
    texts = {"facts": " · ".join(facts), **{column: row[column] for column in ("cause", "doubts", "notes")}}
    lines = "".join(f'<p class="{kind}">{escape(str(text))}</p>' for kind, text in texts.items() if text)
    picture = f'<img alt="Three planes" src="data:image/jpeg;base64,{escape(record.picture)}">' if record else ""
    return f'<article class="{row["status"]}"><h2>{escape(str(row["case"]))}</h2>{lines}{picture}</article>\n'
