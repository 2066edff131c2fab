"""How the scans look at and around a voxel, at several scales, and at its mirror image in the other hemisphere."""

import numpy as np

from ...core.brain import Brain
from ...core.separable import blur, halve
from ...core.sequences import MriSequence
from ...core.threads import in_threads
from ...preprocess.normalisation import quantiles
from .points import Features, Points


def channels(brain: Brain) -> dict[str, np.ndarray]:
    """The scans, and the uptake of contrast where both T1 scans are there."""
    images = {str(sequence): brain.images[sequence] for sequence in brain.sequences}
    if MriSequence.T1 in images and MriSequence.T1C in images:
        images["uptake"] = images[MriSequence.T1C] - images[MriSequence.T1]
    return images


def appearance(brain: Brain, points: Points, sigmas: tuple[float, ...]) -> Features:
    """`sigmas` are in voxels, smallest first. Intensities are compressed by arcsinh, which tames the extremes."""
    box, pick = points.box, points.pick
    width = brain.shape[2]
    mirrored_box = (*box[:2], slice(width - box[2].stop, width - box[2].start))
    inside = {sigma: pick(blur(brain.mask, sigma, box)) for sigma in sigmas}
    mirrored = {sigma: pick(blur(brain.mask, sigma, mirrored_box)[..., ::-1]) + 0.05 for sigma in sigmas[:-1]}

    def of_channel(channel: tuple[str, np.ndarray]) -> Features:
        name, image = channel
        means = {sigma: pick(blur(image, sigma, box)) / inside[sigma] for sigma in sigmas}
        features: Features = {f"{name} given": 1.0, name: np.arcsinh(pick(image[box]))}
        features |= {f"{name} blur {sigma}": np.arcsinh(mean) for sigma, mean in means.items()}
        finest = sigmas[0]
        squares = pick(blur(image * image, finest, box)) / inside[finest]
        features[f"{name} roughness"] = np.log(np.maximum(squares - means[finest] ** 2, 0) + 0.03)
        for sigma, share in mirrored.items():
            opposite = pick(blur(image, sigma, mirrored_box)[..., ::-1]) / share
            features[f"{name} asymmetry {sigma}"] = np.arcsinh(means[sigma] - opposite)
        return features

    features: Features = {f"inside {sigma}": share for sigma, share in inside.items()}
    features["inside opposite"] = mirrored[sigmas[0]]
    features["from midline"] = np.log(np.abs(points.coordinates()[2] - (width - 1) / 2).astype(np.float32) + 1)
    for part in in_threads(of_channel, channels(brain).items()):
        features |= part
    return features


def extremes(finer: Brain, points: Points) -> Features:
    """The darkest and brightest of the eight finer voxels that make up each point."""
    features: Features = {}
    for name, image in channels(finer).items():
        features[f"{name} darkest"] = np.arcsinh(points.pick(halve(image, np.minimum)[points.box]))
        features[f"{name} brightest"] = np.arcsinh(points.pick(halve(image, np.maximum)[points.box]))
    return features


def standing_out(brain: Brain, points: Points) -> Features:
    """Brightness and asymmetry against this brain's highest, so that a faint tumour is still the likeliest place."""
    features: Features = {}
    inside = blur(brain.mask, 1.5)
    deep = points.pick(inside) > 0.8 * inside.max()
    for name, image in channels(brain).items():
        smooth = blur(image, 1.5)
        detail = smooth - blur(image, 8) / (blur(brain.mask, 8) + 1e-3) * inside
        for kind, values in (("level", smooth), ("detail", detail), ("difference", smooth - smooth[..., ::-1])):
            at_points = points.pick(values)
            low, middle, high = quantiles(at_points[deep], (0.005, 0.5, 0.995))
            at_points -= middle
            features[f"{name} relative {kind}"] = at_points / (
                np.where(at_points > 0, high - middle, middle - low) + 0.3
            )
    return features
