"""A result as volume nodes: its labels, and the images that come with them."""

from collections.abc import Mapping

import numpy as np
import slicer

from ...core.segment_kinds import kinds_in
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from .geometry import from_frame
from .nodes import LABELMAP_CLASS, SCAN_CLASS, Node, add_by_product, add_node, file_beside, fill_volume

Legend = Mapping[int, tuple[str, tuple[float, ...]]]

_LEAST_PROBABILITY_SHOWN = 0.05
_TABLE_CLASS = "vtkMRMLColorTableNode"
_TABLE_ATTRIBUTE = "BrainTumorSeg.Segments"


def fill_labelmap(node: Node, result: Segmentation, reference: Node) -> None:
    labels = result.labels().array
    colours = _shared_table({int(kind.label): (kind.name, kind.colour) for kind in kinds_in(result)})
    fill_volume(node, labels, reference)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())


def add_probability(probability: Volume, reference: Node, name: str) -> Node:
    node = _add_volume(SCAN_CLASS, probability.array, reference, name)
    display = node.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, 1)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetThreshold(_LEAST_PROBABILITY_SHOWN, 1)
    display.ApplyThresholdOn()
    return node


def add_superpixels(superpixels: Volume, reference: Node, name: str) -> Node:
    node = _add_volume(LABELMAP_CLASS, superpixels.array, reference, name)
    # Slicer's own tables end at a few hundred labels, and would paint all further superpixels alike.
    colours = np.random.default_rng(0).uniform(0.2, 1, (int(superpixels.array.max()), 3))
    table = _add_table(f"{name} colours", {n: (str(n), tuple(rgb)) for n, rgb in enumerate(colours.tolist(), 1)})
    node.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
    node.GetDisplayNode().SetSliceIntersectionThickness(1)  # thicker outlines would fill them
    return node


def add_map(values: Volume, legend: Legend, reference: Node, name: str) -> Node:
    """A labelmap on the reference's grid, whose values have these names and colours."""
    node = _add_volume(LABELMAP_CLASS, values.array, reference, name)
    node.GetDisplayNode().SetAndObserveColorNodeID(_shared_table(legend).GetID())
    return node


def add_prepared(volume: Volume, reference: Node, name: str) -> Node:
    """A scan or a mask on a grid of its own in the library's frame."""
    is_mask = volume.array.dtype.kind != "f"
    node = _add_volume(
        LABELMAP_CLASS if is_mask else SCAN_CLASS, volume.array.astype("u1" if is_mask else "f4"), reference, name
    )
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(from_frame(reference) @ volume.ijk_to_ras))
    if is_mask:
        node.GetDisplayNode().SetAndObserveColorNodeID(_shared_table({1: ("brain", (0.4, 0.7, 1.0))}).GetID())
    return node


def _add_volume(class_name: str, array: np.ndarray, reference: Node, name: str) -> Node:
    node = add_by_product(class_name, name)
    fill_volume(node, array, reference)
    node.CreateDefaultDisplayNodes()
    file_beside(node, reference)
    return node


def _shared_table(legend: Legend) -> Node:
    """Labelmaps with the same labels share one colour table."""
    key = ", ".join(name for name, _ in legend.values())
    for table in slicer.util.getNodesByClass(_TABLE_CLASS):
        if table.GetAttribute(_TABLE_ATTRIBUTE) == key:
            return table
    table = _add_table("BrainTumorSeg labels", legend)
    table.SetAttribute(_TABLE_ATTRIBUTE, key)
    return table


def _add_table(name: str, entries: Legend) -> Node:
    table = add_node(_TABLE_CLASS, name)
    table.SetTypeToUser()
    table.SetHideFromEditors(False)  # a hidden node is left out of the Save dialog
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(max(entries, default=0) + 1)
        table.SetColor(0, "background", 0, 0, 0, 0)
        for label, (meaning, colour) in entries.items():
            table.SetColor(label, meaning, *colour, 1)
    return table
