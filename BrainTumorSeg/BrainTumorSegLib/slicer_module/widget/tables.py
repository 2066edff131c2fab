"""Tables that fit the panel's width: long cells wrap, and only many rows scroll."""

import qt

from ..logic import Table
from .widgets import Widget, breakable

_MOST_PIXELS_SHOWN = 190
_SHORT_CELL = 13  # letters; a column with longer cells shares the width that the others leave


def add_table(layout: Widget) -> Widget:
    view = qt.QTableWidget()
    view.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    view.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    view.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    view.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
    view.setTextElideMode(qt.Qt.ElideNone)
    view.verticalHeader().visible = False
    view.verticalHeader().minimumSectionSize = 20
    view.horizontalHeader().highlightSections = False  # a bold title would widen its column
    view.horizontalHeader().connect("sectionResized(int,int,int)", lambda: _fit_height(view))
    layout.addWidget(view)
    view.visible = False
    return view


def show_table(view: Widget, table: Table | None) -> None:
    rows = table.rows if table else []
    view.setRowCount(len(rows))
    view.visible = bool(rows)
    if table is None or not rows:
        return
    view.setColumnCount(len(table.columns))
    view.setHorizontalHeaderLabels(list(table.columns))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            view.setItem(row, column, qt.QTableWidgetItem(breakable(cell, _SHORT_CELL)))
    lengths = [max(map(len, "\n".join(column).split("\n"))) for column in zip(*rows, strict=True)]
    for column, length in enumerate(lengths):
        shares = length > _SHORT_CELL or length == max(lengths)
        mode = qt.QHeaderView.Stretch if shares else qt.QHeaderView.ResizeToContents
        view.horizontalHeader().setSectionResizeMode(column, mode)
    _fit_height(view)


def _fit_height(view: Widget) -> None:
    view.resizeRowsToContents()
    rows = min(view.verticalHeader().length(), _MOST_PIXELS_SHOWN)
    view.setFixedHeight(view.horizontalHeader().sizeHint.height() + rows + 2 * view.frameWidth)
