"""The stand-in for Slicer's Qt binding rejects what would fail in Slicer, or the panel's tests would prove little."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import slicer
from PyQt5 import sip

from BrainTumorSegLib.core.sequences import MriSequence
from support import pythonqt


@pytest.fixture
def qt(desktop):
    import qt

    return qt


def test_properties_are_attributes_and_other_getters_are_calls(qt):
    box = qt.QCheckBox("one")
    box.checked = True
    box.setText("two")
    assert (box.text, box.checked, box.isChecked()) == ("two", True, True)
    assert qt.QVBoxLayout(box).count() == 0
    assert qt.QComboBox().count == 0


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda qt: qt.QLabel().text(), TypeError),
        (lambda qt: qt.QComboBox().currentIndex(), TypeError),
        (lambda qt: setattr(qt.QLabel(), "txet", "misspelt"), AttributeError),
        (lambda qt: setattr(qt.QComboBox(), "count", 3), AttributeError),
        (lambda qt: qt.QLabel(text="keyword"), TypeError),
        (lambda qt: qt.QComboBox().addItem("a", userData=1), TypeError),
        (lambda qt: qt.QLabel().setText(Path("a")), TypeError),
        (lambda qt: qt.QLabel().setText(MriSequence.T1), TypeError),
        (lambda qt: setattr(qt.QProgressBar(), "value", np.int64(3)), TypeError),
        (lambda qt: qt.QComboBox().currentIndexChanged[int], TypeError),
        (lambda qt: qt.Qt.AlignmentFlag.AlignRight, AttributeError),
        (lambda qt: qt.Qt.AlignRight.value, AttributeError),
        (lambda qt: qt.QtWidgets, AttributeError),
        (lambda qt: qt.pyqtSignal, AttributeError),
        (lambda qt: qt.QLabel().pyqtConfigure, AttributeError),
        (lambda qt: slicer.qMRMLNodeComboBox().currentNodeID(), TypeError),
        (lambda qt: slicer.qMRMLNodeComboBox().currentText, AttributeError),
        (lambda qt: slicer.qMRMLNodeComboBox().currentNodeChanged, AttributeError),
        (lambda qt: slicer.app.unheardOf, AttributeError),
    ],
)
def test_misuse_is_rejected(qt, misuse, error):
    with pytest.raises(error):
        misuse(qt)


def test_slots_get_as_many_arguments_as_they_have_room_for(qt):
    button, got = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda: got.append("dropped"))
    button.connect("clicked(bool)", lambda key="default": got.append(key))
    button.connect("clicked()", lambda key="default": got.append(key))
    button.clicked.connect(partial(lambda *arguments: got.append(arguments), "bound"))
    button.click()
    assert got == ["dropped", False, "default", ("bound", False)]


def test_a_wrong_signature_and_a_failing_slot_do_not_raise_but_are_noted(qt):
    button = qt.QPushButton()
    assert button.connect("clicked(int)", print) is False
    assert button.connect("clicked()", lambda: 1 / 0) is True
    button.click()
    assert [type(problem) for problem in pythonqt.problems] == [str, ZeroDivisionError]
    pythonqt.problems.clear()


def test_a_selector_without_none_chooses_by_itself_and_lists_subclasses(qt, scene):
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    selector.setMRMLScene(scene)
    labelmap = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    assert (selector.currentNode(), selector.nodeTypes) == (labelmap, ("vtkMRMLScalarVolumeNode",))
    sip.delete(pythonqt.real(selector))
