"""Features from an earlier stage's `prior`: the (3, *box) probabilities of whole, core and enhancing around a voxel."""

from itertools import chain, product

import numpy as np

from ...core.brain import Brain
from ...core.components import label_components
from ...core.labels import ALL_REGIONS
from ...core.logistic import logit
from ...core.separable import blur
from ...core.threads import in_threads
from .appearance import channels
from .contrast import local_contrast, own_appearance
from .points import Features, Points

_DIRECTIONS = [step for step in product((-1, 0, 1), repeat=3) if sum(map(abs, step)) in (1, 3)]


def context_features(brain: Brain, prior: np.ndarray, points: Points) -> Features:
    """All the families below. `prior` covers the points' box, on the brain's grid of 2 or 4 mm."""
    images = {name: np.ascontiguousarray(image[points.box]) for name, image in channels(brain).items()}
    scans = {str(sequence): images[sequence] for sequence in brain.sequences}
    mask = brain.mask[points.box]
    doublings = {4: 3, 2: 4}[brain.voxel_mm]
    families = (
        lambda: local_contrast("whole", images, prior[0], points, mask=mask, sigma=2.5),
        lambda: local_contrast("core", images, prior[1], points, mask=mask, sigma=2.5),
        lambda: own_appearance(scans, prior, points),
        lambda: surroundings(prior, points, (1, 2, 4)),
        lambda: enclosure("enhancing", prior[2], points, doublings),
        lambda: enclosure("whole", prior[0], points, doublings),
        lambda: lesion(prior, points, brain.voxel_mm),
    )
    return dict(chain.from_iterable(in_threads(lambda family: family().items(), families)))


def surroundings(prior: np.ndarray, points: Points, sigmas: tuple[float, ...]) -> Features:
    """Each region's probability at the voxel and around it. `prior` covers the points' box."""
    features: Features = {}
    for region, probability in zip(ALL_REGIONS, prior, strict=True):
        own = points.pick(probability)
        features |= {f"{region}": own, f"{region} logit": logit(own)}
        nearby = [np.sqrt(points.pick(blur(probability, sigma))) for sigma in sigmas]
        features |= {f"{region} blur {sigma}": values for sigma, values in zip(sigmas, nearby, strict=True)}
        features[f"{region} against peak"] = nearby[0] / (nearby[0].max() + 0.05)
    return features


def enclosure(name: str, probability: np.ndarray, points: Points, doublings: int) -> Features:
    """How strongly 14 rays of 2 ** `doublings` voxels meet a region: necrosis is what enhancing tissue surrounds."""
    met = np.empty((len(_DIRECTIONS), len(points)), np.uint8)
    levels = (probability * 255).astype(np.uint8)
    for ray, direction in enumerate(_DIRECTIONS):
        seen = levels.copy()
        for reach in 2 ** np.arange(doublings):
            here = tuple(slice(reach, None) if step > 0 else slice(-reach if step else None) for step in direction)
            there = tuple(slice(reach, None) if step < 0 else slice(-reach if step else None) for step in direction)
            np.maximum(seen[here], seen[there], out=seen[here])
        met[ray] = points.pick(seen)
    both_ends = np.minimum(met, met[::-1])
    scale = np.float32(1 / 255)
    return {
        f"{name} rays mean": met.mean(axis=0, dtype=np.float32) * scale,
        f"{name} rays least": met.min(axis=0) * scale,
        f"{name} rays between": both_ends.mean(axis=0, dtype=np.float32) * scale,
        f"{name} rays most between": both_ends.max(axis=0) * scale,
    }


def lesion(prior: np.ndarray, points: Points, voxel_mm: int) -> Features:
    """
    How the lesion that a voxel belongs to compares with the largest, and how much of the tumour enhances.

    Sizes and mean intensities are left out: a perceptron uses them to recognise its training cases.
    """
    labels, count = label_components(prior[0] > 0.25)
    inside = np.flatnonzero(labels)
    whole, _, enhancing = (probability.take(inside) * (voxel_mm**3 / 1000) for probability in prior)
    sizes_ml = np.bincount(labels.take(inside), whole, count + 1).astype(np.float32)
    share = (sizes_ml / (sizes_ml.max() + 1))[labels]
    return {
        "lesion share": points.pick(share),
        "near main lesion": np.sqrt(points.pick(blur(prior[0] * (share > 0.3), 8 / voxel_mm))),
        "enhancing share": float(np.sqrt(enhancing.sum() / (whole.sum() + 1))),
    }


def opposite(whole: np.ndarray, points: Points) -> Features:
    """The probability of tumour at the mirror image: normal structures that look like tumour come in pairs."""
    mirrored = whole[..., ::-1]
    return {"whole opposite": points.pick(blur(mirrored, 1.5, points.box))}
