"""From the frames of a DICOM Segmentation to voxels."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import Volume, refuse_oversize
from .headers import frame_lookups
from .label_grids import OFF_GRID, Candidate, PlacedSegments, indices

_LPS_TO_RAS = (-1, -1, 1)
_SAME_PLACE_MM = 0.05
_ROOM_FOR_A_SLICE = 1.9  # in thicknesses: between frames this far apart, another slice may have been left out
_MOST_OVERLAP = 2.1  # a scan's slices are at most twice as thick as they are apart


@dataclass(frozen=True, eq=False)
class _Frames:
    """
    Where the frames of a file lie, in RAS.

    Attributes
    ----------
    origins
        The first pixel of each frame, as (frames, 3).
    steps
        From one row to the next, and from one column to the next, as (2, 3).
    shape
        The number of rows and of columns.
    stated_spacing, thickness
        The header's Spacing Between Slices and Slice Thickness in millimetres, or 0 where it has none.
    """

    origins: np.ndarray
    steps: np.ndarray
    shape: tuple[int, int]
    stated_spacing: float
    thickness: float

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.steps[1], self.steps[0])
        return normal / np.linalg.norm(normal)

    @property
    def heights(self) -> np.ndarray:
        return self.origins @ self.normal

    @property
    def smallest_gap(self) -> float:
        """The distance between the nearest two slices that hold a frame. It is infinite if only one does."""
        gaps = np.diff(np.sort(self.heights))
        return float(gaps[gaps > _SAME_PLACE_MM].min(initial=np.inf))

    @property
    def spacing(self) -> float | None:
        """
        The distance between slices, or None if the file does not tell it.

        Empty slices are seldom stored, and some writers state the gap between those that are. So a distance counts
        only if it leaves no room for another slice of this thickness.
        """
        if not self.thickness:
            return self.stated_spacing or None
        distance = self.stated_spacing or self.smallest_gap
        if distance < _ROOM_FOR_A_SLICE * self.thickness:
            return distance
        return None

    def spacing_on(self, grid: Volume) -> float:
        """Give the distance between a grid's slices, along the normal of the frames."""
        return float(np.abs(self.normal @ grid.ijk_to_ras[:3, :3]).max())

    def lie_on(self, grid: Volume) -> bool:
        """Tell whether every pixel is a voxel of the grid."""
        rows, columns = self.shape
        to_corners = np.array([(0, 0), (rows - 1, 0), (0, columns - 1)]) @ self.steps
        corners = indices(grid, self.origins[:, None] + to_corners)
        steps = indices(grid, self.origins[0] + self.steps) - corners[0, 0]
        is_same_size = np.allclose(np.abs(steps).sum(axis=1), 1, atol=OFF_GRID)
        is_on_centres = np.abs(corners - np.rint(corners)).max() < OFF_GRID
        is_within = (corners > -0.5).all() and (corners < np.array(grid.array.shape) - 0.5).all()
        return bool(is_same_size and is_on_centres and is_within)


def segment_items(file: Dataset) -> list[Dataset]:
    """Give the description of each segment, without that of a label map's background."""
    return [item for item in file.SegmentSequence if item.SegmentNumber != file.get("PixelPaddingValue", 0)]


def read_seg_frames(file: Dataset, path: Path, grids: Sequence[Candidate]) -> PlacedSegments:
    """
    Place each segment's frames on the grid that they were made for, or else on a grid of their own.

    Parameters
    ----------
    file
        A Segmentation: binary, fractional or a label map.
    path
        Where it is stored, for messages.
    grids
        Those on which it may have been drawn. The first is taken among equally good ones.
    """
    refuse_oversize(str(path), (int(file.get("NumberOfFrames", 1)), file.Rows, file.Columns))
    # Decoding comes first, so that a file that lost its end is called truncated, and not two-dimensional.
    pixels = file.pixel_array.reshape(-1, file.Rows, file.Columns)
    frames = _frames(file, path)
    grid = _matching_grid(frames, grids) or _own_grid(frames, path)
    if file.SegmentationType == "FRACTIONAL":
        pixels = _thresholded(pixels, file.MaximumFractionalValue, path)

    frames_by_segment = _frames_by_segment(file)
    segments = []
    for item in segment_items(file):
        if file.SegmentationType == "LABELMAP":
            planes = ((index, plane == item.SegmentNumber) for index, plane in enumerate(pixels))
        else:
            planes = ((index, pixels[index]) for index in frames_by_segment[item.SegmentNumber])
        mask = np.zeros(grid.array.shape, bool)
        for index, plane in planes:
            points = frames.origins[index] + np.argwhere(plane) @ frames.steps
            kji = np.rint(indices(grid, points)).astype(int)
            mask[*kji.T] = True
        segments.append(UserSegment.of(str(item.SegmentLabel), mask))
    return PlacedSegments(grid, segments, {})


def _frames(file: Dataset, path: Path) -> _Frames:
    """Read where the frames lie. Refuses the kinds of Segmentation that have no place in the patient."""
    lookups = frame_lookups(file)
    positions = [value("ImagePositionPatient") for value in lookups]
    if all(position is None for position in positions):
        kind = "a 2-D image without a position in the patient, such as a radiograph or a screenshot"
        if "ImageOrientationSlide" in file or "SpecimenDescriptionSequence" in file:
            kind = "a microscope slide"
        raise InputError(f"{path} is a Segmentation of {kind}. Give one that was drawn on the MRI scans.")

    directions = np.array(lookups[0]("ImageOrientationPatient"), float).reshape(2, 3) * _LPS_TO_RAS
    pixel_spacing = np.array(lookups[0]("PixelSpacing"), float)
    groups = (file.PerFrameFunctionalGroupsSequence[0], *file.get("SharedFunctionalGroupsSequence", []))
    headers = [*(item for group in groups for item in group.get("PixelMeasuresSequence", [])), file]
    return _Frames(
        origins=np.array(positions, float) * _LPS_TO_RAS,
        steps=directions[::-1] * pixel_spacing[:, None],
        shape=(file.Rows, file.Columns),
        stated_spacing=_first_length(headers, "SpacingBetweenSlices"),
        thickness=_first_length(headers, "SliceThickness"),
    )


def _first_length(headers: Sequence[Dataset], keyword: str) -> float:
    return next((abs(float(header.get(keyword))) for header in headers if header.get(keyword)), 0.0)


def _matching_grid(frames: _Frames, grids: Sequence[Candidate]) -> Volume | None:
    """Choose among the grids. Thick slices can coincide with every fifth of a thin scan, so their depth counts too."""
    fitting = [candidate for candidate in grids if frames.lie_on(candidate.grid)]
    for grid, is_noted in fitting:
        if is_noted:
            return grid

    scans = [candidate.grid for candidate in fitting]
    if frames.spacing is None and frames.thickness:
        scans = [grid for grid in scans if frames.thickness < _MOST_OVERLAP * frames.spacing_on(grid)]
        return min(scans, key=lambda grid: round(abs(frames.spacing_on(grid) - frames.thickness), 2), default=None)

    for spacing in filter(None, (frames.spacing, frames.smallest_gap)):
        for grid in scans:
            if math.isclose(frames.spacing_on(grid), spacing, rel_tol=2 * OFF_GRID):
                return grid
    if frames.spacing is None and scans:
        return scans[0]
    return None


def _own_grid(frames: _Frames, path: Path) -> Volume:
    """Make a grid that runs from the lowest frame to the highest."""
    spacing = frames.spacing
    if spacing is None and math.isinf(frames.smallest_gap):
        spacing = frames.stated_spacing or frames.thickness
    if not spacing:
        raise InputError(
            f"{path} does not tell the spacing of its slices: others may lie between its frames, "
            "so its volume is unknown. Give the scans that it was drawn on."
        )

    first = frames.origins[frames.heights.argmin()]
    last = frames.origins[frames.heights.argmax()]
    intervals = round(np.ptp(frames.heights) / spacing)
    slice_step = (last - first) / intervals if intervals else frames.normal * spacing
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3] = np.transpose([frames.steps[1], frames.steps[0], slice_step, first])
    grid = Volume.zeros((intervals + 1, *frames.shape), ijk_to_ras, path.name)

    kji = indices(grid, frames.origins)
    if np.abs(kji - np.rint(kji) * (1, 0, 0)).max() > 2 * OFF_GRID:
        raise InputError(f"The frames of {path} are not evenly spaced. Give the scans that it was drawn on.")
    return grid


def _thresholded(pixels: np.ndarray, maximum: int, path: Path) -> np.ndarray:
    """
    Tell which pixels of a fractional Segmentation are inside their segment.

    Parameters
    ----------
    pixels
        All frames.
    maximum
        The value that the header gives for a probability or an occupancy of 100%.
    path
        The file, for messages.
    """
    levels = set(np.unique(pixels[pixels > 0]).tolist())
    if levels <= {1, maximum}:  # some programs store a mask without scaling it
        return pixels > 0
    if len(levels) == 1 and max(levels) <= maximum / 2:
        raise InputError(
            f"{path} is a fractional Segmentation that holds only 0 and {max(levels)} out of {maximum}, "
            "which may be an outline or too unlikely to be one. Export it as a binary Segmentation."
        )
    return pixels > maximum / 2


def _frames_by_segment(file: Dataset) -> dict[int, list[int]]:
    """List the indices of each segment's frames, by its number. A label map's frames belong to no one segment."""
    shared = file.get("SharedFunctionalGroupsSequence") or []
    frames_by_segment = defaultdict(list)
    for index, frame in enumerate(file.PerFrameFunctionalGroupsSequence):
        items = [item for group in (frame, *shared) for item in group.get("SegmentIdentificationSequence") or []]
        if items:
            frames_by_segment[items[0].ReferencedSegmentNumber].append(index)
    return frames_by_segment
