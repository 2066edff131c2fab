"""Widgets whose values are saved with the scene."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ctk
import qt
import slicer

from ..logic.nodes import Node, module_node, set_reference
from .widgets import Widget, on_other_node


class Choices:
    def __init__(self) -> None:
        self._selectors: dict[str, Widget] = {}
        self._values: dict[str, tuple[Widget, str]] = {}
        self._automatic = 0

    @property
    def is_by_hand(self) -> bool:
        """Whether it is the user who is changing a widget now."""
        return not self._automatic and not slicer.mrmlScene.IsBatchProcessing()

    @contextmanager
    def automatically(self) -> Iterator[None]:
        self._automatic += 1
        try:
            yield
        finally:
            self._automatic -= 1

    def selector(self, name: str, classes: Iterable[str], none_means: str, can_add: bool = False) -> Widget:
        selector = self._selectors[name] = slicer.qMRMLNodeComboBox()
        selector.nodeTypes = list(classes)
        selector.showChildNodeTypes = False
        selector.noneEnabled = True
        selector.noneDisplay = none_means
        selector.addEnabled = can_add
        selector.renameEnabled = can_add
        selector.removeEnabled = False
        selector.setMRMLScene(slicer.mrmlScene)
        selector.setCurrentNode(None)
        on_other_node(selector, lambda: self._save_node(name))
        return selector

    def checkbox(self, name: str, text: str, tip: str) -> Widget:
        box = qt.QCheckBox(text)
        box.toolTip = tip
        return self._keep(name, box, "checked", "toggled(bool)")

    def combo(self, name: str, items: Iterable[str]) -> Widget:
        box = qt.QComboBox()
        for item in items:
            box.addItem(item)
        return self._keep(name, box, "currentText", "currentIndexChanged(int)")

    def path(self, name: str, kind: int, tip: str) -> Widget:
        field = ctk.ctkPathLineEdit()
        field.filters = kind
        field.toolTip = tip
        return self._keep(name, field, "currentPath", "currentPathChanged(QString)")

    def recall(self, name: str) -> Any:
        return json.loads(module_node().GetParameter(name) or "null")

    def remember(self, name: str, value: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():  # a scene that is being opened or closed brings its own
            module_node().SetParameter(name, json.dumps(value))

    def load(self) -> None:
        """Take the scene's choices. Settings that it says nothing of stay, so that they outlast a closed scene."""
        with self.automatically():
            for name, (widget, attribute) in self._values.items():
                if (value := self.recall(name)) is None:
                    self.remember(name, getattr(widget, attribute))
                else:
                    setattr(widget, attribute, value)
            for name, node in {name: module_node().GetNodeReference(name) for name in self._selectors}.items():
                self._selectors[name].setCurrentNode(node)

    def forget(self, node: Node) -> None:
        """Left alone, a selector may move on to a neighbour: another patient's scan, or a labelmap to overwrite."""
        with self.automatically():
            for selector in self._selectors.values():
                if selector.currentNode() is node:
                    selector.setCurrentNode(None)

    def _keep(self, name: str, widget: Widget, attribute: str, signal: str) -> Widget:
        self._values[name] = widget, attribute
        widget.connect(signal, lambda: self.remember(name, getattr(widget, attribute)))
        return widget

    def _save_node(self, name: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            set_reference(module_node(), name, self._selectors[name].currentNode())
