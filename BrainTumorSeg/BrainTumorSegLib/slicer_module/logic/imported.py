"""What the segments or labels of a segmentation from elsewhere mean. Files are read by the same rules."""

from pathlib import Path

import numpy as np

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, Region, Tissue
from ...core.volume import Volume
from ...io.label_files import infer_convention
from ...io.segments import NUMBERED_NAME, named_tissues
from .masks import read_labelmap, read_segments
from .nodes import LABELMAP_CLASS, Node, file_of

Reading = tuple[np.ndarray, tuple[Region, ...], str]
"""The tissues, the regions that they can tell, and how they were understood."""


def read_imported(node: Node, reference: Node) -> Reading:
    if node.IsA(LABELMAP_CLASS):
        return _by_values(read_labelmap(node, reference), node)
    segments = node.GetSegmentation()
    names = {each: segments.GetSegment(each).GetName() for each in segments.GetSegmentIDs()}
    if not names:
        raise InputError(f"{node.GetName()} has no segments.")
    if named := _by_names(node, reference, names):
        return *named, "by its segments' names"
    if len(names) == 1:
        return _by_values(read_segments(node, reference, dict.fromkeys(names, 1)), node)
    numbers = {each: int(found[1]) for each, name in names.items() if (found := NUMBERED_NAME.fullmatch(name))}
    if len(numbers) < len(names):
        raise InputError(
            f"The segments of {node.GetName()} are not understood. "
            'Name each one "edema", "necrosis", "enhancing", "core" or "whole tumour".'
        )
    return _by_values(read_segments(node, reference, numbers), node)


def _by_names(node: Node, reference: Node, names: dict[str, str]) -> tuple[np.ndarray, tuple[Region, ...]] | None:
    header = {f"Segment{number}_Name": name for number, name in enumerate(names.values())}
    if named_tissues([Volume(np.zeros((1, 1, 1)), np.eye(4))] * len(names), header) is None:
        return None  # found out before reading what may be a hundred organs
    return named_tissues([Volume(read_segments(node, reference, {each: 1}), np.eye(4)) for each in names], header)


def _by_values(labels: np.ndarray, node: Node) -> Reading:
    occupied = labels[boxes.around(labels != 0) or boxes.whole((1, 1, 1))]
    values = set(np.unique(occupied).tolist())
    if len(values - {0}) == 1:
        return (labels != 0) * np.uint8(Tissue.EDEMA), (Region.WHOLE,), "as the whole tumour, since it has one label"
    if foreign := values - set(range(5)):
        raise InputError(f"{node.GetName()} holds the value {max(foreign):g}, but tumour labels run from 0 to 4.")
    convention, evidence = infer_convention(file_of(node) or Path(node.GetName()), occupied, values)
    if foreign := values - set(convention.values):
        raise InputError(f"{node.GetName()} is {convention} by {evidence}, but holds {min(foreign)}.")
    return convention.to_tissues(labels), ALL_REGIONS, f"as {convention}, by {evidence}"
