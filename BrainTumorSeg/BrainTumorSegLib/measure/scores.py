"""How well a segmentation agrees with the truth, region by region. docs/scores.md has the definitions."""

import numpy as np

from ..core import boxes
from ..core.labels import ALL_REGIONS, Region
from ..core.volume import Volume
from .distances import PENALTY_MM, surface_distances
from .lattice import in_order_of
from .lesions import DILATIONS, lesion_scores
from .overlap import Overlap

Scores = dict[Region, dict[str, float]]

_DISTANCES = ("hausdorff", "hd95", "lesion_hd95")
WORST = {
    key: PENALTY_MM if key in _DISTANCES else 0.0
    for key in (
        "dice",
        "jaccard",
        "sensitivity",
        "specificity",
        "ppv",
        "hausdorff",
        "hd95",
        "lesion_dice",
        "lesion_hd95",
    )
}
"""One region's scores for a case that has no prediction."""


def score(prediction: Volume, truth: Volume, regions: tuple[Region, ...] = ALL_REGIONS) -> Scores:
    """
    Score two volumes of `Tissue` values that lie on one grid, in any voxel order.

    Returns
    -------
    For each region: dice, jaccard, sensitivity, specificity, ppv, hausdorff, hd95, lesion_dice and lesion_hd95.
    Distances are in mm.
    """
    predicted, true = _cropped(in_order_of(prediction, truth), truth.array)
    spacing = tuple(truth.spacing.tolist())
    return {
        region: _score_masks(*_cropped(region.mask(predicted), region.mask(true)), spacing, truth.array.size)
        for region in regions
    }


def _score_masks(
    prediction: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...], grid_voxels: int
) -> dict[str, float]:
    overlap = Overlap.from_masks(prediction, truth)
    distances = surface_distances(prediction, truth, spacing)
    lesions = lesion_scores(prediction, truth, spacing, distances.hd95)
    return {
        "dice": overlap.dice,
        "jaccard": overlap.jaccard,
        "sensitivity": overlap.sensitivity,
        "specificity": overlap.specificity(grid_voxels),
        "ppv": overlap.ppv,
        "hausdorff": distances.hausdorff,
        "hd95": distances.hd95,
        "lesion_dice": lesions.dice,
        "lesion_hd95": lesions.hd95,
    }


def _cropped(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays within the box that holds all but their zeros, and room to dilate."""
    box = boxes.around(np.logical_or(first, second)) or boxes.whole((1, 1, 1))
    box = boxes.grown(box, DILATIONS, first.shape)
    return first[box], second[box]
