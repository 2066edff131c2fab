"""RANO's two perpendicular diameters."""

from dataclasses import dataclass
from math import dist

import numpy as np

from ..core.volume import Volume
from .chords import Section

DEFINITION = (
    "Diameters are taken in the scan's slices that are nearest to axial. In each slice the first is the longest line "
    "that stays within the lesion, and the second is the longest such line that crosses it at a right angle. "
    "The slice with the largest product is reported, and a slice that is measurable comes before one that is not. "
    "A lesion is measurable if it shows on two slices or more and both diameters are at least 10 mm, or twice the "
    "slice spacing if that is more."
)
MEASURABLE_MM = 10.0

Point = tuple[float, float, float]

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


def find_diameters(mask: Volume) -> Diameters:
    """The diameters of a boolean mask that is not empty, as `DEFINITION` says."""
    normals = np.linalg.inv(mask.ijk_to_ras)[2::-1, :3]  # of the planes across k, j and i
    gaps = 1 / np.linalg.norm(normals, axis=1)
    across = int(np.abs(normals[:, 2] * gaps).argmax())
    slice_step, row_step, column_step = (
        mask.ijk_to_ras[:3, 2 - axis] for axis in (across, *(axis for axis in range(3) if axis != across))
    )
    x_axis = column_step / np.linalg.norm(column_step)
    upright = row_step - (row_step @ x_axis) * x_axis
    y_axis = upright / np.linalg.norm(upright)
    steps = [complex(step @ x_axis, step @ y_axis) for step in (row_step, column_step)]

    slices = np.pad(np.moveaxis(mask.array, across, 0), ((0, 0), (1, 1), (1, 1)))
    occupied = np.flatnonzero(slices.any(axis=(1, 2))).tolist()
    least_mm = max(MEASURABLE_MM, 2 * float(gaps[across])) if len(occupied) > 1 else np.inf
    number, ends, measurable = _best_slice({number: Section(slices[number], *steps) for number in occupied}, least_mm)

    origin = mask.ijk_to_ras[:3, 3] + number * slice_step - row_step - column_step
    first, second, third, fourth = (tuple((origin + end.real * x_axis + end.imag * y_axis).tolist()) for end in ends)
    return Diameters(Line(first, second), Line(third, fourth), measurable)


def _best_slice(sections: dict[int, Section], least_mm: float) -> tuple[int, list[complex], bool]:
    """The slice's number, the four ends in its plane, and whether both lines reach `least_mm`."""
    middle = np.median(list(sections))
    best_rank, best = (False, -1.0, 0.0), (0, [0j])
    # Solid slices first: what they reach rules out most lines in the rings, which are the slowest to search.
    for number in sorted(sections, key=lambda number: (-sections[number].compactness, abs(number - middle))):
        measurable, product, _ = best_rank
        needed = 0.999 * max(product if measurable else min(product, least_mm**2), 0)
        if _largest_possible_product(sections[number]) < needed:
            continue
        for start, end in sections[number].longest_lines(at_least_mm=needed**0.5):
            across = sections[number].longest_across(start, end)
            length, width = abs(end - start), abs(across[1] - across[0])
            rank = (bool(round(min(length, width) - least_mm, 3) >= 0), round(length * width, 3), round(length, 3))
            if rank > best_rank:
                best_rank, best = rank, (number, [start, end, *across])
    return *best, best_rank[0]


def _largest_possible_product(section: Section) -> float:
    """No two perpendicular lines outdo the sides of the largest rectangle that fits snugly around the section."""
    widths = np.ptp((section.edges_mm[:, :1] * _DIRECTIONS).real, axis=0)
    between = np.maximum(widths, np.roll(widths, 1)) / np.cos(np.pi / 2 / len(widths))
    return float(np.prod(between.reshape(2, -1), axis=0).max())
