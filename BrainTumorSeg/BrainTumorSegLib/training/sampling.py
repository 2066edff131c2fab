"""Choosing training voxels, so that memory is bounded however many cases there are."""

import numpy as np


def by_interest(interest: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `count` indices, drawn in proportion to `interest`, and how many voxels each one stands for."""
    chance = np.minimum(interest * (count / interest.sum()), 1)
    chosen = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
    return chosen, 1 / chance[chosen]


def class_balanced(classes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` indices, equally many of each class present as far as it has them."""
    present = np.unique(classes)
    share = max(count // max(len(present), 1), 1)
    members = (np.flatnonzero(classes == value) for value in present)
    drawn = [rng.choice(indices, min(share, len(indices)), replace=False) for indices in members]
    return np.sort(np.concatenate([np.empty(0, int), *drawn]))
