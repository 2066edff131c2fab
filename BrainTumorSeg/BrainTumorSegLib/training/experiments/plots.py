"""The bar chart that several of the experiments share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .protocol import Finding, Row

_INCHES_A_BAR = 0.18


def with_bars(rows: Sequence[Row], labels: Sequence[str], columns: Sequence[str] = ("slice Dice",)) -> Finding:
    """A bar for each of the `columns` that a row has, named by the row's `labels`."""

    def draw(axes: Any) -> None:
        height = 0.8 / len(columns)
        axes.figure.set_figheight(max(axes.figure.get_figheight(), 1 + _INCHES_A_BAR * len(rows) * len(columns)))
        for place, column in enumerate(columns):
            having = {number + place * height: row[column] for number, row in enumerate(rows) if column in row}
            bars = axes.barh(list(having), list(having.values()), height, label=column)
            axes.bar_label(bars, fmt="%.3f", padding=2, fontsize=7)
        names = [", ".join(str(row[label]) for label in labels) for row in rows]
        axes.set_yticks(np.arange(len(rows)) + 0.4 - height / 2, names, parse_math=False)
        axes.set(xlim=(0, 1), xlabel="mean Dice")
        axes.invert_yaxis()
        axes.figure.legend(loc="outside upper right", ncols=len(columns))

    return Finding(rows, draw)
