"""Nodes in general: adding them all or none, tables, and what the module keeps with the scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
import vtk

from ...core.errors import InputError

Node = Any
"""An MRML node. Slicer's wrappers carry no type hints."""

SCAN_CLASS = "vtkMRMLScalarVolumeNode"
LABELMAP_CLASS = "vtkMRMLLabelMapVolumeNode"
SEGMENTATION_CLASS = "vtkMRMLSegmentationNode"
OUTPUT_CLASSES = (SEGMENTATION_CLASS, LABELMAP_CLASS)
OUTPUT_KIND = "a segmentation node or a labelmap volume node"
LABELMAP = "Binary labelmap"

_BY_PRODUCT = "BrainTumorSeg.ByProduct"
_TEMPORARY = "BrainTumorSeg.Temporary"


def add_node(class_name: str, name: str) -> Node:
    scene = slicer.mrmlScene
    is_taken = scene.GetFirstNodeByName(name) is not None
    return scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name) if is_taken else name)


def add_by_product(class_name: str, name: str) -> Node:
    """A node that is neither a scan nor a result, whatever its name suggests."""
    node = add_node(class_name, name)
    node.SetAttribute(_BY_PRODUCT, "true")
    return node


def add_temporary(class_name: str, name: str, role: str) -> Node:
    """Add a node with a display that only the views show: no list offers it, and it is not saved."""
    node = getattr(slicer, class_name)()
    node.SetName(name)
    node.SetAttribute(_BY_PRODUCT, "true")
    node.SetAttribute(_TEMPORARY, role)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


def temporary_nodes(role: str) -> list[Node]:
    return [node for node in slicer.mrmlScene.GetNodes() if node.GetAttribute(_TEMPORARY) == role]


def is_by_product(node: Node) -> bool:
    return node.GetAttribute(_BY_PRODUCT) is not None


def module_node(class_name: str = "vtkMRMLScriptedModuleNode") -> Node:
    """The module's one node of a class. By default its parameter node, which keeps the panel's choices."""
    node = slicer.mrmlScene.GetSingletonNode("BrainTumorSeg", class_name)
    if node is None:
        node = getattr(slicer, class_name)()
        node.SetSingletonTag("BrainTumorSeg")
        node.SetName("BrainTumorSeg")
        node.SetAttribute("ModuleName", "BrainTumorSeg")
        slicer.mrmlScene.AddNode(node)
    return node


def check_node(node: Node, role: str, classes: tuple[str, ...], kind: str) -> None:
    """Refuse what is not a node of exactly one of these classes in the scene. `role` starts the message."""
    if not isinstance(node, slicer.vtkMRMLNode):
        raise InputError(f"{role} must be {kind}, such as slicer.util.getNode(name) gives, not {node!r:.60}.")
    if node.GetClassName() not in classes:
        raise InputError(f"{role}, {node.GetName()}, is a {node.GetClassName()}, not {kind}.")
    if node.GetScene() is None:
        raise InputError(f"{role}, {node.GetName()}, is no longer in the scene.")


def set_reference(node: Node, role: str, target: Node | None) -> None:
    node.SetNodeReferenceID(role, None if target is None else target.GetID())


def file_of(node: Node) -> Path | None:
    """Where a node was loaded from, or last saved."""
    storage = node.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def remove_with_display(node: Node) -> None:
    displays = [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    slicer.mrmlScene.RemoveNode(node)  # first, since the views complain of a node without a display
    for display in displays:
        if display.GetScene() is not None:  # the application has removed it along with the node
            slicer.mrmlScene.RemoveNode(display)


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


@dataclass(frozen=True)
class Table:
    """Text, for the panel and for a table node."""

    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]


def remove_table(role: str) -> None:
    if node := module_node().GetNodeReference(role):
        slicer.mrmlScene.RemoveNode(node)


def keep_table(table: Table, role: str, name: str) -> Node:
    """The scene has one table for each role, which this refills."""
    node = module_node().GetNodeReference(role) or add_by_product("vtkMRMLTableNode", name)
    set_reference(module_node(), role, node)
    with slicer.util.NodeModify(node):
        node.SetName(name)
        node.RemoveAllColumns()
        for number, title in enumerate(table.columns):
            column = vtk.vtkStringArray()
            column.SetName(" ".join(title.split()))
            for row in table.rows:
                column.InsertNextValue(row[number])
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    return node
