"""What a data set declares of a label image: in nnU-Net's dataset.json, or in a BIDS table of labels."""

import csv
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.meanings import Meaning
from ..core.provenance import Evidence
from .descriptions import description_of
from .names import image_stem
from .segment_names import meanings_of, speaks_of_tumour

_INSIDE_OUT = (Meaning.ENHANCING, Meaning.NECROSIS, Meaning.CORE, Meaning.EDEMA, Meaning.WHOLE)
_BIDS_LABELS = re.compile(r"(?:^|_)(?:dseg|probseg)$|_label-[^\W_]+.*_mask$|_desc-brain_mask$")
_BIDS_ROOT = "dataset_description.json"

LabelTable = dict[int, tuple[str, Meaning | None]]
"""By value, a label's name and its meaning, or None where the name does not tell that."""


def declared_labels(path: Path) -> tuple[LabelTable, Evidence] | None:
    """Give what the data set of a label image says of its values, and where. None if it says nothing."""
    if table := _bids_table(path):
        return _with_meanings(_read_bids_table(table)), Evidence.TABLE
    description = None
    with suppress(InputError):  # its channels may be of no use to us, and are refused where they matter
        description = description_of(path)
    if description and any(values - {0} for values in description.labels.values()):
        return _with_meanings(description.labels), Evidence.DESCRIPTION
    return None


def is_of_anatomy(path: Path) -> bool:
    """
    Tell whether BIDS declares that a label image outlines no tumour.

    Without a table, a ``dseg`` holds BIDS's standard labels, which are grey matter, white matter, fluid and so on.
    """
    stem = image_stem(path)
    if table := _bids_table(path):
        return not any(map(speaks_of_tumour, _read_bids_table(table))) and not _has_tumour_part(table)
    entities = re.findall(r"(?:^|_)(?:label|desc|seg)-([^\W_]+)", stem)
    return stem.startswith("sub-") and bool(_BIDS_LABELS.search(stem)) and not any(map(_names_tumour, entities))


def _has_tumour_part(table: Path) -> bool:
    return any(meaning and meaning.is_tumour for meaning in meanings_of(list(_read_bids_table(table))))


def _names_tumour(entity: str) -> bool:
    [meaning] = meanings_of([entity])
    return meaning is None or meaning.is_tumour or entity == "L"  # BIDS's abbreviation of a lesion


def _with_meanings(labels: Mapping[str, set[int]]) -> LabelTable:
    """nnU-Net's regions overlap, so each value takes the innermost that holds it."""
    named = {name: values for name, values in labels.items() if values - {0}}
    meanings = dict(zip(named, meanings_of(list(named)), strict=True))

    def depth(name: str) -> int:
        return _INSIDE_OUT.index(meanings[name]) if meanings[name] in _INSIDE_OUT else -1

    table: LabelTable = {}
    for name in sorted(named, key=depth):
        for value in named[name] - {0}:
            table.setdefault(value, (name, meanings[name]))
    return table


def _bids_table(path: Path) -> Path | None:
    """By BIDS's inheritance, the nearest table applies whose entities the image's name has too."""
    parts = image_stem(path).split("_")
    if parts[-1] != "dseg":
        return None
    for folder in path.absolute().parents:
        tables = [table for table in folder.glob("*dseg.tsv") if set(table.stem.split("_")) <= set(parts)]
        if tables:
            return max(tables, key=lambda table: len(table.name))
        if not re.match(r"anat$|ses-|sub-", folder.name) or (folder / _BIDS_ROOT).exists():
            break
    return None


def _read_bids_table(table: Path) -> dict[str, set[int]]:
    labels: dict[str, set[int]] = {}
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                cells = {str(column).strip().lower(): cell for column, cell in row.items()}
                labels.setdefault(cells["name"].strip(), set()).add(int(cells["index"]))
    except (OSError, KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(
            f"{table} is not a table of labels: UTF-8, with tabs and the columns index and name."
        ) from error
    return labels
