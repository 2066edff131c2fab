"""Acting in Slicer's window as a user does."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ctk
import numpy as np
import qt
import slicer

Widget = Any
Node = Any

_PATIENCE_S = 600
_LONGEST_PAUSE_S = 0.4  # the panel waits up to 0.25 s before it follows a change


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"Nothing happened for {_PATIENCE_S} seconds."
        slicer.app.processEvents()
        time.sleep(0.005)


def pause() -> None:
    """Let the panel's timers run out."""
    slicer.app.processEvents()
    end = time.monotonic() + _LONGEST_PAUSE_S
    wait_until(lambda: time.monotonic() > end)
    slicer.app.processEvents()


def reveal(widget: Widget) -> None:
    """Go to the widget's page, unfold the sections around it, and scroll to it."""
    child, area = widget, None
    while parent := child.parentWidget():
        if isinstance(parent, ctk.ctkCollapsibleButton):
            parent.collapsed = False
        elif isinstance(parent, qt.QStackedWidget) and isinstance(child, qt.QScrollArea):
            parent.parentWidget().setCurrentWidget(area := child)
            break
        child = parent
    slicer.app.processEvents()
    if area:
        area.ensureWidgetVisible(widget)


def click(widget: Widget, point: Widget | None = None) -> None:
    """Press and release the mouse on a widget, by default in its middle."""
    reveal(widget)
    assert widget.visible, f"{widget} is not shown."
    assert widget.enabled, f"It is disabled: {widget.toolTip}"
    where = qt.QPointF(point or widget.rect.center())
    for kind, held in ((qt.QEvent.MouseButtonPress, qt.Qt.LeftButton), (qt.QEvent.MouseButtonRelease, qt.Qt.NoButton)):
        slicer.app.sendEvent(widget, qt.QMouseEvent(kind, where, qt.Qt.LeftButton, held, qt.Qt.NoModifier))


def click_row(table: Widget, row: int) -> None:
    reveal(table)
    click(table.viewport(), table.visualItemRect(table.item(row, 0)).center())


def run(action: Any) -> None:
    """Click an `Action`'s button, and wait for its job."""
    click(action.button)
    wait_until(lambda: action.job is None)


@contextmanager
def saving_as(path: Path) -> Iterator[None]:
    """Answer the file dialog that the block opens. It is Qt's own, since a system's dialog cannot be reached."""

    def answer() -> None:
        dialog = slicer.app.activeModalWidget()
        if isinstance(dialog, qt.QFileDialog):
            slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
            dialog.accept()

    timer, attribute = qt.QTimer(), qt.Qt.AA_DontUseNativeDialogs
    timer.connect("timeout()", answer)
    timer.start(100)
    was_set = slicer.app.testAttribute(attribute)
    slicer.app.setAttribute(attribute, True)
    try:
        yield
    finally:
        timer.stop()
        slicer.app.setAttribute(attribute, was_set)


def slice_widget(name: str = "Red") -> Widget:
    return slicer.app.layoutManager().sliceWidget(name)


def pixel_of(point: Sequence[float], view: str = "Red") -> np.ndarray:
    """Give where a slice view shows a point in RAS: x and y in pixels, and its distance from the slice."""
    to_ras = slicer.util.arrayFromVTKMatrix(slice_widget(view).mrmlSliceNode().GetXYToRAS())
    return np.linalg.solve(to_ras, (*point, 1))[:3]


def drag(start: Sequence[float], end: Sequence[float]) -> None:
    """Drag the mouse in the red view, between two points in RAS."""
    first, last = (pixel_of(point)[:2].round().astype(int).tolist() for point in (start, end))
    view = slice_widget().sliceView()
    view.forceRender()
    slicer.util.clickAndDrag(view, "None", first, first, steps=1)  # the mouse arrives before it is pressed
    slicer.util.clickAndDrag(view, "Left", first, last, steps=6)
    slicer.app.processEvents()


def pixels_of(view: str = "Red") -> np.ndarray:
    """Give what a slice view draws, as RGB indexed [y, x]."""
    import vtk
    from vtk.util.numpy_support import vtk_to_numpy

    slicer.app.processEvents()
    slice_widget(view).sliceView().forceRender()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(slice_widget(view).sliceView().renderWindow())
    grab.Update()
    width, height, _ = grab.GetOutput().GetDimensions()
    return vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(height, width, -1)[..., :3].astype(int)


def coloured_share(view: str = "Red") -> float:
    """Give the share of a view that is not grey, and so shows an outline."""
    return float(np.mean(np.ptp(pixels_of(view), axis=-1) > 40))


def press_shortcut(keys: Any) -> None:
    """Activate the window's one shortcut for these keys. Real key presses would need the window to have the focus."""
    shortcuts = [child for child in slicer.util.mainWindow().children() if isinstance(child, qt.QShortcut)]
    [shortcut] = [each for each in shortcuts if each.key.toString() == qt.QKeySequence(keys).toString()]
    shortcut.activated()
