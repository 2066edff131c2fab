import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import multivariate_t

from BrainTumorSegLib.methods.cascade.stage_configs import edge_features
from BrainTumorSegLib.methods.features.appearance import channels
from BrainTumorSegLib.methods.features.context import context_features
from BrainTumorSegLib.methods.features.contrast import across_edge, local_contrast, own_appearance
from BrainTumorSegLib.methods.features.points import Points
from support.random_boxes import assert_same_features, gaussian, random_brain, random_points, random_prior
from support.tiny_cases import tiny_truth

SHAPE = (12, 16, 18)
TISSUES = ("healthy", "edema", "necrosis", "enhancing")


def test_each_tissues_look_is_a_weighted_student_distribution():
    rng = np.random.default_rng(0)
    brain, prior = random_brain(SHAPE, rng), random_prior(SHAPE, rng)
    images = {name: brain.images[name] + 3 * prior[row] for row, name in enumerate(("t1", "t2", "flair"))}
    voxels = np.stack(list(images.values()), axis=-1)
    seen, shares = voxels[brain.mask], -np.diff(prior[:, brain.mask], axis=0, prepend=1, append=0)
    means, densities = {}, {}
    for tissue, weights in zip(TISSUES, shares**2 + 1e-4, strict=True):
        means[tissue] = np.average(seen, axis=0, weights=weights)
        spread = np.cov(seen.T, aweights=weights, bias=True) + 0.1 * np.eye(3)
        densities[tissue] = multivariate_t(means[tissue], spread, df=5).logpdf(voxels)
    plain = {f"looks {tissue}": own - np.max(list(densities.values()), axis=0) for tissue, own in densities.items()}
    for tissue in ("edema", "enhancing"):
        gap = means[tissue] - means["healthy"]
        towards = ((voxels - means["healthy"]) * gap / (gap**2 + 0.5)).clip(-2, 3)
        plain |= {f"{name} towards {tissue}": towards[..., row] for row, name in enumerate(images)}
    assert_same_features(own_appearance(images, prior, Points.of(brain.mask)), plain, brain.mask)


def test_a_shifted_outline_is_enough_to_relearn_a_tumours_look():
    example = tiny_truth(0)
    brain, shares = example.brain, -np.diff(example.truth, axis=0, prepend=1, append=0)
    features = own_appearance(brain.images, np.roll(example.truth, 1, axis=1), Points.of(brain.mask))
    likeliest = np.argmax([features[f"looks {tissue}"] for tissue in TISSUES], axis=0)
    for number, members in enumerate(shares[:, brain.mask] > 0):
        assert np.mean(likeliest[members] == number) > 0.95, TISSUES[number]


def test_an_edge_is_crossed_from_minus_to_plus_a_half_whichever_side_is_brighter():
    values = np.array([0, 5, 10, 1000.0])
    assert across_edge(values, 10, 0) == pytest.approx([-0.5, 0, 0.5, 2], abs=0.01)
    assert across_edge(values, 0, 10) == pytest.approx([0.5, 0, -0.5, -2], abs=0.01)
    assert not across_edge(values, 3, 3).any()


def test_local_contrast_equals_the_plain_one():
    rng = np.random.default_rng(0)
    brain = random_brain(SHAPE, rng)
    region, image = random_prior(SHAPE, rng)[0], brain.images["t2"]
    inner, outer = (
        gaussian(image * weight, 2) / (gaussian(weight, 2) + 1e-3)
        for weight in (region**2, np.where(brain.mask, (1 - region) ** 2, 0))
    )
    plain = {"t2 near x": np.arcsinh(inner), "t2 beside x": np.arcsinh(outer)}
    plain["t2 across x edge"] = across_edge(image, inner, outer)
    fast = local_contrast("x", {"t2": image}, region, Points.of(brain.mask), mask=brain.mask, sigma=2)
    assert_same_features(fast, plain, brain.mask)


@pytest.mark.parametrize("seed", range(5))
def test_the_edge_features_equal_the_plain_ones_in_any_box(seed):
    rng = np.random.default_rng(seed)
    brain, prior, (points, chosen) = random_brain(SHAPE, rng), random_prior(SHAPE, rng), random_points(SHAPE, rng)
    parents, coarse = rng.integers(30, size=SHAPE), {}
    plain = {"inside": gaussian(brain.mask, 1)}
    for region, probability in zip(("whole", "core", "enhancing"), prior, strict=True):
        plain |= {region: probability, f"{region} logit": logit(probability.clip(4e-5))}
    for name, image in channels(brain).items():
        plain |= {f"{name} given": 1, f"{name} detail": np.arcsinh(image - gaussian(image, 1))}
        for region in ("whole", "core"):
            inner, outer = rng.normal(0, 2, (2, 30))
            coarse |= {f"{name} near {region}": np.arcsinh(inner), f"{name} beside {region}": np.arcsinh(outer)}
            plain[f"{name} across {region} edge"] = across_edge(image, inner[parents], outer[parents])
    fast = edge_features(brain, prior[:, *points.box], points, coarse=coarse, parents=parents[chosen])
    assert_same_features(fast, plain, chosen)


@pytest.mark.parametrize("certainty", [0, 1])
@pytest.mark.parametrize("sequences", [["flair"], ["t1", "t1c", "t2", "flair"]], ids=len)
def test_the_context_of_nothing_or_of_nothing_but_tumour_is_finite(certainty, sequences):
    brain = random_brain(SHAPE, np.random.default_rng(0)).only(sequences).at(2)
    features = context_features(brain, np.full((3, *brain.shape), certainty, np.float32), Points.of(brain.mask))
    assert features["whole"] == pytest.approx(certainty)
    assert [name for name, values in features.items() if not np.isfinite(values).all()] == []
