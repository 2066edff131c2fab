"""Refusing scans from which no method could give a right result."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..core import boxes
from ..core.brain import Brain
from ..core.errors import InputError
from ..core.sequences import MriSequence
from .foreground import Foreground, sparse
from .normalisation import interior_points, local_means, quantiles

Names = Mapping[MriSequence, str]

_THICKEST_MM = 10.5
_SHORTEST_SIDE_MM = 20
_SIDES_MM = (90, 700)  # of a scan's longest side
_WIDEST_PIXEL_MM = 2.1
_FILTER_MM, _DETAIL_MM, _FEWEST_POINTS = 3, 3, 100
_SAME_IMAGE = 0.955  # of the variance; copies have over 0.98, and two sequences of one head up to 0.9
_LEAST_WHITE = 0.08  # of the head; a skull is about twice that


def check_scan(foreground: Foreground, sequence: MriSequence, name: str) -> None:
    """Refuse what is no anatomical MRI of a head by its size, its voxels or its values."""
    scan = foreground.scan
    if min(scan.array.shape) == 1:
        raise InputError(f"There is a single slice in {name}; a volume is needed.")
    sides = scan.spacing * scan.array.shape
    if sides.min() < _SHORTEST_SIDE_MM or not _SIDES_MM[0] < sides.max() < _SIDES_MM[1]:
        size = " x ".join(f"{side:.0f}" for side in sides[::-1])
        raise InputError(f"What shows in {name} measures {size} mm: it is not a head, or too little of one.")
    if scan.spacing.max() > _THICKEST_MM:
        raise InputError(f"The slices of {name} are {scan.spacing.max():.0f} mm apart; the limit is 10 mm.")
    values, mask = sparse(scan, 6)[0], sparse(replace(scan, array=foreground.mask), 6)[0] > 0
    if mask.any() and (_looks_like_ct(values, mask) or _looks_like_windowed_ct(foreground, values, mask)):
        raise InputError(f"The values in {name} look like those of a CT, not of MRI.")
    if sequence in (MriSequence.T2, MriSequence.FLAIR) and np.median(scan.spacing) > _WIDEST_PIXEL_MM:
        size = " x ".join(f"{side:.1f}" for side in scan.spacing[::-1])
        raise InputError(
            f"The voxels of {name} measure {size} mm, as those of a functional or diffusion scan do. "
            "An anatomical scan is needed, with pixels of 2 mm at most."
        )


def check_distinct(brain: Brain, names: Names) -> None:
    """
    Refuse one image given twice, even if it was rescaled, resampled or given thicker slices in between.

    Then a filter over the neighbourhood in one of the two predicts the other's detail almost exactly.
    """
    points = interior_points(brain.mask)[::13]
    around, diagonal = _FILTER_MM * boxes.neighbours(brain.shape) + points, boxes.strides(brain.shape).sum()
    details = {
        sequence: local_means(image, around + _DETAIL_MM * diagonal) - local_means(image, around)
        for sequence, image in brain.images.items()
    }
    for first, second in combinations(details, 2):
        pair = details[first], details[second]
        if max(_explained(*pair), _explained(*pair[::-1])) > _SAME_IMAGE:
            raise InputError(f"The same image was given as {names[first]} and as {names[second]}.")


def _explained(details: np.ndarray, by: np.ndarray) -> float:
    """The share of the first row's variance that another scan's rows explain."""
    both = (np.abs(details[0]) > 1e-4) & (np.abs(by[0]) > 1e-4)  # where a scan does not reach, it is filled evenly
    if np.count_nonzero(both) < _FEWEST_POINTS:
        return 0
    target, design = details[0, both].astype(float), by[:, both].T.astype(float)
    return float(1 - np.var(target - design @ np.linalg.lstsq(design, target)[0]) / np.var(target))


def _looks_like_ct(values: np.ndarray, mask: np.ndarray) -> bool:
    """Soft tissue has nearly one value, and bone lies about as far above it as air does below, on any scale."""
    air, top = quantiles(values[np.isfinite(values)], (0.05, 0.99))
    matter = values[mask & (values > air + 0.25 * (top - air))]
    if not len(matter):
        return False
    low, soft, high, bone = quantiles(matter, (0.25, 0.4, 0.55, 0.97)) - air
    return bool(high - low < 0.05 * soft and bone > 1.25 * soft)


def _looks_like_windowed_ct(foreground: Foreground, values: np.ndarray, mask: np.ndarray) -> bool:
    """A shell of pure white lies right on a grey brain. In an MRI with its fat cut off, dark bone parts the two."""
    air, white = quantiles(values[np.isfinite(values)], (0.05, 1))
    head = mask & (values > air + 0.1 * (white - air))
    if np.count_nonzero(values == white) <= _LEAST_WHITE * np.count_nonzero(head):
        return False
    values, spacing = sparse(foreground.scan, 2)
    centre = np.argwhere(values == white).mean(axis=0)
    directions = np.random.default_rng(0).normal(size=(300, 1, 3))
    steps = np.arange(0, 120, 2)[:, None] * directions / np.linalg.norm(directions, axis=2, keepdims=True) / spacing
    rays = values.take(np.ravel_multi_index(tuple(np.rint(centre + steps).astype(int).T), values.shape, mode="clip"))
    first = (rays == white).argmax(axis=0)
    beyond_30_mm = np.flatnonzero(first > 15)
    if len(beyond_30_mm) < len(first) / 2:
        return False
    darkest = np.min([rays[first[beyond_30_mm] - back, beyond_30_mm] for back in range(1, 6)], axis=0)
    brain = np.median(rays[:15]) - air
    return bool(brain < 0.7 * (white - air) and np.median(darkest) - air > 0.7 * brain)
