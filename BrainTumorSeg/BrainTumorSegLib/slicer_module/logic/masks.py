"""Segments and labelmaps as arrays on a scan's grid, whatever their own grids and transforms."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk

from ...core import boxes
from ...core.errors import InputError
from .geometry import ijk_to_ras, on_grid_of
from .nodes import SEGMENTATION_CLASS, Node
from .segments import LABELMAP


def read_segments(node: Node, reference: Node, values: Mapping[str, int]) -> np.ndarray:
    """Paint the segments with these IDs in these values, in order: where they overlap, the later one counts."""
    segmentation = node.GetSegmentation()
    if values and not segmentation.ContainsRepresentation(LABELMAP) and not node.CreateBinaryLabelmapRepresentation():
        raise InputError(f"The segments of {node.GetName()} cannot be turned into voxels.")
    painted = np.zeros(reference.GetImageData().GetDimensions()[::-1], np.uint8)
    layers: dict[vtk.vtkImageData, tuple[boxes.Box, np.ndarray]] = {}
    for segment_id, value in values.items():
        segment = segmentation.GetSegment(segment_id)
        if segment is None or (layer := segment.GetRepresentation(LABELMAP)) is None or layer.IsEmpty():
            continue
        if layer not in layers:
            layers[layer] = _cropped_layer(layer, node, reference)
        box, numbers = layers[layer]
        painted[box][numbers == segment.GetLabelValue()] = value
    return painted


def read_labelmap(node: Node, reference: Node) -> np.ndarray:
    if node.GetImageData() is None or node.GetImageData().GetPointData().GetScalars() is None:
        raise InputError(f"{node.GetName()} holds no image.")
    return on_grid_of(reference, node.GetImageData(), ijk_to_ras(node), node, smooth=False)


def read_mask(node: Node, reference: Node) -> np.ndarray:
    """All of a segmentation's segments, or all of a volume that is above 0."""
    if node.IsA(SEGMENTATION_CLASS):
        return read_segments(node, reference, dict.fromkeys(node.GetSegmentation().GetSegmentIDs(), 1)) > 0
    return read_labelmap(node, reference) > 0


def _cropped_layer(layer: vtk.vtkImageData, node: Node, reference: Node) -> tuple[boxes.Box, np.ndarray]:
    matrix = vtk.vtkMatrix4x4()
    layer.GetImageToWorldMatrix(matrix)
    numbers = on_grid_of(reference, layer, slicer.util.arrayFromVTKMatrix(matrix), node, smooth=False)
    box = boxes.around(numbers != 0) or boxes.whole((0, 0, 0))
    return box, numbers[box]
