"""A ring in the views around the point that the user has gone to. It is never saved."""

from collections.abc import Sequence

import slicer

from .nodes import Node, add_temporary, remove_with_display, temporary_nodes

_ROLE = "marker"
_COLOUR = (0.0, 1.0, 1.0)  # no segment has it


def show_marker(position: Sequence[float], diameter_mm: float) -> Node:
    """Draw the ring around a point in the world's RAS. It replaces the one before."""
    remove_marker()
    node = add_temporary("vtkMRMLMarkupsFiducialNode", "Look here", _ROLE)
    node.SetLocked(True)  # or it would take the clicks of the brush
    display = node.GetDisplayNode()
    display.SetGlyphType(slicer.vtkMRMLMarkupsDisplayNode.Circle2D)
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(diameter_mm)
    display.SetSelectedColor(_COLOUR)
    display.SetPointLabelsVisibility(False)
    node.AddControlPoint(list(position))
    return node


def remove_marker() -> None:
    for node in temporary_nodes(_ROLE):
        remove_with_display(node)
