"""A result as volume nodes: its labels, and the images that come with them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import slicer

from ...core.labels import CAVITY_LABEL
from ...core.segment_kinds import kinds_in
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from .geometry import from_frame, grid_in_frame
from .nodes import LABELMAP_CLASS, SCAN_CLASS, Node, add_by_product, add_node, file_beside
from .record import ResultImages

LabelLegend = Mapping[int, tuple[str, tuple[float, ...]]]

_LEAST_PROBABILITY_SHOWN = 0.05
_TABLE_CLASS = "vtkMRMLColorTableNode"
_TABLE_ATTRIBUTE = "BrainTumorSeg.Segments"


def fill_labelmap(node: Node, result: Segmentation, reference: Node) -> None:
    labels, colours = result.labels().array, colour_table_of(result)
    _fill_volume(node, labels, reference)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())


def colour_table_of(result: Segmentation) -> Node:
    """Give the table with the names and colours of `result.labels()`."""
    legend: dict[int, tuple[str, tuple[float, ...]]] = {
        kind.label: (kind.name, kind.colour) for kind in kinds_in(result)
    }
    if cavity := result.cavity:
        legend[CAVITY_LABEL] = cavity.name, cavity.colour
    return _shared_table(legend)


def add_images(result: Segmentation, reference: Node, name: str) -> ResultImages:
    """The images that were asked for with a result, under names that start with `name`."""
    probabilities = {
        region: _add_probability(volume, reference, f"{name} {region.display_name} probability")
        for region, volume in result.probabilities.items()
    }
    extras = {key: _add_numbered(volume, reference, f"{name} {key}") for key, volume in result.extras.items()}
    prepared: dict[str, Node] = {}
    if study := result.prepared:
        assert study.brain_mask is not None
        for sequence, scan in study.scans.items():
            prepared[sequence] = _add_volume(SCAN_CLASS, scan, reference, f"{name} prepared {sequence.display_name}")
        mask = replace(study.brain_mask, array=study.brain_mask.array.astype(np.uint8))
        prepared["mask"] = add_map(mask, {1: ("brain", (0.4, 0.7, 1.0))}, reference, f"{name} brain mask")
    return ResultImages(probabilities, extras, prepared)


def _add_probability(probability: Volume, reference: Node, name: str) -> Node:
    node = _add_volume(SCAN_CLASS, probability, reference, name)
    display = node.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, 1)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetThreshold(_LEAST_PROBABILITY_SHOWN, 1)
    display.ApplyThresholdOn()
    return node


def _add_numbered(numbers: Volume, reference: Node, name: str) -> Node:
    """A labelmap of many small parts, each in a colour of its own."""
    node = _add_volume(LABELMAP_CLASS, numbers, reference, name)
    # Slicer's own tables end at a few hundred labels, and would paint all further parts alike.
    colours = np.random.default_rng(0).uniform(0.2, 1, (int(numbers.array.max()), 3))
    table = _add_table(f"{name} colours", {n: (str(n), tuple(rgb)) for n, rgb in enumerate(colours.tolist(), 1)})
    node.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())
    node.GetDisplayNode().SetSliceIntersectionThickness(1)  # thicker outlines would fill them
    return node


def add_map(values: Volume, legend: LabelLegend, reference: Node, name: str) -> Node:
    """A labelmap whose values have these names and colours."""
    node = _add_volume(LABELMAP_CLASS, values, reference, name)
    node.GetDisplayNode().SetAndObserveColorNodeID(_shared_table(legend).GetID())
    return node


def add_difference(difference: Volume, reference: Node, name: str) -> Node:
    """A subtraction of prepared scans, in which no change is mid-grey."""
    node = _add_volume(SCAN_CLASS, replace(difference, array=np.nan_to_num(difference.array)), reference, name)
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevelMinMax(-3, 3)
    return node


def _fill_volume(node: Node, array: np.ndarray, reference: Node) -> None:
    """Give a volume node these voxels, in the very place of the reference's."""
    node.CopyOrientation(reference)
    node.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
    node.SetAndObserveImageData(None)  # it may share its image with another node, which must not change
    slicer.util.updateVolumeFromArray(node, array)


def _add_volume(class_name: str, volume: Volume, reference: Node, name: str) -> Node:
    node = add_by_product(class_name, name)
    _fill_volume(node, volume.array, reference)
    if not np.allclose(volume.ijk_to_ras, grid_in_frame(reference)):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(from_frame(reference) @ volume.ijk_to_ras))
    node.CreateDefaultDisplayNodes()
    file_beside(node, reference)
    return node


def _shared_table(legend: LabelLegend) -> Node:
    """Labelmaps with the same labels share one colour table."""
    key = ", ".join(name for name, _ in legend.values())
    for table in slicer.util.getNodesByClass(_TABLE_CLASS):
        if table.GetAttribute(_TABLE_ATTRIBUTE) == key:
            return table
    table = _add_table("BrainTumorSeg labels", legend)
    table.SetAttribute(_TABLE_ATTRIBUTE, key)
    return table


def _add_table(name: str, entries: LabelLegend) -> Node:
    table = add_node(_TABLE_CLASS, name)
    table.SetTypeToUser()
    table.SetHideFromEditors(False)  # a hidden node is left out of the Save dialog
    with slicer.util.NodeModify(table):
        table.SetNumberOfColors(max(entries, default=0) + 1)
        table.SetColor(0, "background", 0, 0, 0, 0)
        for label, (meaning, colour) in entries.items():
            table.SetColor(int(label), meaning, *colour, 1)
    return table
