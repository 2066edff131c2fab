"""The plain parts that the panel's sections are built from, and those whose values are saved with the scene."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ctk
import qt
import slicer

from ..logic import Logic, Node

Widget = Any
"""A Qt object. Slicer's binding carries no type hints."""

logic = Logic()
"""It holds nothing itself: all state is in the scene."""

TRUST = "Trust my choice of sequences"
SAME_PATIENT = "It is the same patient, whatever the scans say"


def add_section(layout: Widget, title: str) -> tuple[Widget, Widget]:
    """Add a folded section, and give it with the layout in it."""
    section = ctk.ctkCollapsibleButton()
    section.text = title
    section.collapsedHeight = 0  # or its text shows from under it
    section.collapsed = True
    layout.addWidget(section)
    # Not a form layout, which in Qt 5 leaves a gap for each hidden row.
    rows = qt.QVBoxLayout(section)
    rows.setContentsMargins(4, 4, 0, 4)
    return section, rows


def add_fields(layout: Widget, fields: Mapping[str, Widget]) -> None:
    form = qt.QFormLayout()
    form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    for label, field in fields.items():
        form.addRow(label, field)
    layout.addLayout(form)


def add_text(layout: Widget, text: str = "", warning: bool = False) -> Widget:
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.PlainText)  # the names of nodes and files appear here
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    label.wordWrap = True
    if warning:
        label.styleSheet = "color: black; background: #ffe9a8; border-radius: 3px; padding: 6px"
    layout.addWidget(label)
    show_text(label, text)
    return label


def show_text(label: Widget, text: str) -> None:
    label.text = breakable(text)
    label.visible = bool(text)


def breakable(text: str, longest: int = 36) -> str:
    """Let Qt wrap within words of more than this many letters, such as the names of files, by zero-width spaces."""
    return re.sub(rf"[^\s/]{{{longest}}}(?=[^\s/])", "\\g<0>\u200b", text)


def add_box(layout: Widget) -> tuple[Widget, Widget]:
    """Add a plain widget whose rows are shown or hidden together, and give it with the layout in it."""
    box = qt.QWidget()
    rows = qt.QVBoxLayout(box)
    rows.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(box)
    return box, rows


def add_row(layout: Widget, *widgets: Widget) -> Widget:
    row = qt.QWidget()
    side_by_side = qt.QHBoxLayout(row)
    side_by_side.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        side_by_side.addWidget(widget)
    layout.addWidget(row)
    return row


def button(text: str, clicked: Callable[[], object], tip: str = "") -> Widget:
    made = qt.QPushButton(text)
    made.toolTip = tip
    made.connect("clicked()", clicked)
    return made


def combo(items: Iterable[str] = ()) -> Widget:
    box = qt.QComboBox()
    box.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)  # no item widens the panel
    box.addItems(list(items))
    return box


def checkbox(text: str, clicked: Callable[..., object]) -> Widget:
    """`clicked` may take whether it is now ticked. Setting that from code does not call it."""
    box = qt.QCheckBox(text)
    box.connect("clicked(bool)", clicked)
    return box


def embolden(widget: Widget) -> None:
    """By its font, since a style sheet would keep its colours when the theme changes."""
    font = widget.font
    font.setBold(True)
    widget.font = font


def enable(widget: Widget, obstacle: str, tip: str) -> None:
    """A disabled button's tool tip says why."""
    widget.enabled = not obstacle
    widget.toolTip = obstacle or tip


def on_other_node(selector: Widget, listener: Callable[[], object]) -> None:
    """A node selector also signals when its node has merely moved up, because one above it was removed."""
    last = selector.currentNode()

    def compare() -> None:
        nonlocal last
        if selector.currentNode() is not last:
            last = selector.currentNode()
            listener()

    selector.connect("currentNodeChanged(vtkMRMLNode*)", compare)


def as_lines(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


class Choices:
    """Makes widgets whose values are saved with the scene, each under a name."""

    def __init__(self) -> None:
        self._selectors: dict[str, Widget] = {}
        self._values: dict[str, tuple[Widget, str]] = {}
        self._automatic = 0

    @property
    def is_by_hand(self) -> bool:
        """Whether it is the user who is changing a widget now."""
        return not self._automatic and not logic.scene.is_busy()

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
        selector.noneEnabled, selector.noneDisplay = True, none_means
        selector.addEnabled = selector.renameEnabled = can_add
        selector.removeEnabled = False
        selector.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)  # no name widens the panel
        selector.setMRMLScene(logic.scene.mrml())
        selector.setCurrentNode(None)
        on_other_node(selector, lambda: logic.scene.remember_node(name, selector.currentNode()))
        return selector

    def checkbox(self, name: str, text: str, tip: str) -> Widget:
        box = qt.QCheckBox(text)
        box.toolTip = tip
        return self._keep(name, box, "checked", "toggled(bool)")

    def combo(self, name: str, items: Iterable[str]) -> Widget:
        return self._keep(name, combo(items), "currentText", "currentIndexChanged(int)")

    def text(self, name: str, placeholder: str) -> Widget:
        field = qt.QLineEdit()
        field.placeholderText = placeholder
        return self._keep(name, field, "text", "textChanged(QString)")

    def path(self, name: str, kind: int, tip: str) -> Widget:
        field = ctk.ctkPathLineEdit()
        field.filters, field.toolTip = kind, tip
        field.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)  # no path widens the panel
        self._values[name] = field, "currentPath"
        self.on_path_changed(field, lambda: logic.scene.remember(name, field.currentPath))
        return field

    @staticmethod
    def on_path_changed(field: Widget, listener: Callable[[], object]) -> None:
        """The field's own signal comes only for a valid path, and so never when it is cleared."""
        field.comboBox().connect("editTextChanged(QString)", listener)

    def load(self) -> None:
        """Take the scene's choices. Settings that it says nothing of stay, so that they outlast a closed scene."""
        with self.automatically():
            for name, (widget, attribute) in self._values.items():
                if (value := logic.scene.recall(name)) is None:
                    logic.scene.remember(name, getattr(widget, attribute))
                else:
                    setattr(widget, attribute, value)
            for name, node in {name: logic.scene.recall_node(name) for name in self._selectors}.items():
                self._selectors[name].setCurrentNode(node)

    def forget(self, node: Node) -> None:
        """Left alone, a selector may move on to a neighbour: another patient's scan, or a labelmap to overwrite."""
        with self.automatically():
            for selector in self._selectors.values():
                if selector.currentNode() is node:
                    selector.setCurrentNode(None)

    def disconnect(self) -> None:
        """After Reload the old selectors live on, and would overwrite the new panel's choices."""
        for selector in self._selectors.values():
            selector.blockSignals(True)

    def _keep(self, name: str, widget: Widget, attribute: str, signal: str) -> Widget:
        self._values[name] = widget, attribute
        widget.connect(signal, lambda: logic.scene.remember(name, getattr(widget, attribute)))
        return widget
