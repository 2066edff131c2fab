"""A cohort from a table with a row for each case."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..io.cases import LEFT_OUT, find_case
from ..io.names import sequence_named
from ..io.tables import CASE_COLUMN, read_case_table
from .entry import Entry

_FOLDER_COLUMNS = ("folder", "path", "directory")
_MASK_COLUMNS = ("brain_mask", "brain mask", "brain-mask")


def listed_cases(table: Path) -> list[Entry]:
    rows = read_case_table(table)
    header = next(iter(rows.values())).keys()
    scans = _scan_columns(table, header)
    folder = next((column for column in _FOLDER_COLUMNS if column in header), None if scans else CASE_COLUMN)
    return [_entry(name, row, folder, scans, table) for name, row in rows.items()]


def _scan_columns(table: Path, header: Collection[str]) -> dict[MriSequence, str]:
    columns = {}
    for sequence in ALL_SEQUENCES:
        found = [sequence.value] if sequence in header else [one for one in header if sequence_named(one) is sequence]
        if len(found) > 1:
            raise InputError(
                f"In {table}, both {found[0]!r} and {found[1]!r} could hold the {sequence.display_name}. "
                f"Name the right column {sequence.value!r}."
            )
        if found:
            columns[sequence] = found[0]
    return columns


def _entry(
    name: str, row: Mapping[str, str], folder_column: str | None, columns: Mapping[MriSequence, str], table: Path
) -> Entry:
    def place(cell: str) -> Path:
        return table.parent / Path(cell.replace("\\", "/"))

    def scan(cell: str) -> str | Path:
        if cell.lower() == LEFT_OUT or (folder and cell.isdecimal()):
            return cell.lower()
        return folder / cell if folder and not place(cell).exists() and (folder / cell).exists() else place(cell)

    folder = place(row[folder_column]) if folder_column and row[folder_column] else None
    scans = {sequence.value: scan(row[column]) for sequence, column in columns.items() if row[column]}
    source = folder or next((path.parent for path in scans.values() if isinstance(path, Path)), table)
    mask = next((scan(row[column]) for column in _MASK_COLUMNS if row.get(column)), None)
    return Entry(name, source, partial(find_case, folder, **scans, brain_mask=None if mask == LEFT_OUT else mask))
