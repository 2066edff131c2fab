"""RANO's two perpendicular diameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import dist

import numpy as np

from ..core.volume import Volume
from .chords import PERPENDICULARS, Section
from .grids import axial_slices

DEFINITION = (
    "Diameters are taken in the scan's slices that are nearest to axial. In each slice the first is the longest line "
    "that stays within the lesion, and the second is the longest such line that crosses it at a right angle. "
    "On enhancing tumour the two must span a solid nodule: 90% of the area between their four ends enhances. Where "
    "they do not, as on a rim, walls thinner than 10 mm are left out and the rest is measured. A cavity's roof and "
    "floor are left out if thinner than 5 mm, and holes under 20 mm² are ignored. "
    "The slice with the largest product is reported, and a slice that is measurable comes before one that is not. "
    "A lesion is measurable if it shows on two slices or more and both diameters are at least 10 mm, or twice the "
    "slice spacing if that is more."
)
MEASURABLE_MM = 10.0

Point = tuple[float, float, float]

_SOLID = 0.9
_THINNEST_CAP_MM = 5
_PINHOLE_MM2 = 20
_OF_THICKEST = 0.75
_DIRECTIONS = np.exp(-1j * np.pi * np.arange(32) / 32)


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
    longest: Line
    perpendicular: Line
    measurable: bool
    by_user: bool = False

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
    return Diameters(longer, shorter, round(shorter.length_mm - _least_measurable_mm(mask), 3) >= 0, by_user=True)


def find_diameters(mask: Volume, *, solid: bool = False) -> Diameters:
    """The diameters of a boolean mask that is not empty, as `DEFINITION` says; `solid` is the rule for enhancement."""
    across, gap_mm = axial_slices(mask)
    slice_step, row_step, column_step = (
        mask.ijk_to_ras[:3, 2 - axis] for axis in (across, *(axis for axis in range(3) if axis != across))
    )
    x_axis = column_step / np.linalg.norm(column_step)
    upright = row_step - (row_step @ x_axis) * x_axis
    y_axis = upright / np.linalg.norm(upright)
    steps = complex(row_step @ x_axis, row_step @ y_axis), complex(column_step @ x_axis)

    slices = np.pad(np.moveaxis(mask.array, across, 0), ((0, 0), (1, 1), (1, 1)))
    search = _Search(steps, _least_measurable_mm(mask), solid)
    if solid:
        slices = _without_pinholes_and_caps(slices, steps[0].imag * steps[1].real, gap_mm)
    number, ends = search.best_slice(slices)

    origin = mask.ijk_to_ras[:3, 3] + number * slice_step - row_step - column_step
    first, second, third, fourth = (tuple((origin + end.real * x_axis + end.imag * y_axis).tolist()) for end in ends)
    return Diameters(Line(first, second), Line(third, fourth), search.rank[0])


def _least_measurable_mm(mask: Volume) -> float:
    across, gap_mm = axial_slices(mask)
    occupied = np.moveaxis(mask.array, across, 0).any(axis=(1, 2))
    return max(MEASURABLE_MM, 2 * gap_mm) if np.count_nonzero(occupied) > 1 else np.inf


@dataclass
class _Search:
    """`rank` is that of the best pair so far: whether it is measurable, its product, and its length."""

    steps: tuple[complex, complex]
    least_mm: float
    solid: bool
    rank: tuple[bool, float, float] = (False, -1.0, 0.0)

    def best_slice(self, slices: np.ndarray) -> tuple[int, list[complex]]:
        """The slice's number and the four ends in its plane."""
        sections = {number: Section(each, *self.steps) for number, each in enumerate(slices) if each.any()}
        middle, best = np.median(list(sections)), (0, [0j])
        # Compact slices first: what they reach rules out most lines in the rings, which are the slowest to search.
        for number in sorted(sections, key=lambda number: (-sections[number].compactness, abs(number - middle))):
            for ends, is_nodule in self._pairs(sections[number], slices[number]):
                length, width = abs(ends[1] - ends[0]), abs(ends[3] - ends[2])
                measurable = is_nodule and round(min(length, width) - self.least_mm, 3) >= 0
                if (rank := (bool(measurable), round(length * width, 3), round(length, 3))) > self.rank:
                    self.rank, best = rank, (number, ends)
        return best

    def _pairs(self, section: Section, mask: np.ndarray) -> Iterator[tuple[list[complex], bool]]:
        """A slice's pairs of lines that could be the best, and whether each may count as measurable."""
        is_rim = False
        for start, end in self._longest_lines(section):
            perpendiculars = section.perpendiculars(start, end)
            across = _widest(perpendiculars)
            if not self.solid or section.filled_shares(start, end, across) >= _SOLID:
                yield [start, end, *across], True
                continue
            is_rim = True
            if not self.rank[0]:
                yield [start, end, *_widest_solid(section, start, end)], False
        for nodules in _without_walls(mask, np.abs(self.steps)) if is_rim else ():
            section = Section(nodules, *self.steps)
            for start, end in self._longest_lines(section):
                yield [start, end, *_widest_solid(section, start, end)], True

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


def _without_pinholes_and_caps(slices: np.ndarray, pixel_mm2: float, gap_mm: float) -> np.ndarray:
    """
    Fill specks of necrosis, and take away the thin roof and floor of a cavity, which a slice shows as a solid disc.

    The slices have an empty border.
    """
    from scipy import ndimage

    in_plane, upright = np.zeros((2, 3, 3, 3), bool)
    in_plane[1], upright[:, 1, 1] = ndimage.generate_binary_structure(2, 1), True

    def holes(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pinholes and the larger ones."""
        numbers, _ = ndimage.label(~mask, in_plane)
        sizes = np.bincount(numbers.ravel()) * pixel_mm2
        sizes[[0, *numbers[:, 0, 0]]] = np.nan
        return (sizes < _PINHOLE_MM2)[numbers], (sizes >= _PINHOLE_MM2)[numbers]

    pinholes, cavities = holes(slices)
    slices = slices | pinholes
    runs, _ = ndimage.label(slices, upright)
    is_cap = np.zeros(runs.max() + 1, bool)
    is_cap[runs[1:][cavities[:-1]]] = is_cap[runs[:-1][cavities[1:]]] = True
    is_cap &= (np.bincount(runs.ravel()) * gap_mm).round(3) < _THINNEST_CAP_MM
    kept = slices & ~is_cap[runs]
    return kept | holes(kept)[0] if kept.any() else slices


def _without_walls(mask: np.ndarray, spacing: np.ndarray) -> Iterator[np.ndarray]:
    """The parts of a slice that hold a disc of 10 mm, and then its thickest parts alone."""
    from scipy import ndimage

    depth = ndimage.distance_transform_edt(mask, spacing) - spacing.min() / 4  # to the outline
    for radius in (MEASURABLE_MM / 2, _OF_THICKEST * depth.max()):
        if MEASURABLE_MM / 2 <= radius <= depth.max():
            reach = radius + spacing.min() / 2
            yield mask & (ndimage.distance_transform_edt(depth < radius, spacing) <= reach)


def _largest_possible_product(section: Section) -> float:
    """No two perpendicular lines outdo the sides of the largest rectangle that fits snugly around the section."""
    widths = np.ptp((section.edges_mm[:, :1] * _DIRECTIONS).real, axis=0)
    between = np.maximum(widths, np.roll(widths, 1)) / np.cos(np.pi / 2 / len(widths))
    return float(np.prod(between.reshape(2, -1), axis=0).max())
