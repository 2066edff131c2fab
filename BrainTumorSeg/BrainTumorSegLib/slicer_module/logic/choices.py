"""
The diameter lines in the scene, and what the user decided about lesions: their lines, and which are targets.

The choices are an attribute of the outline's node. Their points are in the scan's voxels, so they move with the scan.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from ...core.labels import Region
from .geometry import from_frame, lasting_grid
from .nodes import Node, add_by_product, module_node, remove_with_display, set_reference

if TYPE_CHECKING:
    from ...measure.measurements import Lesion, LesionChoice

_CHOICES = "BrainTumorSeg.Choices"
_SCAN_ROLE = "BrainTumorSeg.ChoicesScan"
_DRAWN = "BrainTumorSeg.Drawn"
_OUTLINE_ROLE = "BrainTumorSeg.Outline"
_LINE_ROLE = "Diameter"
_COLOURS = {Region.ENHANCING: (0.1, 0.3, 1.0)}  # the others are white, to stand out from the segments
_SAME = 1e-3  # of a voxel or a millimetre: saving rounds coordinates


def choices_of(node: Node, transform: np.ndarray | None = None) -> tuple[LesionChoice, ...]:
    """In the library's frame, or in another to which `transform` (4 x 4) leads from there."""
    keep_dragged_lines()
    if (scan := node.GetNodeReference(_SCAN_ROLE)) is None or scan.GetImageData() is None:
        return ()
    grid = lasting_grid(scan) if transform is None else transform @ lasting_grid(scan)
    return tuple(_moved(choice, grid) for choice in _stored(node))


def has_choices(node: Node) -> bool:
    return any(choice.lines or choice.target is not None for choice in choices_of(node))


def choose(node: Node, scan: Node, lesion: Lesion, **decided: Any) -> None:
    """Set a lesion's `lines` or `target`. None gives either back to the program."""
    keep_dragged_lines()
    _store(node, scan, _moved(lesion.choose(**decided), np.linalg.inv(_grid(node, scan))), tuple(decided))


def copy_choices(source: Node | None, target: Node) -> None:
    """Without a source, the target's are forgotten."""
    keep_dragged_lines()
    target.SetAttribute(_CHOICES, source and source.GetAttribute(_CHOICES))
    set_reference(target, _SCAN_ROLE, source and source.GetNodeReference(_SCAN_ROLE))


def diameter_lines() -> list[Node]:
    """Of one outline at a time."""
    owner = module_node()
    nodes = (owner.GetNthNodeReference(_LINE_ROLE, n) for n in range(owner.GetNumberOfNodeReferences(_LINE_ROLE)))
    return [node for node in nodes if node is not None]


def draw_lines(node: Node, scan: Node, lesions: dict[str, Lesion]) -> None:
    """Draw the diameters of these lesions, by their names. Nodes are reused, so what the user set in them stays."""
    spare, to_local, to_voxels = diameter_lines(), from_frame(scan), np.linalg.inv(_grid(node, scan))
    for name, lesion in lesions.items():
        choice = asdict(_moved(lesion.choose(), to_voxels))
        for kind, line in (("longest", lesion.diameters.longest), ("across", lesion.diameters.perpendicular)):
            drawn = spare.pop(0) if spare else _add_line(name)
            drawn.SetName(f"{name} {kind}")
            drawn.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
            drawn.SetLocked(False)
            drawn.SetFixedNumberOfControlPoints(False)
            drawn.RemoveAllControlPoints()
            for end in (line.start, line.end):
                drawn.AddControlPoint((to_local @ (*end, 1))[:3].tolist())
            drawn.SetFixedNumberOfControlPoints(True)
            drawn.GetDisplayNode().SetSelectedColor(_COLOURS.get(lesion.region, (1.0, 1.0, 1.0)))
            drawn.SetAttribute(_DRAWN, json.dumps({"lesion": name, "choice": choice, "ends": _ends(drawn).tolist()}))
            set_reference(drawn, _OUTLINE_ROLE, node)
            set_reference(drawn, _SCAN_ROLE, scan)
    for drawn in spare:
        remove_with_display(drawn)


def raise_to_top(line: Node) -> None:
    """Give a line a new display. Slice views draw in the order of arrival, and an updated outline arrives anew."""
    old = line.GetDisplayNode()
    new = slicer.vtkMRMLMarkupsDisplayNode()
    new.CopyContent(old)
    slicer.mrmlScene.AddNode(new)
    line.SetAndObserveDisplayNodeID(new.GetID())
    slicer.mrmlScene.RemoveNode(old)


def shows_lines_of(node: Node) -> bool:
    return any(line.GetNodeReference(_OUTLINE_ROLE) is node for line in diameter_lines())


def remove_lines() -> None:
    keep_dragged_lines()
    for line in diameter_lines():
        remove_with_display(line)


def keep_dragged_lines() -> bool:
    """Note as the user's each pair of lines that has moved since it was drawn, and tell whether there was one."""
    pairs: dict[str, list[tuple[Node, dict]]] = {}
    for line in diameter_lines():
        if line.GetAttribute(_DRAWN) and line.GetNumberOfControlPoints() == 2:
            drawn = json.loads(line.GetAttribute(_DRAWN))
            pairs.setdefault(drawn["lesion"], []).append((line, drawn))
    dragged = [
        pair
        for pair in pairs.values()
        if len(pair) == 2 and not all(np.allclose(_ends(line), drawn["ends"], atol=_SAME) for line, drawn in pair)
    ]
    for pair in dragged:
        _keep_pair(pair)
    return bool(dragged)


def _keep_pair(pair: Sequence[tuple[Node, dict]]) -> None:
    from ...measure.diameters import Line
    from ...measure.measurements import LesionChoice

    node, scan = (pair[0][0].GetNodeReference(role) for role in (_OUTLINE_ROLE, _SCAN_ROLE))
    for line, drawn in pair:
        line.SetAttribute(_DRAWN, json.dumps(drawn | {"ends": _ends(line).tolist()}))
    if node and scan and scan.GetImageData():
        to_voxels = np.linalg.inv(from_frame(scan) @ _grid(node, scan))
        first, second = (Line(*(_apply(to_voxels, end) for end in _ends(line))) for line, _ in pair)
        _store(node, scan, replace(LesionChoice.from_dict(pair[0][1]["choice"]), lines=(first, second)), ("lines",))


def _grid(node: Node, scan: Node) -> np.ndarray:
    """An outline from elsewhere may be laid on another scan than the one on which its choices were made."""
    return lasting_grid(node.GetNodeReference(_SCAN_ROLE) or scan)


def _stored(node: Node) -> list[LesionChoice]:
    from ...measure.measurements import LesionChoice

    has_scan = node.GetNodeReference(_SCAN_ROLE) is not None
    return [LesionChoice.from_dict(each) for each in json.loads((has_scan and node.GetAttribute(_CHOICES)) or "[]")]


def _store(node: Node, scan: Node, choice: LesionChoice, decided: tuple[str, ...]) -> None:
    """Only the `decided` fields replace those of an earlier choice at the same point."""
    others = []
    for each in _stored(node):
        if each.region is choice.region and np.allclose(each.point, choice.point, atol=_SAME):
            choice = replace(each, **{name: getattr(choice, name) for name in decided})
        else:
            others.append(each)
    node.SetAttribute(_CHOICES, json.dumps([asdict(each) for each in (*others, choice)]))
    set_reference(node, _SCAN_ROLE, node.GetNodeReference(_SCAN_ROLE) or scan)


def _moved(choice: LesionChoice, matrix: np.ndarray) -> LesionChoice:
    lines = [
        replace(line, start=_apply(matrix, line.start), end=_apply(matrix, line.end)) for line in choice.lines or ()
    ]
    return replace(choice, point=_apply(matrix, choice.point), lines=(lines[0], lines[1]) if lines else None)


def _apply(matrix: np.ndarray, point: Sequence[float]) -> Any:
    return tuple((matrix @ (*point, 1))[:3].tolist())


def _ends(line: Node) -> np.ndarray:
    return slicer.util.arrayFromMarkupsControlPoints(line)


def _add_line(name: str) -> Node:
    node = add_by_product("vtkMRMLMarkupsLineNode", name)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetPropertiesLabelVisibility(False)  # four labels would cover the tumour; the table has the lengths
    display.SetGlyphScale(2)
    display.SetLineThickness(0.5)
    module_node().AddNodeReferenceID(_LINE_ROLE, node.GetID())
    return node
