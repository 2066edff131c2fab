"""The part of space that a scan has imaged, and whether a lesion lies wholly within it."""

from dataclasses import dataclass

import numpy as np

from ..core import boxes
from ..core.volume import Volume
from .grids import points_of

_CUT_HEAD_MM2 = 1500  # a stripped brain that ends by itself shows less
_CUT_SHARE = 0.25  # of its widest section; a ball that shows this much at the edge has lost 1% of its volume
_EDGE_MM = 2  # resampling can take the last millimetre off an outline
_SMALLEST_SCAN_MM = 50


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """
    Attributes
    ----------
    to_index, spacing
        3 x 4, from RAS to the scan's array indices, and the mm between those.
    limits
        3 x 2: the indices at which the scan ends along each axis, and infinity where the head ends first.
    """

    to_index: np.ndarray
    spacing: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, scan: Volume) -> "FieldOfView":
        """Slices that hold only zeros were not imaged, if the head is cut off before them."""
        extent = boxes.occupied(scan.array)
        limits = np.array([(-np.inf, np.inf)] * 3)
        for axis, span in enumerate(extent):
            slices = np.moveaxis(scan.array, axis, 0)
            for end, (last, outwards) in enumerate(((span.start, -0.5), (span.stop - 1, 0.5))):
                head_mm2 = np.count_nonzero(slices[last]) * scan.voxel_mm3 / scan.spacing[axis]
                if head_mm2 >= _CUT_HEAD_MM2 or last in (0, len(slices) - 1):
                    limits[axis, end] = last + outwards
        return cls(np.linalg.inv(scan.ijk_to_ras)[2::-1], scan.spacing, limits)

    @classmethod
    def of_labels(cls, tissues: Volume) -> "FieldOfView":
        """Without the scan, the labels' grid stands for it, unless that was cropped to the tumour."""
        shape = tissues.array.shape
        extent = boxes.around(tissues.array) or ()
        touched = sum((span.start == 0) + (span.stop == length) for span, length in zip(extent, shape, strict=False))
        limits = np.array([(-0.5, length - 0.5) for length in shape])
        if touched > 3 or max(shape * tissues.spacing) < _SMALLEST_SCAN_MM:
            limits[:] = -np.inf, np.inf
        return cls(np.linalg.inv(tissues.ijk_to_ras)[2::-1], tissues.spacing, limits)

    def cuts(self, mask: Volume) -> bool:
        """Tell whether an edge of the scan runs through a lesion, which is a boolean mask."""
        layers_mm = np.maximum(self.spacing, _EDGE_MM)[:, None]
        depths_mm = self._depths_mm(mask)
        areas_mm2 = (depths_mm < layers_mm).sum(axis=0) * mask.voxel_mm3 / layers_mm
        widest_mm2 = np.pi * (3 * len(depths_mm) * mask.voxel_mm3 / (4 * np.pi)) ** (2 / 3)  # if it were a ball
        return bool(areas_mm2.max() >= _CUT_SHARE * widest_mm2)

    def share_outside(self, mask: Volume) -> float:
        return float((self._depths_mm(mask) < 0).any(axis=(1, 2)).mean())

    def _depths_mm(self, mask: Volume) -> np.ndarray:
        """Give how far each voxel of a mask lies inside each of the 3 x 2 limits."""
        indices = points_of(mask, np.argwhere(mask.array)) @ self.to_index[:, :3].T + self.to_index[:, 3]
        return (indices[..., None] - self.limits) * (1, -1) * self.spacing[:, None]
