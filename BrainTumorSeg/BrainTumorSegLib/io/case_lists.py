"""A list of cases: what its columns mean, and the entry that each row gives. docs/cohorts.md names the columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES
from .cases import LEFT_OUT, find_case
from .entries import Cohort, Entry
from .names import sequence_named
from .tables import CASE_COLUMN, column_named, read_case_table

PATIENT, DATE, BASELINE, POST_OPERATIVE = "patient", "date", "baseline", "post_operative"
STEROID_DOSE, CLINICAL_STATUS = "steroid_dose", "clinical_status"
DISEASE, RADIOTHERAPY_END = "disease", "radiotherapy_end"
_FOLDER, _BRAIN_MASK, _TRUTH = "folder", "brain_mask", "truth"

_EXAMINATIONS = ("study", "scan", "mri", "mr", "exam", "examination", "acquisition", "acq", "imaging", "visit")
DATE_COLUMNS = (
    DATE,
    *(f"{word} date" for word in _EXAMINATIONS),
    *(f"date of {word}" for word in _EXAMINATIONS),
    "acq_time",
)
_SPELLINGS = {
    _FOLDER: (_FOLDER, "path", "directory"),
    _BRAIN_MASK: (_BRAIN_MASK,),
    _TRUTH: (_TRUTH,),
    PATIENT: (PATIENT, "patient id", "subject", "subject id", "participant", "participant id"),
    DATE: DATE_COLUMNS,
    BASELINE: (BASELINE,),
    POST_OPERATIVE: (POST_OPERATIVE, "post op"),
    STEROID_DOSE: (STEROID_DOSE, "steroid dose mg", "steroids", "steroids mg", "dexamethasone", "dexamethasone mg"),
    CLINICAL_STATUS: (CLINICAL_STATUS, "clinical"),
    DISEASE: (DISEASE,),
    RADIOTHERAPY_END: (RADIOTHERAPY_END, "end of radiotherapy", "rt end"),
}


def read_case_list(table: Path) -> Cohort:
    """Give an entry for each row of a list, in the list's order."""
    rows = read_case_table(table)
    header = list(next(iter(rows.values())))
    meanings = _meanings(table, header)

    entries = []
    for row in rows.values():
        cells = {meanings.get(column, column): cell for column, cell in row.items()}
        entries.append(_entry(cells, table))
    dates = frozenset(entry.cells.get(DATE, "") for entry in entries)
    entries = [replace(entry, listed_dates=dates) for entry in entries]

    notes = []
    if unknown := [repr(column) for column in header if column not in meanings]:
        known = ", ".join([CASE_COLUMN, *ALL_SEQUENCES, *_SPELLINGS])
        notes.append(f"Unknown columns in {table}, not used: {', '.join(unknown)}. Known are {known}.")
    if without_patient := [entry.name for entry in entries if entry.cells.get(PATIENT) == ""]:
        notes.append(f"{table} names no patient for {', '.join(without_patient)}.")
    return Cohort(entries, unused=notes)


def _meanings(table: Path, header: Collection[str]) -> dict[str, str]:
    """Give the standard name of each column that is understood."""
    meanings = {CASE_COLUMN: CASE_COLUMN}
    for meaning, spellings in _SPELLINGS.items():
        if column := column_named(header, *spellings):
            meanings[column] = meaning

    for sequence in ALL_SEQUENCES:
        columns = [column for column in header if sequence_named(column) is sequence]
        if sequence in columns:
            columns = [sequence.value]
        if len(columns) > 1:
            raise InputError(
                f"In {table}, both {columns[0]!r} and {columns[1]!r} could hold the {sequence.display_name}. "
                f"Name the right column {sequence.value!r}."
            )
        if columns:
            meanings[columns[0]] = sequence.value
    return meanings


def _entry(cells: Mapping[str, str], table: Path) -> Entry:
    name = cells[CASE_COLUMN]
    has_scan_columns = any(sequence in cells for sequence in ALL_SEQUENCES)
    folder_cell = cells.get(_FOLDER, "" if has_scan_columns else name)
    folder = table.parent / _as_path(folder_cell) if folder_cell else None

    file_columns = [column for column in (*map(str, ALL_SEQUENCES), _BRAIN_MASK, _TRUTH) if cells.get(column)]
    files = {column: _file_in(cells[column], folder, table) for column in file_columns}
    truth = files.pop(_TRUTH, None)
    if files.get(_BRAIN_MASK) == LEFT_OUT:
        del files[_BRAIN_MASK]

    source = folder or next((path.parent for path in files.values() if isinstance(path, Path)), table)
    find = partial(find_case, folder, **files)
    return Entry(name, source, find, truth if isinstance(truth, Path) else None, cells)


def _file_in(cell: str, folder: Path | None, table: Path) -> str | Path:
    """
    Give the file that a cell names, or else a series' number or "none" as text.

    Parameters
    ----------
    cell
        The cell's text.
    folder
        The case's folder, in which the file is looked for if it is not beside the list.
    table
        The list's file.
    """
    if cell.lower() == LEFT_OUT or (folder and cell.isdecimal()):
        return cell.lower()
    beside_list = table.parent / _as_path(cell)
    if folder and not beside_list.exists() and (folder / _as_path(cell)).exists():
        return folder / _as_path(cell)
    return beside_list


def _as_path(cell: str) -> Path:
    return Path(cell.replace("\\", "/"))
