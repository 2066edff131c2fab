"""How far a voxel is from a stroke: in space, along the cheapest path, and in its intensities."""

from dataclasses import dataclass

import numpy as np

from ..methods.features.points import Points

_MOST_SOURCES = 24
_FAR_MM = 60.0
_SWEEPS = 2  # enough for paths that turn five times at the least
_NOISE = 0.1  # the least standard deviation of a Gaussian, since a stroke holds few voxels


def squared_distances(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    """(few, many), between the columns of two arrays."""
    few, many = few.astype(np.float32), many.astype(np.float32, copy=False)
    squares = (-2 * few.T) @ many
    squares += (few**2).sum(axis=0)[:, None]
    squares += (many**2).sum(axis=0)
    return squares


def distance_mm(points: Points, voxel_mm: int, places: np.ndarray) -> np.ndarray:
    """From each point to the nearest of some of the `places`, which are (count, 3) indices on the 1 mm grid."""
    if not len(places):
        return np.full(len(points), _FAR_MM, np.float32)
    at = np.array(points.coordinates(), np.float32) * voxel_mm + (voxel_mm - 1) / 2
    sources = places[np.lexsort(places.T)][:: -(-len(places) // _MOST_SOURCES)]
    return np.sqrt(np.maximum(squared_distances(sources.T, at).min(axis=0), 0))


def nearness(points: Points, voxel_mm: int, places: np.ndarray) -> np.ndarray:
    """1 at the places, falling to 0 far from them."""
    return np.maximum(1 - np.log1p(distance_mm(points, voxel_mm, places) / 4) / np.float32(np.log1p(_FAR_MM / 4)), 0)


def path_costs(costs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Geodesic distances: for each (k, j, i) map of `costs`, the least sum along a path from any of the seeds."""

    def next_axis_first(maps: np.ndarray) -> np.ndarray:  # a sweep is quick only across planes that are contiguous
        return np.ascontiguousarray(maps.transpose(2, 1, 3, 0))

    turned = [np.ascontiguousarray(costs.transpose(1, 0, 2, 3))]
    for _ in range(2):
        turned.append(next_axis_first(turned[-1]))
    totals = np.full_like(turned[0], np.inf)
    totals[seeds[:, 0], :, seeds[:, 1], seeds[:, 2]] = 0
    for steps in turned * _SWEEPS:
        for planes, prices in ((totals, steps), (totals[::-1], steps[::-1])):
            for before, plane, price in zip(planes[:-1], planes[1:], prices[1:], strict=True):
                np.minimum(plane, before + price, out=plane)
        totals = next_axis_first(totals)
    return totals.transpose(1, 0, 2, 3)


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, intensities: np.ndarray, weights: np.ndarray | None = None) -> "Gaussian":
        """Fitted to `intensities` of shape (sequences, count)."""
        weights = np.ones(intensities.shape[1], np.float32) if weights is None else weights + np.float32(1e-6)
        weights = weights / weights.sum()
        mean = intensities @ weights
        offsets = intensities - mean[:, None]
        return cls(mean, (offsets * weights) @ offsets.T + _NOISE**2 * np.eye(len(mean), dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Fisher's linear discriminant. The two Gaussians' means lie `separation` standard deviations apart."""

    direction: np.ndarray
    middle: float
    separation: float

    @classmethod
    def between(cls, first: Gaussian, second: Gaussian) -> "Discriminant":
        difference = first.mean - second.mean
        slopes = np.linalg.solve((first.covariance + second.covariance) / 2, difference)
        separation = float(np.sqrt(max(slopes @ difference, 0))) + 1e-3
        direction = slopes / separation
        return cls(direction, float(direction @ (first.mean + second.mean)) / 2, separation)

    def score(self, intensities: np.ndarray) -> np.ndarray:
        """Standard deviations from the middle towards the first mean. The sequences are the first axis."""
        return np.tensordot(self.direction, intensities, 1) - np.float32(self.middle)


def mahalanobis_distance(intensities: np.ndarray, centre: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Divided by the root of the number of sequences, the first axis, so that it does not grow with them."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    offsets = whitening @ (intensities.reshape(len(intensities), -1) - centre[:, None])
    return np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(intensities)).reshape(intensities.shape[1:])
