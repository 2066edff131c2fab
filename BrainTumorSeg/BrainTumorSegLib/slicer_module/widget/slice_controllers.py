"""
Keeping Slicer's slice controllers from hiding segments.

Each has a list of one segmentation's visible segments. While a scene closes, the list moves on to the strokes, and
keeps their IDs. It would then hide every segment of the next scene, whose IDs are others.
"""

import slicer

from .widgets import Widget


def hold() -> None:
    """Call this before the scene closes."""
    for segment_list in _segment_lists():
        segment_list.blockSignals(True)
        segment_list.setSelectedSegmentIDs([])


def release() -> None:
    """Call this once it has closed."""
    for segment_list in _segment_lists():
        segment_list.blockSignals(False)


def _segment_lists() -> list[Widget]:
    views = slicer.app.layoutManager()
    controllers = [views.sliceWidget(name).sliceController() for name in views.sliceViewNames()] if views else []
    return [found for controller in controllers for found in controller.findChildren("qMRMLSegmentSelectorWidget")]
