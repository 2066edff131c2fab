"""What the corrector is asked, and the features that both of its looks use."""

from dataclasses import dataclass

import numpy as np

from ..core.logistic import logit
from ..methods.features.points import Features, Points
from .strokes import Complaint

_MOST_SOURCES = 24
_FAR_MM = 60.0
_SUREST = 0.002  # models differ in how close to 0 and 1 they go


@dataclass(frozen=True, eq=False)
class Question:
    """Which of these voxels share the mistake of a complaint? They lie, at least in part, on its wrong side."""

    complaint: Complaint
    tissues: np.ndarray
    voxel_mm: int
    points: Points
    features: Features


def kind(complaint: Complaint) -> Features:
    action = f"{'add to' if complaint.adds else 'take from'} {complaint.region}"
    return {action: 1.0, f"painted {complaint.tissue.name.lower()}": 1.0, "sign": float(complaint.sign)}


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.clip(_SUREST, 1 - _SUREST))


def distance_mm(points: Points, voxel_mm: int, places: np.ndarray) -> np.ndarray:
    """From each point to the nearest of a selection of the places."""
    if not len(places):
        return np.full(len(points), _FAR_MM, np.float32)
    at = np.array(points.coordinates(), np.float32) * voxel_mm + (voxel_mm - 1) / 2
    sources = places[np.lexsort(places.T)][:: -(-len(places) // _MOST_SOURCES)].astype(np.float32)
    squares = (-2 * sources) @ at
    squares += (sources**2).sum(axis=1)[:, None]
    return np.sqrt(np.maximum(squares.min(axis=0) + (at**2).sum(axis=0), 0))


def nearness(points: Points, voxel_mm: int, places: np.ndarray) -> np.ndarray:
    """1 at the places, falling to 0 far from them."""
    return np.maximum(1 - np.log1p(distance_mm(points, voxel_mm, places) / 4) / np.float32(np.log1p(_FAR_MM / 4)), 0)
