"""
The longest lines that stay within a region of one slice.

The region's outline is that of marching squares: it joins the middles of the voxels' outer sides, and keeps voxels
that touch at a corner together. Places are complex numbers: the column is the real part and the row the imaginary.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PERPENDICULARS = 256
"""At how many evenly spaced places along a line the perpendiculars are tried."""

MOST_CORNERS = 2000
"""A longer outline lends only so many corners as ends of lines, which bounds the time and the memory."""

SAME_MM = 1e-4
"""Lengths this close are equal: headers hold the spacing in single precision."""

_TOUCH = 1e-6
_BANDS = (0.96, 0.85, 0.65, 0.4, 0.2, 0.0)  # of the longest pair's squared length; most searches end in the first few
_PROBES = ((1 / 2,), (1 / 4, 3 / 4), (1 / 8, 3 / 8, 5 / 8, 7 / 8), tuple(np.arange(1, 32, 2) / 32))
_FEW = 48  # lines; so few are cheaper to follow than to probe
_TRIANGLE = (np.argwhere(np.add.outer(range(14), range(14)) < 14).T + 1 / 3) / 14  # even points, along two sides


def _edge_table() -> np.ndarray:
    """For each pattern of a cell's corners, its edges' starts and ends by the side they start on; NaN for none."""
    corners = np.array([0, 1, 1 + 1j, 1j])
    middles = (corners + np.roll(corners, -1)) / 2
    table = np.full((16, 4, 2), np.nan, complex)
    for code in range(16):
        inside = [code >> corner % 4 & 1 for corner in range(9)]
        for side in range(4):
            if inside[side] and not inside[side + 1]:
                table[code, side] = middles[side], middles[(inside.index(1, side + 1) - 1) % 4]
    return table


_EDGES = _edge_table()  # the region lies to the left of each
_STARTS_ON = ~np.isnan(_EDGES[..., 0])


class Section:
    """
    Parameters
    ----------
    mask
        The slice, with an empty border.
    row_step, column_step
        One voxel's step in mm, as complex numbers in the slice's plane. The column's is real, the row's points up.
    """

    def __init__(self, mask: np.ndarray, row_step: complex, column_step: complex) -> None:
        self._mask = mask
        self._steps = row_step, column_step
        bits = mask.view(np.uint8)
        self._cells = bits[:-1, :-1] + 2 * bits[:-1, 1:] + 4 * bits[1:, 1:] + 8 * bits[1:, :-1]
        rows, columns = np.nonzero((self._cells != 0) & (self._cells != 15))
        codes = self._cells[rows, columns]
        cell, side = np.nonzero(_STARTS_ON[codes])
        edges = _EDGES[codes[cell], side] + (columns + 1j * rows)[cell, None]
        self.compactness = np.count_nonzero(mask) / len(edges)
        self._corners = edges[:: -(-len(edges) // MOST_CORNERS), 0]
        self.edges_mm = self.in_mm(edges)

    def in_mm(self, places: np.ndarray) -> np.ndarray:
        return places.imag * self._steps[0] + places.real * self._steps[1]

    def longest_lines(self, at_least_mm: float) -> np.ndarray:
        """The ends in mm of the longest line between two corners of the outline, or of several that tie, or of none."""
        corners = self.in_mm(self._corners)
        squares = _squared_distances(corners)
        top = float(squares.max())
        slack = 1e-4 * top  # for single precision, and so that lines that tie share a band
        least = max(at_least_mm**2, 2 * slack)
        for high, low in pairwise((1, *_BANDS)):
            if high * top + slack < least:
                break
            shortest = max(low * top, least)
            chosen = np.flatnonzero((squares >= shortest - 2 * slack) & (squares <= high * top + slack))
            gap = chosen // len(corners)
            first = chosen - gap * len(corners)
            first, second = self._plausible(first, first + gap)
            found = self._longest_inside(first, second, (shortest - slack) ** 0.5)
            if len(found):
                return corners[np.column_stack([first[found], second[found]])]
        return np.empty((0, 2), complex)

    def perpendiculars(self, start: complex, end: complex) -> np.ndarray:
        """The ends in mm, (PERPENDICULARS, 2), of the perpendiculars to a line that lies within the region."""
        step = (end - start) / PERPENDICULARS
        edges = (self.edges_mm - start) / step - 0.5  # the perpendiculars are now upright, at whole numbers
        left = np.ceil(edges.real.min(axis=1) - _TOUCH).clip(0).astype(int)
        right = np.floor(edges.real.max(axis=1) + _TOUCH).clip(max=PERPENDICULARS - 1).astype(int)
        spans = edges[:, 1] - edges[:, 0]
        counts = np.where(np.abs(spans.real) > _TOUCH, right - left + 1, 0).clip(0)
        edge = np.repeat(np.arange(len(edges)), counts)
        place = np.arange(len(edge)) + (left - counts.cumsum() + counts)[edge]
        origin, span = edges[edge, 0], spans[edge]
        faces_up = span.real < 0
        outwards = (origin.imag + (place - origin.real) * span.imag / span.real) * np.where(faces_up, 1, -1)
        ahead = outwards >= -_TOUCH
        reach = np.full(2 * PERPENDICULARS, np.inf)
        np.minimum.at(reach, (place + PERPENDICULARS * faces_up)[ahead], outwards[ahead])
        return start + step * (np.arange(PERPENDICULARS)[:, None] + 0.5 + 1j * reach.reshape(2, -1).T * (-1, 1))

    def filled_shares(self, start: complex, end: complex, perpendiculars: np.ndarray) -> np.ndarray:
        """For each perpendicular, the share of the quadrilateral between its ends and the line's that is region."""
        row_step, column_step = self._steps
        points = start + (end - start) * _TRIANGLE[0] + (perpendiculars[..., None] - start) * _TRIANGLE[1]
        rows = points.imag / row_step.imag
        columns = (points.real - rows * row_step.real) / column_step.real
        inside = self._mask[np.rint(rows).astype(int), np.rint(columns).astype(int)].mean(axis=-1)
        heights = np.abs(((perpendiculars - start) / (end - start)).imag) + _TOUCH
        return np.average(inside, axis=-1, weights=heights)

    def _plausible(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Drop the pairs of corners whose line is found in an empty cell at a few places. Most pairs end here."""
        corners, width = np.tile(self._corners.astype(np.complex64), 2), self._cells.shape[1]
        for shares in _PROBES:
            if len(first) <= _FEW:
                break
            starts = corners.take(first)
            probes = starts + np.array(shares, np.float32)[:, None] * (corners.take(second) - starts)
            whole = probes.view(np.float32).astype(np.int32)
            kept = np.flatnonzero(self._cells.take(whole[:, 1::2] * width + whole[:, ::2]).all(axis=0))
            first, second = first.take(kept), second.take(kept)
        return first, second % len(self._corners)

    def _longest_inside(self, first: np.ndarray, second: np.ndarray, at_least_mm: float) -> np.ndarray:
        """Which of the pairs of corners are the farthest apart of those whose line stays inside."""
        lengths = np.abs(self.in_mm(self._corners[first] - self._corners[second]))
        order = np.argsort(-lengths)
        found = order[:0]
        for position in range(0, len(order), _FEW):
            batch = order[position : position + _FEW]
            if lengths[batch[0]] < at_least_mm:
                break
            starts, ends = self._corners[first[batch]], self._corners[second[batch]]
            inside = _holds_at_columns(self._mask, (starts.real, starts.imag), (ends.real, ends.imag))
            inside &= _holds_at_columns(self._mask.T, (starts.imag, starts.real), (ends.imag, ends.real))
            found = np.append(found, batch[inside & (lengths[batch] >= at_least_mm)])
            if len(found):
                at_least_mm = lengths[found[0]] - SAME_MM
        return found[lengths[found] >= at_least_mm]


def _squared_distances(places: np.ndarray) -> np.ndarray:
    """``[gap, first]`` is between places `first` and `first + gap`, counted round; so half a square holds all pairs."""
    x, y = (
        sliding_window_view(np.tile(values.astype(np.float32), 2), len(places))[: len(places) // 2 + 1]
        for values in (places.real, places.imag)
    )
    squares, heights = x - x[0], y - y[0]
    squares *= squares
    heights *= heights
    squares += heights
    return squares


def _holds_at_columns(
    mask: np.ndarray, starts: tuple[np.ndarray, np.ndarray], ends: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """
    Tell for each line whether it is in the region wherever it crosses a column of voxel centres.

    Between four centres the region is convex, so a line for which this holds of rows too is inside throughout.

    Parameters
    ----------
    mask
        The region in one slice, indexed [y, x].
    starts, ends
        The x and the y of the lines' ends, in voxels.
    """
    (x0, y0), (x1, y1) = starts, ends
    first = np.ceil(np.minimum(x0, x1))
    last = np.floor(np.maximum(x0, x1))
    steps = np.arange((last - first).max() + 1)
    x = np.minimum(first[:, None] + steps, last[:, None])

    slopes = (y1 - y0) / np.where(x0 == x1, np.inf, x1 - x0)
    y = y0[:, None] + (x - x0[:, None]) * slopes[:, None]
    y = y.clip(0, len(mask) - 1)

    # A line along the border between two rows is inside if either of them is.
    columns = x.astype(int)
    lower_rows = (y + (0.5 - _TOUCH)).astype(int)
    upper_rows = (y + (0.5 + _TOUCH)).astype(int)
    held = mask[lower_rows, columns] | mask[upper_rows, columns]
    crosses_no_column = first > last
    return held.all(axis=1) | crosses_no_column
