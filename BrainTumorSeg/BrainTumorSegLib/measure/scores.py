"""How well a segmentation agrees with the truth, region by region. docs/scores.md has the definitions."""

import numpy as np

from ..core import boxes
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, Region
from ..core.segmentation import IGNORED, Segmentation
from ..core.volume import Volume
from .distances import PENALTY_MM, surface_distances
from .grids import in_order_of
from .overlap import Overlap, dice

Scores = dict[Region, dict[str, float]]

WORST = (
    dict.fromkeys(("dice", "jaccard", "sensitivity", "specificity", "ppv"), 0.0)
    | dict.fromkeys(("hausdorff", "hd95"), PENALTY_MM)
    | {"lesion_dice": 0.0, "lesion_hd95": PENALTY_MM}
)
"""One region's scores for a case that has no prediction."""

_DILATIONS = 3
_LARGEST_IGNORED_MM3 = 50.0


def score(
    prediction: Segmentation | Volume, truth: Segmentation | Volume, regions: tuple[Region, ...] = ALL_REGIONS
) -> Scores:
    """
    Score two outlines that lie on one grid, in any voxel order.

    Parameters
    ----------
    prediction, truth
        Segmentations, or volumes of `Tissue` values. Voxels that the truth marks as "ignore" are left out.
    regions
        Those to score. One that either segmentation does not outline is skipped.

    Returns
    -------
    For each region: dice, jaccard, sensitivity, specificity, ppv, hausdorff, hd95, lesion_dice and lesion_hd95.
    Distances are in mm.
    """
    ignored = truth.user_segments if isinstance(truth, Segmentation) else ()
    for outline in (prediction, truth):
        if isinstance(outline, Segmentation):
            regions = tuple(region for region in regions if region in outline.regions)
    prediction, truth = _tissues(prediction), _tissues(truth)
    predicted = in_order_of(prediction, truth)
    for segment in (segment for segment in ignored if segment.name == IGNORED):
        predicted = predicted * ~segment.mask(predicted.shape)
    predicted, true = _cropped(predicted, truth.array)
    spacing = tuple(truth.spacing.tolist())
    return {
        region: _score_masks(*_cropped(region.mask(predicted), region.mask(true)), spacing, truth.array.size)
        for region in regions
    }


def _tissues(outline: Segmentation | Volume) -> Volume:
    return outline.tissues if isinstance(outline, Segmentation) else outline


def _score_masks(
    prediction: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...], grid_voxels: int
) -> dict[str, float]:
    overlap = Overlap.from_masks(prediction, truth)
    distances = surface_distances(prediction, truth, spacing)
    lesion_dice, lesion_hd95 = _lesion_scores(prediction, truth, spacing, distances.hd95)
    return {
        "dice": overlap.dice,
        "jaccard": overlap.jaccard,
        "sensitivity": overlap.sensitivity,
        "specificity": overlap.specificity(grid_voxels),
        "ppv": overlap.ppv,
        "hausdorff": distances.hausdorff,
        "hd95": distances.hd95,
        "lesion_dice": lesion_dice,
        "lesion_hd95": lesion_hd95,
    }


def _cropped(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays within the box that holds all but their zeros, and room to dilate."""
    box = boxes.occupied(np.logical_or(first, second), _DILATIONS)
    return first[box], second[box]


def _lesion_scores(
    prediction: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...], overall_hd95: float
) -> list[float]:
    """
    BraTS 2023's Dice and HD95, averaged over the true lesions and the predicted components that match none.

    `overall_hd95` is that of the whole masks, and so the lesion's where one lesion matches all that was predicted.
    """
    surroundings, lesion_count = label_components(_dilated(truth))
    components, component_count = label_components(prediction)
    unmatched = set(range(1, component_count + 1))
    scores = []
    for number in range(1, lesion_count + 1):
        nearby = surroundings == number
        matches = np.flatnonzero(np.bincount(components[nearby & prediction]))
        unmatched -= set(matches.tolist())
        lesion = nearby & truth
        # Rounded, since headers hold the spacing in single precision.
        if round(np.count_nonzero(lesion) * np.prod(spacing), 3) <= _LARGEST_IGNORED_MM3:
            continue
        matches_all = len(matches) == component_count
        matched = prediction if matches_all else np.isin(components, matches)
        hd95 = overall_hd95 if matches_all and lesion_count == 1 else surface_distances(matched, lesion, spacing).hd95
        scores.append((dice(matched, lesion), hd95))
    scores += [(0.0, PENALTY_MM)] * len(unmatched)
    return np.mean(scores or [(1.0, 0.0)], axis=0).tolist()


def _dilated(mask: np.ndarray) -> np.ndarray:
    """Dilation with the 18-neighbour element, which is three flat squares; shifts are much faster than scipy's."""
    for _ in range(_DILATIONS):
        along_k = _widened(mask, 0)
        mask = _widened(along_k, 1) | _widened(along_k | _widened(mask, 1), 2)
    return mask


def _widened(mask: np.ndarray, axis: int) -> np.ndarray:
    wider = mask.copy()
    source, target = mask.swapaxes(0, axis), wider.swapaxes(0, axis)
    target[1:] |= source[:-1]
    target[:-1] |= source[1:]
    return wider
