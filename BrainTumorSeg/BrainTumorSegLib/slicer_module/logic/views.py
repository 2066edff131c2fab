"""What the views show."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import slicer

from ...core import boxes
from ...core.labels import Region
from ...core.places import Place
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.volume import Volume
from .corrections import strokes_of
from .geometry import grid_in_frame, world_of
from .marker import remove_marker, show_marker
from .nodes import LABELMAP_CLASS, Node, is_by_product, module_node
from .outline import Outline
from .recognition import scene_scans
from .record import ResultRecord
from .segments import has_surface, our_segment_ids

_CONTRASTS = (MriSequence.T1C, MriSequence.T1), (MriSequence.FLAIR, MriSequence.T2)
_OVERLAY_OPACITY = 0.6
_RING_MARGIN_MM = 8
_OPACITIES_3D = {"edema": 0.25, "enhancing": 0.6}  # each lies around the next


def show_layers(scan: Node, foreground: Node | None = None, label: Node | None = None, outlined: bool = False) -> None:
    """Set all slice views. `outlined` is for a labelmap that would cover the whole brain."""
    slicer.util.setSliceViewerLayers(background=scan, foreground=foreground, label=label)
    if foreground:
        slicer.util.setSliceViewerLayers(foregroundOpacity=_OVERLAY_OPACITY)
    if label:
        slicer.util.setSliceViewerLayers(labelOpacity=1 if outlined else _OVERLAY_OPACITY)
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            view.SetUseLabelOutline(outlined)


def show_scan(scan: Node) -> None:
    slicer.util.setSliceViewerLayers(background=scan, fit=True)


def show_result(outline: Outline, extra: Node | None = None) -> None:
    """Over its scan. The views have one label layer, in which a labelmap result comes before a method's extra image."""
    for node in filter(None, (outline.node, strokes_of(outline.node))):
        node.CreateDefaultDisplayNodes()
        node.SetDisplayVisibility(True)
    label = outline.node if outline.is_labelmap else extra
    show_layers(outline.reference, label=label, outlined=label is extra)
    align_with(outline.reference)


def align_with(scan: Node) -> None:
    """Turn each slice view to the nearest plane of the scan, in which its voxels and the diameters lie."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.RotateToVolumePlane(scan)


def image_views(outline: Outline, record: ResultRecord) -> dict[str, Callable[[], None]]:
    """By its title, the function that shows each image of a result."""
    scan, mask, outlined = outline.reference, record.prepared.get("mask"), partial(show_layers, outlined=True)
    views: dict[str, Callable[[], None]] = {"The result": partial(show_result, outline)}
    if mask:
        views["Brain mask, on the scan"] = partial(outlined, scan, label=mask)
    for sequence in (each for each in ALL_SEQUENCES if each in record.prepared):
        title = f"Prepared {sequence.display_name}, with the brain mask"
        views[title] = partial(outlined, record.prepared[sequence], label=mask)
    for region, volume in record.probabilities.items():
        views[f"{region.display_name.capitalize()} probability"] = partial(show_layers, scan, volume)
    return views | {name.capitalize(): partial(outlined, scan, label=each) for name, each in record.extras.items()}


def hide_result(result: Node) -> None:
    """Take it out of the views, with its strokes and the images that came with it."""
    for node in filter(None, (result, strokes_of(result))):
        if not node.IsA(LABELMAP_CLASS):
            node.SetDisplayVisibility(False)
    for layers in _slice_layers():
        if (label := layers.GetNodeReference("labelVolume")) and (label is result or is_by_product(label)):
            layers.SetLabelVolumeID(None)
        if (foreground := layers.GetNodeReference("foregroundVolume")) and is_by_product(foreground):
            layers.SetForegroundVolumeID(None)


def shows_change_map() -> bool:
    change_map = module_node().GetNodeReference("ChangeMap")
    return change_map is not None and any(layers.GetLabelVolumeID() == change_map.GetID() for layers in _slice_layers())


def shown_scans() -> list[Node]:
    """Give the user's scans that the slice views have as their background."""
    backgrounds = {layers.GetBackgroundVolumeID() for layers in _slice_layers()}
    return [scan for scan in scene_scans() if scan.GetID() in backgrounds]


def jump_to(voxel: Sequence[float], scan: Node, ring_mm: float = 0) -> None:
    """Centre the slice views on the scan's voxel (i, j, k). With `ring_mm`, a ring of that diameter marks it."""
    position = world_of(voxel, scan)
    slicer.modules.markups.logic().JumpSlicesToLocation(*position, True)
    if ring_mm:
        show_marker(position, ring_mm)
    else:
        remove_marker()


def jump_to_point(point: Sequence[float], reference: Node, ring_mm: float = 0) -> None:
    """Do as `jump_to`, for a point in the library's frame."""
    jump_to(np.linalg.solve(grid_in_frame(reference), (*point, 1))[:3].tolist(), reference, ring_mm)


def jump_to_candidate(place: Place, reference: Node) -> None:
    ball_mm = 10 * (6 * place.volume_ml / np.pi) ** (1 / 3)  # the diameter of a ball of its volume
    jump_to_point(place.position, reference, ring_mm=1.3 * ball_mm + _RING_MARGIN_MM)


def show_background(scan: Node) -> None:
    """All else in the views stays."""
    slicer.util.setSliceViewerLayers(background=scan)


def other_scan(outline: Outline) -> tuple[MriSequence, Node] | None:
    """Of the scans that show the enhancement and the edema, one that the views do not show. None without both."""
    scans = outline.inputs.scans
    best = [[each for each in kinds if each in scans][:1] for kinds in _CONTRASTS]
    if not all(best):
        return None
    shown = shown_scans()
    [sequence] = best[0] if scans[best[1][0]] in shown else best[1]
    return sequence, scans[sequence]


def centre_on(tissues: Volume, reference: Node) -> None:
    """Centre the slice views on the tumour, and the 3-D views on the head."""
    if voxel := widest_point(tissues.array):
        jump_to(voxel, reference)
    for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        view.InvokeEvent(view.ResetFocalPointRequestedEvent)  # which puts the box and its letters around the scans
    centre = world_of(_middle_of_head(reference), reference)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        shift = np.subtract(centre, camera.GetFocalPoint())
        camera.SetPosition((camera.GetPosition() + shift).tolist())
        camera.SetFocalPoint(centre)
        camera.ResetClippingRange()


def widest_point(tissues: np.ndarray) -> tuple[int, int, int] | None:
    """Give a voxel (i, j, k) of the core where that is widest, or failing that of the tumour."""
    box = boxes.occupied(tissues)
    for region in (Region.CORE, Region.WHOLE):
        mask = region.mask(tissues[box])
        if mask.any():
            k = int(mask.sum(axis=(1, 2)).argmax())
            j = int(mask[k].sum(axis=1).argmax())
            row = np.flatnonzero(mask[k, j])
            return box[2].start + int(row[len(row) // 2]), box[1].start + j, box[0].start + k
    return None


def _middle_of_head(scan: Node) -> list[float]:
    """Give the middle (i, j, k) of the voxels that are brighter than average."""
    step = 4
    voxels = np.nan_to_num(slicer.util.arrayFromVolume(scan)[::step, ::step, ::step])
    return (step * np.argwhere(voxels >= min(voxels.mean(), voxels.max())).mean(axis=0)[::-1]).tolist()


def _slice_layers() -> list[Node]:
    return slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")


def toggle_surface(node: Node) -> None:
    if has_surface(node):
        node.RemoveClosedSurfaceRepresentation()
        return
    node.CreateClosedSurfaceRepresentation()
    display = node.GetDisplayNode()
    display.SetVisibility3D(True)
    for segment_id in our_segment_ids(node):
        display.SetSegmentOpacity3D(segment_id, _OPACITIES_3D.get(segment_id.rpartition("_")[2], 1))
