"""
Two visits in two linked views, the earlier one registered to the later.

The views show temporary copies, so the user's scans and outlines never move.
"""

import slicer

from ...core.sequences import MriSequence
from ...core.volume import Volume
from .follow_up import SceneFollowUp
from .geometry import from_frame, world_of
from .inputs import read_volume
from .nodes import LABELMAP_CLASS, SCAN_CLASS, Node, add_temporary, remove_with_display, temporary_nodes
from .views import widest_point
from .volumes import colour_table_of

VIEWS = ("BrainTumorSegEarlier", "BrainTumorSegLater")

_ROLE = "side by side"
_LAYOUT_ID = 7420  # Slicer's own end at 100
_LAYOUT_BEFORE = "BrainTumorSeg.LayoutBefore"
_WAS_IN_ALL_VIEWS = "BrainTumorSeg.WasInAllViews"
_SEGMENTATION_DISPLAY = "vtkMRMLSegmentationDisplayNode"
_VIEW_GROUP = 742  # linked views follow only those of their group
_VIEW = f"""<item><view class="vtkMRMLSliceNode" singletontag="{{name}}">
<property name="orientation" action="default">Axial</property>
<property name="viewlabel" action="default">{{label}}</property>
<property name="viewcolor" action="default">#8c8c8c</property>
<property name="viewgroup" action="default">{_VIEW_GROUP}</property>
</view></item>"""


def has_views() -> bool:
    return slicer.app.layoutManager() is not None


def is_shown() -> bool:
    return has_views() and _layout().GetViewArrangement() == _LAYOUT_ID


def show(followed: SceneFollowUp, earlier: int, sequence: MriSequence) -> None:
    """Show the visit of this index beside the latest. Views that are open already keep their slice and zoom."""
    latest = len(followed.visits) - 1
    _remove_copies()
    if not is_shown():
        _open_views()
    keep_segmentations_out()
    for name, index in zip(VIEWS, (earlier, latest), strict=True):
        scan, labels = add_registered_copies(followed, index, sequence)
        layers = _slice_logic(name).GetSliceCompositeNode()
        layers.SetBackgroundVolumeID(scan.GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLabelVolumeID(labels.GetID())
        layers.SetLabelOpacity(1)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
        _slice_logic(name).GetSliceNode().SetUseLabelOutline(True)


def is_intact() -> bool:
    """Tell whether both views still show their own copies. Linked views all take a scan that is chosen in one."""
    if not is_shown():
        return False
    copies = temporary_nodes(_ROLE)
    scans = {_slice_logic(name).GetBackgroundLayer().GetVolumeNode() for name in VIEWS}
    return len(scans) == len(VIEWS) and scans <= set(copies)


def close() -> None:
    """Give the user's own layout back."""
    if is_shown():
        _layout().SetViewArrangement(int(_layout().GetAttribute(_LAYOUT_BEFORE)))
    if has_views():
        _layout().SetSaveWithScene(True)
    for display in slicer.util.getNodesByClass(_SEGMENTATION_DISPLAY):
        if display.GetAttribute(_WAS_IN_ALL_VIEWS):
            display.RemoveAttribute(_WAS_IN_ALL_VIEWS)
            display.RemoveAllViewNodeIDs()
    _remove_copies()


def add_registered_copies(followed: SceneFollowUp, index: int, sequence: MriSequence) -> tuple[Node, Node]:
    """Add a visit's scan and labels where they lie on the latest visit. No voxel is resampled."""
    from ...report.course.wording import visit_name

    visit, measured = followed.visits[index], followed.found.visits[index]
    latest = followed.visits[-1].reference
    to_latest = from_frame(latest) @ followed.found.transform(index, len(followed.visits) - 1)
    name = f"{visit_name(measured)} {sequence.display_name}"

    def add(class_name: str, volume: Volume, name: str) -> Node:
        node = add_temporary(class_name, name, _ROLE)
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(to_latest @ volume.ijk_to_ras))
        node.SetAndObserveTransformNodeID(latest.GetTransformNodeID())
        slicer.util.updateVolumeFromArray(node, volume.array)
        return node

    original = visit.scans[sequence]
    scan = add(SCAN_CLASS, read_volume(original, visit.reference), name)
    if original.GetDisplayNode():
        scan.GetDisplayNode().CopyContent(original.GetDisplayNode())  # the user's window and level
    result = measured.result
    labels = add(LABELMAP_CLASS, result.labels(), "Outline")
    labels.GetDisplayNode().SetAndObserveColorNodeID(colour_table_of(result).GetID())
    labels.GetDisplayNode().SetSliceIntersectionThickness(1)
    return scan, labels


def _layout() -> Node:
    return slicer.app.layoutManager().layoutLogic().GetLayoutNode()


def _slice_logic(name: str) -> Node:
    return slicer.app.layoutManager().sliceWidget(name).sliceLogic()


def _open_views() -> None:
    layout = _layout()
    if not layout.IsLayoutDescription(_LAYOUT_ID):
        views = (_VIEW.format(name=name, label=name.removeprefix("BrainTumorSeg")) for name in VIEWS)
        layout.AddLayoutDescription(_LAYOUT_ID, f'<layout type="horizontal">{"".join(views)}</layout>')
    layout.SetAttribute(_LAYOUT_BEFORE, str(layout.GetViewArrangement()))
    layout.SetViewArrangement(_LAYOUT_ID)
    logics = list(map(_slice_logic, VIEWS))
    for node in (layout, *(each.GetSliceNode() for each in logics), *(each.GetSliceCompositeNode() for each in logics)):
        node.SetSaveWithScene(False)  # another Slicer does not know this layout, and would show no view at all


def keep_segmentations_out() -> None:
    """A segmentation shows in every view unless it lists some, and so would lie over both visits."""
    views = slicer.util.getNodesByClass("vtkMRMLAbstractViewNode")
    for display in slicer.util.getNodesByClass(_SEGMENTATION_DISPLAY):
        if display.GetNumberOfViewNodeIDs() == 0:
            display.SetAttribute(_WAS_IN_ALL_VIEWS, "true")
            display.SetViewNodeIDs([view.GetID() for view in views if view.GetLayoutName() not in VIEWS])


def go_to_tumour() -> None:
    """Give both views the later scan's plane and zoom, at the tumour; or at the earlier one, if it has gone."""
    if not is_shown():
        return
    later = _slice_logic(VIEWS[1])
    view = later.GetSliceNode()
    view.RotateToVolumePlane(later.GetBackgroundLayer().GetVolumeNode())
    later.FitSliceToAll()
    for name in reversed(VIEWS):
        labels = _slice_logic(name).GetLabelLayer().GetVolumeNode()
        if voxel := widest_point(slicer.util.arrayFromVolume(labels)):
            view.JumpSliceByOffsetting(*world_of(voxel, labels))
            break
    other = _slice_logic(VIEWS[0]).GetSliceNode()
    other.GetSliceToRAS().DeepCopy(view.GetSliceToRAS())
    other.SetXYZOrigin(*view.GetXYZOrigin())
    other.SetFieldOfView(*view.GetFieldOfView())
    other.UpdateMatrices()


def _remove_copies() -> None:
    for node in temporary_nodes(_ROLE):
        remove_with_display(node)
