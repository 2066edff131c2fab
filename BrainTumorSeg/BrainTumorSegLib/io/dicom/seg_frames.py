"""From the frames of a DICOM Segmentation to voxels."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import Volume, refuse_oversize
from .headers import frame_lookups
from .label_grids import OFF_GRID, Candidate, indices


def segment_items(file: Dataset) -> list[Dataset]:
    """A label map describes its background too."""
    return [item for item in file.SegmentSequence if item.SegmentNumber != file.get("PixelPaddingValue", 0)]


def read_seg_frames(file: Dataset, path: Path, grids: list[Candidate]) -> tuple[Volume, list[UserSegment]]:
    refuse_oversize(str(path), (int(file.get("NumberOfFrames", 1)), file.Rows, file.Columns))
    lookups = frame_lookups(file)
    origins = np.array([value("ImagePositionPatient") for value in lookups], float) * (-1, -1, 1)
    axes = np.reshape(lookups[0]("ImageOrientationPatient"), (2, 3)).astype(float) * (-1, -1, 1)
    steps = axes[::-1] * np.array(lookups[0]("PixelSpacing"), float)[:, None]  # in RAS, from row to row and along one
    corners = origins[:, None] + np.array([(0, 0), (file.Rows - 1, 0), (0, file.Columns - 1)]) @ steps
    pixels = file.pixel_array.reshape(-1, file.Rows, file.Columns)
    if file.SegmentationType == "FRACTIONAL":
        pixels = pixels > file.MaximumFractionalValue / 2

    def fits(candidate: Candidate) -> bool:
        kji = indices(grid := candidate.grid, corners)
        is_unit = np.allclose(np.abs(indices(grid, origins[0] + steps) - kji[0, 0]).sum(axis=1), 1, atol=OFF_GRID)
        is_on_voxels = is_unit and np.abs(kji - np.rint(kji)).max() < OFF_GRID and _is_within(grid, kji)
        return is_on_voxels and candidate.has_slices(kji[:, 0, np.ptp(kji[0], axis=0).argmin()])

    grid = next((each.grid for each in grids if fits(each)), None) or _own_grid(file, path, origins, steps)
    by_segment = defaultdict(list)
    shared = list(file.get("SharedFunctionalGroupsSequence") or [])
    for index, own in enumerate(file.PerFrameFunctionalGroupsSequence):
        items = (item for group in (own, *shared) for item in group.get("SegmentIdentificationSequence") or [])
        by_segment[next((item.ReferencedSegmentNumber for item in items), None)].append(index)
    segments = []
    for item in segment_items(file):
        mask, is_label_map = np.zeros(grid.array.shape, bool), file.SegmentationType == "LABELMAP"
        for index in by_segment[None if is_label_map else item.SegmentNumber]:
            inside = np.argwhere(pixels[index] == item.SegmentNumber if is_label_map else pixels[index])
            mask[*np.rint(indices(grid, origins[index] + inside @ steps)).astype(int).T] = True
        segments.append(UserSegment.of(str(item.SegmentLabel), mask))
    return grid, segments


def _own_grid(file: Dataset, path: Path, origins: np.ndarray, steps: np.ndarray) -> Volume:
    """From the lowest frame to the highest. Empty slices are seldom stored, so gaps say little about the spacing."""
    normal = np.cross(steps[1], steps[0])
    normal /= np.linalg.norm(normal)
    heights = origins @ normal
    groups = (*file.get("SharedFunctionalGroupsSequence", []), file.PerFrameFunctionalGroupsSequence[0])
    measures = next(group.PixelMeasuresSequence[0] for group in groups if "PixelMeasuresSequence" in group)
    gaps = np.diff(np.unique(heights.round(2)))
    smallest_gap = gaps[gaps > 0.05].min(initial=np.inf)
    stated = abs(float(measures.get("SpacingBetweenSlices") or file.get("SpacingBetweenSlices") or 0))
    spacing = stated or (smallest_gap if np.isfinite(smallest_gap) else float(measures.SliceThickness))
    intervals = round(np.ptp(heights) / spacing)
    first, last = origins[heights.argmin()], origins[heights.argmax()]
    matrix = np.eye(4)
    matrix[:3] = np.transpose(
        [steps[1], steps[0], (last - first) / intervals if intervals else normal * spacing, first]
    )
    grid = Volume.zeros((intervals + 1, file.Rows, file.Columns), matrix, path.name)
    if np.abs((kji := indices(grid, origins)) - np.rint(kji) * (1, 0, 0)).max() > 2 * OFF_GRID:
        raise InputError(f"The frames of {path} are not evenly spaced. Give the scans that it was drawn on.")
    return grid


def _is_within(grid: Volume, kji: np.ndarray) -> bool:
    return bool(((kji > -0.5) & (kji < np.array(grid.array.shape) - 0.5)).all())
