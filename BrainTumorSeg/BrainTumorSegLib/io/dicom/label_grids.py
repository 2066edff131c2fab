"""The grids on which DICOM labels may lie, and the labels once they are placed on one."""

from typing import NamedTuple

import numpy as np

from ...core.segmentation import UserSegment
from ...core.volume import Volume

OFF_GRID = 0.1
"""The share of a voxel by which a position may miss its place, because headers round."""


class Candidate(NamedTuple):
    """A grid on which the segments may lie. `is_noted` says that we wrote the file for it."""

    grid: Volume
    is_noted: bool


class PlacedSegments(NamedTuple):
    """
    The segments of a file as voxels.

    Attributes
    ----------
    grid
        A volume of zeros, on which the segments lie.
    segments
        One for each segment or ROI, in the file's order.
    problems
        By a segment's index, a sentence that says why its voxels must not be measured as tumour.
    """

    grid: Volume
    segments: list[UserSegment]
    problems: dict[int, str]


def indices(grid: Volume, points: np.ndarray) -> np.ndarray:
    """Convert points from RAS to fractional (k, j, i), along the last axis."""
    ras_to_kji = np.linalg.inv(grid.ijk_to_ras[:3, 2::-1])
    return (points - grid.ijk_to_ras[:3, 3]) @ ras_to_kji.T
