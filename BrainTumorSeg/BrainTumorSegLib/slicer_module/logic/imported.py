"""A segmentation from elsewhere, and what the user says that its labels mean. Files are read by the same rules."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.labels import Convention
from ...core.meanings import Declaration, Declared, Meaning, UndeclaredLabelsError, parse_declaration
from ...core.provenance import Provenance
from ...core.segmentation import Segmentation, UserSegment
from ...core.volume import Volume
from ...io.provenance import Record, read_record
from .geometry import grid_in_frame, read_labelmap, read_segments
from .nodes import LABELMAP_CLASS, Node, file_of, is_by_product
from .record import has_record
from .segments import our_segment_ids, read_user_segments

_DECLARED = "BrainTumorSeg.LabelMeanings"


def is_from_elsewhere(node: Node) -> bool:
    is_ours = has_record(node) or (not node.IsA(LABELMAP_CLASS) and bool(our_segment_ids(node)))
    return not is_ours and not is_by_product(node)


def declare(node: Node, declared: Declared) -> None:
    """Keep with the node what its labels mean. None leaves that to the program again."""
    declaration = parse_declaration(declared)
    node.SetAttribute(_DECLARED, declaration and json.dumps(declaration))


def declaration_of(node: Node) -> Declaration | None:
    return parse_declaration(json.loads(node.GetAttribute(_DECLARED) or "null"))


def read_imported(node: Node, reference: Node) -> Segmentation:
    from ...io.label_meanings import Known, from_numbers

    known = Known(file_of(node) or Path(node.GetName()), declaration_of(node))
    if node.IsA(LABELMAP_CLASS):
        if known.path.is_file() and (record := read_record(known.path)):  # one of our exports
            known = replace(known, record=record, notes=_notes_in(known.path, known.path.stat().st_mtime_ns))
        labels = from_numbers(_on_grid(read_labelmap(node, reference), node, reference), known)
    else:
        labels = _read_named(node, reference)
    if not (labels.tissues.array.any() or labels.cavity):
        raise InputError(f"{node.GetName()} outlines nothing within {reference.GetName()}.")
    return labels


def read_result_labelmap(node: Node, reference: Node, record: Record) -> Segmentation:
    """Our labelmaps hold the default labels, and 4 for a cavity."""
    from ...io.label_meanings import Known, from_numbers

    known = Known(Path(node.GetName()), Convention.BRATS_2024, record=record)
    labels = from_numbers(_on_grid(read_labelmap(node, reference), node, reference), known)
    return replace(labels, provenance=Provenance())


def label_meanings(node: Node, reference: Node) -> dict[str, Meaning | None]:
    """Give each label's number or name, with its meaning as it is read now. None where the user must say."""
    try:
        reading = read_imported(node, reference).provenance.reading
        assert reading is not None
        understood: dict[str, Meaning | None] = dict(reading.meanings or _by_number(reading.convention))
    except UndeclaredLabelsError as error:
        understood = error.suggestion
    except InputError:
        understood = {}
    declared = declaration_of(node)
    understood |= declared if isinstance(declared, dict) else {}
    if node.IsA(LABELMAP_CLASS):
        values = np.unique(read_labelmap(node, reference)) if node.GetImageData() else ()
        return {f"{value:g}": understood.get(f"{value:g}") for value in values if value}
    return {name: _meaning_of_segment(name, understood) for name in _names(node).values()}


def _meaning_of_segment(name: str, understood: dict[str, Meaning | None]) -> Meaning | None:
    from ...io.segment_names import NUMBERED_NAME

    numbered = NUMBERED_NAME.fullmatch(name)
    return understood.get(name, understood.get(numbered[1]) if numbered else Meaning.OTHER)


def _by_number(convention: Convention | None) -> dict[str, Meaning]:
    if convention is None:
        return {}
    tissues = (Meaning.NECROSIS, Meaning.EDEMA, Meaning.ENHANCING, Meaning.NON_ENHANCING)
    meanings = {
        str(value): meaning for value, meaning in reversed(list(zip(convention.values[1:], tissues, strict=True)))
    }
    return meanings | {"4": Meaning.CAVITY} if convention is Convention.BRATS_2024 else meanings


def _read_named(node: Node, reference: Node) -> Segmentation:
    from ...io.label_meanings import Known, from_numbers, from_segments
    from ...io.segment_names import NUMBERED_NAME

    names, declaration = _names(node), declaration_of(node)
    numbers = {key: int(match[1]) for key, name in names.items() if (match := NUMBERED_NAME.fullmatch(name))}
    if len(numbers) == len(names) > 1 and not isinstance(declaration, dict):  # as Slicer names a file's labels
        values = _on_grid(read_segments(node, reference, numbers), node, reference)
        return from_numbers(values, Known(file_of(node) or Path(node.GetName()), declaration))
    if isinstance(declaration, dict):  # a segment may have been renamed or removed since
        declaration = {
            label: meaning for label, meaning in declaration.items() if label in names.values() or label.isdecimal()
        }
    filled = read_user_segments(node, names, reference)
    segments = [filled.get(key) or UserSegment.of(name, np.zeros((1, 1, 1), bool)) for key, name in names.items()]
    grid = Volume.zeros(reference.GetImageData().GetDimensions()[::-1], grid_in_frame(reference), node.GetName())
    labels = from_segments(grid, segments, Known(Path(node.GetName()), declaration or None))
    return replace(labels, user_segments=tuple(segment for segment in labels.user_segments if segment.voxels.any()))


def _names(node: Node) -> dict[str, str]:
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def _on_grid(values: np.ndarray, node: Node, reference: Node) -> Volume:
    return Volume(values, grid_in_frame(reference), node.GetName())


@lru_cache(maxsize=8)
def _notes_in(file: Path, changed: int) -> str:
    """Slicer keeps nothing of the header that tells the convention."""
    from ...io.images import read_frames
    from ...io.label_conventions import NOTES_FIELD

    return read_frames(file)[1].get(NOTES_FIELD, "")
