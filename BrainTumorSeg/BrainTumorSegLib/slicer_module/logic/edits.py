"""Whether the user has changed a result since it was made."""

import hashlib

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from ...core import boxes
from .nodes import LABELMAP_CLASS, Node
from .segments import mark_corrected, our_segment_ids

_ATTRIBUTE = "BrainTumorSeg.Fingerprint"


def mark_unedited(node: Node) -> None:
    node.SetAttribute(_ATTRIBUTE, _fingerprint(node))


def has_edits(node: Node) -> bool:
    """Whether filling this output would replace a result that was painted on, renamed or partly deleted."""
    recorded = node.GetAttribute(_ATTRIBUTE)
    if node.IsA(LABELMAP_CLASS):
        holds_result = recorded is not None and node.GetImageData() is not None
    else:  # segments that were loaded without their scene have no record, and so count as edited
        holds_result = bool(our_segment_ids(node))
    return holds_result and recorded != _fingerprint(node)


def note_corrections(node: Node) -> None:
    """Keep the segments' DICOM tags true after edits by hand."""
    if not node.IsA(LABELMAP_CLASS) and has_edits(node):
        mark_corrected(node)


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
