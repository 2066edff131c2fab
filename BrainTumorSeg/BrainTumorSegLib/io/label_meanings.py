"""Turning numbered labels or named segments into a `Segmentation`. Files and Slicer's nodes follow the same rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import (
    ALL_REGIONS,
    CAVITY_LABEL,
    FIRST_USER_VALUE,
    NOT_TUMOUR,
    OUTERMOST_TISSUE,
    Convention,
    Region,
    Tissue,
)
from ..core.meanings import Declaration, Meaning, UndeclaredLabelsError, parse_declaration
from ..core.provenance import Evidence, Provenance, Reading
from ..core.segmentation import CAVITY, IGNORED, Segmentation, UserSegment
from ..core.volume import Volume
from .label_conventions import (
    OUR_NOTES,
    has_a_challenges_name,
    infer_convention,
    own_convention,
    recorded_convention,
    regions_after_editing,
)
from .label_numbering import NOTES_PREFIX
from .label_tables import LabelTable, declared_labels, is_of_anatomy
from .provenance import Record
from .segment_names import NUMBERED_NAME, meanings_of

_ROUNDING = 0.01  # scaled integers come back from a file slightly off
_MOST_LABELS = 64  # each takes a pass over the image; an image with more is an atlas or a scan
_MEANINGS = {Tissue.EDEMA: Meaning.EDEMA, Tissue.NECROSIS: Meaning.NECROSIS, Tissue.ENHANCING: Meaning.ENHANCING}
_OUTSIDE_IN = (Tissue.EDEMA, Tissue.NECROSIS, Tissue.ENHANCING, NOT_TUMOUR)


@dataclass(frozen=True)
class Known:
    """
    All that is known of some labels beside their voxels.

    Attributes
    ----------
    path
        Their file, or their node's name.
    declaration, region
        What the user says that they mean, and what they outline if they are a mask.
    record, notes
        Our provenance record and our note in the header, if they are ours.
    any_value
        Whether any lone value makes a mask. If not, a lone 2, 3 or 4 is that label.
    after_surgery
        Whether the user has said so.
    """

    path: Path
    declaration: Declaration | None = None
    region: Region | None = None
    record: Record | None = None
    notes: str = ""
    any_value: bool = True
    after_surgery: bool = False

    @property
    def is_ours(self) -> bool:
        return self.record is not None or OUR_NOTES.match(self.notes) is not None


def from_numbers(volume: Volume, known: Known) -> Segmentation:
    """Read a label image: as the user declares, else as its header or its data set does, else by what alone fits."""
    mask = _as_mask(volume, known)
    if mask:
        return mask

    box = boxes.occupied(volume.array)
    labels = _whole_numbers(volume.array[box], known.path)
    values = set(np.unique(labels[labels != 0]).tolist())

    declared = _declared_table(known, values)
    if declared:
        table, evidence = declared
        unnamed: LabelTable = dict.fromkeys(values, ("", None))
        return _by_table(volume, unnamed | table, evidence, known.path)

    if not known.is_ours and max(values, default=0) >= FIRST_USER_VALUE:
        hint = " If it is a mask, say of what with --region." if len(values) == 1 else ""
        cause = f"{known.path} holds the value {max(values)}, but tumour labels run from 0 to 4.{hint}"
        raise UndeclaredLabelsError(cause, _unknown_meanings(values))
    return _by_convention(volume, box, labels, known)


def from_segments(
    grid: Volume, segments: Sequence[UserSegment], known: Known, stored: Sequence[Meaning | None] | None = None
) -> Segmentation:
    """
    Read named segments, which may overlap: as the user declares, else as their file does, else by their names.

    Parameters
    ----------
    grid
        A volume of the shape and in the place of the one that the segments lie on.
    stored
        Each segment's meaning, if their file has more to tell than the names.
    """
    names = [segment.name for segment in segments]
    if not names:
        raise InputError(f"{known.path} holds no segment.")
    if isinstance(known.declaration, Mapping):
        return _assembled(grid, segments, _declared(names, known.declaration, known.path), Evidence.OPTION)

    meanings = list(stored or meanings_of(names))
    if len(names) == 1 and NUMBERED_NAME.fullmatch(names[0]):  # a mask that nobody has named
        meanings = [Meaning.WHOLE]
    _check_named(names, meanings, known.path)
    labels = _assembled(grid, segments, [meaning or Meaning.OTHER for meaning in meanings], Evidence.SEGMENT_NAMES)

    if known.record:  # a model may outline fewer regions than its segments' names tell
        recorded = regions_after_editing(known.record.regions, labels.tissues.array)
        return replace(
            labels, regions=tuple(region for region in recorded if region in labels.regions) or labels.regions
        )

    is_mask = labels.regions == ALL_REGIONS[:1] or (known.region and labels.regions == (known.region,))
    if is_mask and (mask := _as_mask(labels.tissues, replace(known, declaration=None, any_value=True))):
        reading = Reading(
            Evidence.REGION, meanings=labels.provenance.reading.meanings if labels.provenance.reading else ()
        )
        return replace(mask, provenance=Provenance(reading=reading), user_segments=labels.user_segments)
    return labels


def painted(segments: Sequence[UserSegment], meanings: Sequence[Meaning], shape: boxes.Shape) -> np.ndarray:
    """Give the output labels and `NOT_TUMOUR`, as strokes hold them. Where segments overlap, the inner one counts."""
    values = np.zeros(shape, np.uint8)
    for value in _OUTSIDE_IN:
        for segment, meaning in zip(segments, meanings, strict=True):
            if meaning.stroke_value == value:
                values[segment.box][segment.voxels] = value
    return values


def _declared_table(known: Known, values: set[int]) -> tuple[LabelTable, Evidence] | None:
    """Give each value's meaning, and who says so: the user, our own header, or the data set. None if nobody does."""
    if isinstance(known.declaration, Mapping):
        return _table_of(known.declaration), Evidence.OPTION
    if known.declaration is not None:
        return None

    numbering = _own_numbering(known)
    if numbering:
        return _table_of(numbering), Evidence.HEADER
    if known.is_ours:
        return None

    if is_of_anatomy(known.path):
        cause = f"{known.path} holds no tumour labels, by its BIDS name or its table of labels."
        raise UndeclaredLabelsError(cause, _unknown_meanings(values))
    return declared_labels(known.path)


def _table_of(numbering: Mapping[str, Meaning]) -> LabelTable:
    numbers = {int(label): meaning for label, meaning in numbering.items() if label.isdecimal()}
    return {value: (f"label {value}", meaning) for value, meaning in numbers.items() if value}


def _unknown_meanings(values: set[int]) -> dict[str, Meaning | None]:
    return dict.fromkeys(map(str, sorted(values)[:_MOST_LABELS]))


def _own_numbering(known: Known) -> Mapping[str, Meaning]:
    """Give the numbers that the user chose for one of our files, if they did."""
    is_noted = known.notes.startswith(NOTES_PREFIX)
    text = known.notes.removeprefix(NOTES_PREFIX) if is_noted else known.record and known.record.numbering
    numbering = parse_declaration(text or None)
    return numbering if isinstance(numbering, Mapping) else {}


def _assembled(
    grid: Volume, segments: Sequence[UserSegment], meanings: Sequence[Meaning], evidence: Evidence
) -> Segmentation:
    tissues = painted(segments, meanings, grid.array.shape)
    tissues[tissues == NOT_TUMOUR] = Tissue.HEALTHY

    user_segments = []
    for segment, meaning in zip(segments, meanings, strict=True):
        if meaning is Meaning.CAVITY:
            tissues[segment.box][segment.voxels] = Tissue.HEALTHY  # radiotherapy's GTV includes it
            user_segments.append(segment if segment.is_cavity else replace(segment, name=CAVITY))
        elif meaning is Meaning.IGNORE:
            user_segments.append(replace(segment, name=IGNORED))
        elif meaning is Meaning.OTHER:
            user_segments.append(segment)

    pairs = tuple((segment.name, meaning) for segment, meaning in zip(segments, meanings, strict=True))
    provenance = Provenance(reading=Reading(evidence, meanings=pairs))
    return Segmentation(
        replace(grid, array=tissues), _regions(meanings), provenance, user_segments=tuple(user_segments)
    )


def _regions(meanings: Sequence[Meaning]) -> tuple[Region, ...]:
    """Give the regions that segments with these meanings outline. A lone region tells only itself."""
    parts = {meaning for meaning in meanings if meaning.is_tumour}
    if Meaning.WHOLE in parts and parts <= {Meaning.WHOLE, Meaning.EDEMA}:
        return ALL_REGIONS[:1]
    if parts in ({Meaning.CORE}, {Meaning.ENHANCING}):
        return (Region(parts.pop().value),)
    return ALL_REGIONS[:2] if Meaning.CORE in parts and Meaning.ENHANCING not in parts else ALL_REGIONS


def _declared(names: Sequence[str], declaration: Mapping[str, Meaning], path: Path) -> list[Meaning]:
    """A segment is meant by its name, in any letter case, or else by its number from 1. The others are not counted."""
    meanings = [Meaning.OTHER] * len(names)
    for label, meaning in declaration.items():
        exact = [index for index, name in enumerate(names) if name.strip() == label]
        alike = [index for index, name in enumerate(names) if name.strip().casefold() == label.casefold()]
        numbered = [index for index, name in enumerate(names) if _number(name, index) == label]
        if not (exact or alike or numbered):
            raise UndeclaredLabelsError(f"{path} has no segment {label!r}.", _suggestion(names, meanings_of(names)))
        for index in exact or alike or numbered:
            meanings[index] = meaning
    return meanings


def _number(name: str, index: int) -> str:
    numbered = NUMBERED_NAME.fullmatch(name)
    return numbered[1] if numbered else str(index + 1)


def _check_named(names: Sequence[str], meanings: Sequence[Meaning | None], path: Path) -> None:
    if None in meanings:
        cause = f"The segment {names[meanings.index(None)]!r} of {path} is not understood."
    elif any(meaning and meaning.is_tumour for meaning in meanings) or set(meanings) == {Meaning.CAVITY}:
        return  # a cavity alone is a complete resection
    else:
        cause, meanings = f"No segment of {path} is plainly a tumour's.", [None] * len(names)
    raise UndeclaredLabelsError(cause, _suggestion(names, meanings))


def _suggestion(names: Sequence[str], meanings: Sequence[Meaning | None]) -> dict[str, Meaning | None]:
    return {name: meaning for name, meaning in zip(names, meanings, strict=True) if meaning is not Meaning.OTHER} or (
        dict.fromkeys(names)
    )


def _by_table(volume: Volume, table: LabelTable, evidence: Evidence, path: Path) -> Segmentation:
    """Read the values by a table. Its labels that the image lacks still say which regions it outlines."""
    box = boxes.occupied(volume.array)
    labels = np.rint(volume.array[box])
    present = set(np.unique(labels).tolist())
    _check_table(table, present, evidence, path)

    rows = {value: (name, meaning) for value, (name, meaning) in sorted(table.items()) if meaning}
    if len(rows) > _MOST_LABELS:
        rows = {value: (name, meaning) for value, (name, meaning) in rows.items() if meaning is not Meaning.OTHER}
    meanings = {value: meaning for value, (_, meaning) in rows.items() if meaning.is_tumour or value in present}
    segments = [UserSegment(table[value][0], box, labels == value) for value in meanings]
    result = _assembled(volume, segments, list(meanings.values()), evidence)

    convention = _convention_with(meanings)
    pairs = () if convention else tuple((str(value), meaning) for value, meaning in meanings.items())
    return replace(result, provenance=Provenance(reading=Reading(evidence, convention, pairs)))


def _check_table(table: LabelTable, present: set[int], evidence: Evidence, path: Path) -> None:
    """Refuse a table that leaves one of the `present` values open, or that names no tumour."""
    suggestion = {str(value): table[value][1] for value in sorted(table)[:_MOST_LABELS]}
    for value, (name, meaning) in table.items():
        if meaning is None and value in present:
            label = f"{value} ({name!r})" if name else value
            cause = f"{path} holds {label}, whose meaning is not clear from {evidence}."
            raise UndeclaredLabelsError(cause, suggestion)

    meanings = [meaning for _, meaning in table.values() if meaning]
    if not any(meaning.is_tumour or meaning is Meaning.CAVITY for meaning in meanings):
        raise UndeclaredLabelsError(f"{path} holds no tumour labels, by {evidence}.", dict.fromkeys(suggestion))


def _convention_with(meanings: Mapping[int, Meaning]) -> Convention | None:
    """Give the convention that numbers all three tissues like this, if one does."""
    painted_values = {value: meaning.stroke_value for value, meaning in meanings.items()}
    for convention in (Convention.BRATS_2023, Convention.BRATS_2021, Convention.DECATHLON, Convention.BRATS_2024):
        numbered: dict[int, int | None] = {convention.values[tissue]: tissue for tissue in OUTERMOST_TISSUE.values()}
        if convention is Convention.BRATS_2024 and meanings.get(CAVITY_LABEL) is Meaning.CAVITY:
            numbered[CAVITY_LABEL] = None
        if painted_values == numbered:
            return convention
    return None


def _by_convention(volume: Volume, box: boxes.Box, labels: np.ndarray, known: Known) -> Segmentation:
    """In our own files, the values from 5 are the user's segments. `labels` are the voxels in `box`."""
    names = dict(enumerate(known.record.segment_names if known.record else (), FIRST_USER_VALUE))
    added = np.unique(labels[labels >= FIRST_USER_VALUE]).tolist()
    if len(added) > _MOST_LABELS:
        raise InputError(f"{known.path} is not a label image: it holds {len(added)} values.")
    segments = [UserSegment(names.get(value, f"label {value}"), box, labels == value).cropped() for value in added]

    labels = np.where(labels < FIRST_USER_VALUE, labels, 0).astype(np.uint8)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {0}
    reading, regions = _convention_of(replace(volume, array=labels), values, known)
    convention = reading.convention
    assert convention is not None
    if foreign := values - convention.all_values:
        cause = (
            f"{known.path} is {convention} by {reading.evidence}, but holds {min(foreign)}, which that does not use."
        )
        numbered = {convention.values[tissue]: meaning for tissue, meaning in _MEANINGS.items()}
        raise UndeclaredLabelsError(cause, {str(value): numbered.get(value) for value in sorted(values)})

    if convention is Convention.BRATS_2024 and CAVITY_LABEL in values:
        segments.insert(0, UserSegment(CAVITY, box, labels == CAVITY_LABEL).cropped())
    tissues = np.zeros(volume.array.shape, np.uint8)
    tissues[box] = convention.to_tissues(labels)

    if notes := OUR_NOTES.match(known.notes):
        regions = regions_after_editing(notes[2].split(","), tissues[box])
    elif known.record:  # many editors drop the header's notes
        regions = regions_after_editing(known.record.regions, tissues[box])
    return Segmentation(
        replace(volume, array=tissues), regions, Provenance(reading=reading), user_segments=tuple(segments)
    )


def _convention_of(labels: Volume, values: set[int], known: Known) -> tuple[Reading, tuple[Region, ...]]:
    notes = OUR_NOTES.match(known.notes)
    if isinstance(known.declaration, Convention):
        if known.declaration is Convention.BRATS_2023 and notes and notes[1] == Convention.BRATS_2024:
            return Reading(Evidence.HEADER, Convention.BRATS_2024), ALL_REGIONS  # the same numbers, and a cavity
        return Reading(Evidence.OPTION, known.declaration), ALL_REGIONS
    if notes:
        return own_convention(Convention(notes[1]), labels, values, known.record), ALL_REGIONS
    if known.record and (known.record.convention or 4 not in values) and values != {1}:
        return recorded_convention(known.path, labels, values, known.record), ALL_REGIONS
    return infer_convention(known.path, labels.array, values, after_surgery=known.after_surgery)


def _as_mask(volume: Volume, known: Known) -> Segmentation | None:
    """Read an image with one value beside 0 as the region that the user names, unless it is one of our results."""
    if known.region is None or isinstance(known.declaration, Mapping) or OUR_NOTES.match(known.notes):
        return None
    if _own_numbering(known):
        return None

    inside = volume.array != 0
    values = volume.array[inside]
    any_value = known.any_value and known.declaration is None and not has_a_challenges_name(known.path)
    if values.size and not ((values == values[0]).all() and (any_value or values[0] not in (2, 3, 4))):
        return None

    tissues = replace(volume, array=inside * np.uint8(OUTERMOST_TISSUE[known.region]))
    return Segmentation(tissues, (known.region,), Provenance(reading=Reading(Evidence.REGION)))


def _whole_numbers(array: np.ndarray, path: Path) -> np.ndarray:
    if array.dtype.kind == "f":
        rounded = np.rint(array)
        if not np.isfinite(array).all() or (np.abs(array - rounded) > _ROUNDING).any():
            raise InputError(f"{path} is not a label image: not all its values are whole numbers.")
        array = rounded.astype(np.int64)
    if array.min() < 0:
        raise InputError(f"{path} holds the value {array.min():g}, but no label is negative.")
    return array
