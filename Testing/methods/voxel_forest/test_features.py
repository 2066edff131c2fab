from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.voxel_forest import features
from support.random_boxes import random_points
from support.tiny_cases import tiny_example

SHAPE = (14, 52, 47)
EVERYTHING = (*features.NAMES, *features.INTENSITIES, *features._RAY_ENDS)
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

    @cache
    def seen(name, offset):
        return ndimage.shift(smoothed[name], (0, offset.imag, offset.real), order=0)

    for name in ("t1", "flair"):
        for kind, step, radii in (("cross", 90, (10, 20)), ("circle", 45, (10, 12, 14, 16, 18, 20))):
            for radius in radii:
                ways = np.exp(1j * np.radians(range(0, 360, step)))
                rays = np.array([[seen(name, np.round(mm * way)) for mm in range(radius + 1)] for way in ways])
                extremes = np.concatenate([rays.max(axis=1), rays.min(axis=1)])
                features[f"{name} {len(ways)} rays {radius}"] = extremes.mean(axis=0)
                features[f"{name} {kind} {radius}"] = (rays[:, -1].max(axis=0) + rays[:, -1].min(axis=0)) / 2
    return features


def test_the_groups_have_the_papers_sizes(plain):
    assert [len(names) for names in features.GROUPS.values()] == [12, 34, 4, 12]
    assert sorted(plain) == sorted(EVERYTHING)


@pytest.mark.parametrize("seed", range(12))
def test_any_subset_equals_the_plain_features_in_any_box(plain, seed, monkeypatch):
    monkeypatch.setattr(features, "_RAYS_AT_ONCE", 5000)
    rng = np.random.default_rng(seed)
    points, mask = random_points(SHAPE, rng) if seed else (WHOLE_GRID, np.ones(SHAPE, bool))
    wanted = rng.permutation(EVERYTHING)[: len(EVERYTHING) if seed < 3 else rng.integers(1, 12)].tolist()
    fast = features.zhao_features(SCANS, points, wanted)
    assert list(fast) == wanted
    for name, values in fast.items():
        np.testing.assert_allclose(values, plain[name][mask], atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("wanted", "differences", "means"),
    [(["t1 4 rays 10", "t2"], 0, 0), (["t2 GM"], 3, 0), (["t2 rMean 5"], 3, 1), (["seqVar 3"], 12, 2)],
)
def test_only_the_gradients_that_are_wanted_are_computed(monkeypatch, wanted, differences, means):
    calls = []
    for name in ("_central_difference", "cube_mean"):
        real = getattr(features, name)
        monkeypatch.setattr(features, name, lambda *given, real=real, name=name: calls.append(name) or real(*given))
    features.zhao_features(SCANS, WHOLE_GRID, wanted)
    assert (calls.count("_central_difference"), calls.count("cube_mean")) == (differences, means)


def test_the_published_form_scales_the_smoothed_scans_from_0_to_1():
    brain, _ = tiny_example(0)
    image = brain.images["t2"]
    padded = np.pad(np.where(brain.mask, image, image.min()), 4, constant_values=image.min())
    smooth = ndimage.gaussian_filter(padded, 0.5)
    inner = (slice(5, -5),) * 3
    expected = np.linalg.norm(np.gradient((smooth - smooth.min()) / np.ptp(smooth)), axis=0)[inner]
    points = Points.of(np.ones(expected.shape, bool), tuple(slice(1, length - 1) for length in brain.shape))
    found = features.extractor(brain, ["t2 GM"], as_published=True)(points)
    np.testing.assert_allclose(found["t2 GM"], expected.ravel(), atol=1e-5)
