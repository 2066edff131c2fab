"""
Whether two aligned scans show the same brain, whatever their contrasts.

Any two heads can be made to match in outline and ventricles, but only one head's edges run parallel throughout, and
stop doing so at a small shift.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from .scan import Scan, blurred, transformed, values_at
from .template import GRID, Template

SAME_HEAD = 0.055
"""An agreement between that of two people's scans and that of one person's different sequences."""

_BLOCK = 8  # template voxels
_DEPTH_MM = 13
_FEWEST_BLOCKS = 6
_SHIFTS = [shift for shift in product((-2, 0, 2), repeat=3) if 0 < np.count_nonzero(shift) < 3]
_SAME_IMAGE = 0.99


def deep_blocks(template: Template, to_ras: np.ndarray) -> np.ndarray:
    """The places of the voxels of 16 mm blocks that lie well inside the brain, one row a block."""
    middles = (slice(_BLOCK // 2, None, _BLOCK),) * 3
    corners = _BLOCK * np.argwhere(template.height[middles] < -_DEPTH_MM)
    return transformed(to_ras @ GRID.ijk_to_ras, (corners[:, None] + np.argwhere(np.ones((_BLOCK,) * 3)))[..., ::-1])


@dataclass(frozen=True, eq=False)
class Detail:
    """The gradient of a scan's fine detail in the `deep_blocks`, and which of them it covers by about half or more."""

    gradient: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, scan: Scan, blocks: np.ndarray) -> "Detail":
        values = values_at(replace(scan.coarse, array=scan.coarse.array - blurred(scan.coarse, 4).array), blocks)
        values[values_at(scan.outline, blocks, order=0) != 1] = np.nan
        gradient = np.array(np.gradient(np.ascontiguousarray(values.T).reshape(*(_BLOCK,) * 3, -1), axis=(0, 1, 2)))
        known = np.isfinite(gradient).all(axis=0)
        return cls(np.where(known, gradient, 0), known.mean(axis=(0, 1, 2)) > 0.45)

    def agreement(self, other: "Detail") -> float:
        """How much more parallel the edges are than at shifts of 4 mm. NaN if the scans share too little."""
        if np.count_nonzero(self.covered & other.covered) < _FEWEST_BLOCKS:
            return np.nan
        return self._parallel(other) - float(np.mean([self._parallel(other, shift) for shift in _SHIFTS]))

    def is_same_image(self, other: "Detail") -> bool:
        return bool((self.covered & other.covered).any()) and self._parallel(other) > _SAME_IMAGE

    def _parallel(self, other: "Detail", shift: tuple[int, ...] = (0, 0, 0)) -> float:
        """The squared cosine between the gradients, weighted by their strength within each block."""
        first, second = (
            each.gradient[:, *(slice(max(sign * step, 0), _BLOCK + min(sign * step, 0)) for step in shift)]
            for each, sign in ((self, 1), (other, -1))
        )
        products = (first * second).sum(axis=0) ** 2
        strengths = (first * first).sum(axis=0) * (second * second).sum(axis=0)
        shares = products.sum(axis=(0, 1, 2)) / (strengths.sum(axis=(0, 1, 2)) + 1e-12)
        return float(shares[self.covered & other.covered].mean())
