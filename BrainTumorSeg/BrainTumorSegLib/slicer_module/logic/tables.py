"""Tables of text: for the panel, and as nodes that are saved with the scene."""

from dataclasses import dataclass

import slicer
import vtk

from .nodes import Node, add_by_product, module_node, set_reference


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]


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
