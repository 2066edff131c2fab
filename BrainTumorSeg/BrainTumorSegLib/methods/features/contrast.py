"""Intensities measured against this case's own tumour and healthy tissue, as an earlier stage outlined them."""

from collections.abc import Mapping

import numpy as np

from ...core.separable import blur
from .points import Features, Points

_TISSUES = ("healthy", "edema", "necrosis", "enhancing")
_MOST_SAMPLES = 10_000


def _tissue_shares(prior: np.ndarray) -> np.ndarray:
    whole, core, enhancing = prior
    return np.maximum([1 - whole, whole - core, core - enhancing, enhancing], 0)


def own_appearance(images: Mapping[str, np.ndarray], prior: np.ndarray, points: Points) -> Features:
    """Likelihoods under a distribution fitted to each tissue of this case. All arrays cover the points' box."""
    learn_at = points.indices[:: len(points) // _MOST_SAMPLES + 1]
    seen = np.array([image.take(learn_at) for image in images.values()], np.float64)
    values = np.array([points.pick(image) for image in images.values()])
    weights = _tissue_shares(prior.reshape(3, -1)[:, learn_at]).astype(np.float64) ** 2 + 1e-4
    features: Features = {}
    likelihoods, means = [], {}
    for tissue, weight in zip(_TISSUES, weights, strict=True):
        mean = (seen * weight).sum(axis=1) / weight.sum()
        offsets = seen - mean[:, None]
        covariance = np.einsum("an,bn->ab", offsets * weight, offsets) / weight.sum() + 0.1 * np.eye(len(mean))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        whitened = whiten.astype(np.float32) @ (values - mean[:, None].astype(np.float32))
        distance = np.einsum("an,an->n", whitened, whitened)
        likelihoods.append(np.float32(np.log(whiten.diagonal()).sum()) - 4 * np.log1p(distance / 5))  # heavy tails
        means[tissue] = mean
    for tissue, likelihood in zip(_TISSUES, likelihoods, strict=True):
        features[f"looks {tissue}"] = likelihood - np.max(likelihoods, axis=0)
    for row, name in enumerate(images):
        healthy = means["healthy"][row]
        for tissue in ("edema", "enhancing"):
            gap = means[tissue][row] - healthy
            towards = (values[row] - np.float32(healthy)) * np.float32(gap / (gap**2 + 0.5))
            features[f"{name} towards {tissue}"] = towards.clip(-2, 3)
    return features


def local_contrast(
    name: str, images: Mapping[str, np.ndarray], region: np.ndarray, points: Points, *, mask: np.ndarray, sigma: float
) -> Features:
    """
    Compare each intensity with the nearby means inside and outside a region. All arrays cover the points' box.

    Parameters
    ----------
    name, region
        What the features call the region, and each voxel's probability of lying in it.
    images
        The intensities, by the name of their channel.
    points
        The voxels to describe.
    mask
        The brain. Nothing beyond it enters the mean outside the region.
    sigma
        The width of the Gaussian that weighs the neighbours, in voxels.
    """
    inside = region * region
    outside = (1 - region) ** 2 * mask
    inside_weight = points.pick(blur(inside, sigma)) + 1e-3
    outside_weight = points.pick(blur(outside, sigma)) + 1e-3
    features: Features = {}
    for channel, image in images.items():
        inner = points.pick(blur(image * inside, sigma)) / inside_weight
        outer = points.pick(blur(image * outside, sigma)) / outside_weight
        features[f"{channel} near {name}"] = np.arcsinh(inner)
        features[f"{channel} beside {name}"] = np.arcsinh(outer)
        features[f"{channel} across {name} edge"] = across_edge(points.pick(image), inner, outer)
    return features


def across_edge(values: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """From about -1/2 for a value like the outer mean to 1/2 like the inner; near 0 where the two are alike."""
    gap = inner - outer
    return ((values - (inner + outer) / 2) * gap / (gap * gap + 0.3)).clip(-2, 2)
