"""A tumour's outline in the scene, as it stands: a result, edited or not, or a segmentation from elsewhere."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Convention, Region
from ...core.segment_kinds import SegmentKind, kinds_in
from ...core.segmentation import Segmentation, UserSegment
from ...core.study import Study
from ...core.volume import Volume
from ...io.provenance import IMPORTED, digest
from ..worker.tasks import VisitCopy
from .choices import choices_of, copy_choices
from .dicom import header_files
from .geometry import from_frame, grid_in_frame, ijk_to_ras, read_labelmap, read_segments
from .imported import by_convention, read_imported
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
from .record import ResultImages, copy_provenance, has_record, moved_places, read_record, write_record
from .segments import (
    add_segmentation,
    can_update_in_place,
    has_edits,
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
    def is_edited(self) -> bool:
        """Whether it is a result of the model's that has been changed since."""
        record = read_record(self.node)
        return record is not None and record.method != IMPORTED and has_edits(self.node)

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
        added: tuple[UserSegment, ...] = ()
        if node.IsA(SEGMENTATION_CLASS) and (ids := set(our_segment_ids(node))):
            regions = tuple(record.volumes_ml) if record else _regions_of(ids)
            kinds = sorted(_kinds_for(regions), key=lambda kind: list(OUTERMOST_TISSUE.values()).index(kind.label))
            tissues = read_segments(node, reference, {kind.id: int(kind.label) for kind in kinds})
            others = [each for each in node.GetSegmentation().GetSegmentIDs() if each not in ids]
            added = tuple(read_user_segments(node, others, reference).values())
        elif record and node.IsA(LABELMAP_CLASS):
            tissues, added = by_convention(read_labelmap(node, reference), Convention.BRATS_2024, node)
            regions = tuple(record.volumes_ml)
        else:
            tissues, regions, added, reading = read_imported(node, reference)
            if not tissues.any():
                raise InputError(f"{node.GetName()} outlines nothing within {reference.GetName()}.")
            notes = (f"{node.GetName()} is read {reading}.",)
        volume = Volume(tissues.astype(np.uint8, copy=False), grid_in_frame(reference), node.GetName())
        labels = Segmentation(volume, regions, IMPORTED, notes, user_segments=added)
        return record.provenance.with_origin(labels) if record else labels

    def without_voxels(self) -> Segmentation:
        """A result's method and regions, which say what segments it has."""
        record = read_record(self.node)
        assert record is not None
        return Segmentation(
            _NOTHING, tuple(record.volumes_ml), record.method, as_published=record.provenance.as_published
        )

    def visit(self, as_loaded: bool = False) -> VisitCopy:
        """All that a worker needs to measure or write it; `as_loaded`, in the space of the scan's files."""
        labels, record, scans = self.read(), read_record(self.node), self.inputs.scans
        transform, study = np.eye(4), read_study(scans)
        if as_loaded:
            transform, grid = from_frame(self.reference), ijk_to_ras(self.reference)
            labels = replace(labels, tissues=replace(labels.tissues, ijk_to_ras=grid))
            study = Study({study.reference_sequence: replace(study.reference, ijk_to_ras=grid)})
        provenance = None
        if record and record.method != IMPORTED:
            provenance = replace(record.provenance, places=moved_places(record.places, transform))
            is_on_scan = self.node.GetTransformNodeID() == self.reference.GetTransformNodeID()
            if is_on_scan and not has_edits(self.node):  # turning both far enough would change the digest
                provenance = replace(provenance, digest=digest(labels.tissues))
        return VisitCopy(labels, study, provenance, choices_of(self.node, transform), header_files(scans))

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
            copy_choices(node, copy)
        return Outline(copy, self.inputs)


def _kinds_for(regions: tuple[Region, ...]) -> list[SegmentKind]:
    return kinds_in(Segmentation(_NOTHING, regions, ""))


def _regions_of(ids: set[str]) -> tuple[Region, ...]:
    """Those of a result that was loaded without its scene."""
    return max(_REGION_SETS, key=lambda regions: len(ids & {kind.id for kind in _kinds_for(regions)}))
