"""
Rigid registration of one head's scans by mutual information, and whether they then show the same brain.

Any two heads can be made to match in outline and ventricles, but only one head's edges run parallel throughout, and
stop doing so at a small shift.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core import separable
from ..core.volume import Volume
from .foreground import find_foreground
from .grid import rotation, transformed, values_at
from .scan import BRIGHTEST, HeadScan
from .template import VOXEL_MM, Template
from .template_registration import register_template, rigid

SAME_HEAD = 0.07
"""An agreement. Among real heads, one person's sequences have over 0.085, and two people's mostly under this."""

_SURELY_ALIGNED = 0.085
_LEAST_SHIFT_MM = 0.5  # a scan that is this near is left as it is, which spares it an interpolation
_BEYOND_MM = 18  # brain, skull and scalp are matched alone: the jaw and the neck move on their own
_RADIUS_MM = 50  # a radian moves the brain's voxels about this far
_BINS = 32
_MOST_STEPS = 40

_BLOCK = 8  # template voxels
_DEPTH_MM = 13
_FEWEST_BLOCKS = 6
_SHIFTS = 2 * np.array([(1, 1, 0), (-1, 1, 0), (1, 0, -1), (-1, 0, -1), (0, -1, 1), (0, -1, -1)])


@dataclass(frozen=True, eq=False)
class Registration:
    """A rigid transform from the moving scan's RAS to the fixed one's, its mean shift, and whether they then agree."""

    transform: np.ndarray
    distance_mm: float
    same_head: bool


def register_pair(moving: Volume, fixed: Volume) -> Registration | None:
    """Register one scan to another of the same head. None if the fixed scan shows no brain."""
    template = Template.load()
    scan, anchor = (HeadScan.of(find_foreground(each), each.name) for each in (moving, fixed))
    if not (fit := register_template(anchor, template)):
        return None
    target = RegistrationTarget(anchor, template, fit.to_ras)
    transform, agreement = target.register(scan)
    return Registration(transform, target.distance(transform), agreement >= SAME_HEAD)


@dataclass(frozen=True, eq=False)
class Detail:
    """The gradient of a scan's fine detail in blocks of 16 mm, and which of them it covers by about half or more."""

    gradient: np.ndarray
    strength: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, scan: HeadScan, blocks: np.ndarray, to_scan: np.ndarray) -> "Detail":
        values = values_at(scan.coarse, blocks, to_scan) - values_at(scan.smooth, blocks, to_scan)
        values[values_at(scan.coverage, blocks, to_scan, linear=False) != 1] = np.nan
        gradient = np.array(np.gradient(values, axis=(0, 1, 2)))
        known = np.isfinite(gradient).all(axis=0)
        gradient[:, ~known] = 0
        return cls(gradient, (gradient**2).sum(axis=0), known.mean(axis=(0, 1, 2)) > 0.45)

    def agreement(self, other: "Detail") -> float:
        """How much more parallel the edges are than a few millimetres away. NaN if the scans share too little."""
        if np.count_nonzero(self.covered & other.covered) < _FEWEST_BLOCKS:
            return np.nan
        return self._parallel(other, np.zeros(3, int)) - float(np.mean([self._parallel(other, by) for by in _SHIFTS]))

    def _parallel(self, other: "Detail", shift: np.ndarray) -> float:
        """The squared cosine between the gradients, weighted by their strength within each block."""
        own, theirs = ([slice(max(by, 0), _BLOCK + min(by, 0)) for by in each] for each in (shift, -shift))
        products = (self.gradient[:, *own] * other.gradient[:, *theirs]).sum(axis=0) ** 2
        strengths = self.strength[*own] * other.strength[*theirs]
        shares = products.sum(axis=(0, 1, 2)) / (strengths.sum(axis=(0, 1, 2)) + 1e-12)
        return float(shares[self.covered & other.covered].mean())


class RegistrationTarget:
    """Registers scans to an anchor, whose template transform is `to_ras`."""

    def __init__(self, anchor: HeadScan, template: Template, to_ras: np.ndarray) -> None:
        self._template, self._to_ras = template, to_ras
        points = template.lattice(2, _BEYOND_MM)[1]
        rng = np.random.default_rng(0)  # points on a lattice would favour the shifts that line the voxels up
        points = transformed(to_ras, rng.permutation(points, axis=1) + rng.uniform(-2, 2, points.shape))
        self._smooth = _MutualInformation(anchor.smooth, points[:, :6000], to_ras[:3, 3])
        self._coarse = _MutualInformation(anchor.coarse, points, to_ras[:3, 3])
        within = np.indices((_BLOCK,) * 3)[::-1, ..., None] * VOXEL_MM - _BLOCK + 1
        self._blocks = transformed(to_ras, template.lattice(_BLOCK, -_DEPTH_MM)[1][:, None, None, None] + within)
        self._detail = self.detail(anchor, np.eye(4))

    def register(self, scan: HeadScan) -> tuple[np.ndarray, float]:
        """The rigid transform to the anchor, and their agreement. The identity, unless a transform agrees better."""
        best = np.eye(4), self._agreement(scan, np.eye(4))
        for start in self._starts(scan):
            to_scan = self._smooth.maximised(scan.smooth, start, 0.15)
            transform = np.linalg.inv(self._coarse.maximised(scan.coarse, to_scan, 0.03))
            if self.distance(transform) > _LEAST_SHIFT_MM and (agreement := self._agreement(scan, transform)) > best[1]:
                best = transform, agreement
            if best[1] > _SURELY_ALIGNED:
                break
        return best

    def distance(self, transform: np.ndarray) -> float:
        """How many millimetres a transform moves the brain's voxels, on average."""
        points = self._blocks[:, 0, 0, 0]
        return float(np.linalg.norm(transformed(transform, points) - points, axis=0).mean())

    def detail(self, scan: HeadScan, transform: np.ndarray) -> Detail:
        return Detail.of(scan, self._blocks, np.linalg.inv(transform))

    def _agreement(self, scan: HeadScan, transform: np.ndarray) -> float:
        return float(np.nan_to_num(self._detail.agreement(self.detail(scan, transform))))

    def _starts(self, scan: HeadScan) -> Iterator[np.ndarray]:
        """From the anchor to the scan: as their headers say, and failing that, by where each one's brain lies."""
        yield np.eye(4)
        if fit := register_template(scan, self._template):
            yield rigid(fit.to_ras) @ np.linalg.inv(rigid(self._to_ras))


class _MutualInformation:
    """
    That of a fixed image's values at points in RAS with any moving image's.

    It is maximised by Newton's steps. Their derivatives come from the fixed image and so are computed once, which makes
    this many times faster than ITK's gradient descent.
    """

    def __init__(self, fixed: Volume, points: np.ndarray, centre: np.ndarray) -> None:
        steps = np.vstack([np.eye(3), -np.eye(3)]).T[..., None].astype(np.float32)
        around = values_at(fixed, points[:, None] + steps, np.eye(4))
        gradient = (around[:3] - around[3:]) / 2
        steepness = np.nan_to_num(np.linalg.norm(gradient, axis=0))
        chosen = steepness > np.quantile(steepness, 0.5)  # where the image is flat, a shift does not show
        self._points, gradient = points[:, chosen], gradient[:, chosen]
        self._bins = _binned(values_at(fixed, self._points, np.eye(4)))
        levers = (self._points - centre[:, None]) / _RADIUS_MM
        self._jacobian = np.vstack([np.cross(levers, gradient, axis=0), gradient]).astype(np.float32)
        self._centre = centre

    def maximised(self, moving: Volume, to_moving: np.ndarray, precision_mm: float) -> np.ndarray:
        """The rigid transform from the fixed image's RAS to the moving one's, searched from a start."""
        smoothing = separable.gaussian_matrix(_BINS, 1.0)
        gain, previous = 1.0, np.zeros(6)
        for count in range(_MOST_STEPS):
            values = values_at(moving, self._points, to_moving)
            seen = np.flatnonzero(~np.isnan(values))
            if len(seen) < 10 * _BINS:
                break
            cells = self._bins[seen] * _BINS + _binned(values[seen])
            joint = smoothing @ np.bincount(cells, minlength=_BINS**2).reshape(_BINS, _BINS) @ smoothing + 0.1
            slopes = np.gradient(np.log(joint / joint.sum(axis=1, keepdims=True)), axis=0) * (_BINS - 1) / BRIGHTEST
            scores = self._jacobian[:, seen] * slopes.astype(np.float32).take(cells)
            step = np.linalg.lstsq(scores @ scores.T, scores.sum(axis=1))[0]
            # Noise makes the steps too short, so they grow for as long as they keep their direction.
            gain = min(1.5 * gain, 8) if step @ previous >= 0 else gain / 2
            previous, step = step, step * min(gain, 4 / (np.linalg.norm(step) + 1e-9))
            update = rotation(step[:3] / _RADIUS_MM)
            update[:3, 3] = self._centre + step[3:] - update[:3, :3] @ self._centre
            to_moving = to_moving @ np.linalg.inv(update)
            if count > 1 and np.linalg.norm(step) < precision_mm:
                break
        return to_moving


def _binned(values: np.ndarray) -> np.ndarray:
    return np.rint(values * ((_BINS - 1) / BRIGHTEST)).astype(np.intp)
