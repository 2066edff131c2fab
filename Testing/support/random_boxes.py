"""Boxes and points in awkward places, random brains, and comparing features there with plain ones."""

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.methods.features.points import Points


def random_box(shape, rng):
    """It often touches a face of the grid."""
    starts = [int(np.clip(rng.integers(-n // 3, n), 0, n - 1)) for n in shape]
    return tuple(
        slice(start, min(start + int(rng.integers(1, n + 1)), n)) for start, n in zip(starts, shape, strict=True)
    )


def random_points(shape, rng):
    """Some voxels of a random box, and their mask on the whole grid."""
    box, mask = random_box(shape, rng), np.zeros(shape, bool)
    mask[box] = rng.random(mask[box].shape) < 0.5
    mask[tuple(part.start for part in box)] = True
    return Points.of(mask[box], box), mask


def random_brain(shape, rng):
    """Noise within a lopsided mask that touches the grid's faces."""
    mask = np.tensordot([1, 2, 3], np.indices(shape), 1) > sum(shape) / 2
    return Brain({sequence: rng.normal(1, 2, shape).astype(np.float32) * mask for sequence in ALL_SEQUENCES}, mask)


def random_prior(shape, rng):
    """Nested probabilities of whole, core and enhancing."""
    return np.cumprod(rng.uniform(0, 0.99, (3, *shape)), axis=0).astype(np.float32)


def gaussian(image, sigma):
    return ndimage.gaussian_filter(image.astype(float), sigma, mode="constant", truncate=3)


def assert_same_features(fast, plain, mask, atol=1e-4):
    """`fast` holds values at the mask's voxels, and `plain` over the whole grid. Either may hold one for all."""
    assert mask.any()
    assert set(fast) == set(plain)
    for name, values in fast.items():
        np.testing.assert_allclose(values, np.broadcast_to(plain[name], mask.shape)[mask], atol=atol, err_msg=name)
