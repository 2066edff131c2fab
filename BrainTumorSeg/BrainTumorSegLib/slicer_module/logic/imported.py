"""What the segments or labels of a segmentation from elsewhere mean. Files are read by the same rules."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, CAVITY_LABEL, FIRST_USER_VALUE, Convention, Region, Tissue
from ...core.segmentation import CAVITY, UserSegment
from ...io.provenance import read_provenance
from ...io.segments import NUMBERED_NAME, meaning_of, meanings_of, named_labels
from .geometry import read_labelmap, read_segments
from .nodes import LABELMAP_CLASS, Node, file_of
from .segments import read_user_segments

_Reading = tuple[np.ndarray, tuple[Region, ...], tuple[UserSegment, ...], str]
"""The tissues, the regions that they can tell, the user's own segments, and how they were understood."""


def read_imported(node: Node, reference: Node) -> _Reading:
    if node.IsA(LABELMAP_CLASS):
        labels, file = read_labelmap(node, reference), file_of(node)
        if file and file.is_file() and (record := read_provenance(file)):  # one of our exports
            from ...io.label_conventions import regions_after_editing

            convention = _convention_of(file, file.stat().st_mtime_ns)
            tissues, own = by_convention(labels, convention, node, record.user_segments)
            return tissues, regions_after_editing(record.regions, tissues), own, f"as {convention}, by its file"
        return _by_values(labels, node)
    segments = node.GetSegmentation()
    names = {each: segments.GetSegment(each).GetName() for each in segments.GetSegmentIDs()}
    if not names:
        raise InputError(f"{node.GetName()} has no segments.")
    if meanings := meanings_of(list(names.values())):
        found = read_user_segments(node, names, reference)
        empty = UserSegment.of("", np.zeros((1, 1, 1), bool))
        # An empty segment of the tumour's still says which regions the outline tells.
        told = {each: meaning for each, meaning in zip(names, meanings, strict=True) if meaning or each in found}
        shape = reference.GetImageData().GetDimensions()[::-1]
        labelled = named_labels([found.get(each, empty) for each in told], list(told.values()), shape)
        return *labelled, "by its segments' names"
    if len(names) == 1:
        return _by_values(read_segments(node, reference, dict.fromkeys(names, 1)), node)
    numbers = {each: int(match[1]) for each, name in names.items() if (match := NUMBERED_NAME.fullmatch(name))}
    if others := [name for each, name in names.items() if each not in numbers]:
        raise InputError(
            f"The segment {min(others, key=lambda name: bool(meaning_of(name)))!r} of {node.GetName()} is not "
            'understood. Name the tumour\'s segments "edema", "necrosis", "enhancing", "core" or "whole tumour".'
        )
    return _by_values(read_segments(node, reference, numbers), node)


def by_convention(
    labels: np.ndarray, convention: Convention, node: Node, names: Sequence[str] = ()
) -> tuple[np.ndarray, tuple[UserSegment, ...]]:
    """The tissues; and the user's segments, which are any cavity and the values from 5, under these names."""
    values = set(np.unique(labels[labels != 0]).tolist())
    added = sorted(value for value in values if value >= FIRST_USER_VALUE)
    if foreign := values - convention.all_values - set(added):
        raise InputError(f"{node.GetName()} is read as {convention}, but holds {min(foreign):g}.")
    named = dict(enumerate(names, FIRST_USER_VALUE)) | {CAVITY_LABEL: CAVITY}
    if convention is Convention.BRATS_2024 and CAVITY_LABEL in values:
        added.insert(0, CAVITY_LABEL)
    own = tuple(UserSegment.of(named.get(value, f"label {value}"), labels == value) for value in added)
    return convention.to_tissues(labels * (labels < FIRST_USER_VALUE) if own else labels), own


@lru_cache(maxsize=8)
def _convention_of(file: Path, changed: int) -> Convention:
    """Slicer keeps nothing of the header that tells it."""
    from ...io.label_files import read_label_file

    return read_label_file(file).convention


def _by_values(labels: np.ndarray, node: Node) -> _Reading:
    from ...io.label_conventions import infer_convention

    occupied = labels[boxes.occupied(labels)]
    values = set(np.unique(occupied).tolist())
    if len(values - {0}) == 1:
        tissues = (labels != 0) * np.uint8(Tissue.EDEMA)
        return tissues, (Region.WHOLE,), (), "as the whole tumour, since it has one label"
    if foreign := values - set(range(FIRST_USER_VALUE)):
        raise InputError(f"{node.GetName()} holds the value {max(foreign):g}, but tumour labels run from 0 to 4.")
    convention, evidence = infer_convention(file_of(node) or Path(node.GetName()), occupied, values)
    tissues, own = by_convention(labels, convention, node)
    return tissues, ALL_REGIONS, own, f"as {convention}, by {evidence}"
