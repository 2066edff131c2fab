"""Stand-ins for Slicer's and CTK's own widgets. Beyond a plain QWidget's, they have only documented members."""

import re
from typing import ClassVar

import slicer
import vtk
from PyQt5 import QtCore, QtWidgets


def _stored(kind, name, default):
    """A Qt property that only holds its value."""
    return QtCore.pyqtProperty(
        kind, lambda self: getattr(self, f"_{name}", default), lambda self, value: setattr(self, f"_{name}", value)
    )


def _side_by_side(parent, *widgets):
    row = QtWidgets.QHBoxLayout(parent)
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """When its node is removed it moves on to a neighbour, as a combo box does: the worst case for the panel."""

    _node_changed = QtCore.pyqtSignal(object)
    _signals: ClassVar = {"currentNodeChanged(vtkMRMLNode*)": "_node_changed"}

    nodeTypes = _stored("QStringList", "nodeTypes", [])
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)
    renameEnabled = _stored(bool, "renameEnabled", False)
    noneDisplay = _stored(str, "noneDisplay", "None")
    currentNodeID = QtCore.pyqtProperty(str, lambda self: self._box.currentData() or "")

    def __init__(self):
        super().__init__()
        self._box = QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(self._box.AdjustToMinimumContentsLengthWithIcon)
        self._box.currentIndexChanged.connect(lambda: self._node_changed.emit(self.currentNode()))
        self._scene = None
        _side_by_side(self, self._box)

    def setMRMLScene(self, scene):
        self._scene = scene
        if self.noneEnabled:
            self._box.addItem(self.noneDisplay, "")
        for node in scene.GetNodes():
            self._add(scene, "", node)
        tags = [
            scene.AddObserver(scene.NodeAddedEvent, self._add),
            scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._remove, -10.0),
        ]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])

    def currentNode(self):
        return self._scene.GetNodeByID(self.currentNodeID) if self.currentNodeID else None

    def setCurrentNode(self, node):
        self._box.setCurrentIndex(max(self._box.findData("" if node is None else node.GetID()), 0))

    def nodeCount(self):
        return self._box.count() - self.noneEnabled

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _add(self, scene, event, node):
        is_child = self.showChildNodeTypes and any(node.IsA(kind) for kind in self.nodeTypes)
        if is_child or node.GetClassName() in self.nodeTypes:
            self._box.addItem(node.GetName(), node.GetID())

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _remove(self, scene, event, node):
        self._box.removeItem(self._box.findData(node.GetID()))


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """It keeps its choices in its node, as Slicer's does, where `mrml.brush` finds them."""

    unorderedEffectsVisible = _stored(bool, "unorderedEffectsVisible", True)
    autoShowSourceVolumeNode = _stored(bool, "autoShowSourceVolumeNode", True)

    def __init__(self):
        super().__init__()
        self._node, self._has_shortcuts = None, False

    def setEffectNameOrder(self, names):
        pass

    def setMRMLSegmentEditorNode(self, node):
        assert node.GetScene() is slicer.mrmlScene
        self._node = node

    def mrmlSegmentEditorNode(self):
        return self._node

    def setMRMLScene(self, scene):
        assert self._node is not None

    def setSegmentationNode(self, node):
        self.setActiveEffect(None)
        self._node.SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        assert self._node.GetSegmentationNode() is not None
        self._node.SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment_id):
        assert self._node.GetSegmentationNode().GetSegmentation().GetSegment(segment_id)
        self._node.SetSelectedSegmentID(segment_id)

    def setActiveEffectByName(self, name):
        self._node.SetActiveEffectName(name)

    def setActiveEffect(self, effect):
        assert effect is None
        self._node.SetActiveEffectName("")

    def installKeyboardShortcuts(self):
        self._has_shortcuts = True

    def uninstallKeyboardShortcuts(self):
        self._has_shortcuts = False

    def removeViewObservations(self):
        pass


class ctkCollapsibleButton(QtWidgets.QWidget):
    _HEADER = 24

    contentsCollapsed = QtCore.pyqtSignal(bool)
    text = _stored(str, "text", "")
    collapsedHeight = _stored(int, "collapsedHeight", 10)
    collapsed = QtCore.pyqtProperty(bool, lambda self: self._collapsed, lambda self, value: self._fold(value))

    def __init__(self):
        super().__init__()
        self._collapsed, self._header = False, QtWidgets.QPushButton(self)
        self._header.setStyleSheet("text-align: left; padding-left: 6px")
        self.setContentsMargins(0, self._HEADER, 0, 0)

    def resizeEvent(self, event):
        self._header.setGeometry(0, 0, self.width(), self._HEADER)
        self._header.setText(f"{'▸' if self.collapsed else '▾'} {self.text}")

    def _fold(self, collapsed):
        self._collapsed = collapsed
        self.setMinimumHeight(self._HEADER if collapsed else 0)
        self.setMaximumHeight(self._HEADER if collapsed else QtWidgets.QWIDGETSIZE_MAX)
        self.contentsCollapsed.emit(collapsed)


class ctkPathLineEdit(QtWidgets.QWidget):
    """As CTK's, it signals only text that fits its name filters, and so never an empty field."""

    filters = _stored(int, "filters", 0)
    nameFilters = _stored("QStringList", "nameFilters", [])
    currentPathChanged = QtCore.pyqtSignal(str)
    currentPath = QtCore.pyqtProperty(
        str, lambda self: self._box.currentText(), lambda self, path: self._box.setEditText(path)
    )

    def __init__(self):
        super().__init__()
        self._box, browse = QtWidgets.QComboBox(), QtWidgets.QToolButton()
        self._box.setEditable(True)
        self._box.editTextChanged.connect(self._signal_if_valid)
        browse.setText("...")
        _side_by_side(self, self._box, browse)

    def comboBox(self):
        return self._box

    def _signal_if_valid(self, text):
        if text and text.endswith(tuple(re.findall(r"\*(\.\w+)", " ".join(self.nameFilters))) or ""):
            self.currentPathChanged.emit(text)
