"""An outline's measurements, as a table and as markups lines. The scene shows those of one outline at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...core.labels import Region
from ..worker import tasks
from ..worker.pool import Purpose
from .geometry import from_frame, grid_in_frame
from .job import Job
from .nodes import Node, Table, add_by_product, keep_table, module_node, remove_with_display
from .outline import Outline
from .views import jump_to

if TYPE_CHECKING:
    from ...measure.diameters import Line
    from ...measure.measurements import Lesion, Measurements

_TABLE_ROLE = "Measurements"
_LINE_ROLE = "Diameter"
_COLUMNS = ("Lesion", "Side", "Volume\n(mL)", "Diameters\n(mm)", "Product\n(mm²)", "Measurable")
_COLOURS = {Region.ENHANCING: (0.1, 0.3, 1.0), Region.WHOLE: (1.0, 1.0, 1.0)}  # to stand out from the segments


def start_measuring(outline: Outline) -> Job:
    """The job's result is the `Measurements`."""

    def finish(found: Measurements) -> Measurements:
        keep_table(lesion_table(found), _TABLE_ROLE, f"{outline.node.GetName()} measurements")
        _draw(found, outline.reference)
        return found

    return Job(outline.nodes, Purpose.MEASURING).start(tasks.measure, outline.visit(all_scans=False), then=finish)


def clear_measurements() -> None:
    """Stale numbers must not pass for those of another outline."""
    for node in diameter_lines():
        remove_with_display(node)
    if table := module_node().GetNodeReference(_TABLE_ROLE):
        table.GetScene().RemoveNode(table)


def all_lesions(found: Measurements) -> list[Lesion]:
    """In the order of the table's rows."""
    return [lesion for lesions in found.lesions_by_region.values() for lesion in lesions]


def lesion_table(found: Measurements) -> Table:
    rows: list[tuple[str, ...]] = []
    for lesion in all_lesions(found):
        diameters = lesion.diameters
        measurable = "target" if lesion in found.targets(lesion.region) else "yes" if diameters.measurable else "no"
        lengths = " x ".join(f"{length:.1f}" for length in diameters.lengths_mm)
        sizes = (f"{lesion.volume_ml:.2f}", lengths, f"{diameters.product_mm2:.0f}")
        rows.append((_name(lesion), str(lesion.side or ""), *sizes, measurable))
    return Table(_COLUMNS, rows)


def jump_to_lesion(lesion: Lesion, reference: Node) -> None:
    """To the slice of its diameters."""
    line = lesion.diameters.longest
    jump_to(np.linalg.solve(grid_in_frame(reference), (*np.add(line.start, line.end) / 2, 1))[:3].tolist(), reference)


def diameter_lines() -> list[Node]:
    owner = module_node()
    nodes = (owner.GetNthNodeReference(_LINE_ROLE, n) for n in range(owner.GetNumberOfNodeReferences(_LINE_ROLE)))
    return [node for node in nodes if node is not None]


def show_diameters(shown: bool) -> None:
    for node in diameter_lines():
        node.SetDisplayVisibility(shown)


def _draw(found: Measurements, reference: Node) -> None:
    """The nodes are reused, so that what the user has set in their display stays."""
    spare, to_local = diameter_lines(), from_frame(reference)
    for name, line, region in _lines(found):
        node = spare.pop(0) if spare else _add_line(name)
        node.SetName(name)
        node.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
        node.RemoveAllControlPoints()
        for end in (line.start, line.end):
            node.AddControlPoint((to_local @ (*end, 1))[:3].tolist())
        node.GetDisplayNode().SetSelectedColor(_COLOURS[region])
    for node in spare:
        remove_with_display(node)


def _lines(found: Measurements) -> Iterator[tuple[str, Line, Region]]:
    """Of each region's largest lesion, and of every measurable one."""
    for lesion in all_lesions(found):
        if lesion.number == 1 or lesion.diameters.measurable:
            yield f"{_name(lesion)} longest", lesion.diameters.longest, lesion.region
            yield f"{_name(lesion)} across", lesion.diameters.perpendicular, lesion.region


def _add_line(name: str) -> Node:
    node = add_by_product("vtkMRMLMarkupsLineNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetPropertiesLabelVisibility(False)  # four labels would cover the tumour; the table has the lengths
    display.SetGlyphScale(2)
    display.SetLineThickness(0.5)
    module_node().AddNodeReferenceID(_LINE_ROLE, node.GetID())
    return node


def _name(lesion: Lesion) -> str:
    return f"{lesion.region.capitalize()} {lesion.number}"
