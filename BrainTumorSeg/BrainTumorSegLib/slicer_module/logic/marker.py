"""A ring in the views around the point that the user has gone to. It is never saved."""

from collections.abc import Sequence

import vtk

from .nodes import add_temporary, remove_with_display, temporary_nodes

_ROLE = "marker"
_COLOUR = (0.0, 1.0, 1.0)  # no segment has it


def show_marker(position: Sequence[float], diameter_mm: float) -> None:
    """Draw the ring around a point in the world's RAS. It is where a sphere meets each slice, and so covers nothing."""
    remove_marker()
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(*position)
    sphere.SetRadius(diameter_mm / 2)
    sphere.SetPhiResolution(24)
    sphere.SetThetaResolution(24)
    sphere.Update()
    node = add_temporary("vtkMRMLModelNode", "Look here", _ROLE)
    node.SetAndObservePolyData(sphere.GetOutput())
    node.SetSelectable(False)
    display = node.GetDisplayNode()
    display.SetColor(_COLOUR)
    display.SetOpacity(0.3)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)


def remove_marker() -> None:
    for node in temporary_nodes(_ROLE):
        remove_with_display(node)
