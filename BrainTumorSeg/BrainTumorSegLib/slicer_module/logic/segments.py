"""A result as a segmentation node, and whether the user has edited it."""

import hashlib
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import Convention
from ...core.segment_kinds import SEGMENT_IDS, SegmentKind, kinds_in
from ...core.segmentation import Segmentation
from ...core.version import VERSION
from .geometry import ijk_to_ras
from .nodes import LABELMAP, LABELMAP_CLASS, SEGMENTATION_CLASS, Node, add_node, file_beside

_ALGORITHM_TYPE = "DICOM.SegmentAlgorithmType"
_FINGERPRINT = "BrainTumorSeg.Fingerprint"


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
    segmentation, had_surface = node.GetSegmentation(), has_surface(node)
    for each in our_segment_ids(node):
        segmentation.RemoveSegment(each)
    if segmentation.GetNumberOfSegments() == 0:
        segmentation.SetSourceRepresentationName(LABELMAP)
        place_on(node, reference)
    node.CreateDefaultDisplayNodes()
    _attach(node, layer, result, had_surface)


def update_segments(node: Node, result: Segmentation, reference: Node) -> None:
    """Give a result's segments new voxels. Their names, colours and visibility stay, as do all other segments."""
    layer, had_surface = _layer(result, reference), has_surface(node)
    for each in our_segment_ids(node):  # voxels left in a layer of the user's would pass to the next new segment
        node.GetSegmentation().ClearSegment(each)
    _attach(node, layer, result, had_surface)
    note_edits(node)


def note_edits(node: Node) -> None:
    """Keep the segments' tags true: DICOM Segmentations say whether a person had a hand in them."""
    if node.IsA(SEGMENTATION_CLASS) and has_edits(node):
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


def _attach(node: Node, layer: Any, result: Segmentation, with_surface: bool) -> None:
    segmentation = node.GetSegmentation()
    for kind in kinds_in(result):
        is_new = segmentation.GetSegment(kind.id) is None
        segment = _new_segment(kind, result.method) if is_new else segmentation.GetSegment(kind.id)
        segment.SetLabelValue(int(kind.label))
        segment.AddRepresentation(LABELMAP, layer)
        if is_new and not segmentation.AddSegment(segment, kind.id):
            raise RuntimeError(f"Slicer could not add the segment {kind.name}.")
    layer.Modified()  # tells the views
    if with_surface:
        node.CreateClosedSurfaceRepresentation()


def _new_segment(kind: SegmentKind, method: str) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(kind.name)
    segment.SetColor(kind.colour)
    segment.SetTerminology(kind.terminology)
    segment.SetTag(_ALGORITHM_TYPE, "AUTOMATIC")
    segment.SetTag("DICOM.SegmentAlgorithmName", f"BrainTumorSeg {VERSION} {method}")
    return segment


def mark_unedited(node: Node) -> None:
    node.SetAttribute(_FINGERPRINT, _fingerprint(node))


def has_edits(node: Node) -> bool:
    """Whether filling this output would replace a result that was painted on, renamed or partly deleted."""
    recorded = node.GetAttribute(_FINGERPRINT)
    if node.IsA(LABELMAP_CLASS):
        holds_result = recorded is not None and node.GetImageData() is not None
    else:  # segments that were loaded without their scene have no record, and so count as edited
        holds_result = bool(our_segment_ids(node))
    return holds_result and recorded != _fingerprint(node)


def _fingerprint(node: Node) -> str:
    if node.IsA(LABELMAP_CLASS):
        return _digest(slicer.util.arrayFromVolume(node))
    segmentation = node.GetSegmentation()
    parts = [
        (each, segmentation.GetSegment(each).GetName(), _digest(_mask(node, each))) for each in our_segment_ids(node)
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _mask(node: Node, segment_id: str) -> np.ndarray:
    image = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(segment_id, image)
    if image.IsEmpty():
        return np.zeros((1, 1, 1), bool)
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]) != 0


def _digest(labels: np.ndarray) -> str:
    # Saving and loading changes the empty margin around a segment, which is no edit.
    box = boxes.around(labels != 0)
    if box is None:
        return "empty"
    return hashlib.sha256(repr(boxes.shape_of(box)).encode() + labels[box].astype(np.int32).tobytes()).hexdigest()
