"""The plain parts that the panel's sections are built from."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ctk
import qt

from ..logic.tables import Table

Widget = Any
"""A Qt object. Slicer's binding carries no type hints."""

_MOST_ROWS_SHOWN = 8
_ROW_PIXELS = 22


def add_section(layout: Widget, title: str, collapsed: bool = True) -> tuple[Widget, Widget]:
    """A section that folds away, and the layout in it."""
    section = ctk.ctkCollapsibleButton()
    section.text = title
    section.collapsed = collapsed
    layout.addWidget(section)
    # Not a form layout, which in Qt 5 leaves a gap for each hidden row.
    rows = qt.QVBoxLayout(section)
    rows.setContentsMargins(8, 4, 0, 4)
    return section, rows


def add_fields(layout: Widget, fields: Mapping[str, Widget]) -> None:
    form = qt.QFormLayout()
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
    label.text = text
    label.visible = bool(text)


def add_row(layout: Widget, *widgets: Widget) -> Widget:
    row = qt.QWidget()
    side_by_side = qt.QHBoxLayout(row)
    side_by_side.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        side_by_side.addWidget(widget)
    layout.addWidget(row)
    return row


def button(text: str, tip: str = "") -> Widget:
    made = qt.QPushButton(text)
    made.toolTip = tip
    return made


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


def add_table(layout: Widget) -> Widget:
    view = qt.QTableWidget()
    view.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    view.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    view.verticalHeader().visible = False
    view.verticalHeader().defaultSectionSize = _ROW_PIXELS
    view.horizontalHeader().stretchLastSection = True
    layout.addWidget(view)
    view.visible = False
    return view


def show_table(view: Widget, table: Table | None) -> None:
    rows = table.rows if table else []
    view.setRowCount(len(rows))
    view.visible = bool(rows)
    if table is None:
        return
    view.setColumnCount(len(table.columns))
    view.setHorizontalHeaderLabels(list(table.columns))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            view.setItem(row, column, qt.QTableWidgetItem(cell))
    view.resizeColumnsToContents()
    view.setFixedHeight(_ROW_PIXELS * (min(len(rows), _MOST_ROWS_SHOWN) + 3))  # with the header and a scroll bar


def as_lines(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))
