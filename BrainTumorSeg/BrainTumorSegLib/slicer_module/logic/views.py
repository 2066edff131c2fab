"""What the views show."""

from collections.abc import Sequence

import numpy as np
import slicer

from ...core.labels import Region
from ...core.volume import Volume
from .geometry import world_of
from .nodes import LABELMAP_CLASS, Node
from .segments import our_segment_ids
from .strokes import strokes_of

_OVERLAY_OPACITY = 0.6
_OPACITIES_3D = {"edema": 0.25, "enhancing": 0.6}  # each lies around the next


def show_scan(scan: Node) -> None:
    slicer.util.setSliceViewerLayers(background=scan, fit=True)


def show_result(result: Node, reference: Node, superpixels: Node | None = None) -> None:
    """The result over its scan. The views have one label layer, and a labelmap result comes first."""
    for node in filter(None, (result, strokes_of(result))):
        node.CreateDefaultDisplayNodes()
        node.SetDisplayVisibility(True)
    if result.IsA(LABELMAP_CLASS):
        show_labelmap(result, reference)
    else:
        show_outlines(superpixels, reference)


def hide_result(result: Node) -> None:
    """A labelmap needs no hiding: it leaves the label layer when the next result is shown."""
    for node in filter(None, (result, strokes_of(result))):
        if not node.IsA(LABELMAP_CLASS):
            node.SetDisplayVisibility(False)


def show_labelmap(labelmap: Node, scan: Node) -> None:
    _show_layers(scan, label=labelmap)


def show_outlines(labelmap: Node | None, scan: Node) -> None:
    """For a labelmap that would cover the whole brain."""
    _show_layers(scan, label=labelmap, outlined=True)


def show_probability(probability: Node, scan: Node) -> None:
    _show_layers(scan, foreground=probability)


def jump_to(world: Sequence[float]) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*world, True)


def centre_on(tissues: Volume, reference: Node) -> None:
    """Turn all views to the core where it is widest, or failing that to the tumour."""
    for region in (Region.CORE, Region.WHOLE):
        mask = region.mask(tissues.array)
        if mask.any():
            k = max(range(len(mask)), key=lambda k: np.count_nonzero(mask[k]))
            j = int(mask[k].sum(axis=1).argmax())
            row = np.flatnonzero(mask[k, j])
            world = world_of((int(row[len(row) // 2]), j, k), reference)
            jump_to(world)
            _aim_cameras(world)
            return


def show_surface(node: Node, shown: bool) -> None:
    if not shown:
        node.RemoveClosedSurfaceRepresentation()
        return
    node.CreateClosedSurfaceRepresentation()
    display = node.GetDisplayNode()
    display.SetVisibility3D(True)
    for segment_id in our_segment_ids(node):
        display.SetSegmentOpacity3D(segment_id, _OPACITIES_3D.get(segment_id.rpartition("_")[2], 1))


def _show_layers(scan: Node, foreground: Node | None = None, label: Node | None = None, outlined: bool = False) -> None:
    slicer.util.setSliceViewerLayers(background=scan, foreground=foreground, label=label)
    if foreground:
        slicer.util.setSliceViewerLayers(foregroundOpacity=_OVERLAY_OPACITY)
    if label:
        slicer.util.setSliceViewerLayers(labelOpacity=1 if outlined else _OVERLAY_OPACITY)
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            view.SetUseLabelOutline(outlined)


def _aim_cameras(world: Sequence[float]) -> None:
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        shift = np.subtract(world, camera.GetFocalPoint())
        camera.SetPosition((camera.GetPosition() + shift).tolist())
        camera.SetFocalPoint(list(world))
