"""Whether an outline was drawn on a scan: then an edge runs along it, and none along a shifted copy."""

from itertools import product

import numpy as np

from ..core import boxes
from ..core.volume import Volume
from .grids import cropped, nearest_values, points_of

FOLLOWS_EDGES = 0.18
"""Between the agreement of real outlines with their own scans, from 0.3, and with other people's, mostly under 0.1."""

_POINTS = 1500
_REACH_MM = 1.5
_DIRECTIONS = np.array([each for each in product((-1.0, 0, 1), repeat=3) if any(each)])
_SHIFTS_MM = 7 * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


def edge_agreement(mask: Volume, scan: Volume) -> float:
    """How much more consistently the scan differs across a boolean mask's surface than 7 mm away from it; 1 at most."""
    mask = cropped(mask, boxes.occupied(mask.array, 1))
    faces, inwards = [], []
    for axis, spacing in enumerate(mask.spacing):
        steps = np.diff(mask.array.view(np.int8), axis=axis)
        voxels = np.argwhere(steps)
        faces.append(points_of(mask, voxels + np.eye(3)[axis] / 2))
        inwards.append(np.outer(steps[*voxels.T], mask.ijk_to_ras[:3, 2 - axis]) * max(_REACH_MM / spacing, 0.5))
    if not (count := sum(map(len, faces))):
        return 0.0
    chosen = np.random.default_rng(0).choice(count, _POINTS)
    points, reach = np.vstack(faces)[chosen] + np.vstack([(0, 0, 0), _SHIFTS_MM])[:, None], np.vstack(inwards)[chosen]
    inside, outside = (nearest_values(scan, points + side, np.nan) for side in (reach, -reach))
    own, *shifted = np.abs(np.nan_to_num(np.sign(inside - outside)).mean(axis=1))
    return float(own - np.mean(shifted))
