"""The first look, at 2 mm: how each voxel around the tumour relates to a stroke."""

from functools import cached_property

import numpy as np

from ..core import boxes
from ..core.boxes import Box
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, Region
from ..core.separable import blur, halve
from ..methods.features.points import Features, Points
from .discriminant import Discriminant, Group, mahalanobis_distance
from .geodesic import path_costs
from .memory import CaseMemory
from .question import Question, distance_mm, kind, log_odds, nearness
from .strokes import Complaint

VOXEL_MM = 2

_LARGE_STROKE = 100  # voxels; the judges have met none much larger


class Survey:
    """
    The surroundings of a complaint. All arrays cover `box`, and shares and odds count towards what the stroke says.

    Attributes
    ----------
    right, wrong
        The share of each voxel that is on the stroke's side already, and the share that could join it.
    """

    def __init__(self, memory: CaseMemory, tissues: np.ndarray, complaint: Complaint) -> None:
        self.memory, self.tissues, self.complaint = memory, tissues, complaint
        self.box = _reach(tissues, complaint)
        self.seeds = complaint.seeds // VOXEL_MM - [part.start for part in self.box]
        fine_box = boxes.scaled(self.box, VOXEL_MM)
        self.shares = np.array([coarse_share(region.mask(tissues[fine_box])) for region in ALL_REGIONS])
        self.inside = coarse_share(memory.brain.mask[fine_box])
        self.looks = np.ascontiguousarray(memory.looks[:, *self.box])
        self.belief = memory.probabilities(self.box, VOXEL_MM)
        share = self.shares[complaint.depth]
        self.right = share if complaint.adds else 1 - share
        self.wrong = np.maximum(self.inside - share, 0) if complaint.adds else share
        self.odds = complaint.sign * log_odds(self.belief[complaint.depth])

    def at_seeds(self, values: np.ndarray) -> np.ndarray:
        return values[..., *self.seeds.T].mean(axis=-1)

    @cached_property
    def painted(self) -> Group:
        return Group.of(self.looks[:, *self.seeds.T])

    def question(self) -> Question | None:
        open_ = self.wrong > 0
        if self.complaint.adds:
            beside = blur(self.right * self.inside, 2.5) > 0.04
            open_ &= beside | (self.odds > -4) | (self.paths["unlike"] < 1.4) | (self.paths["edges"] < 0.5)
        points = Points.of(open_, self.box)
        if not len(points):
            return None
        features = kind(self.complaint) | {f"path {name}": points.pick(costs) for name, costs in self.paths.items()}
        features |= self._places(points) | self._labels(points) | self._pieces(points) | self._beliefs(points)
        features |= self._appearance(points) | self._resemblance(points) | self._opposition(points)
        return Question(self.complaint, self.tissues, VOXEL_MM, points, features)

    @cached_property
    def _likeness(self) -> Discriminant:
        return Discriminant.between(self.painted, self._sides[1])

    @cached_property
    def _like(self) -> np.ndarray:
        """0 for what looks like the stroke, and less for what looks like the rest of the wrong side."""
        return self._likeness.score(self.looks) - np.float32(self._likeness.separation / 2)

    @cached_property
    def _unlike(self) -> np.ndarray:
        return mahalanobis_distance(
            self.looks, self.painted.mean, (self.painted.covariance + self._sides[1].covariance) / 2
        )

    @cached_property
    def _sides(self) -> tuple[Group, Group]:
        """How the brain near the stroke looks on its side, and on the other."""
        sparse = np.zeros(self.inside.shape, bool)
        sparse[::2, ::2, ::2] = True
        points = Points.of(sparse & (self.inside > 0), self.box)
        looks = np.array([points.pick(look) for look in self.looks])
        near = 1 / (1 + (distance_mm(points, VOXEL_MM, self.complaint.seeds) / 20) ** 4)
        right = Group.of(looks, near * points.pick(self.right) * points.pick(self.inside))
        return right, Group.of(looks, near * points.pick(self.wrong))

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.sqrt(sum(slope * slope for look in self.looks for slope in np.gradient(look)) / len(self.looks))

    @cached_property
    def paths(self) -> dict[str, np.ndarray]:
        """The logarithmic costs of getting from the stroke to each voxel, by what the way has to cross."""
        costs = {
            "edges": self._edges,
            "unlike": np.maximum(self._unlike - 0.8, 0) + 0.02,
            "less like": np.maximum(-self._like - 0.3, 0) + 0.5 * self.right + 0.02,
            "less likely": np.maximum(self.at_seeds(self.odds) - self.odds, 0) * 0.5 + 0.2 * self.right + 0.02,
        }
        totals = path_costs(np.array(list(costs.values())) + (self.inside == 0), self.seeds)
        return dict(zip(costs, np.log(totals + 0.2), strict=True))

    def _places(self, points: Points) -> Features:
        complaint = self.complaint
        return {
            "distance": np.log(distance_mm(points, VOXEL_MM, complaint.seeds) + 2),
            "near allies": nearness(points, VOXEL_MM, complaint.allies),
            "near opponents": nearness(points, VOXEL_MM, complaint.opponents),
            "inside": points.pick(blur(self.inside, 1.5)),
            "stroke share": complaint.share,
            "stroke size": float(np.log(min(len(complaint.seeds), _LARGE_STROKE))),
        }

    def _labels(self, points: Points) -> Features:
        features: Features = {"wrong": points.pick(self.wrong)}
        for sigma in (1, 2.5, 6):
            share = blur(self.shares[self.complaint.depth], sigma)
            right = np.sqrt(share if self.complaint.adds else np.maximum(1 - share, 0))
            features |= {f"right {sigma}": points.pick(right), f"right {sigma} at stroke": float(self.at_seeds(right))}
        for region, share in zip(ALL_REGIONS, self.shares, strict=True):
            features[f"{region} share"] = points.pick(share)
            features[f"{region} share differs"] = np.abs(points.pick(share) - self.at_seeds(share))
        return features

    def _pieces(self, points: Points) -> Features:
        """How the stroke lies to the region's separate pieces, and how large the region is within the tumour."""
        share = self.shares[self.complaint.depth]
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

    def _beliefs(self, points: Points) -> Features:
        own, at_stroke = points.pick(self.odds), float(self.at_seeds(self.odds))
        features: Features = {"odds": own, "odds at stroke": at_stroke, "odds short": np.maximum(at_stroke - own, 0)}
        features["odds blur"] = points.pick(blur(self.odds + self.complaint.sign * 6, 2)) - self.complaint.sign * 6
        # Labels that were edited or imported differ from the belief, and then deserve more trust than it does.
        share, believed = self.shares[self.complaint.depth], self.belief[self.complaint.depth] > 0.5
        features["agreement"] = float((2 * share[believed].sum() + 1) / (share.sum() + believed.sum() + 1))
        features["dissent"] = points.pick(blur(self.wrong * (self.odds > 0), 1.5))
        for region, probability in zip(ALL_REGIONS, self.belief, strict=True):
            odds, painted = log_odds(points.pick(probability)), log_odds(probability[*self.seeds.T]).mean()
            features |= {f"{region} odds": odds, f"{region} odds differ": np.abs(odds - painted)}
        return features

    def _appearance(self, points: Points) -> Features:
        looks = np.array([points.pick(look) for look in self.looks])
        side = Discriminant.between(*self._sides)
        features: Features = {
            "side": np.arcsinh(side.score(looks)),
            "side at stroke": float(np.arcsinh(side.score(self.painted.mean))),
        }
        for sequence, look, painted in zip(self.memory.brain.sequences, looks, self.painted.mean, strict=True):
            features[f"{sequence} look"] = self.complaint.sign * look
            features[f"{sequence} above stroke"] = self.complaint.sign * (look - painted)
            features[f"{sequence} differs"] = np.abs(look - painted)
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
        """How much closer each voxel is to strokes that say the opposite, by its way there and by its looks."""
        cells = self.complaint.opponents // VOXEL_MM - [part.start for part in self.box]
        cells = cells[((cells >= 0) & (cells < self.inside.shape)).all(axis=1)]
        if not len(cells):
            return {}
        paths = np.log(points.pick(path_costs(self._edges[None], cells)[0]) + 0.2)
        near = 1 / (1 + (np.linalg.norm(cells - self.seeds.mean(axis=0), axis=1) / 8) ** 4)
        opposed = Group.of(self.looks[:, *cells.T], near.astype(np.float32))
        looks = np.array([points.pick(look) for look in self.looks])
        return {
            "opposed": 1.0,
            "opposed by path": np.maximum(points.pick(self.paths["edges"]) - paths + 1, 0),
            "opposed by looks": np.arcsinh(Discriminant.between(opposed, self.painted).score(looks)),
        }


def coarse_share(mask: np.ndarray) -> np.ndarray:
    """How much of each 2 mm voxel a 1 mm mask fills."""
    return halve(mask.view(np.uint8)) * np.float32(1 / 8)


def _reach(tissues: np.ndarray, complaint: Complaint) -> Box:
    """The box of the 2 mm grid beyond which nothing changes: around the tumour, and room for a missed one."""
    shape = tuple(length // VOXEL_MM for length in tissues.shape)
    first, last = complaint.seeds.min(axis=0), complaint.seeds.max(axis=0)
    stroke = tuple(slice(low // VOXEL_MM, high // VOXEL_MM + 1) for low, high in zip(first, last, strict=True))
    tumour = (Region.WHOLE if complaint.adds else complaint.region).mask(tissues[::VOXEL_MM, ::VOXEL_MM, ::VOXEL_MM])
    margin = 6
    if complaint.adds and not tissues[*complaint.seeds.T].any():
        margin = 16 if tumour[boxes.grown(stroke, 3, shape)].any() else 32
    return boxes.union(boxes.grown(stroke, margin, shape), boxes.grown(boxes.around(tumour) or stroke, 5, shape))
