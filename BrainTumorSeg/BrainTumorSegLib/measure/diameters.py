"""RANO's two perpendicular diameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from math import dist

import numpy as np

from ..core import boxes
from ..core.volume import Volume
from .chords import PERPENDICULARS, Section
from .grids import Plane, cropped, slices_of
from .nodules import NODULE_MM, nodules_of

DEFINITION = (
    "In each slice the first diameter is the longest line that stays within the lesion, and the second is the longest "
    "such line that crosses it at a right angle. The slice with the largest product is reported, whether it is axial, "
    "coronal or sagittal; slices over 1.5 mm apart are measured only as they were acquired. Of enhancing tumour only "
    f"the nodules are measured: the parts that hold a ball of {NODULE_MM} mm, with any narrower necrosis. There "
    "90% of the area between the lines' four ends must be nodule, and in their middle it must reach 10 mm in every "
    "direction, so that the roof of a ring does not count. A lesion is measurable if it shows on two slices or more "
    "and both diameters are at least 10 mm, or twice the slice spacing if that is more."
)
MEASURABLE_MM = 10.0

Point = tuple[float, float, float]

_SOLID = 0.9
_THICKEST_TO_REFORMAT_MM = 1.51
_CLEARLY_MORE = 1.01  # than the axial slices show, which readers expect
_STEPS = ((1, 0), (1, 1), (1, -1), (1, 1j), (1, -1j), (0, 1), (0, 1j))  # across the slices, and in their plane
_DIRECTIONS = np.exp(-1j * np.pi * np.arange(32) / 32)


class NotMeasurable(StrEnum):
    """Why a lesion is not measurable."""

    SMALL = "under 10 mm"
    FLAT = "under 10 mm in the third direction"
    THIN = "a thin wall, with no nodule"
    SMALL_NODULE = "its nodule is under 10 mm"
    ONE_SLICE = "on one slice only"
    THICK_SLICES = "under twice the slice spacing"


@dataclass(frozen=True)
class Line:
    """The ends are in RAS millimetres."""

    start: Point
    end: Point

    @property
    def length_mm(self) -> float:
        return dist(self.start, self.end)


@dataclass(frozen=True)
class Diameters:
    """`plane` is that of the lines, or the nearest of the scan's planes."""

    longest: Line
    perpendicular: Line
    plane: Plane
    why_not_measurable: NotMeasurable | None = None
    by_user: bool = False

    @property
    def measurable(self) -> bool:
        return self.why_not_measurable is None

    @property
    def lengths_mm(self) -> tuple[float, float]:
        return self.longest.length_mm, self.perpendicular.length_mm

    @property
    def product_mm2(self) -> float:
        return self.longest.length_mm * self.perpendicular.length_mm

    @property
    def rank(self) -> tuple[bool, float]:
        """Orders lesions as targets are chosen."""
        return self.measurable, self.product_mm2

    @property
    def middle(self) -> np.ndarray:
        """The point of the longest line that is nearest to the perpendicular's start: where they cross."""
        start = np.array(self.longest.start)
        along = self.longest.end - start
        return start + along * np.clip((self.perpendicular.start - start) @ along / (along @ along or 1), 0, 1)


def users_diameters(lines: tuple[Line, Line], mask: Volume) -> Diameters:
    """Lines that a user drew on a lesion, the longer first."""
    shorter, longer = sorted(lines, key=lambda line: line.length_mm)
    ends = np.array([(*end, 1) for line in lines for end in (line.start, line.end)])
    spans_mm = np.ptp(np.linalg.solve(mask.ijk_to_ras, ends.T)[2::-1], axis=1) * mask.spacing
    plane = min(Plane, key=lambda plane: round(spans_mm[slices_of(mask, plane)[0]], 3))
    return Diameters(longer, shorter, plane, _why_not_measurable(shorter.length_mm, mask, plane), by_user=True)


def find_diameters(mask: Volume, *, solid: bool = False, plane: Plane | None = None) -> Diameters:
    """
    Find a lesion's diameters, as `DEFINITION` says.

    Parameters
    ----------
    mask
        Boolean, and not empty.
    solid
        Whether only nodules count, as for enhancing tumour.
    plane
        The plane to measure in, if the slices allow it. By default the one that shows the most.
    """
    planes = planes_of(mask)
    if plane in planes:
        planes = [plane]
    nodules = nodules_of(mask) if solid else mask
    if nodules is not None:
        diameters = _in_best_plane(nodules, planes, solid=solid)
        is_mostly_wall = 2 * np.count_nonzero(nodules.array) < np.count_nonzero(mask.array)
        if is_mostly_wall and diameters.why_not_measurable is NotMeasurable.SMALL:
            return replace(diameters, why_not_measurable=NotMeasurable.SMALL_NODULE)
        if diameters.why_not_measurable is not NotMeasurable.THIN:
            return diameters

    diameters = _in_best_plane(_widest_slice(mask, planes[0]), planes[:1], solid=True)
    is_wall = np.median(mask.array.shape * mask.spacing) > MEASURABLE_MM + 1
    return replace(diameters, why_not_measurable=NotMeasurable.THIN if is_wall else NotMeasurable.SMALL)


def _widest_slice(mask: Volume, plane: Plane) -> Volume:
    """Give the slice across which a lesion reaches farthest. It cuts the wall of a ring, and not its roof."""
    axis, _ = slices_of(mask, plane)
    slices = np.moveaxis(mask.array, axis, 0)
    areas = slices.any(axis=1).sum(axis=1) * slices.any(axis=2).sum(axis=1)
    widest = np.flatnonzero(areas == areas.max())
    number = int(widest[len(widest) // 2])
    box = list(boxes.whole(mask.array.shape))
    box[axis] = slice(number, number + 1)
    return cropped(mask, tuple(box))


def planes_of(mask: Volume) -> list[Plane]:
    """Give all three planes, or of thick slices only their own."""
    gaps_mm = {plane: slices_of(mask, plane)[1] for plane in Plane}
    _, middle_mm, widest_mm = sorted(gaps_mm.values())
    if widest_mm > max(_THICKEST_TO_REFORMAT_MM, 1.1 * middle_mm):
        return [max(Plane, key=gaps_mm.__getitem__)]
    return list(Plane)


def _in_best_plane(mask: Volume, planes: list[Plane], *, solid: bool) -> Diameters:
    best = _in_plane(mask, planes[0], solid=solid, to_outdo=(False, -1.0, 0.0))
    assert best is not None
    margin = _CLEARLY_MORE
    for plane in planes[1:]:
        if better := _in_plane(mask, plane, solid=solid, to_outdo=(best.measurable, margin * best.product_mm2, np.inf)):
            best, margin = better, 1
    return best


def _in_plane(mask: Volume, plane: Plane, *, solid: bool, to_outdo: tuple[bool, float, float]) -> Diameters | None:
    """Give the diameters in one plane's slices, if they outdo a rank as `_Search` has it."""
    across, gap_mm = slices_of(mask, plane)
    slice_step, row_step, column_step = (
        mask.ijk_to_ras[:3, 2 - axis] for axis in (across, *(axis for axis in range(3) if axis != across))
    )
    x_axis = column_step / np.linalg.norm(column_step)
    upright = row_step - (row_step @ x_axis) * x_axis
    y_axis = upright / np.linalg.norm(upright)
    steps = complex(row_step @ x_axis, row_step @ y_axis), complex(column_step @ x_axis)

    slices = np.pad(np.moveaxis(mask.array, across, 0), 1)
    search = _Search(steps, gap_mm, _least_measurable_mm(mask, plane), solid, to_outdo)
    best = search.best_slice(slices)
    if best is None:
        return None

    number, ends = best
    origin = mask.ijk_to_ras[:3, 3] + (number - 1) * slice_step - row_step - column_step
    first, second, third, fourth = (tuple((origin + end.real * x_axis + end.imag * y_axis).tolist()) for end in ends)
    lines = Line(first, second), Line(third, fourth)
    if search.rank[0]:
        return Diameters(*lines, plane)
    reason = _why_not_measurable(min(line.length_mm for line in lines), mask, plane)
    return Diameters(*lines, plane, reason or NotMeasurable.THIN)


def _why_not_measurable(shorter_mm: float, mask: Volume, plane: Plane) -> NotMeasurable | None:
    least_mm = _least_measurable_mm(mask, plane)
    if round(shorter_mm - MEASURABLE_MM, 3) < 0:
        return NotMeasurable.SMALL
    if np.isinf(least_mm):
        return NotMeasurable.ONE_SLICE
    return NotMeasurable.THICK_SLICES if round(shorter_mm - least_mm, 3) < 0 else None


def _least_measurable_mm(mask: Volume, plane: Plane) -> float:
    across, gap_mm = slices_of(mask, plane)
    occupied = np.moveaxis(mask.array, across, 0).any(axis=(1, 2))
    return max(MEASURABLE_MM, 2 * gap_mm) if np.count_nonzero(occupied) > 1 else np.inf


@dataclass
class _Search:
    """`rank` is that of the best pair so far: whether it is measurable, its product, and its length."""

    steps: tuple[complex, complex]
    gap_mm: float
    least_mm: float
    solid: bool
    rank: tuple[bool, float, float]

    def best_slice(self, slices: np.ndarray) -> tuple[int, list[complex]] | None:
        """Give the slice's number and the four ends in its plane, if any pair outdoes the rank."""
        sections = {number: Section(each, *self.steps) for number, each in enumerate(slices) if each.any()}
        middle, best = np.median(list(sections)), None
        # Compact slices first: what they reach rules out most lines in the rings, which are the slowest to search.
        for number in sorted(sections, key=lambda number: (-sections[number].compactness, abs(number - middle))):
            for ends in self._pairs(sections[number]):
                length, width = abs(ends[1] - ends[0]), abs(ends[3] - ends[2])
                measurable = round(min(length, width) - self.least_mm, 3) >= 0
                if measurable and self.solid:
                    measurable = self._is_thick_at(slices, number, sum(ends) / 4)
                rank = bool(measurable), round(length * width, 3), round(length, 3)
                if rank > self.rank:
                    self.rank, best = rank, (number, ends)
        return best

    def _is_thick_at(self, slices: np.ndarray, number: int, point: complex) -> bool:
        """Tell whether a lesion reaches 10 mm in every direction at a point of one slice, which a wall does not."""
        row_step, column_step = self.steps
        for across, along in _STEPS:
            in_plane = along * (self.gap_mm if across else min(map(abs, self.steps)))
            step_mm = np.hypot(across * self.gap_mm, abs(in_plane))
            reach = int(MEASURABLE_MM / step_mm) + 1
            offsets = np.arange(-reach, reach + 1)

            points = point + offsets * in_plane
            rows = points.imag / row_step.imag
            columns = (points.real - rows * row_step.real) / column_step.real
            indices = np.rint([number + offsets * across, rows, columns]).astype(int).T
            is_inside = slices[tuple(indices.clip(0, np.subtract(slices.shape, 1)).T)]
            is_inside[[0, -1]] = False
            outside = offsets[~is_inside]
            count = outside[outside > 0].min() - outside[outside < 0].max() - 1
            if (count + 0.5) * step_mm <= MEASURABLE_MM:
                return False
        return True

    def _pairs(self, section: Section) -> Iterator[list[complex]]:
        """Give the four ends of each of a slice's pairs of lines that could be the best."""
        for start, end in self._longest_lines(section):
            across = _widest(section.perpendiculars(start, end))
            if self.solid and section.filled_shares(start, end, across) < _SOLID:
                across = _widest_solid(section, start, end)
            yield [start, end, *across]

    def _longest_lines(self, section: Section) -> np.ndarray:
        """None, if the section cannot outdo the best pair so far."""
        measurable, product, _ = self.rank
        needed = 0.999 * max(product if measurable else min(product, self.least_mm**2), 0)
        return section.longest_lines(needed**0.5) if _largest_possible_product(section) >= needed else np.empty(0)


def _widest(perpendiculars: np.ndarray) -> np.ndarray:
    widths = np.abs(perpendiculars[:, 1] - perpendiculars[:, 0])
    widest = np.flatnonzero(widths >= widths.max() - 1e-6)
    return perpendiculars[widest[len(widest) // 2]]


def _widest_solid(section: Section, start: complex, end: complex) -> np.ndarray:
    """Of the perpendiculars away from a line's ends, the longest that spans solid tumour with it, or else the most."""
    perpendiculars = section.perpendiculars(start, end)[PERPENDICULARS // 5 : -PERPENDICULARS // 5 : 3]
    filled = section.filled_shares(start, end, perpendiculars)
    return _widest(perpendiculars[filled >= min(_SOLID, filled.max())])


def _largest_possible_product(section: Section) -> float:
    """No two perpendicular lines outdo the sides of the largest rectangle that fits snugly around the section."""
    widths = np.ptp((section.edges_mm[:, :1] * _DIRECTIONS).real, axis=0)
    between = np.maximum(widths, np.roll(widths, 1)) / np.cos(np.pi / 2 / len(widths))
    return float(np.prod(between.reshape(2, -1), axis=0).max())
