"""A document as one HTML file that needs no other, and prints on A4."""

import base64
from collections.abc import Iterable
from html import escape

from .blocks import Block, ColourKey, Document, Facts, Figure, Heading, Paragraph, Tabular

_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
@page { size: A4; margin: 12mm 15mm 15mm;
  @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif; color: #555; } }
body { font: 9pt/1.3 Arial, Helvetica, sans-serif; color: #1a1a1a; background: #fff; max-width: 180mm;
  margin: 0 auto; overflow-wrap: anywhere; }
@media screen { body { padding: 10mm 4mm; zoom: 1.3; } section + section { margin-top: 12mm; }
  .subject { display: none; } }
@media print { section + section { break-before: page; } .shrinks img { max-height: 50mm; width: auto; } }
h1 { font-size: 16pt; margin: 0; }
h2 { font-size: 12pt; margin: 4mm 0 2mm; border-bottom: 1px solid; break-after: avoid; }
p { margin: 1.5mm 0; }
figure, tr { break-inside: avoid; }
table { border-collapse: collapse; width: 100%; margin: 2.5mm 0 1.5mm; font-variant-numeric: tabular-nums; }
th, td { padding: 0.7mm 1.2mm; text-align: right; border-bottom: 1px solid #ccc; overflow-wrap: break-word; }
th { font-size: 8pt; font-weight: normal; color: #444; vertical-align: bottom; }
td { vertical-align: top; }
.text { text-align: left; }
figure { margin: 2mm 0; }
img { display: block; width: 100%; margin-top: 0.7mm; }
dl { display: grid; gap: 0.7mm 3mm; margin: 2mm 0; }
dt { color: #555; }
dd { margin: 0; white-space: pre-line; }
.small, .subject { font-size: 8pt; color: #444; }
.lead { font-size: 11pt; font-weight: bold; border-top: 1px solid; padding-top: 2mm; }
.warning { border: 1px solid #b34700; border-left-width: 5px; padding: 1.2mm 3mm; }
.key span { display: inline-block; width: 5mm; margin: 0 1.5mm 0.6mm 0; border-top: 3px solid; }
.key bdi { margin-right: 5mm; }
</style>
"""


class _Markup(str):
    """HTML that is safe to put on a page as it is. Every other string is escaped."""


def as_html(document: Document) -> bytes:
    first, *others = (_joined(map(_block, section)) for section in document.sections)
    subject = _tag("p", document.subject, kind="subject")
    body = _tag(
        "body",
        _tag("section", _tag("h1", document.title), _tag("p", document.footer, kind="small"), first),
        *(_tag("section", subject, section) for section in others),
    )
    title = _tag("title", ": ".join(filter(None, (document.title, document.subject))))
    page = _tag("html", _tag("head", _Markup(_HEAD), title), body, lang="en")
    return f"<!DOCTYPE html>\n{page}".encode(errors="backslashreplace")


def _block(block: Block) -> _Markup:
    match block:
        case Heading(text):
            return _tag("h2", text)
        case Paragraph(text, style):
            return _tag("p", text, kind=style)
        case Facts(entries, columns):
            parts = (_joined([_tag("dt", name), _tag("dd", _tag("bdi", value))]) for name, value in entries)
            return _tag("dl", *parts, style=f"grid-template-columns: repeat({columns}, max-content 1fr)")
        case Tabular(header, rows, text_columns):
            body = (_row("td", cells, text_columns) for cells in rows)
            return _tag("table", _tag("thead", _row("th", header, text_columns)), _tag("tbody", *body))
        case Figure(_, caption, shrinks):
            source = f"data:image/jpeg;base64,{base64.b64encode(block.jpeg).decode()}"
            image = _Markup(f'<img src="{source}" alt="{escape(caption)}">')
            return _tag("figure", _tag("figcaption", caption), image, kind="shrinks" if shrinks else "")
        case ColourKey():
            parts = (_joined([_tag("span", style=f"color: {code}"), _tag("bdi", name)]) for name, code in block.in_hex)
            return _tag("p", *parts, kind="key small")


def _row(name: str, cells: Iterable[str], text_columns: int) -> _Markup:
    return _tag(
        "tr",
        *(
            _tag(name, cell, kind="text" if at < text_columns or not text_columns else "")
            for at, cell in enumerate(cells)
        ),
    )


def _tag(name: str, *children: str, **attributes: str) -> _Markup:
    """An element; the attribute `kind` is its class."""
    marked = "".join(
        f' {"class" if key == "kind" else key}="{escape(text)}"' for key, text in attributes.items() if text
    )
    return _Markup(f"<{name}{marked}>{_joined(children)}</{name}>" + "\n" * (name not in ("bdi", "span")))


def _joined(parts: Iterable[str]) -> _Markup:
    return _Markup("".join(part if isinstance(part, _Markup) else escape(part) for part in parts))
