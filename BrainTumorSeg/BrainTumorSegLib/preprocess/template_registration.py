"""
Where in a head the brain lies: the affine map that lays the template's surface on the brain's edge.

Many placements are scored by how well the template explains the scan, as a mix of its sequences so that the scan's own
contrast need not be known. The best are then drawn to the edge, and the one that meets it most closely wins.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from ..core import separable
from ..core.sequences import MriSequence
from ..core.volume import Volume
from .brain_extraction import OFFSETS, REACH_MM, Rays, edge_offsets, edges
from .foreground import find_foreground
from .scan import HeadScan, blurred, transformed, values_at, without_highlights, without_scalp
from .template import GRID, VOXEL_MM, Template

_BLUR_MM = 3.5
_RIM_MM = 5  # around the brain, where every sequence shows dark bone
_RADIUS_MM = 60
_STARTS_FOLLOWED = 8
_FIRST_REACHES_MM, _LAST_REACHES_MM = (8, 8, 6, 6, 5), (5, 4, 4, 4, 3, 3, 3, 3)
_STIFFNESS = 1e-3
_SIZES = (0.7, 1.3)
_JOINTLY_BETTER = 1.05
_CLEAR_EDGE, _CLEAR_SIMILARITY, _CLEARLY_BETTER = 0.42, 0.35, 1.15
_LEAST_EDGE, _LEAST_FIT = 0.22, 0.37
_FEWEST_POINTS, _LEAST_DETAIL, _LEAST_PERSISTENCE = 400, 0.012, 0.1
_LEAST_BARE_SIMILARITY = 0.15  # without a skull, any rounded object has an edge
_CROWN_MM = 90  # from the top of the head to about the eyes


@dataclass(frozen=True, eq=False)
class TemplateFit:
    """
    Attributes
    ----------
    to_ras
        From the template's millimetres to the scan's.
    edge_score
        How clearly the scan shows an edge on the template's surface, from 0 to 1.
    similarity
        The share of the variance deep in the brain that the template explains.
    """

    to_ras: np.ndarray
    edge_score: float
    similarity: float

    @property
    def quality(self) -> float:
        return self.edge_score * (0.7 + self.similarity)


def template_transform(scan: Volume) -> np.ndarray | None:
    """The 4 x 4 affine matrix from the template's RAS to a scan's, with or without skull. None if it shows no brain."""
    fit = register_template(HeadScan.of(find_foreground(scan), scan.name), Template.load())
    return fit.to_ras if fit else None


def register_template(scan: HeadScan, template: Template) -> TemplateFit | None:
    """None if the scan shows no brain."""
    search = _TemplateSearch(template)
    fit = search.find(scan, skull=not scan.is_whole_brain)
    if not scan.is_whole_brain and fit.edge_score < _CLEAR_EDGE:
        bare = search.find(scan, skull=False)  # part of a stripped brain, or one on a noisy background
        if bare.edge_score > 2 * fit.edge_score and bare.similarity > max(fit.similarity, _LEAST_BARE_SIMILARITY):
            fit = bare
    # A large tumour can take away all similarity, and a narrow field of view much of the edge_score.
    fits = fit.edge_score > _LEAST_EDGE and fit.edge_score + fit.similarity / 2 > _LEAST_FIT
    return fit if fits and search.has_anatomy(scan, fit.to_ras) else None


def refit_template(scans: Sequence[HeadScan], template: Template, to_ras: np.ndarray) -> np.ndarray:
    """
    The fit, or one that the aligned scans together clearly prefer.

    In one scan, a dark tumour or a dim part can pass for the brain's edge, which squashes the fit.
    """
    rays = Rays.of(template).every(5)

    def evidence(to_ras: np.ndarray) -> np.ndarray:
        each = np.array([_evidence(scan, rays, to_ras, not scan.is_whole_brain) for scan in scans])
        seen = np.isfinite(each).sum(axis=0)
        return np.where(seen, np.nansum(each, axis=0) / np.maximum(seen, 1), np.nan)

    other = rigid(to_ras)
    for reach in _FIRST_REACHES_MM + _LAST_REACHES_MM[:4]:
        other = _step(other, rays, evidence(other), reach)
    return other if _edge_score(evidence(other)) > _JOINTLY_BETTER * _edge_score(evidence(to_ras)) else to_ras


def rigid(to_ras: np.ndarray) -> np.ndarray:
    """A fit without its stretch and shear, with the same midline."""
    sideways = np.linalg.inv(to_ras)[0, :3]
    upwards = np.cross(sideways, to_ras[:3, 1])
    axes = np.column_stack([sideways, np.cross(upwards, sideways), upwards])
    frame = to_ras.copy()
    frame[:3, :3] = axes / np.linalg.norm(axes, axis=0)
    return frame


class _TemplateSearch:
    def __init__(self, template: Template) -> None:
        self._rays = Rays.of(template)
        chosen = np.zeros(GRID.shape, bool)
        chosen[::3, ::3, ::3] = template.height[::3, ::3, ::3] < _RIM_MM
        self._points = transformed(GRID.ijk_to_ras, np.argwhere(chosen)[:, ::-1])
        self._deep = template.height[chosen] < -10
        images = [template.images[sequence] for sequence in (MriSequence.T1, MriSequence.T2, MriSequence.FLAIR)]
        channels = [separable.blur(without_highlights(image), _BLUR_MM / VOXEL_MM)[chosen] for image in images]
        self._design = np.column_stack([*channels, np.ones(len(self._points)), self._points / _RADIUS_MM])

    def find(self, scan: HeadScan, *, skull: bool) -> TemplateFit:
        image = blurred(without_scalp(scan.coarse), _BLUR_MM)

        def drawn(to_ras: np.ndarray, rays: Rays, reaches: tuple[int, ...]) -> TemplateFit:
            for reach in reaches:
                to_ras = _step(to_ras, rays, _evidence(scan, rays, to_ras, skull), reach)
            return TemplateFit(
                to_ras, _edge_score(_evidence(scan, rays, to_ras, skull)), self._similarity(image, to_ras)
            )

        def best_of(starts: np.ndarray) -> TemplateFit:
            starts = starts[np.argsort(-self._scores(image, starts), kind="stable")[:_STARTS_FOLLOWED]]
            rough = sorted((drawn(start, self._rays.every(11), _FIRST_REACHES_MM) for start in starts), key=_worse)
            return min((drawn(fit.to_ras, self._rays.every(5), _LAST_REACHES_MM) for fit in rough[:2]), key=_worse)

        usual = best_of(usual_placements(scan.coarse))
        if usual.edge_score > _CLEAR_EDGE and usual.similarity > _CLEAR_SIMILARITY:
            return usual
        unusual = best_of(unusual_placements(scan.coarse))
        return unusual if unusual.quality > _CLEARLY_BETTER * usual.quality else usual

    def has_anatomy(self, scan: HeadScan, to_ras: np.ndarray) -> bool:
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

    def _similarity(self, image: Volume, to_ras: np.ndarray) -> float:
        values = values_at(image, transformed(to_ras, self._points[self._deep]))
        seen = ~np.isnan(values)
        if seen.mean() < 0.1:
            return 0
        design, values = self._design[self._deep][seen], values[seen]
        explained, plain = (np.var(values - part @ weighted_fit(part, values, 1)) for part in (design, design[:, 3:]))
        return float(1 - (explained + 1e-6) / (plain + 1e-6))


def _worse(fit: TemplateFit) -> float:
    return -fit.quality


def _evidence(scan: HeadScan, rays: Rays, to_ras: np.ndarray, skull: bool) -> np.ndarray:
    points = rays.points(to_ras)
    profiles = values_at(scan.image, points) / values_at(scan.bias_field, points[:, REACH_MM])[:, None]
    inside = profiles[:, :REACH_MM][profiles[:, :REACH_MM] > 0.2]
    return edges(profiles / (np.median(inside) if len(inside) else 1), skull=skull)


def _edge_score(evidence: np.ndarray) -> float:
    """Rays out of view count half, so that leaving the view gains nothing and covering a part loses little."""
    seen = np.isfinite(evidence[:, REACH_MM])
    nearby = (np.nan_to_num(evidence) * np.exp(-0.5 * (OFFSETS / 3) ** 2)).max(axis=1)
    return float(2 * nearby.sum() / (seen.sum() + len(seen)))


def _step(to_ras: np.ndarray, rays: Rays, evidence: np.ndarray, reach_mm: float) -> np.ndarray:
    away, clarity = edge_offsets(np.nan_to_num(evidence), np.zeros(len(evidence)), reach_mm)
    levers = np.column_stack([rays.origins / _RADIUS_MM, np.ones(len(away))])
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


def usual_placements(image: Volume) -> np.ndarray:
    """For a head that lies about as its header says."""
    turns = product((-30, -15, 0, 15, 30), (-18, 0, 18), (-18, 0, 18))
    return _under_crown(_tissue(image), turns, product((-12, 0, 12), (45, 58, 70, 82, 94)))


def unusual_placements(image: Volume) -> np.ndarray:
    """For a head that is turned far, or whose header has its axes mixed up."""
    tissue, placements = _tissue(image), []
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        axes = np.eye(4)[:, [*order, 3]] * (*signs, 1)
        if np.linalg.det(axes) > 0:
            turns = product((-30, -10, 10, 30), (0,), (-30, 0, 30))
            placements.append(axes @ _under_crown(tissue @ axes[:3, :3], turns, product((0,), (62, 76, 90))))
    return np.concatenate(placements)


def _tissue(image: Volume) -> np.ndarray:
    sparse = image.array[::2, ::2, ::2]
    return transformed(image.ijk_to_ras, 2 * np.argwhere(sparse >= min(0.4, sparse.max()))[:, ::-1])


def _under_crown(tissue: np.ndarray, turns: Iterable[tuple[int, ...]], shifts: Iterable[tuple[int, ...]]) -> np.ndarray:
    """The brain lies under the top of the head, however much neck there is. `shifts` go forwards and downwards."""
    top = np.quantile(tissue[:, 2], 0.998)
    x, y, _ = tissue[tissue[:, 2] > top - _CROWN_MM].mean(axis=0)
    centres = [(x, y + forwards, top - downwards) for forwards, downwards in shifts]
    rotations = np.array([_rotation(turn) for turn in turns])
    placements = np.tile(np.eye(4), (len(rotations), len(centres), 1, 1))
    placements[..., :3, :3] = rotations[:, None]
    placements[..., :3, 3] = centres
    return placements.reshape(-1, 4, 4)


def _rotation(degrees: tuple[int, ...]) -> np.ndarray:
    """About the x, y and z axes in turn."""
    matrix = np.eye(3)
    for angle, plane in zip(np.radians(degrees), ((1, 2), (2, 0), (0, 1)), strict=True):
        turn = np.eye(3)
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    return matrix
