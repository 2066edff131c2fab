"""From probabilities to labels, the same way for every method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region
from ..preprocess.foreground import with_holes_filled
from .model_file import Model
from .places import places_left_out
from .protocol import BoxedProbabilities, Prediction, on_common_box

SMALLEST_TUMOUR_MM3 = 500
"""With less than this that is more likely tumour than not, a brain is healthy."""

_SMALLEST_PART_MM3 = {Region.WHOLE: SMALLEST_TUMOUR_MM3, Region.CORE: 100, Region.ENHANCING: 100}
_SMALLEST_SHARE, _SURE = 0.1, 0.7  # a part under this share of the largest needs this mean probability
_ODDS = {Region.WHOLE: 1.4, Region.CORE: 1.0, Region.ENHANCING: 1.0}  # annotators draw the edema generously
_LEAST_ENHANCING_DICE = 0.5  # with a lower expectation, the tumour is taken not to enhance
_NEGLIGIBLE, _SUSPICIOUS = 0.03, 0.35
_LEVELS = 256
_WARN_BELOW_DICE = {Region.WHOLE: 0.8, Region.CORE: 0.65, Region.ENHANCING: 0.65}
_WARN_FROM_LEFT_OUT_MM3 = 1000


@dataclass(frozen=True, eq=False)
class _RegionOutline:
    mask: np.ndarray
    expected_dice: float
    largest_left_out_mm3: int


def decide_from(found: Sequence[BoxedProbabilities | None], brain: Brain, model: Model) -> Prediction:
    """`decide` for the mean of one or two models' probabilities, each None if it suspects nothing."""
    regions = model.regions_from(brain.sequences)
    if not (common := on_common_box(found)):
        return Prediction.empty(regions)
    box, stacked = common
    members = {region: stacked[:, ALL_REGIONS.index(region)] for region in regions}
    return decide(box, {region: values.mean(axis=0) for region, values in members.items()}, brain, members=members)


def decide(
    box: Box,
    probabilities: Mapping[Region, np.ndarray],
    brain: Brain,
    *,
    smoothing_mm: float = 0,
    members: Mapping[Region, np.ndarray] | None = None,
    outline: bool = True,
) -> Prediction:
    mask = brain.mask[box]
    smoothed = {
        region: (separable.blur(probability, smoothing_mm) if smoothing_mm else probability) * mask
        for region, probability in probabilities.items()
    }
    tissues, outlines = np.zeros(mask.shape, np.uint8), {}
    if outline and (likely := boxes.around(next(iter(smoothed.values())) > 0.15)):
        outlines = _nested_outlines({region: values[likely] for region, values in smoothed.items()}, mask[likely])
        for region, found in outlines.items():
            tissues[likely][found.mask] = OUTERMOST_TISSUE[region]
    suspicion = {region: values.max(axis=0) * mask for region, values in members.items()} if members else smoothed
    places = places_left_out(box, suspicion, tissues)
    warnings, expected = (
        ["Nothing is outlined, but a place looks suspicious."] if places and not tissues.any() else [],
        [],
    )
    for region, found in outlines.items() if tissues.any() else ():
        expected.append(dice := found.expected_dice if found.mask.any() else 1 - found.expected_dice)
        if dice < _WARN_BELOW_DICE[region]:
            warnings.append(f"The outline of the {region.display_name} is uncertain.")
    return Prediction(box, tissues, smoothed, tuple(warnings), fmean(expected) if expected else None, places=places)


def _nested_outlines(probabilities: Mapping[Region, np.ndarray], inside: np.ndarray) -> dict[Region, _RegionOutline]:
    """What the tumour encloses is its core: cysts and old blood can look like healthy tissue."""
    outlines, holes = {}, np.zeros_like(inside)
    for region, probability in probabilities.items():
        outline = _outline(region, probability * inside, holes if region is Region.CORE else False)
        if region is not Region.ENHANCING:
            holes = with_holes_filled(outline.mask) & inside & ~outline.mask
            outline = replace(outline, mask=outline.mask | holes)
        outlines[region], inside = outline, outline.mask
    return outlines


def _outline(region: Region, probability: np.ndarray, given: np.ndarray | bool) -> _RegionOutline:
    cut, expected_dice = best_cut(probability, _ODDS[region])
    mask = (probability >= cut) | given
    if not (box := boxes.around(mask)):
        return _RegionOutline(mask, expected_dice, 0)
    labels, _ = label_components(mask[box])
    members, values = labels[mask[box]], probability[box][mask[box]]
    sizes = np.bincount(members)
    kept = (sizes >= _SMALLEST_SHARE * sizes.max()) | (np.bincount(members, values) > _SURE * sizes)
    kept &= sizes >= _SMALLEST_PART_MM3[region]
    if region is Region.WHOLE:
        kept &= np.bincount(members, values > 0.5).max() >= SMALLEST_TUMOUR_MM3
    elif region is Region.ENHANCING:
        kept &= expected_dice >= _LEAST_ENHANCING_DICE
    mask[box][labels > 0] = kept[members]
    return _RegionOutline(mask, expected_dice, int(np.bincount(members, values > _SUSPICIOUS)[~kept].max()))


def best_cut(probability: np.ndarray, odds: float = 1.0) -> tuple[float, float]:
    """
    The least probability to include for the highest Dice score that the probabilities expect, and that score.

    The less sure they are, the further the cut lies below one half. They are first given these `odds`.
    """
    levels = (probability[probability > _NEGLIGIBLE] * _LEVELS).astype(np.intp).clip(max=_LEVELS - 1)
    if not len(levels):
        return 1.0, 0.0
    counts = np.bincount(levels, minlength=_LEVELS)[::-1]
    floors = np.arange(_LEVELS)[::-1] / _LEVELS
    middles = floors + 0.5 / _LEVELS
    hits = np.cumsum(counts * middles * odds / (middles * odds + 1 - middles))
    dice = 2 * hits / (np.cumsum(counts) + hits[-1])
    return float(floors[dice.argmax()]), float(dice.max())
