"""The import rules cannot see a node's methods being called, so this does."""

import ast
from pathlib import Path

import BrainTumorSegLib


def test_the_panel_calls_no_method_of_a_node_and_never_names_the_scene():
    files = list((Path(BrainTumorSegLib.__file__).parent / "slicer_module" / "widget").glob("*.py"))
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in files]
    names = {node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert "qMRMLNodeComboBox" in names
    vtk_style = ("Get", "Set", "Is", "Add", "Remove", "Create", "vtk", "mrmlScene", "getNode", "arrayFrom")
    assert {name for name in names if name.startswith(vtk_style)} == set()
