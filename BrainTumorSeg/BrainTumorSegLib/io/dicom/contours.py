"""From the contours of an RT Structure Set to voxels."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core import boxes
from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import FLIP_LPS_RAS, Volume
from .label_grids import OFF_GRID, Candidate, indices


def roi_names(file: Dataset) -> list[str]:
    return [str(roi.get("ROIName") or f"Segment_{roi.ROINumber}") for roi in file.StructureSetROISequence]


def read_contours(file: Dataset, path: Path, grids: list[Candidate]) -> tuple[Volume, list[UserSegment]]:
    outlines = {item.ReferencedROINumber: item for item in file.ROIContourSequence}
    polygons = {
        number: [
            np.reshape(np.array(contour.ContourData, float), (-1, 3)) @ FLIP_LPS_RAS[:3, :3]
            for contour in item.get("ContourSequence") or []
            if contour.ContourGeometricType in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
        ]
        for number, item in outlines.items()
    }
    every = [polygon for group in polygons.values() for polygon in group]
    found = ((each.grid, axis) for each in grids for axis in range(3) if _lie_in_slices(every, each, axis))
    grid, axis = next(found, (None, 0))
    if grid is None:
        cause = "its contours do not lie in the slices of the images given" if grids else "it has no voxels of its own"
        raise InputError(f"The structure set {path} needs the scans that it was drawn on: {cause}.")
    segments = []
    for name, roi in zip(roi_names(file), file.StructureSetROISequence, strict=True):
        mask = np.zeros(grid.array.shape, bool)
        for polygon in polygons.get(roi.ROINumber, []):
            kji = indices(grid, polygon)
            _flip_inside(np.moveaxis(mask, axis, 0)[round(kji[0, axis])], np.delete(kji, axis, 1))
        colour = outlines.get(roi.ROINumber, Dataset()).get("ROIDisplayColor") or ()
        segments.append(UserSegment.of(name, mask, tuple(part / 255 for part in colour)))
    return grid, segments


def _lie_in_slices(polygons: Iterable[np.ndarray], candidate: Candidate, axis: int) -> bool:
    grid, slices = candidate.grid, []
    for polygon in polygons:
        heights = indices(grid, polygon)[:, axis]
        if np.abs(heights - round(heights[0])).max() > OFF_GRID or not 0 <= round(heights[0]) < grid.array.shape[axis]:
            return False
        slices.append(heights[0])
    return candidate.has_slices(np.array(slices))


def _flip_inside(mask: np.ndarray, polygon: np.ndarray) -> None:
    """Invert the pixels whose centres lie in a polygon of (row, column), so that a contour within another is a hole."""
    start, end = polygon.round(3), np.roll(polygon.round(3), -1, axis=0)
    low, high = np.where((start[:, :1] < end[:, :1]), (start, end), (end, start))  # so a keyhole's two sides cancel
    first, stop = (np.ceil(ends[:, 0]).clip(0, len(mask)).astype(int) for ends in (low, high))
    edges = np.repeat(np.arange(len(polygon)), stop - first)
    if not len(edges):
        return
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    share = (rows - low[edges, 0]) / (high - low)[edges, 0]
    columns = np.ceil(low[edges, 1] + share * (high - low)[edges, 1]).clip(0, mask.shape[1]).astype(int)
    box = (slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max()))
    crossings = np.zeros(np.add(boxes.shape_of(box), (0, 1)), int)
    np.add.at(crossings, (rows - rows.min(), columns - columns.min()), 1)
    mask[box] ^= crossings.cumsum(axis=1)[:, :-1] % 2 == 1
