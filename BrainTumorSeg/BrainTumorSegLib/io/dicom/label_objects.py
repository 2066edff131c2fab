"""Reading the segments of a DICOM Segmentation or an RT Structure Set, ours or another program's."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset

from ...core import boxes
from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import FLIP_LPS_RAS, Volume, refuse_oversize
from ..provenance import Provenance
from ..segments import Meanings, meaning_of, meanings_of
from .headers import LABEL_MODALITIES, frame_lookups, quietly

PRODUCT = "BrainTumorSeg"
EDITED, AS_IMPORTED = "edited", "imported outline"
"""How the description of one of our series ends if a person made or changed the outline."""

_OF_REVIEW = [
    *("Modality", "Manufacturer", "SeriesDescription", "StudyInstanceUID"),
    *("InstanceCreationDate", "InstanceCreationTime"),
]
_PRIVATE_GROUP = 0x0099
_OFF_GRID = 0.1  # of a voxel: headers round


@dataclass(frozen=True, eq=False)
class LabelObject:
    """
    Attributes
    ----------
    grid
        A volume of zeros, on which the segments lie.
    meanings
        None if the tumour cannot be told from the segments' names or codes.
    patient, date
        Whose scans were outlined, and the day of that study.
    """

    grid: Volume
    segments: list[UserSegment]
    meanings: Meanings | None
    provenance: Provenance | None
    patient: str
    date: str


class _Candidate(NamedTuple):
    """A grid on which the segments may lie. `is_noted`: we wrote the file for it."""

    grid: Volume
    is_noted: bool

    def has_slices(self, heights: np.ndarray) -> bool:
        """Thick slices can coincide with every fifth of a thin scan, on which they would hold a fifth of the volume."""
        gaps = np.diff(np.unique(np.rint(heights)))
        return self.is_noted or len(gaps) < 2 or gaps.min() == 1


def add_private_note(file: Dataset, grid: Volume, meanings: Meanings, provenance: Provenance | None) -> None:
    """Store what the standard has no field for: the whole grid, which segments are tumour, and the provenance."""
    note = {"shape": grid.array.shape, "ijk_to_ras": grid.ijk_to_ras.tolist(), "meanings": meanings}
    text = json.dumps(note | {"names": _names(file), "provenance": provenance and provenance.to_json()})
    file.private_block(_PRIVATE_GROUP, PRODUCT, create=True).add_new(1, "OB", (text + " " * (len(text) % 2)).encode())


def read_label_object(path: Path, scans: Sequence[Volume] = ()) -> LabelObject:
    """The segments on the grid that we wrote them for, else on the first of `scans` that fits, else on their own."""
    try:
        with quietly():
            file = pydicom.dcmread(path, force=True)
            if file.get("Modality") not in LABEL_MODALITIES:
                raise InputError(f"{path} is DICOM, but neither a Segmentation nor an RT Structure Set.")
            return _read(file, path, scans)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pydicom has no one error for a broken file
        raise InputError(f"{path} cannot be read: it is truncated, corrupt or compressed in an unusual way.") from error


def reviewed_by_study(files: Iterable[Path]) -> dict[str, Path]:
    """Among DICOM files, the newest outline of each study that we wrote for a person, by the study's UID."""
    found = []
    for path in files:
        with quietly(), suppress(Exception):  # a damaged file is refused where it matters
            file = pydicom.dcmread(path, force=True, specific_tags=_OF_REVIEW)
            is_ours = file.Modality in LABEL_MODALITIES and file.Manufacturer == PRODUCT
            if is_ours and file.SeriesDescription.endswith((EDITED, AS_IMPORTED)):
                made = str(file.get("InstanceCreationDate") or ""), str(file.get("InstanceCreationTime") or "")
                found.append((made, str(file.StudyInstanceUID), path))
    return {study: path for _, study, path in sorted(found)}


def _read(file: Dataset, path: Path, scans: Sequence[Volume]) -> LabelObject:
    is_noted = PRODUCT in file.private_creators(_PRIVATE_GROUP)
    note = json.loads(file.private_block(_PRIVATE_GROUP, PRODUCT)[1].value) if is_noted else {}
    grids = [_Candidate(Volume.zeros(note["shape"], np.array(note["ijk_to_ras"]), path.name), True)] if note else []
    grids += [_Candidate(Volume.zeros(scan.array.shape, scan.ijk_to_ras, path.name), False) for scan in scans]
    names = _names(file)
    if file.Modality == "SEG":
        grid, segments = _from_frames(file, path, grids)
        kinds = [item.SegmentedPropertyTypeCodeSequence[0].CodeMeaning for item in _segment_items(file)]
        # "Tissue" and "Mass" are what programs put by default, so a code counts only where the names say nothing.
        meanings = meanings_of(names) or meanings_of(
            [a if meaning_of(a) else b for a, b in zip(names, kinds, strict=True)]
        )
    else:
        grid, segments = _from_contours(file, path, grids)
        meanings = meanings_of(names)
    return LabelObject(
        grid,
        segments,
        note["meanings"] if note.get("names") == names else meanings,
        Provenance.from_json(note["provenance"]) if note.get("provenance") else None,
        str(file.get("PatientID") or file.get("PatientName") or "").strip(),
        str(file.get("StudyDate") or ""),
    )


def _names(file: Dataset) -> list[str]:
    if file.Modality == "SEG":
        return [str(item.SegmentLabel) for item in _segment_items(file)]
    return [str(roi.get("ROIName") or f"Segment_{roi.ROINumber}") for roi in file.StructureSetROISequence]


def _segment_items(file: Dataset) -> list[Dataset]:
    """A label map describes its background too."""
    return [item for item in file.SegmentSequence if item.SegmentNumber != file.get("PixelPaddingValue", 0)]


def _from_frames(file: Dataset, path: Path, grids: list[_Candidate]) -> tuple[Volume, list[UserSegment]]:
    refuse_oversize(str(path), (int(file.get("NumberOfFrames", 1)), file.Rows, file.Columns))
    lookups = frame_lookups(file)
    origins = np.array([value("ImagePositionPatient") for value in lookups], float) * (-1, -1, 1)
    axes = np.reshape(lookups[0]("ImageOrientationPatient"), (2, 3)).astype(float) * (-1, -1, 1)
    steps = axes[::-1] * np.array(lookups[0]("PixelSpacing"), float)[:, None]  # in RAS, from row to row and along one
    corners = origins[:, None] + np.array([(0, 0), (file.Rows - 1, 0), (0, file.Columns - 1)]) @ steps
    pixels = file.pixel_array.reshape(-1, file.Rows, file.Columns)
    if file.SegmentationType == "FRACTIONAL":
        pixels = pixels > file.MaximumFractionalValue / 2

    def fits(candidate: _Candidate) -> bool:
        kji = _indices(grid := candidate.grid, corners)
        is_unit = np.allclose(np.abs(_indices(grid, origins[0] + steps) - kji[0, 0]).sum(axis=1), 1, atol=_OFF_GRID)
        is_on_voxels = is_unit and np.abs(kji - np.rint(kji)).max() < _OFF_GRID and _is_within(grid, kji)
        return is_on_voxels and candidate.has_slices(kji[:, 0, np.ptp(kji[0], axis=0).argmin()])

    grid = next((each.grid for each in grids if fits(each)), None) or _own_grid(file, path, origins, steps)
    by_segment = defaultdict(list)
    shared = list(file.get("SharedFunctionalGroupsSequence") or [])
    for index, own in enumerate(file.PerFrameFunctionalGroupsSequence):
        items = (item for group in (own, *shared) for item in group.get("SegmentIdentificationSequence") or [])
        by_segment[next((item.ReferencedSegmentNumber for item in items), None)].append(index)
    segments = []
    for item in _segment_items(file):
        mask, is_label_map = np.zeros(grid.array.shape, bool), file.SegmentationType == "LABELMAP"
        for index in by_segment[None if is_label_map else item.SegmentNumber]:
            inside = np.argwhere(pixels[index] == item.SegmentNumber if is_label_map else pixels[index])
            mask[*np.rint(_indices(grid, origins[index] + inside @ steps)).astype(int).T] = True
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
    if np.abs((kji := _indices(grid, origins)) - np.rint(kji) * (1, 0, 0)).max() > 2 * _OFF_GRID:
        raise InputError(f"The frames of {path} are not evenly spaced. Give the scans that it was drawn on.")
    return grid


def _from_contours(file: Dataset, path: Path, grids: list[_Candidate]) -> tuple[Volume, list[UserSegment]]:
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
    for name, roi in zip(_names(file), file.StructureSetROISequence, strict=True):
        mask = np.zeros(grid.array.shape, bool)
        for polygon in polygons.get(roi.ROINumber, []):
            kji = _indices(grid, polygon)
            _flip_inside(np.moveaxis(mask, axis, 0)[round(kji[0, axis])], np.delete(kji, axis, 1))
        colour = outlines.get(roi.ROINumber, Dataset()).get("ROIDisplayColor") or ()
        segments.append(UserSegment.of(name, mask, tuple(part / 255 for part in colour)))
    return grid, segments


def _lie_in_slices(polygons: Iterable[np.ndarray], candidate: _Candidate, axis: int) -> bool:
    grid, slices = candidate.grid, []
    for polygon in polygons:
        heights = _indices(grid, polygon)[:, axis]
        if np.abs(heights - round(heights[0])).max() > _OFF_GRID or not 0 <= round(heights[0]) < grid.array.shape[axis]:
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


def _indices(grid: Volume, points: np.ndarray) -> np.ndarray:
    """From RAS to fractional (k, j, i), along the last axis."""
    return (points - grid.ijk_to_ras[:3, 3]) @ np.linalg.inv(grid.ijk_to_ras[:3, 2::-1]).T


def _is_within(grid: Volume, kji: np.ndarray) -> bool:
    return bool(((kji > -0.5) & (kji < np.array(grid.array.shape) - 0.5)).all())
