import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.voxel_forest import features
from support.random_boxes import random_points

SHAPE = (14, 52, 47)
EVERYTHING = features.NAMES + features.INTENSITIES
WHOLE_GRID = Points.of(np.ones(SHAPE, bool))
SCANS = {
    sequence: np.random.default_rng(seed).normal(1, 5, SHAPE).astype(np.float32)
    for seed, sequence in enumerate(ALL_SEQUENCES)
}


@pytest.fixture(scope="module")
def plain():
    """Over the whole grid, beyond which the smoothed scans count as zero."""
    features, magnitudes = dict(SCANS), {}
    smoothed = {name: ndimage.gaussian_filter(scan, 1, mode="constant", truncate=3) for name, scan in SCANS.items()}
    inner = (slice(5, -5),) * 3
    for name, image in smoothed.items():
        z, y, x = np.gradient(np.pad(image.astype(float), 5))
        for plane, pair in {"axial": (x, y), "coronal": (x, z), "sagittal": (y, z)}.items():
            features[f"{name} gradient {plane}"] = np.hypot(*pair)[inner]
        magnitudes[name] = np.sqrt(x**2 + y**2 + z**2)
        features[f"{name} GM"] = magnitudes[name][inner]
    stacks = {f"{name} r": [each] for name, each in magnitudes.items()} | {"seq": list(magnitudes.values())}
    for prefix, stack in stacks.items():
        for size in (3, 5, 7):
            mean, square = (ndimage.uniform_filter(np.mean(np.power(stack, n), axis=0), size)[inner] for n in (1, 2))
            features |= {f"{prefix}Mean {size}": mean, f"{prefix}Var {size}": square - mean**2}
    for name in ("t1", "flair"):
        for kind, step, radii in (("cross", 90, (10, 20)), ("circle", 45, (10, 12, 14, 16, 18, 20))):
            for radius in radii:
                tips = np.round(radius * np.exp(1j * np.radians(range(0, 360, step))))
                ends = [ndimage.shift(smoothed[name], (0, tip.imag, tip.real), order=0) for tip in tips]
                features[f"{name} {kind} {radius}"] = (np.max(ends, axis=0) + np.min(ends, axis=0)) / 2
    return features


def test_the_groups_have_the_papers_sizes(plain):
    assert [len(names) for names in features.GROUPS.values()] == [12, 34, 4, 12]
    assert sorted(plain) == sorted(EVERYTHING)


@pytest.mark.parametrize("seed", range(12))
def test_any_subset_equals_the_plain_features_in_any_box(plain, seed):
    rng = np.random.default_rng(seed)
    points, mask = random_points(SHAPE, rng) if seed else (WHOLE_GRID, np.ones(SHAPE, bool))
    wanted = rng.permutation(EVERYTHING)[: 66 if seed < 3 else rng.integers(1, 12)].tolist()
    fast = features.zhao_features(SCANS, points, wanted)
    assert list(fast) == wanted
    for name, values in fast.items():
        np.testing.assert_allclose(values, plain[name][mask], atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("wanted", "differences", "means"),
    [(["t1 cross 10", "t2"], 0, 0), (["t2 GM"], 3, 0), (["t2 rMean 5"], 3, 1), (["seqVar 3"], 12, 2)],
)
def test_only_the_gradients_that_are_wanted_are_computed(monkeypatch, wanted, differences, means):
    calls = []
    for name in ("_central_difference", "cube_mean"):
        real = getattr(features, name)
        monkeypatch.setattr(features, name, lambda *given, real=real, name=name: calls.append(name) or real(*given))
    features.zhao_features(SCANS, WHOLE_GRID, wanted)
    assert (calls.count("_central_difference"), calls.count("cube_mean")) == (differences, means)


def test_only_the_rays_that_are_wanted_are_followed():
    only_t1 = {"t1": np.pad(SCANS["t1"], 20)}
    assert list(features._rays(only_t1, WHOLE_GRID, ["t1 circle 12", "t2 GM"])) == ["t1 circle 12"]
