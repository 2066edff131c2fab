"""
Where nodes lie, each under its own transforms, and their voxels on a scan's grid, as arrays indexed [k, j, i].

The library works in one frame: the world's, unless the reference scan is warped, and then that scan's own.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from ...core import boxes
from ...core.errors import InputError
from .nodes import LABELMAP, SEGMENTATION_CLASS, Node


def ijk_to_ras(volume: Node) -> np.ndarray:
    """Before any transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def ijk_to_frame(volume: Node, reference: Node) -> np.ndarray | None:
    """None if the volume is warped against the reference."""
    to_reference = _as_matrix(_between(volume.GetParentTransformNode(), reference.GetParentTransformNode()))
    return None if to_reference is None else _to_frame(reference) @ to_reference @ ijk_to_ras(volume)


def grid_in_frame(reference: Node) -> np.ndarray:
    return _to_frame(reference) @ ijk_to_ras(reference)


def lasting_grid(reference: Node) -> np.ndarray:
    """
    `grid_in_frame` for voxel positions that are saved with the scene.

    They stay with the scan when it is moved, or its transform hardened. And Slicer reverses the slices of a left-handed
    volume when it loads it, so these are counted as they will be then.
    """
    order = np.eye(4)
    if np.linalg.det(ijk_to_ras(reference)) < 0:
        order[2] = 0, 0, -1, reference.GetImageData().GetDimensions()[2] - 1
    return grid_in_frame(reference) @ order


def in_lasting_order(array: np.ndarray, reference: Node) -> np.ndarray:
    """A view of an array on the reference's grid, indexed as `lasting_grid` is."""
    return array[::-1] if np.linalg.det(ijk_to_ras(reference)) < 0 else array


def from_frame(reference: Node) -> np.ndarray:
    """To the coordinates of nodes that share the reference's transform."""
    return np.linalg.inv(_to_frame(reference))


def world_of(voxel: Sequence[float], volume: Node) -> list[float]:
    """Where the views show the voxel (i, j, k)."""
    world = [0.0, 0.0, 0.0]
    volume.TransformPointToWorld((ijk_to_ras(volume) @ (*voxel, 1))[:3].tolist(), world)
    return world


def on_grid_of(
    reference: Node, image: vtk.vtkImageData, to_ras: np.ndarray, owner: Node, *, smooth: bool
) -> np.ndarray:
    """The values at the reference's voxels of an image that `to_ras` places in `owner`, and 0 where it has none."""
    index_to_index = vtk.vtkGeneralTransform()
    index_to_index.PostMultiply()
    index_to_index.Concatenate(ijk_to_ras(reference).ravel())
    index_to_index.Concatenate(_between(reference.GetParentTransformNode(), owner.GetParentTransformNode()))
    index_to_index.Concatenate(np.linalg.inv(to_ras).ravel())
    indexed = vtk.vtkImageData()
    indexed.SetExtent(image.GetExtent())
    indexed.GetPointData().SetScalars(image.GetPointData().GetScalars())
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(indexed)
    if (matrix := _as_matrix(index_to_index)) is None:
        reslice.SetResliceTransform(index_to_index)
    else:  # rounded, so that VTK sees two equal grids as such and only copies
        reslice.SetResliceAxes(slicer.util.vtkMatrixFromArray(matrix.round(6)))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent(reference.GetImageData().GetExtent())
    if smooth:
        reslice.SetOutputScalarType(vtk.VTK_FLOAT)
        reslice.SetInterpolationModeToLinear()
    reslice.Update()
    output = reslice.GetOutput()
    return vtk_to_numpy(output.GetPointData().GetScalars()).reshape(output.GetDimensions()[::-1])


def _to_frame(reference: Node) -> np.ndarray:
    to_world = _as_matrix(_between(reference.GetParentTransformNode(), None))
    return np.eye(4) if to_world is None else to_world


def _between(source: Node | None, target: Node | None) -> vtk.vtkGeneralTransform:
    """From one transform node's frame to another's; None is the world."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return transform


def _as_matrix(transform: vtk.vtkGeneralTransform) -> np.ndarray | None:
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return None
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())


def segment_masks(node: Node, reference: Node, ids: Collection[str]) -> Iterator[tuple[str, boxes.Box, np.ndarray]]:
    """The ID of each of these segments that exists, a box of the reference, and the segment's voxels in that."""
    segmentation = node.GetSegmentation()
    if ids and not segmentation.ContainsRepresentation(LABELMAP) and not node.CreateBinaryLabelmapRepresentation():
        raise InputError(f"The segments of {node.GetName()} cannot be turned into voxels.")
    layers: dict[vtk.vtkImageData, tuple[boxes.Box, np.ndarray]] = {}
    for segment_id in ids:
        segment = segmentation.GetSegment(segment_id)
        if segment is None or (layer := segment.GetRepresentation(LABELMAP)) is None or layer.IsEmpty():
            continue
        if layer not in layers:
            layers[layer] = _cropped_layer(layer, node, reference)
        box, numbers = layers[layer]
        yield segment_id, box, numbers == segment.GetLabelValue()


def read_segments(node: Node, reference: Node, values: Mapping[str, int], add_up: bool = False) -> np.ndarray:
    """Paint the segments with these IDs in these values. Where they overlap, the later one counts, or all add up."""
    painted = np.zeros(reference.GetImageData().GetDimensions()[::-1], np.uint8)
    for segment_id, box, mask in segment_masks(node, reference, values):
        painted[box][mask] = painted[box][mask] * add_up + np.uint8(values[segment_id])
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
