"""What desktop Slicer adds to slicer-core: Qt, the application object, dialogs and the module's base classes."""

import importlib
import sys
import time
import types
from functools import cache

import pytest
import slicer
from PyQt5 import QtCore, QtGui, QtTest, QtWidgets, sip

from BrainTumorSegLib.slicer_module.worker import pool
from support import pythonqt, scripted_module, slicer_widgets

_PATIENCE_S = 300


@cache
def _qt_application():
    application = QtWidgets.QApplication(["BrainTumorSeg", "-platform", "offscreen", "-style", "fusion"])
    application.setFont(QtGui.QFont("DejaVu Sans", 9))
    return application


class Desktop:
    """Notes what the user would be shown. Questions get `answer`, and file dialogs get `file_name`."""

    def __init__(self):
        self.questions, self.errors, self.opened, self.answer, self.file_name = [], [], [], True, ""
        self.module = "BrainTumorSeg"
        self.editor = pythonqt.Wrapped(slicer_widgets.qMRMLSegmentEditorWidget())

    def confirm(self, text):
        self.questions.append(text)
        return self.answer

    def error(self, text, detailedText=None):
        self.errors.append(text)

    def select_module(self, name):
        self.module = name
        self.editor.setMRMLSegmentEditorNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))


def start_desktop(patch):
    """Add it all to slicer-core through a `pytest.MonkeyPatch`, and give the `Desktop`."""
    application, desktop = _qt_application(), Desktop()
    ctk, qt = types.ModuleType("ctk"), pythonqt.make_qt_module()
    ctk.ctkCollapsibleButton = pythonqt.wrap_class(slicer_widgets.ctkCollapsibleButton)
    ctk.ctkPathLineEdit = pythonqt.wrap_class(slicer_widgets.ctkPathLineEdit, Dirs=1, Files=2)
    for name, module in {"qt": qt, "ctk": ctk, "slicer.ScriptedLoadableModule": scripted_module}.items():
        patch.setitem(sys.modules, name, module)
    dialog = types.SimpleNamespace(getSaveFileName=lambda parent, caption, folder, kinds, /: str(desktop.file_name))
    browser = types.SimpleNamespace(openUrl=lambda url, /: desktop.opened.append(url.toLocalFile()))
    patch.setattr(qt, "QFileDialog", dialog, raising=False)
    patch.setattr(qt, "QDesktopServices", browser, raising=False)
    app = types.SimpleNamespace(
        processEvents=application.processEvents,
        setOverrideCursor=application.setOverrideCursor,
        restoreOverrideCursor=application.restoreOverrideCursor,
        testingEnabled=lambda: False,
        layoutManager=lambda: None,
        topLevelWidgets=list,
    )
    patch.setattr(slicer, "app", app, raising=False)
    for widget in (slicer_widgets.qMRMLNodeComboBox, slicer_widgets.qMRMLSegmentEditorWidget):
        patch.setattr(slicer, widget.__name__, pythonqt.wrap_class(widget), raising=False)
    patch.setattr(slicer.util, "confirmOkCancelDisplay", desktop.confirm)
    patch.setattr(slicer.util, "errorDisplay", desktop.error)
    patch.setattr(slicer.util, "selectModule", desktop.select_module)
    patch.setattr(slicer.util, "getModuleWidget", {"SegmentEditor": desktop}.get)
    return desktop


def module_widget():
    """Built and shown as Slicer does."""
    window = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(window).setSizeConstraint(QtWidgets.QLayout.SetNoConstraint)
    window.resize(420, 480)
    widget = importlib.import_module("BrainTumorSeg").BrainTumorSegWidget(pythonqt.Wrapped(window))
    widget.setup()
    window.show()
    return widget


@pytest.fixture
def desktop(scene, monkeypatch):
    """The test fails if a signal could not be connected or a slot raised."""
    pythonqt.problems.clear()
    yield start_desktop(monkeypatch)
    assert not pythonqt.problems, pythonqt.problems
    assert _qt_application().overrideCursor() is None


@pytest.fixture
def entry(desktop):
    """BrainTumorSeg.py."""
    return importlib.import_module("BrainTumorSeg")


@pytest.fixture
def open_panel(desktop, monkeypatch):
    """A function that builds the module's widget, and gives it."""
    widgets = []
    yield lambda: widgets.append(module_widget()) or widgets[-1]
    monkeypatch.setattr(pool, "dismiss_idle", lambda: None)  # the next test need not start workers again
    for widget in widgets:
        widget.cleanup()
        sip.delete(pythonqt.real(widget.parent))


def is_shown(widget):
    """Whether it can be seen, after going to its page and unfolding the sections around it."""
    child = widget = pythonqt.real(widget)
    while parent := child.parentWidget():
        if isinstance(parent, slicer_widgets.ctkCollapsibleButton) and parent.collapsed:
            parent.collapsed = False
        if isinstance(parent, QtWidgets.QStackedWidget):
            parent.parentWidget().setCurrentWidget(child)
        child = parent
    return widget.isVisible()


def click(button):
    """With the mouse, so that a disabled button does nothing."""
    assert is_shown(button)
    button = pythonqt.real(button)
    while button.rect().isEmpty():  # the layouts make room for it one after the other
        _qt_application().sendPostedEvents(None, QtCore.QEvent.LayoutRequest)
    QtTest.QTest.mouseClick(button, QtCore.Qt.LeftButton)


def wait_until(condition):
    """Let Qt's timers run meanwhile."""
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        assert not pythonqt.problems, pythonqt.problems
        assert time.monotonic() < deadline
        time.sleep(0.004)
        _qt_application().processEvents()


def settle():
    """Wait until the panel has nothing left to do: it does all that is delayed on timers."""
    wait_until(lambda: not pythonqt.has_running_timer())


def run(action):
    """Click an `Action`'s button, and wait for all that follows."""
    assert action.button.enabled, action.obstacle.text
    click(action.button)
    settle()


def rows_of(table):
    table = pythonqt.real(table)
    columns = range(table.columnCount())
    return [[table.item(row, n).text().replace("\u200b", "") for n in columns] for row in range(table.rowCount())]


def lines_of(label):
    """Rich text as it is read."""
    document = QtGui.QTextDocument()
    document.setHtml(label.text)
    return [line.strip() for line in document.toPlainText().splitlines()]
