"""The plane between the hemispheres, found as the one across which the scan mirrors best."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import product

import numpy as np

from ..core.volume import Volume
from .grids import nearest_values, points_of

_SAMPLE_MM = 5
_SAMPLES = 2500
_LEAST_LITRES = 0.6
_LEAST_MIRRORED = 0.85
_START_DEGREES = (-30, -15, 0, 15, 30)
_STEPS = (8, 4, 2, 1)  # in degrees, and half as many millimetres
_UNSURE_MM = 3  # a voxel this near to the plane counts partly for each side
_ONE_SIDED = 0.9


class Side(StrEnum):
    """The patient's own."""

    LEFT = "left"
    RIGHT = "right"
    BOTH = "both"


@dataclass(frozen=True, eq=False)
class MidsagittalPlane:
    """A point of the plane, and its unit normal to the patient's right, in RAS."""

    point: np.ndarray
    normal: np.ndarray

    def side_of(self, mask: Volume) -> Side:
        """The side that holds nine tenths of a mask, or both."""
        steps = self.normal @ mask.ijk_to_ras[:3, 2::-1]
        k, j, i = (
            np.arange(n, dtype=np.float32) * float(step) for n, step in zip(mask.array.shape, steps, strict=True)
        )
        rightwards = (k[:, None, None] + j[:, None] + i)[mask.array] + self.normal @ (
            mask.ijk_to_ras[:3, 3] - self.point
        )
        right = (rightwards / (2 * _UNSURE_MM) + 0.5).clip(0, 1).mean()
        return Side.RIGHT if right >= _ONE_SIDED else Side.LEFT if 1 - right >= _ONE_SIDED else Side.BOTH


def find_midline(scan: Volume) -> MidsagittalPlane | None:
    """None if the scan shows less than a brain, or nothing that has two like halves. The skull may be there or not."""
    strides = np.maximum(np.rint(_SAMPLE_MM / scan.spacing), 1).astype(int)
    sparse = scan.array[tuple(slice(None, None, stride) for stride in strides)].astype(np.float32)
    known = sparse[np.isfinite(sparse)]
    if not len(known) or not np.ptp(known):
        return None
    # Brightness is cut off at that of ordinary tissue, so that a bright tumour does not pull the plane.
    dark = float(np.percentile(known, 10))
    lit = known[known > known.mean()]
    bright = float(np.median(lit)) if len(lit) else dark
    tissue = np.argwhere(sparse > dark + 0.3 * (bright - dark))
    if bright <= dark or len(tissue) * strides.prod() * scan.voxel_mm3 < _LEAST_LITRES * 1e6:
        return None
    points = points_of(scan, tissue * strides)
    centre = points.mean(axis=0)
    points = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLES]]

    def brightness(at: np.ndarray) -> np.ndarray:
        return np.fmin(np.fmax((nearest_values(scan, at, np.nan) - dark) / (bright - dark), 0), 1)

    def plane(trial: tuple[float, ...]) -> MidsagittalPlane:
        normal = np.array([1, *np.tan(np.radians(trial[:2]))])
        normal /= np.linalg.norm(normal)
        return MidsagittalPlane(centre + trial[2] / 2 * normal, normal)

    def mirrored(trial: tuple[float, ...]) -> np.ndarray:
        midline = plane(trial)
        return brightness(points - 2 * np.outer((points - midline.point) @ midline.normal, midline.normal))

    own = brightness(points)
    cost = cache(lambda trial: np.square(mirrored(trial) - own).mean())

    trial: tuple[float, ...] = min(product(_START_DEGREES, _START_DEGREES, [0]), key=cost)
    for step in _STEPS:
        moves = np.vstack([np.zeros(3), step * np.eye(3), -step * np.eye(3)])
        while (better := min(map(tuple, (trial + moves).tolist()), key=cost)) != trial:
            trial = better
    return plane(trial) if (mirrored(trial) > 0.15).mean() >= _LEAST_MIRRORED else None
