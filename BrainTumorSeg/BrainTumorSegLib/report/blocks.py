"""The parts that a document is made of, whether it becomes HTML or PDF. Every string is plain text."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from ..measure.slices import Colour


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "lead", "small", "warning"] = "plain"


@dataclass(frozen=True)
class Facts:
    """Names and their values, with so many pairs to a line."""

    entries: Sequence[tuple[str, str]]
    columns: int = 1


@dataclass(frozen=True)
class Tabular:
    """A table. Its first `text_columns` are set to the left, and the others to the right; with 0, all left."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


@dataclass(frozen=True)
class Figure:
    """As wide as the page; one that `shrinks` gives way so that its page holds all that belongs on it."""

    image: Image.Image
    caption: str
    shrinks: bool = False

    @property
    def jpeg(self) -> bytes:
        stream = io.BytesIO()
        self.image.save(stream, "JPEG", quality=90, subsampling=0)
        return stream.getvalue()


@dataclass(frozen=True)
class ColourKey:
    entries: Sequence[tuple[str, Colour]]

    @property
    def in_hex(self) -> list[tuple[str, str]]:
        return [(name, "#" + bytes(round(255 * part) for part in colour).hex()) for name, colour in self.entries]


Block = Heading | Paragraph | Facts | Tabular | Figure | ColourKey


@dataclass(frozen=True)
class Document:
    """Each section starts a page. `subject` says whose it is, and stands with `footer` on every printed page."""

    title: str
    subject: str
    footer: str
    sections: Sequence[Sequence[Block]]
