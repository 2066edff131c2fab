"""A tumour's outline in the scene, as it stands: a result, edited or not, or a segmentation from elsewhere."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region, Tissue
from ...core.segment_kinds import SegmentKind, kinds_in
from ...core.segmentation import Segmentation, UserSegment
from ...core.volume import Volume
from ...io.segments import NUMBERED_NAME, meanings_of, named_labels
from .geometry import grid_in_frame, read_labelmap, read_segments
from .inputs import Inputs, ScanNodes, read_study
from .nodes import (
    LABELMAP_CLASS,
    OUTPUT_CLASSES,
    OUTPUT_KIND,
    SEGMENTATION_CLASS,
    Node,
    check_node,
    file_of,
    is_by_product,
    removed_on_failure,
)
from .record import ResultImages, copy_provenance, has_record, read_record, write_record
from .segments import add_segmentation, can_update_in_place, has_edits, mark_unedited, note_edits, our_segment_ids

if TYPE_CHECKING:
    from ...report.content import Visit

IMPORTED = "imported"

_NOTHING = Volume(np.zeros((1, 1, 1), np.uint8), np.eye(4))
_REGION_SETS = (ALL_REGIONS[:1], ALL_REGIONS, ALL_REGIONS[:2])
_Reading = tuple[np.ndarray, tuple[Region, ...], str]
"""The tissues, the regions that they can tell, and how they were understood."""


@dataclass(frozen=True)
class Outline:
    node: Node
    inputs: Inputs

    @classmethod
    def of(cls, node: Node, scans: ScanNodes | None = None) -> "Outline":
        """Without `scans`, the node must be a result, which knows its own. An `Outline` is passed through."""
        if isinstance(node, cls):
            return node
        check_node(node, "The outline", OUTPUT_CLASSES, OUTPUT_KIND)
        if is_by_product(node):
            raise InputError(f"{node.GetName()} is not an outline of a tumour.")
        record = read_record(node)
        inputs = record.inputs if record else None
        if scans:
            inputs = replace(inputs, scans=scans) if inputs else Inputs(scans)
        if inputs is None:
            raise InputError(f"Choose the scans that {node.GetName()} outlines.")
        inputs.check()
        return cls(node, inputs)

    @property
    def reference(self) -> Node:
        return self.inputs.reference

    @property
    def is_labelmap(self) -> bool:
        return self.node.IsA(LABELMAP_CLASS)

    @property
    def scan_file(self) -> Path | None:
        return file_of(self.reference)

    @property
    def nodes(self) -> list[Node]:
        return [self.node, *self.inputs.nodes]

    def read(self, onto: Node | None = None) -> Segmentation:
        """On the grid of its scan, or of another. The notes say how foreign labels were understood."""
        node, reference, record = self.node, onto or self.reference, read_record(self.node)
        notes: tuple[str, ...] = ()
        if node.IsA(SEGMENTATION_CLASS) and (ids := set(our_segment_ids(node))):
            regions = tuple(record.volumes_ml) if record else _regions_of(ids)
            kinds = sorted(_kinds_for(regions), key=lambda kind: list(OUTERMOST_TISSUE.values()).index(kind.label))
            tissues = read_segments(node, reference, {kind.id: int(kind.label) for kind in kinds})
        elif record and node.IsA(LABELMAP_CLASS):
            tissues, regions = read_labelmap(node, reference), tuple(record.volumes_ml)
            if not 0 <= tissues.min() <= tissues.max() <= Tissue.ENHANCING:
                raise InputError(f"{node.GetName()} holds other labels than the tumour's 1, 2 and 3.")
        else:
            tissues, regions, reading = _read_imported(node, reference)
            if not tissues.any():
                raise InputError(f"{node.GetName()} outlines nothing within {reference.GetName()}.")
            notes = (f"{node.GetName()} is read {reading}.",)
        volume = Volume(tissues.astype(np.uint8, copy=False), grid_in_frame(reference), node.GetName())
        return Segmentation(volume, regions, record.method if record else IMPORTED, notes)

    def visit(self, all_scans: bool = True) -> "Visit":
        """As the measurements and the report take it."""
        from ...report.content import Visit

        labels, record = self.read(), read_record(self.node)
        scans = {key: scan for key, scan in self.inputs.scans.items() if all_scans or scan is self.reference}
        provenance = record.provenance if record and record.method != IMPORTED else None
        return Visit(labels.tissues, labels.regions, read_study(scans), provenance, " ".join(labels.notes) or None)

    def as_result(self) -> "Outline":
        """Itself if it holds a result's segments on its scan's grid. Else a copy that does; the original is kept."""
        node, reference = self.node, self.reference
        if node.IsA(SEGMENTATION_CLASS) and has_record(node) and can_update_in_place(node, reference):
            return self
        labels = self.read()
        with removed_on_failure():
            copy = add_segmentation(labels, reference, f"{node.GetName()} corrected")
            write_record(copy, labels, self.inputs, ResultImages())
            if has_record(node):
                copy_provenance(node, copy)
                if not has_edits(node):
                    mark_unedited(copy)
            note_edits(copy)
        return Outline(copy, self.inputs)


def _kinds_for(regions: tuple[Region, ...]) -> list[SegmentKind]:
    return kinds_in(Segmentation(_NOTHING, regions, ""))


def _regions_of(ids: set[str]) -> tuple[Region, ...]:
    """Those of a result that was loaded without its scene."""
    return max(_REGION_SETS, key=lambda regions: len(ids & {kind.id for kind in _kinds_for(regions)}))


def _read_imported(node: Node, reference: Node) -> _Reading:
    """Segments or labels from elsewhere, by the same rules as files."""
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
    if not (meanings := meanings_of(list(names.values()))):
        return None  # found out before reading what may be a hundred organs
    masks = [read_segments(node, reference, {each: 1}) for each in names]
    return named_labels(list(map(UserSegment.of, names.values(), masks)), meanings, masks[0].shape)[:2]


def _by_values(labels: np.ndarray, node: Node) -> _Reading:
    from ...io.label_files import infer_convention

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
