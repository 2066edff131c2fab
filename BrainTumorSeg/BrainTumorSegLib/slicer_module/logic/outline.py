"""A tumour's outline in the scene, as it stands: a result, edited or not, or a segmentation from elsewhere."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import slicer

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region, Tissue
from ...core.segment_kinds import SegmentKind, kinds_in
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from .edits import has_edits, mark_unedited, note_corrections
from .geometry import grid_in_frame
from .imported import read_imported
from .inputs import Inputs
from .masks import read_labelmap, read_segments
from .nodes import LABELMAP_CLASS, OUTPUT_CLASSES, SEGMENTATION_CLASS, Node, is_by_product, removed_on_failure
from .record import Extras, copy_making, has_record, read_record, write_record
from .scans import Scans, read_study
from .segments import add_segmentation, can_update_in_place, our_segment_ids

if TYPE_CHECKING:
    from ...report.content import Visit

IMPORTED = "imported"

_NOTHING = Volume(np.zeros((1, 1, 1), np.uint8), np.eye(4))
_REGION_SETS = (ALL_REGIONS[:1], ALL_REGIONS, ALL_REGIONS[:2])


@dataclass(frozen=True)
class Outline:
    node: Node
    inputs: Inputs

    @classmethod
    def of(cls, node: Node, scans: Scans | None = None) -> "Outline":
        """Without `scans`, the node must be a result, which knows its own."""
        if not isinstance(node, slicer.vtkMRMLNode) or node.GetClassName() not in OUTPUT_CLASSES:
            raise InputError(f"A segmentation node or a labelmap volume node is needed, not {node!r:.60}.")
        if node.GetScene() is None:
            raise InputError(f"{node.GetName()} is no longer in the scene.")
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
    def nodes(self) -> list[Node]:
        return [self.node, *self.inputs.nodes]

    def read(self, onto: Node | None = None) -> Segmentation:
        """On the grid of its scan, or of another. The notes say how foreign labels were understood."""
        node, reference, record = self.node, onto or self.reference, read_record(self.node)
        notes: tuple[str, ...] = ()
        if node.IsA(SEGMENTATION_CLASS) and (ids := set(our_segment_ids(node))):
            regions = tuple(record.volumes_ml) if record else _regions_of(ids)
            kinds = sorted(kinds_for(regions), key=lambda kind: list(OUTERMOST_TISSUE.values()).index(kind.label))
            tissues = read_segments(node, reference, {kind.id: int(kind.label) for kind in kinds})
        elif record and node.IsA(LABELMAP_CLASS):
            tissues, regions = read_labelmap(node, reference), tuple(record.volumes_ml)
            if not 0 <= tissues.min() <= tissues.max() <= Tissue.ENHANCING:
                raise InputError(f"{node.GetName()} holds other labels than the tumour's 1, 2 and 3.")
        else:
            tissues, regions, reading = read_imported(node, reference)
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
            write_record(copy, labels, self.inputs, Extras())
            if has_record(node):
                copy_making(node, copy)
                if not has_edits(node):
                    mark_unedited(copy)
            note_corrections(copy)
        return Outline(copy, self.inputs)


def kinds_for(regions: tuple[Region, ...]) -> list[SegmentKind]:
    return kinds_in(Segmentation(_NOTHING, regions, ""))


def _regions_of(ids: set[str]) -> tuple[Region, ...]:
    """Those of a result that was loaded without its scene."""
    return max(_REGION_SETS, key=lambda regions: len(ids & {kind.id for kind in kinds_for(regions)}))
