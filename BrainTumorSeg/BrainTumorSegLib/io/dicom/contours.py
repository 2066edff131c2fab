"""From the contours of an RT Structure Set to voxels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from ...core import boxes
from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import FLIP_LPS_RAS, Volume
from .label_grids import OFF_GRID, Candidate, PlacedSegments, indices

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_MOST_IN_SHEETS = 0.1  # of a structure's voxels: an automatic outline has some specks
_GAPS_NAMED = 8


class _Structure(NamedTuple):
    """An ROI. Each of its contours is (points, 3) in RAS."""

    name: str
    colour: tuple[float, ...]
    contours: list[np.ndarray]


class _Slicing(NamedTuple):
    """
    How a structure's contours meet the slices of a grid.

    Attributes
    ----------
    polygons
        For each contour within the grid, its slice and its points as (row, column). Empty if `is_off_slices`.
    is_off_slices
        Whether a contour lies between the slices or across them.
    is_cut_off
        Whether a contour lies beyond the grid, wholly or in part.
    """

    polygons: list[tuple[int, np.ndarray]]
    is_off_slices: bool
    is_cut_off: bool


@dataclass(frozen=True, eq=False)
class _Stack:
    """A grid as slices across one of its axes, and how each structure meets them."""

    candidate: Candidate
    axis: int
    slicings: list[_Slicing]

    @property
    def structures_held(self) -> int:
        return sum(bool(slicing.polygons) for slicing in self.slicings)

    @property
    def skips_slices(self) -> bool:
        """Whether the whole file has no contours on neighbouring slices, as if it was drawn on a thicker scan."""
        drawn = {index for slicing in self.slicings for index, _ in slicing.polygons}
        has_neighbours = any(index + 1 in drawn for index in drawn)
        return len(drawn) > 2 and not has_neighbours and not self.candidate.is_noted


def roi_names(file: Dataset) -> list[str]:
    """Give the name of each structure, in the file's order."""
    return [str(roi.get("ROIName") or f"Segment_{roi.ROINumber}") for roi in file.StructureSetROISequence]


def read_contours(file: Dataset, path: Path, grids: Sequence[Candidate]) -> PlacedSegments:
    """
    Fill each structure's contours on the grid that suits the file best.

    Parameters
    ----------
    file
        An RT Structure Set.
    path
        Where it is stored, for messages.
    grids
        Those on which it may have been drawn. The first is taken among equally good ones.
    """
    if not grids:
        raise InputError(f"The structure set {path} needs the scans that it was drawn on: it has no voxels of its own.")
    structures = _structures(file)
    stacks = []
    for candidate in grids:
        for axis in range(3):
            slicings = [_slice(structure, candidate.grid, axis) for structure in structures]
            stacks.append(_Stack(candidate, axis, slicings))

    most_held = max(stack.structures_held for stack in stacks)
    if not most_held and any(structure.contours for structure in structures):
        raise InputError(
            f"The structure set {path} needs the scans that it was drawn on: "
            "its contours do not lie in the slices of the images given."
        )

    placements = []
    for stack in (stack for stack in stacks if stack.structures_held == most_held):
        placed = _place(structures, stack, path)
        if not placed.problems:
            return placed
        placements.append(placed)
    return min(placements, key=lambda placed: len(placed.problems))


def _structures(file: Dataset) -> list[_Structure]:
    colours = {}
    contours = defaultdict(list)
    for item in file.ROIContourSequence:
        colours[item.ReferencedROINumber] = tuple(part / 255 for part in item.get("ROIDisplayColor") or ())
        for contour in item.get("ContourSequence") or []:
            if contour.ContourGeometricType in _CLOSED:
                lps = np.array(contour.ContourData, float).reshape(-1, 3)
                contours[item.ReferencedROINumber].append(lps @ FLIP_LPS_RAS[:3, :3])

    numbers = [roi.ROINumber for roi in file.StructureSetROISequence]
    return [
        _Structure(name, colours.get(number, ()), _without_copies(contours[number]))
        for name, number in zip(roi_names(file), numbers, strict=True)
    ]


def _without_copies(contours: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Keep one of the contours that have the same points in whatever order, since a copy would count as a hole."""
    by_points = {frozenset(map(tuple, contour.round(3).tolist())): contour for contour in contours}
    return list(by_points.values())


def _slice(structure: _Structure, grid: Volume, axis: int) -> _Slicing:
    """
    Find the slice of each of a structure's contours.

    Parameters
    ----------
    structure
        The contours, in RAS.
    grid, axis
        The grid, and the axis of its array that counts the slices.
    """
    shape = np.array(grid.array.shape)
    polygons = []
    is_cut_off = False
    for contour in structure.contours:
        kji = indices(grid, contour)
        heights = kji[:, axis]
        if heights.max() < -0.5 or heights.min() >= shape[axis] - 0.5:
            is_cut_off = True
            continue
        index = round(heights[0])
        if np.abs(heights - index).max() > OFF_GRID:
            return _Slicing([], is_off_slices=True, is_cut_off=is_cut_off)
        # A voxel is lost only where the contour passes the centre of the first one outside.
        is_cut_off |= bool((kji < -1).any() or (kji > shape).any())
        polygons.append((index, np.delete(kji, axis, 1)))
    return _Slicing(polygons, is_off_slices=False, is_cut_off=is_cut_off)


def _place(structures: Sequence[_Structure], stack: _Stack, path: Path) -> PlacedSegments:
    """
    Fill the structures, and note those that do not come out whole.

    Parameters
    ----------
    structures
        Those of the file.
    stack
        The slices to fill them on.
    path
        The file, for messages.
    """
    grid = stack.candidate.grid
    segments = []
    problems = {}
    for number, (structure, slicing) in enumerate(zip(structures, stack.slicings, strict=True)):
        mask = np.zeros(grid.array.shape, bool)
        slices = np.moveaxis(mask, stack.axis, 0)
        for index, polygon in slicing.polygons:
            _flip_inside(slices[index], polygon)
        segment = UserSegment.of(structure.name, mask, structure.colour)
        segments.append(segment)
        problem = _problem(segment, slicing, stack)
        if problem:
            problems[number] = f"The structure {structure.name!r} of {path} {problem}"
    return PlacedSegments(grid, segments, problems)


def _problem(segment: UserSegment, slicing: _Slicing, stack: _Stack) -> str | None:
    """
    Say why a structure's voxels are not what was drawn, as the end of a sentence. None if they are.

    Parameters
    ----------
    segment
        The filled structure.
    slicing
        How its contours meet the slices.
    stack
        Those slices.
    """
    if slicing.is_off_slices:
        return "does not lie in the slices of the images given. Give the scans that it was drawn on."
    if slicing.is_cut_off:
        return "reaches beyond the images given, which would cut it off. Give scans that hold all of it."
    if not slicing.polygons or stack.candidate.is_noted:
        return None
    if not segment.voxels.any():
        return "has contours, but they enclose no voxel of the images given. Give the scans that it was drawn on."

    remedy = "Interpolate it in the program that drew it, or give the scans that it was drawn on."
    gaps = _gaps(np.moveaxis(segment.voxels, stack.axis, 0)) + segment.box[stack.axis].start
    if len(gaps):
        numbers = ", ".join(str(index + 1) for index in gaps[:_GAPS_NAMED])
        if len(gaps) > _GAPS_NAMED:
            numbers += f" and {len(gaps) - _GAPS_NAMED} more"
        total = stack.candidate.grid.array.shape[stack.axis]
        return f"has gaps: of the {total} slices, it skips {numbers}. {remedy}"
    if stack.skips_slices:
        return f"may have gaps: no two neighbouring slices hold contours of that file. {remedy}"
    return None


def _gaps(slices: np.ndarray) -> np.ndarray:
    """
    Find the slices that were skipped in drawing a structure, given as a mask of (slices, rows, columns).

    Skipping leaves sheets, which are pieces one slice thick, above one another. Empty slices between thicker pieces,
    or between sheets in different places, only part one lesion from the next.
    """
    from scipy import ndimage  # slow to import

    pieces, _ = ndimage.label(slices, np.ones((3, 3, 3)))
    is_sheet = np.array([False, *(box[0].stop - box[0].start == 1 for box in ndimage.find_objects(pieces))])
    sheets = is_sheet[pieces]
    is_stacked = sheets.sum(axis=0) > 1
    stacked = sheets[:, is_stacked]
    if stacked.sum() <= _MOST_IN_SHEETS * slices.sum():
        return np.array([], int)

    has_sheet_below = np.logical_or.accumulate(stacked)
    has_sheet_above = np.logical_or.accumulate(stacked[::-1])[::-1]
    skipped = has_sheet_below & has_sheet_above & ~slices[:, is_stacked]
    return np.flatnonzero(skipped.any(axis=1))


def _flip_inside(mask: np.ndarray, polygon: np.ndarray) -> None:
    """Invert the pixels whose centres lie in a polygon of (row, column), so that a contour within another is a hole."""
    start = polygon.round(3)
    end = np.roll(start, -1, axis=0)
    # Every edge runs towards higher rows, so that a keyhole's two sides cancel exactly.
    low, high = np.where(start[:, :1] < end[:, :1], (start, end), (end, start))
    first_rows = np.ceil(low[:, 0]).clip(0, len(mask)).astype(int)
    stop_rows = np.ceil(high[:, 0]).clip(0, len(mask)).astype(int)

    # One entry for each place where an edge crosses a row.
    edges = np.repeat(np.arange(len(polygon)), stop_rows - first_rows)
    if not len(edges):
        return
    rows = first_rows[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    spans = (high - low)[edges]
    share = (rows - low[edges, 0]) / spans[:, 0]
    columns = np.ceil(low[edges, 1] + share * spans[:, 1]).clip(0, mask.shape[1]).astype(int)

    box = (slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max()))
    crossings = np.zeros(np.add(boxes.shape_of(box), (0, 1)), int)
    np.add.at(crossings, (rows - rows.min(), columns - columns.min()), 1)
    mask[box] ^= crossings.cumsum(axis=1)[:, :-1] % 2 == 1
