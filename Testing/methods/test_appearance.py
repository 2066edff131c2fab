import numpy as np
import pytest
from skimage.measure import block_reduce

from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.methods.features.appearance import appearance, channels, extremes, standing_out
from BrainTumorSegLib.methods.features.points import Points
from support.random_boxes import assert_same_features, gaussian, random_brain, random_points

SHAPE = (14, 18, 22)
SIGMAS = (1, 2, 4)


def plain_appearance(brain):
    inside = {sigma: gaussian(brain.mask, sigma) for sigma in SIGMAS}
    features = {f"inside {sigma}": share for sigma, share in inside.items()}
    features["inside opposite"] = np.flip(inside[1], 2) + 0.05
    features["from midline"] = np.log1p(np.abs(np.indices(SHAPE)[2] - 10.5))
    for name, image in channels(brain).items():
        with np.errstate(invalid="ignore"):
            means = {sigma: gaussian(image, sigma) / inside[sigma] for sigma in SIGMAS}
            variance = gaussian(image**2, 1) / inside[1] - means[1] ** 2
        features |= {f"{name} given": 1, name: np.arcsinh(image), f"{name} roughness": np.log(variance + 0.03)}
        features |= {f"{name} blur {sigma}": np.arcsinh(mean) for sigma, mean in means.items()}
        for sigma in SIGMAS[:2]:
            opposite = np.flip(gaussian(image, sigma) / (inside[sigma] + 0.05), 2)
            features[f"{name} asymmetry {sigma}"] = np.arcsinh(means[sigma] - opposite)
    return features


def test_uptake_needs_both_t1_scans():
    brain = random_brain(SHAPE, np.random.default_rng(0))
    assert np.array_equal(channels(brain)["uptake"], brain.images["t1c"] - brain.images["t1"])
    assert list(channels(brain.only(["flair", "t1c"]))) == ["t1c", "flair"]


@pytest.mark.parametrize("seed", range(6))
def test_appearance_equals_the_plain_one_in_any_box(seed):
    rng = np.random.default_rng(seed)
    brain = random_brain(SHAPE, rng).only(["t1", "t1c", "t2", "flair"][seed % 4 :])
    points, chosen = random_points(SHAPE, rng)
    points, chosen = points[brain.mask[chosen]], chosen & brain.mask
    assert_same_features(appearance(brain, points, SIGMAS), plain_appearance(brain), chosen)


def test_an_even_brain_looks_the_same_at_its_surface_as_within():
    mask = random_brain(SHAPE, np.random.default_rng(0)).mask
    features = appearance(Brain({"t2": mask * np.float32(3)}, mask), Points.of(mask), SIGMAS)
    for sigma in SIGMAS:
        np.testing.assert_allclose(features[f"t2 blur {sigma}"], np.arcsinh(3), 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_extremes_are_those_of_each_block(seed):
    rng = np.random.default_rng(seed)
    brain = random_brain(SHAPE, rng)
    points, chosen = random_points(brain.at(2).shape, rng)
    plain = {
        f"{name} {kind}": np.arcsinh(block_reduce(image, 2, extreme))
        for name, image in channels(brain).items()
        for kind, extreme in (("darkest", np.min), ("brightest", np.max))
    }
    assert_same_features(extremes(brain, points), plain, chosen)


def test_standing_out_is_scaled_by_the_deep_brains_own_tails():
    brain = random_brain(SHAPE, np.random.default_rng(0))
    inside, plain = gaussian(brain.mask, 1.5), {}
    deep = brain.mask & (inside > 0.8 * inside.max())
    for name, image in channels(brain).items():
        level = gaussian(image, 1.5)
        detail = level - inside * gaussian(image, 8) / (gaussian(brain.mask, 8) + 1e-3)
        for kind, values in {"level": level, "detail": detail, "difference": level - np.flip(level, 2)}.items():
            low, middle, high = np.quantile(values[deep], (0.005, 0.5, 0.995), method="nearest")
            above, below = (values - middle).clip(min=0), (middle - values).clip(min=0)
            plain[f"{name} relative {kind}"] = above / (high - middle + 0.3) - below / (middle - low + 0.3)
    assert_same_features(standing_out(brain, Points.of(brain.mask)), plain, brain.mask)
