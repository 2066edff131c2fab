"""BIDS's subjects and sessions, and the table that dates them."""

import os
import re
from pathlib import Path

from .entries import Entry
from .tables import plain_text, read_case_table

_BIDS_NAME = re.compile(r"(sub-(?:[^\W_]|\+)+)_(ses-[^_]+)", re.IGNORECASE)
_TABLE_NAME = re.compile(r"(?:sub-[^_]+_)?sessions\.(?:tsv|csv|txt)", re.IGNORECASE)
_SESSION_COLUMN = "session_id"


def subject_of(entry: Entry) -> str:
    """Give the BIDS subject of a case that is a session, and otherwise an empty text."""
    name = _BIDS_NAME.match(entry.name)
    return name[1] if name else ""


def session_row(entry: Entry) -> tuple[dict[str, str], list[dict[str, str]]]:
    """Give a case's row of its subject's sessions.tsv, and all rows of that table. Either is empty if there is none."""
    source = Path(os.path.abspath(entry.source))  # noqa: PTH100 - a link's own name counts, so it is not resolved
    name = _BIDS_NAME.match(entry.name)
    for folder in [source, *source.parents][:3]:
        if folder.name.lower().startswith("ses-"):
            return _row_in(folder.parent, folder.name)
        if name and folder.name == name[1]:
            return _row_in(folder, name[2])
    return {}, []


def _row_in(subject_folder: Path, session: str) -> tuple[dict[str, str], list[dict[str, str]]]:
    tables = [path for path in subject_folder.glob("*.*") if _TABLE_NAME.fullmatch(path.name)]
    if not tables:
        return {}, []
    table = min(tables, key=lambda path: (path.suffix.lower() != ".tsv", path.name))
    rows = read_case_table(table, _SESSION_COLUMN)
    by_label = {_label(name): row for name, row in rows.items()}
    return by_label.get(_label(session), {}), list(rows.values())


def _label(session: str) -> str:
    """Give one spelling of a session's label. A spreadsheet drops the zeros before a number."""
    return plain_text(session).casefold().removeprefix("ses-").lstrip("0")
