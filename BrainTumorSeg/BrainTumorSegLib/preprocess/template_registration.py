"""
Where in a head the brain lies: the affine map that lays the template's surface on the brain's edge.

Many placements are scored by how well the template explains the scan, as a mix of its sequences so that the scan's own
contrast need not be known. The best are then drawn to the edge, and the one that meets it most closely wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from ..core.volume import Volume
from .edges import OFFSETS, REACH_MM, Rays, edges, pulls
from .placements import unusual_placements, usual_placements
from .scan import Scan, blurred, transformed, values_at, without_highlights, without_scalp
from .template import GRID, VOXEL_MM, Template

_BLUR_MM = 3.5
_RIM_MM = 5  # around the brain, where every sequence shows dark bone
_RADIUS_MM = 60
_STARTS_FOLLOWED = 8
_FIRST_REACHES_MM, _LAST_REACHES_MM = (8, 8, 6, 6, 5), (5, 4, 4, 4, 3, 3, 3, 3)
_STIFFNESS = 1e-3
_SIZES = (0.7, 1.3)
_JOINTLY_BETTER = 1.05
_CLEAR_CONTACT, _CLEAR_LIKENESS, _CLEARLY_BETTER = 0.42, 0.35, 1.15
_LEAST_CONTACT, _LEAST_FIT = 0.22, 0.37
_FEWEST_POINTS, _LEAST_DETAIL, _LEAST_PERSISTENCE = 400, 0.012, 0.1
_LEAST_BARE_LIKENESS = 0.15  # without a skull, any rounded object has an edge


@dataclass(frozen=True, eq=False)
class Pose:
    """
    Attributes
    ----------
    to_ras
        From the template's millimetres to the scan's.
    contact
        How clearly the scan shows an edge on the template's surface, from 0 to 1.
    likeness
        The share of the variance deep in the brain that the template explains.
    """

    to_ras: np.ndarray
    contact: float
    likeness: float

    @property
    def quality(self) -> float:
        return self.contact * (0.7 + self.likeness)


def find_pose(scan: Scan, template: Template) -> Pose | None:
    """None if the scan shows no brain."""
    finder = _Finder(template)
    pose = finder.find(scan, skull=not scan.is_whole_brain)
    if not scan.is_whole_brain and pose.contact < _CLEAR_CONTACT:
        bare = finder.find(scan, skull=False)  # part of a stripped brain, or one on a noisy background
        if bare.contact > 2 * pose.contact and bare.likeness > max(pose.likeness, _LEAST_BARE_LIKENESS):
            pose = bare
    # A large tumour can take away all likeness, and a narrow field of view much of the contact.
    fits = pose.contact > _LEAST_CONTACT and pose.contact + pose.likeness / 2 > _LEAST_FIT
    return pose if fits and finder.has_anatomy(scan, pose.to_ras) else None


def agreed_pose(scans: Sequence[Scan], template: Template, to_ras: np.ndarray) -> np.ndarray:
    """
    The pose, or one that the aligned scans together clearly prefer.

    In one scan, a dark tumour or a poorly lit part can pass for the brain's edge, which squashes the pose.
    """
    rays = Rays.of(template).every(5)

    def evidence(to_ras: np.ndarray) -> np.ndarray:
        each = np.array([_evidence(scan, rays, to_ras, not scan.is_whole_brain) for scan in scans])
        seen = np.isfinite(each).sum(axis=0)
        return np.where(seen, np.nansum(each, axis=0) / np.maximum(seen, 1), np.nan)

    other = rigid(to_ras)
    for reach in _FIRST_REACHES_MM + _LAST_REACHES_MM[:4]:
        other = _step(other, rays, evidence(other), reach)
    return other if _contact(evidence(other)) > _JOINTLY_BETTER * _contact(evidence(to_ras)) else to_ras


def rigid(to_ras: np.ndarray) -> np.ndarray:
    """A pose without its stretch and shear, with the same midline."""
    sideways = np.linalg.inv(to_ras)[0, :3]
    upwards = np.cross(sideways, to_ras[:3, 1])
    axes = np.column_stack([sideways, np.cross(upwards, sideways), upwards])
    frame = to_ras.copy()
    frame[:3, :3] = axes / np.linalg.norm(axes, axis=0)
    return frame


class _Finder:
    def __init__(self, template: Template) -> None:
        self._rays = Rays.of(template)
        chosen = np.zeros(GRID.shape, bool)
        chosen[::3, ::3, ::3] = template.height[::3, ::3, ::3] < _RIM_MM
        self._points = transformed(GRID.ijk_to_ras, np.argwhere(chosen)[:, ::-1])
        self._deep = template.height[chosen] < -10
        images = [template.images[sequence] for sequence in (MriSequence.T1, MriSequence.T2, MriSequence.FLAIR)]
        channels = [separable.blur(without_highlights(image), _BLUR_MM / VOXEL_MM)[chosen] for image in images]
        self._design = np.column_stack([*channels, np.ones(len(self._points)), self._points / _RADIUS_MM])

    def find(self, scan: Scan, *, skull: bool) -> Pose:
        image = blurred(without_scalp(scan.coarse), _BLUR_MM)

        def drawn(to_ras: np.ndarray, rays: Rays, reaches: tuple[int, ...]) -> Pose:
            for reach in reaches:
                to_ras = _step(to_ras, rays, _evidence(scan, rays, to_ras, skull), reach)
            return Pose(to_ras, _contact(_evidence(scan, rays, to_ras, skull)), self._likeness(image, to_ras))

        def best_of(starts: np.ndarray) -> Pose:
            starts = starts[np.argsort(-self._scores(image, starts), kind="stable")[:_STARTS_FOLLOWED]]
            rough = sorted((drawn(start, self._rays.every(11), _FIRST_REACHES_MM) for start in starts), key=_worse)
            return min((drawn(pose.to_ras, self._rays.every(5), _LAST_REACHES_MM) for pose in rough[:2]), key=_worse)

        usual = best_of(usual_placements(scan.coarse))
        if usual.contact > _CLEAR_CONTACT and usual.likeness > _CLEAR_LIKENESS:
            return usual
        unusual = best_of(unusual_placements(scan.coarse))
        return unusual if unusual.quality > _CLEARLY_BETTER * usual.quality else usual

    def has_anatomy(self, scan: Scan, to_ras: np.ndarray) -> bool:
        """Whether there is more inside than an even filling or noise: detail that persists for 4 mm."""
        detail = replace(scan.coarse, array=scan.coarse.array - blurred(scan.coarse, 6).array)
        points = transformed(to_ras, self._points[self._deep]) + 4 * np.eye(4, 3, -1)[:, None]
        values = values_at(detail, points)
        values = values[:, (values_at(scan.outline, points, order=0) > 0).all(axis=0) & np.isfinite(values).all(axis=0)]
        if values.shape[1] < _FEWEST_POINTS:
            return False
        variance, *covariances = np.cov(values)[0]
        return bool(
            np.median(np.abs(values - np.median(values))) > _LEAST_DETAIL
            and min(covariances) > _LEAST_PERSISTENCE * variance
        )

    def _scores(self, image: Volume, placements: np.ndarray) -> np.ndarray:
        """The share of the variance that the template explains. Points out of view explain nothing."""
        points, basis = self._points[::5], np.linalg.qr(self._design[::5, :4])[0]
        scores = []
        for batch in np.array_split(placements, len(placements) // 200 + 1):
            values = values_at(image, points @ batch[:, :3, :3].transpose(0, 2, 1) + batch[:, None, :3, 3], order=0)
            seen = ~np.isnan(values)
            means = np.nansum(values, axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
            values = np.where(seen, values - means, 0)
            scores.append(((values @ basis) ** 2).sum(axis=1) / ((values**2).sum(axis=1) + 1))
        return np.concatenate(scores)

    def _likeness(self, image: Volume, to_ras: np.ndarray) -> float:
        values = values_at(image, transformed(to_ras, self._points[self._deep]))
        seen = ~np.isnan(values)
        if seen.mean() < 0.1:
            return 0
        design, values = self._design[self._deep][seen], values[seen]
        explained, plain = (np.var(values - part @ weighted_fit(part, values, 1)) for part in (design, design[:, 3:]))
        return float(1 - (explained + 1e-6) / (plain + 1e-6))


def _worse(pose: Pose) -> float:
    return -pose.quality


def _evidence(scan: Scan, rays: Rays, to_ras: np.ndarray, skull: bool) -> np.ndarray:
    points = rays.points(to_ras)
    profiles = values_at(scan.image, points) / values_at(scan.lighting, points[:, REACH_MM])[:, None]
    inside = profiles[:, :REACH_MM][profiles[:, :REACH_MM] > 0.2]
    return edges(profiles / (np.median(inside) if len(inside) else 1), skull=skull)


def _contact(evidence: np.ndarray) -> float:
    """Rays out of view count half, so that leaving the view gains nothing and covering a part loses little."""
    seen = np.isfinite(evidence[:, REACH_MM])
    nearby = (np.nan_to_num(evidence) * np.exp(-0.5 * (OFFSETS / 3) ** 2)).max(axis=1)
    return float(2 * nearby.sum() / (seen.sum() + len(seen)))


def _step(to_ras: np.ndarray, rays: Rays, evidence: np.ndarray, reach_mm: float) -> np.ndarray:
    away, clarity = pulls(np.nan_to_num(evidence), np.zeros(len(evidence)), reach_mm)
    levers = np.column_stack([rays.feet / _RADIUS_MM, np.ones(len(away))])
    design = (rays.normals[:, :, None] * levers[:, None]).reshape(-1, 12)
    pull, strain = _shape_prior(to_ras)
    weights = np.concatenate([clarity / len(away), np.full(9 + 12, _STIFFNESS)])
    change = weighted_fit(
        np.vstack([design, pull, 0.3 * np.eye(12)]), np.r_[1.5 * away, -strain, np.zeros(12)], weights
    )
    change = change.reshape(3, 4) / (*[_RADIUS_MM] * 3, 1)
    return _of_human_size(to_ras @ (np.eye(4) + np.vstack([change, np.zeros(4)])))


def weighted_fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ values)[0]


def _shape_prior(to_ras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map's stretch and shear in mm, and how a step changes them. Brains differ more in size than in shear."""
    firmness = np.where(np.eye(3), 1, 3)
    strain = (to_ras[:3, :3].T @ to_ras[:3, :3] - np.eye(3)) / 2 * _RADIUS_MM
    entries = np.eye(12).reshape(3, 4, 12)[:, :3]
    pull = (entries + entries.transpose(1, 0, 2)) / 2
    return (firmness[..., None] * pull).reshape(9, 12), (firmness * strain).ravel()


def _of_human_size(to_ras: np.ndarray) -> np.ndarray:
    left, sizes, right = np.linalg.svd(to_ras[:3, :3])
    to_ras[:3, :3] = left * sizes.clip(*_SIZES) @ right
    return to_ras
