"""The grids on which DICOM labels may lie."""

from typing import NamedTuple

import numpy as np

from ...core.volume import Volume

OFF_GRID = 0.1  # of a voxel: headers round


class Candidate(NamedTuple):
    """A grid on which the segments may lie. `is_noted`: we wrote the file for it."""

    grid: Volume
    is_noted: bool

    def has_slices(self, heights: np.ndarray) -> bool:
        """Thick slices can coincide with every fifth of a thin scan, on which they would hold a fifth of the volume."""
        gaps = np.diff(np.unique(np.rint(heights)))
        return self.is_noted or len(gaps) < 2 or gaps.min() == 1


def indices(grid: Volume, points: np.ndarray) -> np.ndarray:
    """From RAS to fractional (k, j, i), along the last axis."""
    return (points - grid.ijk_to_ras[:3, 3]) @ np.linalg.inv(grid.ijk_to_ras[:3, 2::-1]).T
