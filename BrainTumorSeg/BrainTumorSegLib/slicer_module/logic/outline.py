"""A tumour's outline in the scene, as it stands: a result, edited or not, or a segmentation from elsewhere."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region
from ...core.provenance import Fingerprint
from ...core.segment_kinds import SegmentKind, kinds_in
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ...visit import Visit
from .choices import choices_of, copy_choices
from .geometry import from_frame, grid_in_frame, ijk_to_ras, read_segments
from .imported import read_imported, read_result_labelmap
from .inputs import Inputs, ScanNodes, identified_study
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
from .record import ResultImages, ResultRecord, copy_provenance, has_record, read_record, write_record
from .segments import (
    add_segmentation,
    can_update_in_place,
    has_changed,
    mark_unedited,
    note_edits,
    our_segment_ids,
    read_user_segments,
)

_NOTHING = Volume(np.zeros((1, 1, 1), np.uint8), np.eye(4))
_REGION_SETS = (ALL_REGIONS[:1], ALL_REGIONS, ALL_REGIONS[:2])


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
        """Read it on the grid of its scan, or of another."""
        node, reference, record = self.node, onto or self.reference, read_record(self.node)
        if node.IsA(SEGMENTATION_CLASS) and our_segment_ids(node):
            labels = _read_our_segments(node, reference, record)
        elif record and node.IsA(LABELMAP_CLASS):
            labels = replace(read_result_labelmap(node, reference, record.stored), regions=tuple(record.volumes_ml))
        else:
            return read_imported(node, reference)
        if record is None:
            return labels
        labels = record.stored.attach_to(labels)
        made, present = labels.provenance.made, Fingerprint.of(labels.tissues)
        if made and node.GetTransformNodeID() == self.reference.GetTransformNodeID() and not has_changed(node):
            # Turning it with its scan, or reading it on another grid, changes the digest but is no edit.
            return labels.with_provenance(made=present if onto else replace(made, digest=present.digest))
        return labels

    def without_voxels(self) -> Segmentation:
        """A result's method and regions, which say what segments it has."""
        record = read_record(self.node)
        assert record is not None
        return Segmentation(_NOTHING, tuple(record.volumes_ml), record.provenance)

    def visit(self, as_loaded: bool = False) -> Visit:
        """Give all that a worker needs to measure or write it; `as_loaded`, in the space of the scan's files."""
        labels, study, transform = self.read(), identified_study(self.inputs.scans), np.eye(4)
        if as_loaded:
            transform, grid = from_frame(self.reference), ijk_to_ras(self.reference)
            labels = labels.moved(transform)
            labels = replace(labels, tissues=replace(labels.tissues, ijk_to_ras=grid))  # without the rounding
            study = replace(study, scans={study.reference_sequence: replace(study.reference, ijk_to_ras=grid)})
        return Visit(self.node.GetName(), study, outline=labels, choices=choices_of(self.node, transform))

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
                if not has_changed(node):
                    mark_unedited(copy)
            note_edits(copy)
            copy_choices(node, copy)
        return Outline(copy, self.inputs)


def _read_our_segments(node: Node, reference: Node, record: ResultRecord | None) -> Segmentation:
    ours = set(our_segment_ids(node))
    regions = tuple(record.volumes_ml) if record else _regions_of(ours)
    kinds = sorted(_kinds_for(regions), key=lambda kind: list(OUTERMOST_TISSUE.values()).index(kind.label))
    tissues = read_segments(node, reference, {kind.id: int(kind.label) for kind in kinds})
    others = [segment_id for segment_id in node.GetSegmentation().GetSegmentIDs() if segment_id not in ours]
    user_segments = tuple(read_user_segments(node, others, reference).values())
    return Segmentation(Volume(tissues, grid_in_frame(reference), node.GetName()), regions, user_segments=user_segments)


def _kinds_for(regions: tuple[Region, ...]) -> list[SegmentKind]:
    return kinds_in(Segmentation(_NOTHING, regions))


def _regions_of(ids: set[str]) -> tuple[Region, ...]:
    """Those of a result that was loaded without its scene."""
    return max(_REGION_SETS, key=lambda regions: len(ids & {kind.id for kind in _kinds_for(regions)}))
