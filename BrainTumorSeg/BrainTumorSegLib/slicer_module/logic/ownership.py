"""Which scans an outline in the scene belongs to, so that it never lies over another visit's."""

from collections.abc import Collection
from pathlib import Path

import slicer

from ...core.sequences import ALL_SEQUENCES
from ...io.names import parse_name
from .corrections import strokes_of
from .inputs import ScanNodes
from .nodes import SEGMENTATION_CLASS, Node, file_of, is_by_product, set_reference
from .recognition import scene_scans, share_a_visit
from .record import read_record

_ROLE = "BrainTumorSeg.Outlines."


def given_scans_of(node: Node) -> ScanNodes:
    """Give the scans that an outline from elsewhere was last reviewed on."""
    scans = {sequence: node.GetNodeReference(_ROLE + sequence) for sequence in ALL_SEQUENCES}
    return {sequence: scan for sequence, scan in scans.items() if scan is not None}


def give_scans(node: Node, scans: ScanNodes) -> None:
    for sequence in ALL_SEQUENCES:
        set_reference(node, _ROLE + sequence, scans.get(sequence))


def hide_outlines_of_other_visits(scans: Collection[Node]) -> None:
    for node in slicer.util.getNodesByClass(SEGMENTATION_CLASS):
        if is_by_product(node) or not node.GetDisplayVisibility():
            continue
        owners = _scans_of(node)
        if owners and not share_a_visit(scans, owners):
            for shown in filter(None, (node, strokes_of(node))):
                shown.SetDisplayVisibility(False)


def _scans_of(node: Node) -> list[Node]:
    """By the best that is known: a result's record, the user's choice, Slicer's own links, its file, or the order."""
    record = read_record(node)
    if record and record.inputs:
        return list(record.inputs.scans.values())
    if given := given_scans_of(node):
        return list(given.values())
    scans = scene_scans()
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()

    def study_of(data: Node) -> int:
        item = hierarchy.GetItemByDataNode(data)
        return item and hierarchy.GetItemAncestorAtLevel(item, "Study")

    def case_of(data: Node) -> tuple[Path, str] | None:
        file = file_of(data)
        return (file.parent, parse_name(file).case) if file else None

    drawn_on = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
    study, case = study_of(node), case_of(node)
    linked = [scan for scan in scans if scan is drawn_on or (study and study_of(scan) == study)]
    named_alike = [scan for scan in scans if case and case_of(scan) == case]
    order = list(slicer.mrmlScene.GetNodes())
    loaded_before = [scan for scan in scans if order.index(scan) < order.index(node)]
    return linked or named_alike or loaded_before[-1:]
