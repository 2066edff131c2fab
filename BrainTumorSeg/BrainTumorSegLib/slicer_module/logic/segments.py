"""A result as a segmentation node, and whether the user has edited it."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from ...core import boxes
from ...core.errors import InputError
from ...core.labels import CAVITY_LABEL, Convention, Tissue
from ...core.segment_kinds import SEGMENT_IDS, SegmentKind, kinds_in
from ...core.segmentation import CAVITY, Segmentation, UserSegment
from ...core.version import VERSION
from .geometry import ijk_to_ras, read_segments, segment_masks
from .nodes import LABELMAP, LABELMAP_CLASS, SEGMENTATION_CLASS, Node, add_node, file_beside

_ALGORITHM_TYPE = "DICOM.SegmentAlgorithmType"
_FINGERPRINT = "BrainTumorSeg.Fingerprint"


def has_surface(node: Node) -> bool:
    return node.IsA(SEGMENTATION_CLASS) and node.GetSegmentation().ContainsRepresentation("Closed surface")


def our_segment_ids(node: Node) -> list[str]:
    return [each for each in SEGMENT_IDS if node.GetSegmentation().GetSegment(each) is not None]


def legend_of(node: Node) -> dict[str, tuple[str, str]]:
    """Give each segment's name and colour (#rrggbb), by its ID."""
    segmentation = node.GetSegmentation()
    segments = {segment_id: segmentation.GetSegment(segment_id) for segment_id in segmentation.GetSegmentIDs()}
    return {segment_id: (segment.GetName(), as_hex(segment.GetColor())) for segment_id, segment in segments.items()}


def colours_of(node: Node, labels: Segmentation) -> dict[Tissue, str | None]:
    """Give the colour in which the views show each tissue, or None where an outline from elsewhere has its own."""
    kinds = kinds_in(labels)
    if node.IsA(LABELMAP_CLASS):
        is_ours = node.GetAttribute(_FINGERPRINT) is not None
        return {kind.label: as_hex(kind.colour) if is_ours else None for kind in kinds}
    legend = legend_of(node)
    return {kind.label: legend[kind.id][1] if kind.id in legend else None for kind in kinds}


def as_hex(colour: Sequence[float]) -> str:
    return "#" + "".join(f"{round(255 * share):02x}" for share in colour[:3])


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
    ids = filter(None, [*our_segment_ids(node), cavity_id(node)])
    layers = (segmentation.GetSegment(each).GetRepresentation(LABELMAP) for each in ids)
    spacings = (layer.GetSpacing() for layer in layers if layer is not None and not layer.IsEmpty())
    return all(np.allclose(sorted(spacing), sorted(reference.GetSpacing()), rtol=1e-3) for spacing in spacings)


def add_segmentation(result: Segmentation, reference: Node, name: str) -> Node:
    node = add_node(SEGMENTATION_CLASS, name)
    file_beside(node, reference)
    fill_segmentation(node, result, reference)
    return node


def fill_segmentation(node: Node, result: Segmentation, reference: Node, drop_cavity: bool = False) -> None:
    """Replace the segments of an earlier result, and keep all others. A cavity that stays wins over a proposed one."""
    box = boxes.occupied(result.tissues.array)
    labels = Convention.BRATS_2023.from_tissues(result.tissues.array[box])
    labels[~np.isin(labels, list(result.names))] = 0  # or a segment added later would inherit them
    layer = _layer(labels, box, reference)  # first, so that a failure spares the node
    segmentation, had_surface = node.GetSegmentation(), has_surface(node)
    for each in filter(None, [*our_segment_ids(node), cavity_id(node) if drop_cavity else None]):
        segmentation.RemoveSegment(each)
    if segmentation.GetNumberOfSegments() == 0:
        segmentation.SetSourceRepresentationName(LABELMAP)
        place_on(node, reference)
    node.CreateDefaultDisplayNodes()
    _attach(node, [layer] * len(result.names), result)
    for own in result.user_segments:
        if not (own.is_proposed and cavity_id(node)):
            _put_user_segment(node, own, reference)
    if had_surface:
        node.CreateClosedSurfaceRepresentation()


def cavity_id(node: Node) -> str | None:
    """Of the user's segment that is named as a resection cavity. Updates change it, as they do the tumour."""
    segmentation, ours = node.GetSegmentation(), our_segment_ids(node)
    names = {each: segmentation.GetSegment(each).GetName() for each in segmentation.GetSegmentIDs() if each not in ours}
    return next(
        (each for each, name in names.items() if UserSegment.of(name, np.zeros((1, 1, 1), bool)).is_cavity), None
    )


def read_memberships(node: Node, result: Segmentation, reference: Node) -> np.ndarray:
    """Which of the result's segments and the cavity hold each voxel, since they may overlap: bit n is label n."""
    labels = {kind.id: int(kind.label) for kind in kinds_in(result)} | {cavity_id(node) or "": CAVITY_LABEL}
    return read_segments(node, reference, {each: 1 << label for each, label in labels.items()}, add_up=True)


def update_segments(node: Node, result: Segmentation, memberships: np.ndarray, reference: Node) -> None:
    """Give a result's segments new voxels. Their names, colours, visibility and overlaps stay, as do the user's."""
    box = boxes.occupied(memberships)
    held, kinds = memberships[box] & np.uint8((1 << CAVITY_LABEL) - 1), kinds_in(result)
    labels = [(held >> int(kind.label) & 1) * np.uint8(kind.label) for kind in kinds]
    if (held & (held - np.uint8(1))).any():
        layers = [_layer(each, box, reference) for each in labels]
    else:
        layers = [_layer(np.maximum.reduce(labels), box, reference)] * len(kinds)
    had_surface = has_surface(node)
    for each in our_segment_ids(node):  # voxels left in a layer of the user's would pass to the next new segment
        node.GetSegmentation().ClearSegment(each)
    cavity, segment_id = UserSegment.of(CAVITY, memberships >> CAVITY_LABEL > 0), cavity_id(node)
    if segment_id or cavity.voxels.any():
        _put_user_segment(node, cavity, reference, segment_id)
    _attach(node, layers, result)
    if had_surface:
        node.CreateClosedSurfaceRepresentation()
    note_edits(node)


def read_user_segments(node: Node, ids: Collection[str], reference: Node) -> dict[str, UserSegment]:
    """By ID, those of these segments that hold any of the reference's voxels."""
    found = {}
    for segment_id, box, mask in segment_masks(node, reference, ids):
        if inner := boxes.around(mask):
            segment = node.GetSegmentation().GetSegment(segment_id)
            own = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, inner, strict=True))
            found[segment_id] = UserSegment(segment.GetName(), own, mask[inner], tuple(segment.GetColor()))
    return found


def note_edits(node: Node) -> None:
    """Keep the segments' tags true: DICOM Segmentations say whether a person had a hand in them."""
    if node.IsA(SEGMENTATION_CLASS) and has_changed(node):
        for segment in map(node.GetSegmentation().GetSegment, our_segment_ids(node)):
            kind = vtk.reference("")
            if segment.GetTag(_ALGORITHM_TYPE, kind) and kind == "AUTOMATIC":
                segment.SetTag(_ALGORITHM_TYPE, "SEMIAUTOMATIC")


def place_on(node: Node, reference: Node) -> None:
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(reference)


def _layer(labels: np.ndarray, box: boxes.Box, reference: Node) -> Any:
    """The labels of a box of the reference as a layer of their own, in which they cannot erase what they overlap."""
    layer = slicer.vtkOrientedImageData()
    layer.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(reference)))
    layer.SetExtent(*(end for part in box[::-1] for end in (part.start, part.stop - 1)))
    layer.GetPointData().SetScalars(numpy_to_vtk(labels.ravel(), deep=True))
    return layer


def _attach(node: Node, layers: list[Any], result: Segmentation) -> None:
    """`layers` has one for each of the result's segments."""
    segmentation = node.GetSegmentation()
    for kind, layer in zip(kinds_in(result), layers, strict=True):
        is_new = segmentation.GetSegment(kind.id) is None
        segment = _new_segment(kind, result.provenance.method_title) if is_new else segmentation.GetSegment(kind.id)
        segment.SetLabelValue(int(kind.label))
        segment.AddRepresentation(LABELMAP, layer)
        if is_new and not segmentation.AddSegment(segment, kind.id):
            raise RuntimeError(f"Slicer could not add the segment {kind.name}.")
    for layer in set(layers):
        layer.Modified()  # tells the views


def _put_user_segment(node: Node, own: UserSegment, reference: Node, segment_id: str | None = None) -> None:
    """Add a segment, or give the one with this ID its voxels."""
    segmentation = node.GetSegmentation()
    if segment_id:
        segmentation.ClearSegment(segment_id)
        segment = segmentation.GetSegment(segment_id)
    else:
        segment = slicer.vtkSegment()
        segment.SetName(own.name)
        segment.SetColor(own.colour)
    if own.voxels.any():
        segment.SetLabelValue(1)
        segment.AddRepresentation(LABELMAP, _layer(own.voxels.astype(np.uint8), own.box, reference))
        segment.GetRepresentation(LABELMAP).Modified()
    if not segment_id:
        segmentation.AddSegment(segment)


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


def has_changed(node: Node) -> bool:
    """Tell whether a node holds labels from elsewhere, or other voxels or names than it was last filled with."""
    recorded = node.GetAttribute(_FINGERPRINT)
    if node.IsA(LABELMAP_CLASS):
        has_image = node.GetImageData() is not None and node.GetImageData().GetPointData().GetScalars() is not None
        is_filled = has_image and (recorded is not None or bool(slicer.util.arrayFromVolume(node).any()))
    else:  # segments that were loaded without their scene have no record, and so count as edited
        is_filled = bool(our_segment_ids(node))
    return is_filled and recorded != _fingerprint(node)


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
