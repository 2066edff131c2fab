"""The classifier that is fitted to the case: how two groups of its voxels differ in the scans."""

from dataclasses import dataclass

import numpy as np

_NOISE = 0.1  # the least spread that a group is credited with, since a dab holds few voxels


@dataclass(frozen=True, eq=False)
class Group:
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, looks: np.ndarray, weights: np.ndarray | None = None) -> "Group":
        """`looks` is (sequences, count)."""
        weights = np.ones(looks.shape[1], np.float32) if weights is None else weights + np.float32(1e-6)
        weights = weights / weights.sum()
        mean = looks @ weights
        offsets = looks - mean[:, None]
        return cls(mean, (offsets * weights) @ offsets.T + _NOISE**2 * np.eye(len(mean), dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Fisher's. The two groups' means lie `separation` standard deviations apart."""

    direction: np.ndarray
    middle: float
    separation: float

    @classmethod
    def between(cls, first: Group, second: Group) -> "Discriminant":
        difference = first.mean - second.mean
        slopes = np.linalg.solve((first.covariance + second.covariance) / 2, difference)
        separation = float(np.sqrt(max(slopes @ difference, 0))) + 1e-3
        direction = slopes / separation
        return cls(direction, float(direction @ (first.mean + second.mean)) / 2, separation)

    def score(self, looks: np.ndarray) -> np.ndarray:
        """Standard deviations from the middle towards the first group. The sequences are the first axis."""
        return np.tensordot(self.direction, looks, 1) - np.float32(self.middle)


def mahalanobis_distance(looks: np.ndarray, centre: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Mahalanobis distance for each sequence, so that it does not grow with their number."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    offsets = whitening @ (looks.reshape(len(looks), -1) - centre[:, None])
    return np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(looks)).reshape(looks.shape[1:])
