"""The working grid of a head that may lie at any angle."""

import numpy as np

from ..core.volume import Volume
from .foreground import Foreground
from .grid import Grid, resample, working_grid
from .template_registration import rigid

_SURVEY = Grid((120, 130, 110), np.array([[-2.0, 0, 0, 109], [0, -2, 0, 129], [0, 0, 2, -119], [0, 0, 0, 1]]))
"""Larger than any brain at the origin."""

_HARMLESS_DEGREES = np.array([3, 15, 15])  # for the sideways axis, and for the two that a nod turns


def straight_grid(outline: Volume, to_ras: np.ndarray, reference: Volume) -> Grid:
    """Around an outline, along the brain's own axes; or along the reference's if those are near, which blurs less."""
    frame, own = rigid(to_ras), _frame_of(reference)
    if ((own[:3, :3] * frame[:3, :3]).sum(axis=0) > np.cos(np.radians(_HARMLESS_DEGREES))).all():
        own[:3, 3] += own[:3, :3] @ np.rint(np.linalg.solve(own, frame)[:3, 3])
        frame = own
    inside = resample(outline.array, Grid.of(outline), Grid(_SURVEY.shape, frame @ _SURVEY.ijk_to_ras)) > 0.1
    grid = working_grid(Foreground(Volume(inside, _SURVEY.ijk_to_ras), inside))
    return Grid(grid.shape, frame @ grid.ijk_to_ras)


def tilt_degrees(grid: Grid, reference: Volume) -> float:
    """The angle by which a working grid is turned against the reference's axes."""
    cosines = np.trace(grid.ijk_to_ras[:3, :3].T @ (reference.ijk_to_ras[:3, :3] / reference.spacing[::-1]))
    return float(np.degrees(np.arccos(np.clip((cosines - 1) / 2, -1, 1))))


def _frame_of(image: Volume) -> np.ndarray:
    """Axes of 1 mm to the right, the front and the top, from a corner of a `Scan`'s first voxel."""
    frame = image.ijk_to_ras.copy()
    frame[:3, 3] -= frame[:3, :3].sum(axis=1) / 2
    frame[:3, :3] *= (-1, -1, 1) / image.spacing[::-1]
    return frame
