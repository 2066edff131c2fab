"""A result as a segmentation node."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import Convention
from ...core.segment_kinds import SEGMENT_IDS, SegmentKind, kinds_in
from ...core.segmentation import Segmentation
from ...core.version import VERSION
from .geometry import ijk_to_ras
from .nodes import SEGMENTATION_CLASS, Node, add_node, file_beside

LABELMAP = "Binary labelmap"

_ALGORITHM_TYPE = "DICOM.SegmentAlgorithmType"


def has_surface(node: Node) -> bool:
    return node.IsA(SEGMENTATION_CLASS) and node.GetSegmentation().ContainsRepresentation("Closed surface")


def our_segment_ids(node: Node) -> list[str]:
    return [each for each in SEGMENT_IDS if node.GetSegmentation().GetSegment(each) is not None]


def check_segmentation(node: Node, reference: Node) -> None:
    """Refuse a node whose own segments would have to move or change to make room for the result."""
    if node.GetSegmentation().GetNumberOfSegments() == len(our_segment_ids(node)):
        return
    if node.GetTransformNodeID() != reference.GetTransformNodeID():
        raise InputError(
            f"{node.GetName()} has segments of its own and is not under the same transform as "
            f"{reference.GetName()}. Choose another output."
        )
    if node.GetSegmentation().GetSourceRepresentationName() != LABELMAP:
        raise InputError(f"{node.GetName()} stores its segments as surfaces or contours. Choose another output.")


def can_update_in_place(node: Node, reference: Node) -> bool:
    """Not if writing the segments on the scan's grid would move them, or coarsen what was edited in another form."""
    segmentation = node.GetSegmentation()
    if node.GetTransformNodeID() != reference.GetTransformNodeID():
        return False
    if segmentation.GetSourceRepresentationName() != LABELMAP:
        return False
    layers = (segmentation.GetSegment(each).GetRepresentation(LABELMAP) for each in our_segment_ids(node))
    spacings = (layer.GetSpacing() for layer in layers if layer is not None and not layer.IsEmpty())
    return all(np.allclose(sorted(spacing), sorted(reference.GetSpacing()), rtol=1e-3) for spacing in spacings)


def add_segmentation(result: Segmentation, reference: Node, name: str) -> Node:
    node = add_node(SEGMENTATION_CLASS, name)
    file_beside(node, reference)
    fill_segmentation(node, result, reference)
    return node


def fill_segmentation(node: Node, result: Segmentation, reference: Node) -> None:
    """Replace the segments of an earlier result, and keep all others."""
    layer = _layer(result, reference)  # first, so that a failure spares the node
    segmentation = node.GetSegmentation()
    with _surface_kept(node):
        for each in our_segment_ids(node):
            segmentation.RemoveSegment(each)
        if segmentation.GetNumberOfSegments() == 0:
            segmentation.SetSourceRepresentationName(LABELMAP)
            place_on(node, reference)
        node.CreateDefaultDisplayNodes()
        _attach(node, layer, result)


def update_segments(node: Node, result: Segmentation, reference: Node) -> None:
    """Give a result's segments new voxels. Their names, colours and visibility stay, as do all other segments."""
    layer = _layer(result, reference)
    with _surface_kept(node):
        for each in our_segment_ids(node):  # voxels left in a layer of the user's would pass to the next new segment
            node.GetSegmentation().ClearSegment(each)
        _attach(node, layer, result)
    mark_corrected(node)


def mark_corrected(node: Node) -> None:
    """DICOM Segmentations say whether a person had a hand in them."""
    for segment in map(node.GetSegmentation().GetSegment, our_segment_ids(node)):
        kind = vtk.reference("")
        if segment.GetTag(_ALGORITHM_TYPE, kind) and kind == "AUTOMATIC":
            segment.SetTag(_ALGORITHM_TYPE, "SEMIAUTOMATIC")


def place_on(node: Node, reference: Node) -> None:
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(reference)


def _layer(result: Segmentation, reference: Node) -> Any:
    """The labels as a layer of their own, in which they cannot erase the user's segments that they overlap."""
    box = boxes.around(result.tissues.array != 0) or boxes.whole((1, 1, 1))
    labels = Convention.BRATS_2023.from_tissues(result.tissues.array[box])
    layer = slicer.vtkOrientedImageData()
    layer.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(reference)))
    layer.SetExtent(*(end for part in box[::-1] for end in (part.start, part.stop - 1)))
    labels[~np.isin(labels, list(result.names))] = 0  # or a segment added later would inherit them
    layer.GetPointData().SetScalars(numpy_to_vtk(labels.ravel(), deep=True))
    return layer


def _attach(node: Node, layer: Any, result: Segmentation) -> None:
    segmentation = node.GetSegmentation()
    for kind in kinds_in(result):
        is_new = segmentation.GetSegment(kind.id) is None
        segment = _new_segment(kind, result.method) if is_new else segmentation.GetSegment(kind.id)
        segment.SetLabelValue(int(kind.label))
        segment.AddRepresentation(LABELMAP, layer)
        if is_new and not segmentation.AddSegment(segment, kind.id):
            raise RuntimeError(f"Slicer could not add the segment {kind.name}.")
    layer.Modified()  # tells the views


def _new_segment(kind: SegmentKind, method: str) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(kind.name)
    segment.SetColor(kind.colour)
    segment.SetTerminology(kind.terminology)
    segment.SetTag(_ALGORITHM_TYPE, "AUTOMATIC")
    segment.SetTag("DICOM.SegmentAlgorithmName", f"BrainTumorSeg {VERSION} {method}")
    return segment


@contextmanager
def _surface_kept(node: Node) -> Iterator[None]:
    had_surface = has_surface(node)
    yield
    if had_surface:
        node.CreateClosedSurfaceRepresentation()
