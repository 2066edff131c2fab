"""
The brain's surface in a head with skull.

Going outwards, every sequence shows unbroken tissue, then a dark layer (fluid and bone, or in T2 bone alone), then the
scalp. Tumour counts as tissue however bright it is. Each point of the template's surface is drawn along its normal to
that edge, first with a wide patch around it and then with ever smaller ones. Where no edge shows, it stays.
"""

from collections.abc import Mapping

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from ..core.threads import in_threads
from ..core.volume import Volume
from .grid import transformed, values_at
from .scan import HeadScan
from .template import GRID, VOXEL_MM, Surface, Template

_REACH_MM = 16  # how far from the template's surface an edge can be found
_SOLID_MM = 9  # more than a scalp or a skull's marrow is thick
_SKULL_MM = 20  # the scalp is never further from the brain
_DARK, _PALEST_BONE = 0.3, 0.55
_TRUST = 8

_ROUNDS = ((5, 16), (4, 12), (4, 8), (3, 8), (3, 6), (3, 6), (2.5, 5), (2.5, 5))
"""How far a point looks for the edge, and how wide a patch moves with it, as standard deviations in mm."""

_BASE_REACH_MM = 6  # how far the brain may bulge towards the face
_SHOW_FAT, _FAT = {MriSequence.T1, MriSequence.T1C}, (1.3, 1.7)
_SCALP, _SCALP_FROM_MM = 1.2, 3  # what is this bright, this far out, is scalp
_OUTWARDS = 0.1  # of the reach: in doubt, a little skull does less harm than a tumour cut off
_DENT_MM = 12
_MARGIN_MM, _SLICE_MARGIN = 0.3, 0.4  # the second is a share of the slice spacing
_PATCHES = tuple(length // 2 for length in GRID.shape)


class EdgeDetector:
    """
    Finds the brain's edge in profiles along rays, of shape (steps, rays), in which brain tissue is about 1.

    Attributes
    ----------
    steps, offsets
        Millimetres outside the template's surface: where a profile is read, and where an edge can be found.
    """

    def __init__(self, step_mm: int) -> None:
        self._step = step_mm
        self.steps = np.arange(-(_REACH_MM + _SOLID_MM) // step_mm, (_REACH_MM + _SKULL_MM) // step_mm + 1) * step_mm
        self.offsets = self.steps[np.abs(self.steps) <= _REACH_MM].astype(np.float32)

    def evidence(self, profiles: np.ndarray, *, skull: bool, unseen: np.ndarray | None = None) -> np.ndarray:
        """
        How surely the brain ends at each of the `offsets`, from 0 to 1, or NaN out of view.

        Where no scan at all reaches (`unseen`), the brain ends too: slices often stop at the vertex.
        """
        valleys = profiles[(self.steps >= -4) & (self.steps < 12)].min(axis=0)
        valleys = valleys[~np.isnan(valleys)]
        # Marrow, enhancing dura and thick slices raise the level of the dark layer.
        dark = float(np.clip(np.median(valleys) + 0.1, _DARK, _PALEST_BONE)) if len(valleys) else _DARK
        tissue = _ramp(profiles, dark, dark + 0.65 * (1 - dark))
        if unseen is not None:
            tissue[unseen] = 0
        before, after = self._beside(tissue, -_SOLID_MM, -2), self._beside(tissue, 1, 2 + self._step)
        solid = (before.mean(axis=0) + before.min(axis=0)) / 2
        edge = solid * (before[-1] - (after.min(axis=0) + after[0]) / 2).clip(0)
        if skull:  # the skin is an edge too, but only air lies beyond it
            beyond = np.where(np.isnan(profiles), np.float32(0.2), profiles)
            if unseen is not None:
                beyond[unseen] = 1
            for row in range(len(beyond) - 2, -1, -1):  # faster than `np.maximum.accumulate`
                np.maximum(beyond[row], beyond[row + 1], out=beyond[row])
            edge *= _ramp(self._beside(beyond, 5, 6)[0], 0.15, 0.4)
        return edge

    def nearest(self, evidence: np.ndarray, shifts: np.ndarray | int, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """How far the edge lies from each ray's present shift, if it is about within reach, and how clear it is."""
        away = self.offsets[:, None] - shifts
        weights = np.exp(_TRUST * evidence - 0.5 * (away / reach_mm) ** 2)
        total = weights.sum(axis=0)
        return (weights * away).sum(axis=0) / total, (weights * evidence).sum(axis=0) / total

    def _beside(self, profiles: np.ndarray, first_mm: int, last_mm: int) -> np.ndarray:
        """The values from `first_mm` to `last_mm` further out than each of the `offsets`, along a new first axis."""
        starts = np.flatnonzero((self.steps >= first_mm - _REACH_MM) & (self.steps <= last_mm - _REACH_MM))
        return np.array([profiles[start : start + len(self.offsets)] for start in starts])


def extract_brain(scans: Mapping[MriSequence, HeadScan], template: Template, to_ras: np.ndarray) -> Volume:
    """Values that pass one half at the brain's surface, from registered scans and their template transform."""
    surface, detector = template.surface, EdgeDetector(1)
    steps, rays, at_base = detector.steps, surface.rays(detector.steps), _at_base(surface)

    def profiles_of(scan: HeadScan) -> np.ndarray:
        field = values_at(scan.bias_field, rays[:, steps == -_SOLID_MM], to_ras)
        return relative_to_brain(values_at(scan.image, rays, to_ras) / field, steps)

    def slice_mm_along_rays(scan: HeadScan) -> np.ndarray:
        return np.abs(scan.image.ijk_to_ras[:3, 2 - scan.image.spacing.argmax()] @ to_ras[:3, :3] @ surface.normals)

    all_profiles = dict(zip(scans, in_threads(profiles_of, scans.values()), strict=True))
    unseen = np.logical_and.reduce([np.isnan(each) for each in all_profiles.values()])
    for sequence in _SHOW_FAT & set(scans):  # a ray that has met the scalp must not end the brain at the skin
        unseen &= ~(all_profiles[sequence][steps > _SCALP_FROM_MM] > _SCALP).any(axis=0)

    def weighted_evidence(sequence: MriSequence) -> tuple[np.ndarray, np.ndarray]:
        profiles = all_profiles[sequence]
        skull = _shows_skull(profiles, steps)
        if skull and sequence in _SHOW_FAT:
            profiles = _without_fat(profiles, steps, at_base)
        edge = detector.evidence(profiles, skull=skull, unseen=unseen)
        weight = np.isfinite(edge).mean(axis=0) / (1 + (slice_mm_along_rays(scans[sequence]) / 3) ** 2)
        return weight * np.nan_to_num(edge), weight

    edges, weights = zip(*in_threads(weighted_evidence, scans), strict=True)
    evidence = np.asarray(sum(edges) / (sum(weights) + 0.05), np.float32)
    evidence *= np.exp(-0.5 * at_base * (detector.offsets.clip(0)[:, None] / _BASE_REACH_MM) ** 2)
    shifts, cells = np.zeros(evidence.shape[1], np.float32), _cells(surface.points)
    for reach, width in _ROUNDS:
        away, clarity = detector.nearest(evidence, shifts + _OUTWARDS * reach, reach)
        shifts += _local_means(away + _OUTWARDS * reach, 0.05 + clarity, cells, width).take(cells)
    # A dent is more often a dark tumour than fluid, and a thick slice shows a tumour where it is only partly brain.
    shifts = np.maximum(shifts, _local_means(shifts, np.ones(len(shifts)), cells, _DENT_MM).take(cells))
    shifts += _SLICE_MARGIN * np.min([slice_mm_along_rays(scan) for scan in scans.values()], axis=0) * (1 - at_base)
    found = (surface.points + shifts * surface.normals).astype(np.float32)
    heights = np.nan_to_num(values_at(Volume(template.height, GRID.ijk_to_ras), found, np.eye(4)))
    lift = _local_means(heights, np.ones(len(heights)), _cells(found), 3)
    return Volume(0.5 - (template.height - separable.enlarge(lift, 2) - _MARGIN_MM) / 4, to_ras @ GRID.ijk_to_ras)


def relative_to_brain(profiles: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Profiles over the median of the tissue at their inner ends."""
    inner = profiles[steps < -9, ::3]
    inner = inner[inner > 0.2]
    return profiles / np.median(inner) if len(inner) else profiles


def _shows_skull(profiles: np.ndarray, steps: np.ndarray) -> bool:
    """Whether most rays that start in the brain meet something well beyond the template's surface."""
    beyond = np.asarray((profiles[steps >= 7] > _DARK).any(axis=0))[profiles[steps == -9][0] > _DARK]
    return bool(2 * np.count_nonzero(beyond) > len(beyond))


def _at_base(surface: Surface) -> np.ndarray:
    """From 0 to 1: whether a ray leaves through the thin floor of the skull, towards the orbits and the face."""
    return _ramp(-surface.points[2], -5, 10) * _ramp(surface.points[1], -15, 5)


def _without_fat(profiles: np.ndarray, steps: np.ndarray, at_base: np.ndarray) -> np.ndarray:
    """The orbits' walls are too thin to show, so the fat behind them must end the brain. Tumour starts deeper."""
    bright = _ramp(profiles, *_FAT)
    in_tumour = np.nan_to_num(bright[(steps >= -12) & (steps <= -7)]).min(axis=0)
    return profiles * (1 - at_base * (1 - in_tumour) * _ramp(steps, -6, -2)[:, None] * bright).astype(np.float32)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)


def _cells(points: np.ndarray) -> np.ndarray:
    """Flat indices on a grid half as fine as the template's."""
    indices = (transformed(np.linalg.inv(GRID.ijk_to_ras), points)[::-1] + 0.5) // 2
    return np.ravel_multi_index(tuple(indices.astype(int)), _PATCHES, mode="clip")


def _local_means(values: np.ndarray, weights: np.ndarray, cells: np.ndarray, width_mm: float) -> np.ndarray:
    """On that grid, the weighted mean of the values nearby, and a wider mean far from all of them."""
    sigma = width_mm / (2 * VOXEL_MM)
    sums = [np.bincount(cells, part, np.prod(_PATCHES)).reshape(_PATCHES) for part in (values * weights, weights)]
    blur = [separable.gaussian_matrix(n, sigma) + 0.02 * separable.gaussian_matrix(n, 4 * sigma) for n in _PATCHES]
    above, below = (separable.apply(part, blur) for part in sums)
    return above / (below + 1e-20)
