"""Tables of cases, as spreadsheets save and open them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..core.errors import InputError

CASE_COLUMN = "case"

_DELIMITERS = "\t,;"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TEXT_MARK = "'"


def read_case_table(path: Path, key_column: str = CASE_COLUMN) -> dict[str, dict[str, str]]:
    """Give each row by its cell in the key column. Column names are made lower-case, and cells are trimmed."""
    columns, rows = _header_and_rows(path, key_column)
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}.")
    table = {}
    for line, cells in rows:
        if any(cells[len(columns) :]):
            raise InputError(f"Line {line} of {path} has more cells than the header has columns.")
        row = {column: cell for column, cell in zip(columns, cells + [""] * len(columns), strict=False) if column}
        name = row[key_column]
        if not name:
            raise InputError(f"Line {line} of {path} names no {key_column}.")
        if name in table:
            raise InputError(f"Line {line} of {path} repeats the {key_column} {name}.")
        table[name] = row
    if not table:
        raise InputError(f"{path} lists no {key_column}.")
    return table


def column_named(columns: Iterable[str], *names: str) -> str | None:
    """Find the column with the first of these names. Spaces, punctuation and a remark in brackets do not count."""
    by_letters = {_letters(column): column for column in reversed(list(columns))}
    for name in map(_letters, names):
        if name in by_letters:
            return by_letters[name]
    return None


def plain_text(cell: str) -> str:
    """One spelling of text that looks the same: macOS stores accents apart, and pasting brings no-break spaces."""
    return unicodedata.normalize("NFKC", cell)


def table_text(rows: Sequence[Mapping[str, object]]) -> str:
    """Give CSV with every column that any row has. Text that a spreadsheet would run gets a leading apostrophe."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_marked, columns))
    writer.writerows([_marked(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _header_and_rows(path: Path, key_column: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row with the key column; titles may stand above it."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # which knows the byte-order marks of UTF-8 and UTF-16
        headers = {delimiter: _header(_rows(text, delimiter, strict=False), key_column) for delimiter in _DELIMITERS}
        delimiter = max(headers, key=lambda delimiter: len(headers[delimiter]))
        if not headers[delimiter]:
            raise InputError(f"{path} has no column named {key_column!r} between tabs, commas or semicolons.")
        rows = _rows(text, delimiter, strict=True)  # or an open quote would swallow the rows below it
        return _header(rows, key_column), list(rows)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not a table in UTF-8 text. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise InputError(f"{path} has a misplaced quotation mark: {error}.") from error


def _header(rows: Iterator[tuple[int, list[str]]], key_column: str) -> list[str]:
    for _, cells in rows:
        columns = [plain_text(cell).lower() for cell in cells]
        if spelling := column_named(columns, key_column):
            return [key_column if column == spelling else column for column in columns]
    return []


def _letters(column: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", column)


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    for row in reader:
        if any(cells := [_unmarked(cell.strip()) for cell in row]):
            yield reader.line_num, cells


def _marked(cell: object) -> object:
    return _TEXT_MARK + cell if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _unmarked(cell: str) -> str:
    return cell[1:] if cell.startswith(_TEXT_MARK) and cell[1:].startswith(_FORMULA_STARTS) else cell
