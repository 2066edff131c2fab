"""Segmenting a cohort into an output folder."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..io.tables import write_table
from .case_work import CaseWork, Outcome, cause_of
from .contact_sheet import write_contact_sheet
from .description import MEASUREMENTS
from .entry import Entry
from .output_folder import CONTACT_SHEET, SUMMARY, OutputFolder, folded, printable
from .pool import Pool
from .records import Record, Row, file_digest

_COLUMNS = (
    "case",
    "status",
    "cause",
    "labels",
    *MEASUREMENTS,
    "confidence",
    "doubts",
    "notes",
    "sequences",
    "source",
    "scans",
)


@dataclass(frozen=True)
class Finished:
    """`row` is the case's in the summary. It is the same whether this run or an earlier one did the work."""

    position: int
    row: Row
    was_done_before: bool = False


def segment_cases(entries: Sequence[Entry], work: CaseWork, pool: Pool) -> Generator[Finished, None, None]:
    """Yields every case once, as it ends."""
    output = work.output
    files = [folded(output.labels_of(entry.name)) for entry in entries]
    sharing = Counter(files)
    for position, entry in enumerate(entries):
        if sharing[files[position]] > 1:
            cause = f"Another case would also be written to {output.labels_of(entry.name).name}. Rename one of them."
            yield Finished(position, _row(entry, {"status": "failed", "cause": cause}))
    positions = [position for position, file in enumerate(files) if sharing[file] == 1]
    with closing(pool(work, [entries[position] for position in positions])) as outcomes:
        for number, returned in outcomes:
            entry = entries[positions[number]]
            outcome = Outcome(failure=cause_of(returned)) if isinstance(returned, Exception) else returned
            cells = _settle(output, output.labels_of(entry.name), outcome)
            yield Finished(positions[number], _row(entry, cells), outcome == Outcome())


def write_overviews(output: OutputFolder, rows: Sequence[Row]) -> None:
    with output.writing(SUMMARY) as partial:
        write_table(partial, rows)
    with output.writing(CONTACT_SHEET) as partial:
        write_contact_sheet(partial, rows, output.path)


def _settle(output: OutputFolder, labels: Path, outcome: Outcome) -> Row:
    """Put a worker's files in place, and give the case's cells."""
    # Looked at again, since the user may have saved an edit while the worker was busy.
    if outcome.outdated and outcome.outdated == file_digest(labels):
        output.discard(labels)
    if outcome.failure:
        return {"status": "failed", "cause": outcome.failure}
    if outcome.staged:
        if (outcome.staged / labels.name).exists() and os.path.lexists(labels):
            return {"status": "failed", "cause": f"{labels.name} was changed while the batch ran. It is kept."}
        output.accept(outcome.staged, labels)
    record = Record.of(labels)
    assert record
    status = "done" if record.described == record.written else "edited"
    return {"status": status, "labels": labels.name, **record.measurements, **record.making}


def _row(entry: Entry, cells: Row) -> Row:
    row: Row = {**dict.fromkeys(_COLUMNS), "case": entry.name, "source": str(entry.source), **cells}
    return {column: printable(cell) if isinstance(cell, str) else cell for column, cell in row.items()}
