"""Features of the 2 mm voxels around a stroke and the tumour, from which the extent of a mistake is predicted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core import boxes
from ..core.boxes import Box
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, Region, Tissue
from ..core.logistic import logit, sigmoid
from ..core.separable import blur, halve
from ..methods.features.points import Features, Points
from .distances import (
    Discriminant,
    Gaussian,
    distance_mm,
    mahalanobis_distance,
    nearness,
    path_costs,
    squared_distances,
)
from .memory import CaseMemory
from .strokes import RegionEdit

VOXEL_MM = 2

_LARGE_STROKE = 100  # voxels; the classifiers were trained on none much larger
_SUREST = 0.002  # models differ in how close to 0 and 1 they go
_MOST_PAINTED = 48  # voxels of all strokes that each candidate is compared with
_KINDS = [f"{action} {region}" for action in ("add to", "take from") for region in ALL_REGIONS]
_KINDS += [f"painted {tissue.name.lower()}" for tissue in Tissue]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Voxels that an edit might change, as they lie at least in part on its wrong side, and their features."""

    edit: RegionEdit
    tissues: np.ndarray
    voxel_mm: int
    points: Points
    features: Features


def edit_features(edit: RegionEdit) -> Features:
    action = f"{'add to' if edit.adds else 'take from'} {edit.region}"
    kinds = action, f"painted {edit.tissue.name.lower()}"
    return {"sign": float(edit.sign), **{kind: float(kind in kinds) for kind in _KINDS}}


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.clip(_SUREST, 1 - _SUREST))


class StrokeContext:
    """
    The 2 mm voxels around a stroke and the tumour. Arrays cover `box`; shares and odds count towards the edit.

    Attributes
    ----------
    right, wrong
        The share of each voxel that is on the stroke's side already, and the share that could join it.
    """

    def __init__(self, memory: CaseMemory, tissues: np.ndarray, edit: RegionEdit) -> None:
        self.memory, self.tissues, self.edit = memory, tissues, edit
        self.box = _reach(tissues, edit)
        self.seeds = edit.seeds // VOXEL_MM - [part.start for part in self.box]
        fine_box = boxes.scaled(self.box, VOXEL_MM)
        self.shares = np.array([coarse_share(region.mask(tissues[fine_box])) for region in ALL_REGIONS])
        self.inside = coarse_share(memory.brain.mask[fine_box])
        self.intensities = np.ascontiguousarray(memory.intensities[:, *self.box])
        self.probabilities = memory.probabilities_in(self.box, VOXEL_MM)
        share = self.shares[edit.depth]
        self.right = share if edit.adds else 1 - share
        self.wrong = np.maximum(self.inside - share, 0) if edit.adds else share
        self.odds = edit.sign * log_odds(self.probabilities[edit.depth])

    def at_seeds(self, values: np.ndarray) -> np.ndarray:
        return values[..., *self.seeds.T].mean(axis=-1)

    def _intensities_at(self, points: Points) -> np.ndarray:
        return np.array([points.pick(image) for image in self.intensities])

    @cached_property
    def painted(self) -> Gaussian:
        return Gaussian.of(self.intensities[:, *self.seeds.T])

    def candidates(self) -> Candidates | None:
        open_ = self.wrong > 0
        if self.edit.adds:
            beside = blur(self.right * self.inside, 2.5) > 0.04
            open_ &= beside | (self.odds > -4) | (self.paths["unlike"] < 1.4) | (self.paths["edges"] < 0.5)
        points = Points.of(open_, self.box)
        if not len(points):
            return None
        features = edit_features(self.edit) | {f"path {name}": points.pick(costs) for name, costs in self.paths.items()}
        features |= self._places(points) | self._labels(points) | self._pieces(points) | self._probabilities(points)
        features |= self._appearance(points) | self._resemblance(points) | self._opposition(points)
        features |= self._all_strokes(points)
        return Candidates(self.edit, self.tissues, VOXEL_MM, points, features)

    @cached_property
    def _likeness(self) -> Discriminant:
        return Discriminant.between(self.painted, self._sides[1])

    @cached_property
    def _like(self) -> np.ndarray:
        """0 for what looks like the stroke, and less for what looks like the rest of the wrong side."""
        return self._likeness.score(self.intensities) - np.float32(self._likeness.separation / 2)

    @cached_property
    def _unlike(self) -> np.ndarray:
        return mahalanobis_distance(
            self.intensities, self.painted.mean, (self.painted.covariance + self._sides[1].covariance) / 2
        )

    @cached_property
    def _sides(self) -> tuple[Gaussian, Gaussian]:
        """How the brain near the stroke looks on its side, and on the other."""
        sparse = np.zeros(self.inside.shape, bool)
        sparse[::2, ::2, ::2] = True
        points = Points.of(sparse & (self.inside > 0), self.box)
        intensities = self._intensities_at(points)
        near = 1 / (1 + (distance_mm(points, VOXEL_MM, self.edit.seeds) / 20) ** 4)
        right = Gaussian.of(intensities, near * points.pick(self.right) * points.pick(self.inside))
        return right, Gaussian.of(intensities, near * points.pick(self.wrong))

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.sqrt(
            sum(slope * slope for scan in self.intensities for slope in np.gradient(scan)) / len(self.intensities)
        )

    @cached_property
    def paths(self) -> dict[str, np.ndarray]:
        """The logarithmic costs of getting from the stroke to each voxel, by what the path has to cross."""
        costs = {
            "edges": self._edges,
            "unlike": np.maximum(self._unlike - 0.8, 0) + 0.02,
            "less like": np.maximum(-self._like - 0.3, 0) + 0.5 * self.right + 0.02,
            "less likely": np.maximum(self.at_seeds(self.odds) - self.odds, 0) * 0.5 + 0.2 * self.right + 0.02,
        }
        totals = path_costs(np.array(list(costs.values())) + (self.inside == 0), self.seeds)
        return dict(zip(costs, np.log(totals + 0.2), strict=True))

    def _places(self, points: Points) -> Features:
        edit = self.edit
        return {
            "distance": np.log(distance_mm(points, VOXEL_MM, edit.seeds) + 2),
            "near agreeing": nearness(points, VOXEL_MM, edit.agreeing),
            "near opposing": nearness(points, VOXEL_MM, edit.opposing),
            "inside": points.pick(blur(self.inside, 1.5)),
            "stroke share": edit.share,
            "stroke size": float(np.log(min(len(edit.seeds), _LARGE_STROKE))),
        }

    def _labels(self, points: Points) -> Features:
        features: Features = {"wrong": points.pick(self.wrong)}
        for sigma in (1, 2.5, 6):
            share = blur(self.shares[self.edit.depth], sigma)
            right = np.sqrt(share if self.edit.adds else np.maximum(1 - share, 0))
            features |= {f"right {sigma}": points.pick(right), f"right {sigma} at stroke": float(self.at_seeds(right))}
        for region, share in zip(ALL_REGIONS, self.shares, strict=True):
            features[f"{region} share"] = points.pick(share)
            features[f"{region} share blur"] = np.sqrt(points.pick(blur(share, 2)))
            features[f"{region} share differs"] = np.abs(points.pick(share) - self.at_seeds(share))
        return features

    def _pieces(self, points: Points) -> Features:
        """How the stroke lies to the region's separate pieces, and how large the region is within the tumour."""
        share = self.shares[self.edit.depth]
        pieces, _ = label_components(share > 0)
        touched = np.isin(pieces, pieces[*self.seeds.T]) & (pieces > 0)
        size, whole = float(share.sum()), float(self.shares[0].sum())
        return {
            "in piece": points.pick(touched).astype(np.float32),
            "piece share": float(share[touched].sum()) / (size + 1),
            "region size": float(np.log1p(size / 100)),
            "core share of whole": float(self.shares[1].sum()) / (whole + 1),
            "enhancing share of whole": float(self.shares[2].sum()) / (whole + 1),
        }

    def _probabilities(self, points: Points) -> Features:
        own, at_stroke = points.pick(self.odds), float(self.at_seeds(self.odds))
        features: Features = {"odds": own, "odds at stroke": at_stroke, "odds short": np.maximum(at_stroke - own, 0)}
        features["odds blur"] = points.pick(blur(self.odds + self.edit.sign * 6, 2)) - self.edit.sign * 6
        # Labels that were edited or imported differ from the model's, and then deserve more trust than it does.
        share, predicted = self.shares[self.edit.depth], self.probabilities[self.edit.depth] > 0.5
        features["agreement"] = float((2 * share[predicted].sum() + 1) / (share.sum() + predicted.sum() + 1))
        features["changed against"] = points.pick(blur(self.wrong * (self.odds > 0), 1.5))
        features["changed towards"] = np.sqrt(points.pick(blur(self.right * self.inside * (self.odds < -0.4), 2.5)))
        for region, probability in zip(ALL_REGIONS, self.probabilities, strict=True):
            odds, painted = log_odds(points.pick(probability)), log_odds(probability[*self.seeds.T]).mean()
            features |= {f"{region} odds": odds, f"{region} odds differ": np.abs(odds - painted)}
        return features

    def _appearance(self, points: Points) -> Features:
        intensities = self._intensities_at(points)
        side = Discriminant.between(*self._sides)
        features: Features = {
            "side": np.arcsinh(side.score(intensities)),
            "side at stroke": float(np.arcsinh(side.score(self.painted.mean))),
        }
        for sequence, value, painted in zip(self.memory.brain.sequences, intensities, self.painted.mean, strict=True):
            features[f"{sequence} intensity"] = self.edit.sign * value
            features[f"{sequence} above stroke"] = self.edit.sign * (value - painted)
            features[f"{sequence} differs"] = np.abs(value - painted)
        return features

    def _resemblance(self, points: Points) -> Features:
        alike = np.exp(-(np.minimum(self._unlike, 5) ** 2)) * self.wrong
        return {
            "like": np.arcsinh(points.pick(self._like)),
            "like blur": np.arcsinh(points.pick(blur(self._like * self.inside, 1.5))),
            "unlike": np.log(points.pick(self._unlike) + 0.3),
            "alike blur": np.sqrt(points.pick(blur(alike, 2))),
            "stands out": float(np.log1p(self._likeness.separation)),
        }

    def _opposition(self, points: Points) -> Features:
        """How much closer each voxel is to strokes that say the opposite, by its path and by its intensities."""
        cells = self.edit.opposing // VOXEL_MM - [part.start for part in self.box]
        cells = cells[((cells >= 0) & (cells < self.inside.shape)).all(axis=1)]
        if not len(cells):
            return dict.fromkeys(("opposed", "opposed by path", "opposed by intensity", "opposed by odds"), 0.0)
        paths = np.log(points.pick(path_costs(self._edges[None], cells)[0]) + 0.2)
        near = 1 / (1 + (np.linalg.norm(cells - self.seeds.mean(axis=0), axis=1) / 8) ** 4)
        opposed = Gaussian.of(self.intensities[:, *cells.T], near.astype(np.float32))
        intensities = self._intensities_at(points)
        # Strokes on both sides of an outline bracket the threshold of the model's odds that the user has in mind.
        limit = np.average(self.odds[*cells.T], weights=near * np.exp(self.odds[*cells.T]))
        return {
            "opposed": 1.0,
            "opposed by odds": sigmoid(2 * (np.float32(limit) - points.pick(self.odds))),
            "opposed by path": np.maximum(points.pick(self.paths["edges"]) - paths + 1, 0),
            "opposed by intensity": np.arcsinh(Discriminant.between(opposed, self.painted).score(intensities)),
        }

    def _all_strokes(self, points: Points) -> Features:
        """
        What all strokes so far say of the model's errors in this case, by kernel regression.

        A painted voxel's residual is its label less the model's probability. Voxels of like intensities, near or far,
        tend to share it: they fall on the same side of the user's own thresholds.
        """
        edit, memory, features = self.edit, self.memory, Features()
        places = np.concatenate([edit.agreeing, edit.opposing])
        inside = (np.arange(len(places)) < len(edit.agreeing)) == edit.adds
        residuals = edit.sign * (inside - memory.probabilities_at(tuple(places.T))[edit.depth])
        some = np.lexsort(places.T)[:: -(-len(places) // _MOST_PAINTED)]
        places, residuals = places[some] // VOXEL_MM, residuals[some].astype(np.float32)
        unlike = squared_distances(memory.intensities[:, *places.T], self._intensities_at(points))
        apart = squared_distances(places.T, np.array(points.coordinates())) * VOXEL_MM**2
        alike = 1 / (1 + unlike * np.float32(8 / len(memory.intensities))) ** 2
        for name, kernel in (("alike", alike), ("alike nearby", alike / (1 + apart * np.float32(1 / 20**2)) ** 2)):
            features[f"residual {name}"] = residuals @ kernel / (kernel.sum(axis=0) + np.float32(0.1 * len(some)))
        return features


def coarse_share(mask: np.ndarray) -> np.ndarray:
    """How much of each 2 mm voxel a 1 mm mask fills."""
    return halve(mask.view(np.uint8)) * np.float32(1 / 8)


def _reach(tissues: np.ndarray, edit: RegionEdit) -> Box:
    """The box of the 2 mm grid beyond which nothing changes: around the tumour, and room for a missed one."""
    shape = tuple(length // VOXEL_MM for length in tissues.shape)
    first, last = edit.seeds.min(axis=0), edit.seeds.max(axis=0)
    stroke = tuple(slice(low // VOXEL_MM, high // VOXEL_MM + 1) for low, high in zip(first, last, strict=True))
    tumour = (Region.WHOLE if edit.adds else edit.region).mask(tissues[::VOXEL_MM, ::VOXEL_MM, ::VOXEL_MM])
    margin = 6
    if edit.adds and not tissues[*edit.seeds.T].any():
        margin = 16 if tumour[boxes.grown(stroke, 3, shape)].any() else 32
    return boxes.union(boxes.grown(stroke, margin, shape), boxes.grown(boxes.around(tumour) or stroke, 5, shape))
