"""
Where in a head the brain lies: the affine template transform, which lays the template's surface on the brain's edge.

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
from .brain_extraction import EdgeDetector, relative_to_brain
from .foreground import find_foreground, with_holes_filled
from .grid import rotation, transformed, values_at
from .scan import BRIGHTEST, SMOOTH_MM, HeadScan, blurred, halved
from .template import VOXEL_MM, Surface, Template

_EDGES = EdgeDetector(2)
_RIM_MM = 5  # around the brain, where every sequence shows dark bone
_RADIUS_MM = 60
_CROWN_MM = 90  # from the top of the head to about the eyes
_STARTS_FOLLOWED = 8
_FIRST_REACHES_MM, _LAST_REACHES_MM = (8, 8, 6, 6, 5), (5, 4, 4, 4, 3, 3, 3, 3)
_STIFFNESS = 1e-3
_SIZES = (0.7, 1.3)
_JOINTLY_BETTER = 1.05
_CLEAR_EDGE, _CLEAR_SIMILARITY, _CLEARLY_BETTER = 0.38, 0.35, 1.15
_PROMISING = 0.95
_LEAST_EDGE, _FAINT_EDGE = 0.22, 0.3
_LEAST_BARE_SIMILARITY = 0.15  # without a skull, any rounded object has an edge
_FEWEST_POINTS, _LEAST_DETAIL, _LEAST_PERSISTENCE = 400, 0.012, 0.1
_POOR_FIT, _PERSISTENCE_IF_POOR = 0.37, 0.48  # noise in large voxels has up to 0.41, and a real head over 0.55
_OUTLINE_STEPS = 8
_MOST_OUTLINE_ERROR_MM = 3


@dataclass(frozen=True, eq=False)
class TemplateFit:
    """
    Attributes
    ----------
    to_ras
        The template transform: a 4 x 4 affine matrix from the template's RAS to the scan's.
    edge_score
        How clearly the scan shows an edge on the template's surface, from 0 to 1.
    similarity
        The share of the variance deep in the brain that the template explains.
    """

    to_ras: np.ndarray
    edge_score: float
    similarity: float

    @property
    def is_faint(self) -> bool:
        return self.edge_score < _FAINT_EDGE

    @property
    def cost(self) -> float:
        return -self.edge_score * (0.7 + self.similarity)


def template_transform(scan: Volume) -> np.ndarray | None:
    """The 4 x 4 affine matrix from the template's RAS to a scan's, with or without skull. None if it shows no brain."""
    foreground, template = find_foreground(scan), Template.load()
    if foreground.is_stripped_brain:
        to_ras = register_to_outline(replace(foreground.scan, array=with_holes_filled(foreground.mask)), template)
        if to_ras is not None:
            return to_ras
    fit = register_template(HeadScan.of(foreground, scan.name), template)
    return fit.to_ras if fit else None


def register_to_outline(mask: Volume, template: Template, axes: np.ndarray | None = None) -> np.ndarray | None:
    """
    The template transform of a whole brain's mask. None unless the brain lies within about 30 degrees of `axes`.

    `axes` are columns to the right, the front and the top; by default those of RAS.
    """
    mask = replace(mask, array=np.ascontiguousarray(mask.array))
    to_ras = np.eye(4)
    to_ras[:3, :3] = np.eye(3) if axes is None else axes
    to_ras[:, 3] = mask.ijk_to_ras @ (*(3 * np.argwhere(mask.array[::3, ::3, ::3]).mean(axis=0))[::-1], 1)
    surface = template.surface.every(5)
    rays = surface.rays(np.arange(-15, 16, 2))
    for _ in range(_OUTLINE_STEPS):
        away = 2.0 * (values_at(mask, rays, to_ras, linear=False) > 0).sum(axis=0) - 16
        to_ras = _step(to_ras, surface, away / 1.5, 1 / (1 + (away / 6) ** 2))
    return to_ras if np.abs(away).mean() < _MOST_OUTLINE_ERROR_MM else None


def register_template(scan: HeadScan, template: Template) -> TemplateFit | None:
    """The best fit to a head that may lie in any way. None if the scan shows no brain."""
    search = _TemplateSearch(template, scan)
    fit = search.best(skull=not scan.is_stripped_brain)
    if not scan.is_stripped_brain and fit.is_faint:
        bare = search.best(skull=False)  # part of a stripped brain
        if bare.edge_score > 2 * fit.edge_score and bare.similarity > max(fit.similarity, _LEAST_BARE_SIMILARITY):
            fit = bare
    return fit if fit.edge_score > _LEAST_EDGE and search.has_anatomy(fit) else None


def refit_template(scans: Sequence[HeadScan], template: Template, to_ras: np.ndarray) -> np.ndarray:
    """
    The template transform, or one that the registered scans together clearly prefer.

    In one scan, a dark tumour or a dim part can pass for the brain's edge, which squashes the template.
    """
    surface = template.surface.every(7)
    rays = surface.rays(_EDGES.steps)

    def evidence(to_ras: np.ndarray) -> np.ndarray:
        each = np.array([_evidence(scan, rays, to_ras, not scan.is_stripped_brain) for scan in scans])
        seen = np.isfinite(each).sum(axis=0)
        return np.where(seen, np.nansum(each, axis=0) / np.maximum(seen, 1), np.nan)

    other = rigid(to_ras)
    for reach in _FIRST_REACHES_MM + _LAST_REACHES_MM[:4]:
        other = _step(other, surface, *_EDGES.nearest(np.nan_to_num(evidence(other)), 0, reach))
    return other if _edge_score(evidence(other)) > _JOINTLY_BETTER * _edge_score(evidence(to_ras)) else to_ras


def rigid(to_ras: np.ndarray) -> np.ndarray:
    """A template transform without its stretch and shear, with the same midline."""
    sideways = np.linalg.inv(to_ras)[0, :3]
    upwards = np.cross(sideways, to_ras[:3, 1])
    axes = np.column_stack([sideways, np.cross(upwards, sideways), upwards])
    frame = to_ras.copy()
    frame[:3, :3] = axes / np.linalg.norm(axes, axis=0)
    return frame


class _TemplateSearch:
    def __init__(self, template: Template, scan: HeadScan) -> None:
        self._scan, self._surface = scan, template.surface
        indices, self._points = template.lattice(3, _RIM_MM)
        self._deep = template.height[*indices] < -10
        images = (template.images[sequence] for sequence in (MriSequence.T1, MriSequence.T2, MriSequence.FLAIR))
        blur = [separable.gaussian_matrix(n, SMOOTH_MM / VOXEL_MM)[::3] for n in template.height.shape]
        channels = [separable.apply(image.clip(0, BRIGHTEST), blur)[*(indices // 3)] for image in images]
        self._design = np.column_stack([*channels, np.ones(len(self._deep)), self._points.T / _RADIUS_MM])
        self._image = blurred(_without_scalp(halved(scan.coarse)), SMOOTH_MM)

    def best(self, *, skull: bool) -> TemplateFit:
        tissue = transformed(self._image.ijk_to_ras, np.array(np.nonzero(self._scan.smooth.array >= 0.4))[::-1])
        if not tissue.size:
            return TemplateFit(np.eye(4), 0, 0)
        usual, scores = self._most_promising(_usual_placements(tissue))
        best = self._best_of(usual, skull)
        if best.edge_score > _CLEAR_EDGE and best.similarity > _CLEAR_SIMILARITY:
            return best
        unusual, their_scores = self._most_promising(_unusual_placements(tissue))
        if best.edge_score > _CLEAR_EDGE and their_scores[0] < _PROMISING * scores[0]:
            return best
        rival = self._best_of(unusual, skull)
        return rival if rival.cost < (1 if their_scores[0] > scores[0] else _CLEARLY_BETTER) * best.cost else best

    def has_anatomy(self, fit: TemplateFit) -> bool:
        """Whether there is more inside than an even filling or noise: detail that persists for 4 mm."""
        to_ras, is_poor = fit.to_ras, fit.edge_score + fit.similarity / 2 < _POOR_FIT
        scan, points = self._scan, self._points[:, None, self._deep] + 4 * np.eye(3, 4, 1, np.float32)[..., None]
        values = values_at(scan.coarse, points, to_ras) - values_at(blurred(scan.smooth, 5), points, to_ras)
        values = values[:, (values_at(scan.coverage, points, to_ras, linear=False) > 0).all(axis=0)]
        if values.shape[1] < _FEWEST_POINTS:
            return False
        variance, *covariances = np.cov(values)[0]
        return bool(
            np.median(np.abs(values - np.median(values))) > _LEAST_DETAIL
            and min(covariances[1:]) > _LEAST_PERSISTENCE * variance  # not sideways: a sharp FLAIR has little
            and not (is_poor and np.mean(covariances) < _PERSISTENCE_IF_POOR * variance)
        )

    def _best_of(self, starts: np.ndarray, skull: bool) -> TemplateFit:
        def drawn(starts: Iterable[np.ndarray], surface: Surface, reaches: tuple[int, ...]) -> list[TemplateFit]:
            rays, found = surface.rays(_EDGES.steps), []
            for start in starts:
                to_ras = start
                for reach in reaches:
                    evidence = np.nan_to_num(_evidence(self._scan, rays, to_ras, skull))
                    to_ras = _step(to_ras, surface, *_EDGES.nearest(evidence, 0, reach))
                edge_score = _edge_score(_evidence(self._scan, rays, to_ras, skull))
                found.append(TemplateFit(to_ras, edge_score, self._similarity(to_ras)))
            return sorted(found, key=lambda each: each.cost)

        rough = drawn(starts, self._surface.every(11), _FIRST_REACHES_MM)
        return drawn((each.to_ras for each in rough[:2]), self._surface.every(5), _LAST_REACHES_MM)[0]

    def _most_promising(self, placements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The placements in which the template explains the greatest share of the variance, and those shares."""
        points, basis = self._points[:, ::11], np.linalg.qr(self._design[::11, :4])[0].astype(np.float32)
        batches = []
        for batch in np.array_split(placements, len(placements) // 60 + 1):
            values = values_at(self._image, points, batch, linear=False)
            unseen = np.isnan(values)
            values[unseen] = 0
            values -= values.sum(axis=1, keepdims=True) / np.maximum((~unseen).sum(axis=1, keepdims=True), 1)
            values[unseen] = 0
            batches.append(((values @ basis) ** 2).sum(axis=1) / ((values**2).sum(axis=1) + 1))
        scores = np.concatenate(batches)
        best = np.argsort(-scores, kind="stable")[:_STARTS_FOLLOWED]
        return placements[best], scores[best]

    def _similarity(self, to_ras: np.ndarray) -> float:
        values = values_at(self._image, self._points[:, self._deep], to_ras)
        seen = ~np.isnan(values)
        if seen.mean() < 0.1:
            return 0
        design, values = self._design[self._deep][seen], values[seen]
        explained, plain = (np.var(values - part @ _fit(part, values, 1)) for part in (design, design[:, 3:]))
        return float(1 - (explained + 1e-6) / (plain + 1e-6))


def _without_scalp(image: Volume) -> Volume:
    """On a 4 mm image, darken what is both thin and near the air, so that skin cannot pass for the brain's surface."""
    head = replace(image, array=with_holes_filled(image.array > 0.25))
    deep = ((blurred(head, 8).array - 0.9) / 0.05).clip(0, 1)
    thick = image.array
    for extreme, axis in product((np.minimum, np.maximum), range(3)):  # an opening by a cube of 12 mm
        index = np.arange(thick.shape[axis])
        thick = extreme.reduce([thick.take(index + step, axis, mode="clip") for step in (-1, 0, 1)])
    return replace(image, array=thick + deep * (image.array - thick))


def _evidence(scan: HeadScan, rays: np.ndarray, to_ras: np.ndarray, skull: bool) -> np.ndarray:
    profiles = values_at(scan.coarse, rays, to_ras, linear=False)
    return _EDGES.evidence(relative_to_brain(profiles, _EDGES.steps), skull=skull)


def _edge_score(evidence: np.ndarray) -> float:
    """Rays out of view count half, so that leaving the view gains nothing and covering a part loses little."""
    seen = np.isfinite(evidence[len(evidence) // 2])
    nearby = (np.nan_to_num(evidence) * np.exp(-0.5 * (_EDGES.offsets[:, None] / 3) ** 2)).max(axis=0)
    return float(2 * nearby.sum() / (seen.sum() + len(seen)))


def _step(to_ras: np.ndarray, surface: Surface, away: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The transform that moves each point of the surface outwards by about `away` mm, and keeps a human shape."""
    levers = np.vstack([surface.points / _RADIUS_MM, np.ones(len(away))])
    design = (surface.normals[:, None] * levers).reshape(12, -1).T
    firmness = np.where(np.eye(3), 1, 3)  # brains differ more in size than in shear
    strain = firmness * (to_ras[:3, :3].T @ to_ras[:3, :3] - np.eye(3)) / 2 * _RADIUS_MM
    entries = np.eye(12).reshape(3, 4, 12)[:, :3]
    straining = (firmness[..., None] * (entries + entries.transpose(1, 0, 2)) / 2).reshape(9, 12)
    change = _fit(
        np.vstack([design, straining, 0.3 * np.eye(12)]),
        np.concatenate([1.5 * away, -strain.ravel(), np.zeros(12)]),
        np.concatenate([weights / len(away), np.full(9 + 12, _STIFFNESS)]),
    )
    to_ras = to_ras @ (np.eye(4) + np.vstack([change.reshape(3, 4) / (*[_RADIUS_MM] * 3, 1), np.zeros(4)]))
    left, sizes, right = np.linalg.svd(to_ras[:3, :3])
    to_ras[:3, :3] = left * sizes.clip(*_SIZES) @ right
    return to_ras


def _fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ values)[0]


def _usual_placements(tissue: np.ndarray) -> np.ndarray:
    """For a head that lies about as its header says. `tissue` holds its points in RAS."""
    turns = product((-30, -15, 0, 15, 30), (-18, 0, 18), (-22, 0, 22))
    return _under_crown(tissue, turns, product((-12, 0, 12), (45, 58, 70, 82, 94)))


def _unusual_placements(tissue: np.ndarray) -> np.ndarray:
    """For a head whose header has its axes mixed up."""
    placements = []
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        axes = np.eye(4)[:, [*order, 3]] * (*signs, 1)
        if np.linalg.det(axes) > 0 and np.trace(axes) < 4:
            turns = product((-30, -10, 10, 30), (0,), (-30, 0, 30))
            placements.append(axes @ _under_crown(axes[:3, :3].T @ tissue[:, ::5], turns, product((0,), (62, 76, 90))))
    return np.concatenate(placements)


def _under_crown(tissue: np.ndarray, turns: Iterable[tuple[int, ...]], shifts: Iterable[tuple[int, ...]]) -> np.ndarray:
    """The brain lies under the top of the head, however much neck there is. `shifts` go forwards and downwards."""
    top = np.quantile(tissue[2], 0.998)
    x, y, _ = tissue[:, tissue[2] > top - _CROWN_MM].mean(axis=1)
    centres = [(x, y + forwards, top - downwards) for forwards, downwards in shifts]
    placements = np.array([[rotation(np.radians(turn))] * len(centres) for turn in turns])
    placements[..., :3, 3] = centres
    return placements.reshape(-1, 4, 4)
