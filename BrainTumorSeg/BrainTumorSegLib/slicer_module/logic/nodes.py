"""Adding nodes to the scene, all or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import slicer

Node = Any
"""An MRML node. Slicer's wrappers carry no type hints."""

SCAN_CLASS = "vtkMRMLScalarVolumeNode"
LABELMAP_CLASS = "vtkMRMLLabelMapVolumeNode"
SEGMENTATION_CLASS = "vtkMRMLSegmentationNode"
OUTPUT_CLASSES = (SEGMENTATION_CLASS, LABELMAP_CLASS)

_BY_PRODUCT = "BrainTumorSeg.ByProduct"


def add_node(class_name: str, name: str) -> Node:
    scene = slicer.mrmlScene
    return scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name) if _is_taken(name) else name)


def add_by_product(class_name: str, name: str) -> Node:
    """A node that is neither a scan nor a result, whatever its name suggests."""
    node = add_node(class_name, name)
    node.SetAttribute(_BY_PRODUCT, "true")
    return node


def is_by_product(node: Node) -> bool:
    return node.GetAttribute(_BY_PRODUCT) is not None


def module_node() -> Node:
    """The module's parameter node, as Slicer names it: it keeps the panel's choices with the scene."""
    node = slicer.mrmlScene.GetSingletonNode("BrainTumorSeg", "vtkMRMLScriptedModuleNode")
    if node is None:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag("BrainTumorSeg")
        node.SetName("BrainTumorSeg")
        node.SetAttribute("ModuleName", "BrainTumorSeg")
        slicer.mrmlScene.AddNode(node)
    return node


def set_reference(node: Node, role: str, target: Node | None) -> None:
    node.SetNodeReferenceID(role, None if target is None else target.GetID())


def file_of(node: Node) -> Path | None:
    """Where a node was loaded from, or last saved."""
    storage = node.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def remove_with_display(node: Node) -> None:
    displays = [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    for each in (*displays, node):
        slicer.mrmlScene.RemoveNode(each)


def fill_volume(node: Node, array: np.ndarray, reference: Node) -> None:
    """Give a volume node these voxels, in the very place of the reference's."""
    node.CopyOrientation(reference)
    node.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
    # The node may share its image with another, which must not change.
    node.SetAndObserveImageData(None)
    slicer.util.updateVolumeFromArray(node, array)


def file_beside(node: Node, reference: Node) -> None:
    """List a node under the same patient and study as the reference."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item, neighbour = hierarchy.GetItemByDataNode(node), hierarchy.GetItemByDataNode(reference)
    if item and neighbour:
        hierarchy.SetItemParent(item, hierarchy.GetItemParent(neighbour))


@contextmanager
def removed_on_failure() -> Iterator[None]:
    """If the block fails, remove the nodes that it added."""
    scene = slicer.mrmlScene
    before = set(scene.GetNodes())
    try:
        yield
    except BaseException:
        for node in [node for node in scene.GetNodes() if node not in before]:
            if node.GetScene() is not None:  # the application removes a node's display along with it
                scene.RemoveNode(node)
        raise


def _is_taken(name: str) -> bool:
    return slicer.mrmlScene.GetFirstNodeByName(name) is not None
