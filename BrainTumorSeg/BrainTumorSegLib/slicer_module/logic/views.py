"""What the views show."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import slicer

from ...core.labels import Region
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...core.volume import Volume
from .corrections import strokes_of
from .geometry import grid_in_frame, world_of
from .nodes import LABELMAP_CLASS, Node
from .outline import Outline
from .record import ResultRecord
from .segments import has_surface, our_segment_ids

_CONTRASTS = (MriSequence.T1C, MriSequence.T1), (MriSequence.FLAIR, MriSequence.T2)
_OVERLAY_OPACITY = 0.6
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
    """A labelmap needs no hiding: it leaves the label layer when the next result is shown."""
    for node in filter(None, (result, strokes_of(result))):
        if not node.IsA(LABELMAP_CLASS):
            node.SetDisplayVisibility(False)


def jump_to(voxel: Sequence[float], scan: Node) -> None:
    """Centre the slice views on the scan's voxel (i, j, k)."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*world_of(voxel, scan), True)


def jump_to_point(point: Sequence[float], reference: Node) -> None:
    """The point is in the library's frame."""
    jump_to(np.linalg.solve(grid_in_frame(reference), (*point, 1))[:3].tolist(), reference)


def show_background(scan: Node) -> None:
    """All else in the views stays."""
    slicer.util.setSliceViewerLayers(background=scan)


def other_scan(outline: Outline) -> tuple[MriSequence, Node] | None:
    """Of the scans that show the enhancement and the edema, one that the views do not show. None without both."""
    scans = outline.inputs.scans
    best = [[each for each in kinds if each in scans][:1] for kinds in _CONTRASTS]
    if not all(best):
        return None
    shown = {view.GetBackgroundVolumeID() for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")}
    [sequence] = best[0] if scans[best[1][0]].GetID() in shown else best[1]
    return sequence, scans[sequence]


def centre_on(tissues: Volume, reference: Node) -> None:
    """Turn all views to the core where it is widest, or failing that to the tumour."""
    for region in (Region.CORE, Region.WHOLE):
        mask = region.mask(tissues.array)
        if mask.any():
            k = max(range(len(mask)), key=lambda k: np.count_nonzero(mask[k]))
            j = int(mask[k].sum(axis=1).argmax())
            row = np.flatnonzero(mask[k, j])
            voxel = (int(row[len(row) // 2]), j, k)
            jump_to(voxel, reference)
            for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
                shift = np.subtract(world_of(voxel, reference), camera.GetFocalPoint())
                camera.SetPosition((camera.GetPosition() + shift).tolist())
                camera.SetFocalPoint(world_of(voxel, reference))
            return


def toggle_surface(node: Node) -> None:
    if has_surface(node):
        node.RemoveClosedSurfaceRepresentation()
        return
    node.CreateClosedSurfaceRepresentation()
    display = node.GetDisplayNode()
    display.SetVisibility3D(True)
    for segment_id in our_segment_ids(node):
        display.SetSegmentOpacity3D(segment_id, _OPACITIES_3D.get(segment_id.rpartition("_")[2], 1))
