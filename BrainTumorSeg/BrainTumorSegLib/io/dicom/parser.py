"""
Parsing many DICOM headers with pydicom, but each element only once.

The slices of a series share nine in ten of their elements, byte for byte. Parsing them all again would take longer than
segmenting does.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator, read_partial
from pydicom.tag import Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian

_PIXEL_DATA, _PIXEL_DATA_BYTES = 0x7FE00010, b"\xe0\x7f\x10\0"
_FIRST_ELEMENT = 132  # after the preamble and its mark
_LARGEST_SLICE, _LONGEST_HEADER = 1 << 22, 1 << 18  # in bytes
_tag = cache(Tag)


@dataclass(frozen=True)
class Header:
    """All elements before the pixels, and the offset and length of those in bytes if the file has them."""

    dataset: Dataset
    syntax: str | None
    pixel_bytes: tuple[int, int] | None


class HeaderParser:
    def __init__(self) -> None:
        self._last: dict[bool, dict[bytes, tuple[bytes, Any]]] = {False: {}, True: {}}  # by implicitness and tag
        self._values: dict[Hashable, Any] = {}

    def parse(self, path: Path) -> Header:
        """Raises whatever pydicom does for a broken file."""
        place: list[int] = []

        def at_pixels(tag: int, _: str | None, length: int) -> bool:
            if int(tag) == _PIXEL_DATA:
                place[:] = stream.tell(), length
            return int(tag) == _PIXEL_DATA

        with path.open("rb") as stream:
            with suppress(Exception):  # the reading below is the judge of damage
                if path.stat().st_size < _LARGEST_SLICE and (header := self._parse_slice(stream.read(_LONGEST_HEADER))):
                    return header
            stream.seek(0)
            dataset = read_partial(stream, at_pixels, force=True)
        return Header(dataset, dataset.file_meta.get("TransferSyntaxUID"), (place[0], place[1]) if place else None)

    def value(self, dataset: Dataset, keyword: str) -> Any:
        """As ``dataset.get(keyword)``."""
        element = dataset.get_item(_tag(keyword))
        if not isinstance(element, RawDataElement):
            return None if element is None else element.value
        key = (keyword, element.value, element.is_little_endian)
        if key not in self._values:
            self._values[key] = dataset[element.tag].value
        return self._values[key]

    def _parse_slice(self, data: bytes) -> Header | None:
        """None unless this is an ordinary little-endian file whose pixels start within `data`."""
        if data[_FIRST_ELEMENT - 4 : _FIRST_ELEMENT] != b"DICM":
            return None
        meta, position = self._elements(data, _FIRST_ELEMENT, implicit=False, group=b"\2\0")
        syntax = meta[_tag("TransferSyntaxUID")].value.rstrip(b"\0 ").decode()
        if syntax in (DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian):
            return None
        elements, position = self._elements(data, position, implicit=syntax == ImplicitVRLittleEndian)
        offset = position + (8 if syntax == ImplicitVRLittleEndian else 12)
        if offset > len(data) or _tag("BitsAllocated") not in elements:
            return None
        return Header(Dataset(elements), syntax, (offset, int.from_bytes(data[offset - 4 : offset], "little")))

    def _elements(self, data: bytes, position: int, *, implicit: bool, group: bytes = b"") -> tuple[dict, int]:
        """Those from `position` up to the pixels or the end of a group, by tag, and where they end."""
        stream, last, elements = BytesIO(data), self._last[implicit], {}
        parsed = data_element_generator(stream, implicit, True)
        while (tag := data[position : position + 4]) != _PIXEL_DATA_BYTES and tag.startswith(group):
            if tag not in last or not data.startswith(last[tag][0], position):
                stream.seek(position)
                element = next(parsed)
                if stream.tell() >= len(data):
                    raise EOFError
                last[tag] = data[position : stream.tell()], element
            encoded, element = last[tag]
            elements[element.tag] = element
            position += len(encoded)
        return elements, position
