"""From probabilities to labels, the same way for every method."""

from collections.abc import Mapping, Sequence
from functools import reduce
from statistics import fmean

import numpy as np

from ..core import boxes, separable
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region, Tissue
from ..core.notices import Code, Notice
from ..core.sequences import MriSequence
from ..preprocess.foreground import with_holes_filled
from .enhancement import blood, nodules, small_enhancing_lesions
from .flags import gross_disagreement, look_first
from .model_file import Model
from .places import peaks, places_left_out
from .plaques import is_among_plaques
from .protocol import BoxedProbabilities, ByRegion, Prediction, on_common_box

ODDS = {Region.WHOLE: 1.3, Region.CORE: 1.6, Region.ENHANCING: 1.5}  # annotators draw more than the models do
_OWN_ODDS = ODDS | {Region.WHOLE: 1.0}  # the U-Net and the cascade draw the whole tumour as they do
_LOWEST_CUT = {Region.WHOLE: 0.25, Region.CORE: 0.2, Region.ENHANCING: 0.3}
_SMALLEST_LESION_MM3, _SMALLEST_PART_MM3, _SMALLEST_NECROSIS_MM3 = 500, 100, 20
_PEAK_NEEDED = (1000, 10_000), (0.75, 0.55)  # from a lesion's mm3 to the probability that it must reach
_SURELY_ENHANCING = 0.9
_SECOND_MODEL = 2 / 3  # how much its suspicion counts: the cascade raises more false alarms than the U-Net
_TRACE_MM3, _TRACE_SHARE = 500, 0.05  # less enhancement than both is often a vessel
_FILM_MM = 2  # a Gaussian, under which a film of necrosis is outweighed by what lies outside it
_NEGLIGIBLE = 0.03
_LEVELS = 256


def decide_from(
    found: Sequence[BoxedProbabilities | None], brain: Brain, model: Model, weights: Sequence[float] = (1,)
) -> Prediction:
    """`decide` for the weighted mean of one or two models' probabilities, each None if it suspects nothing."""
    regions = model.regions_from(brain.sequences)
    if not (common := on_common_box(found)):
        return Prediction.empty(regions)
    box, stacked = common
    members = [{region: values[ALL_REGIONS.index(region)] for region in regions} for values in stacked]
    mean = np.tensordot(np.array(weights, np.float32), stacked, 1)
    by_region = {region: mean[ALL_REGIONS.index(region)] for region in regions}
    return decide(box, by_region, brain, members=members, odds=_OWN_ODDS)


def decide(
    box: Box,
    probabilities: ByRegion,
    brain: Brain,
    *,
    smoothing_mm: float = 0,
    members: Sequence[ByRegion] = (),
    outline: bool = True,
    odds: Mapping[Region, float] = ODDS,
    tidy_necrosis: bool = True,
) -> Prediction:
    """
    Outline each region within the one before, point to what is left out, and say whether to trust the result.

    Parameters
    ----------
    box, probabilities
        A box of the working grid, and each region's probability in it, outermost first.
    smoothing_mm
        The sigma of a Gaussian that is applied first.
    members
        The probabilities of each model, if `probabilities` is a mean of two; the better one first.
    outline
        If false, nothing is outlined, and all that is suspicious becomes a place.
    odds
        The factor on each region's odds before it is cut.
    tidy_necrosis
        False for a model that knows non-enhancing tumour, a layer of which may really lie outside an enhancing rim.
    """
    mask = brain.mask[box]
    smoothed = {
        region: (separable.blur(probability, smoothing_mm) if smoothing_mm else probability) * mask
        for region, probability in probabilities.items()
    }
    tissues, outermost, members = np.zeros(mask.shape, np.uint8), next(iter(smoothed)), members or [smoothed]
    likely = boxes.around(np.logical_or.reduce([each[outermost] > 0.15 for each in members]) & mask)
    if likely is None:
        return Prediction(box, tissues, smoothed)
    inside, on_grid = mask[likely], boxes.shifted(likely, box)
    mean, *members = ({region: each[region][likely] * inside for region in each} for each in (smoothed, *members))
    first, *others = members
    highest = {
        region: reduce(np.maximum, (_SECOND_MODEL * each[region] for each in others), first[region]) for region in mean
    }
    if Region.ENHANCING in mean:
        clots = blood(highest[Region.ENHANCING], brain.cropped(on_grid))
        for by_region in (mean, highest, *members):
            by_region[Region.ENHANCING][clots] = 0
    if others and Region.ENHANCING in mean:
        alone = small_enhancing_lesions(first[outermost], first[Region.ENHANCING])
        for region in mean:
            np.maximum(mean[region], first[region], out=mean[region], where=alone)
    labels, expected_dice = _outlined(mean, highest, inside, odds) if outline else (tissues[likely], {})
    if tidy_necrosis and Region.ENHANCING.mask(labels).any():
        core = boxes.occupied(Region.CORE.mask(labels), 1)
        _tidy_necrosis(labels[core], Tissue.EDEMA if Region.WHOLE in mean else Tissue.HEALTHY)
    notes: tuple[Notice, ...] = ()
    ignores_contrast = MriSequence.T1C in brain.images and Region.ENHANCING not in mean
    if not ignores_contrast and is_among_plaques(labels, on_grid, brain):
        # What was outlined is only pointed to.
        highest[outermost] = np.maximum(highest[outermost], labels > 0)
        labels, notes = np.zeros_like(labels), (Notice(Code.PLAQUES),)
    tissues[likely] = labels
    places = places_left_out(on_grid, highest, labels)
    if not labels.any():
        return Prediction(box, tissues, smoothed, places=places, notes=notes)
    return Prediction(
        box,
        tissues,
        smoothed,
        warnings=tuple(gross_disagreement(_own_volumes_ml(members, brain))),
        confidence=fmean(dice if region.mask(labels).any() else 1 - dice for region, dice in expected_dice.items()),
        places=places,
        notes=(look_first(on_grid, labels, members, brain.shape),),
    )


def _own_volumes_ml(members: Sequence[ByRegion], brain: Brain) -> dict[Region, list[float]]:
    """Each model's expected volume of the regions that the scans show: without a T2 or FLAIR, the edema is a guess."""
    regions = [region for region in members[0] if region is not Region.CORE]
    if not {MriSequence.T2, MriSequence.FLAIR} & set(brain.sequences):
        regions = [region for region in regions if region is not Region.WHOLE]
    return {region: [round(float(member[region].sum()) / 1000, 1) for member in members] for region in regions}


def _outlined(
    mean: ByRegion, highest: ByRegion, inside: np.ndarray, odds: Mapping[Region, float]
) -> tuple[np.ndarray, dict[Region, float]]:
    """
    Give the tissues, and the Dice score that the probabilities expect for each region.

    Parameters
    ----------
    mean, highest
        The models' mean probabilities, and their highest.
    inside
        The brain's mask in the same box.
    odds
        As for `decide`.
    """
    tissues, holes, expected_dice = np.zeros(inside.shape, np.uint8), np.zeros_like(inside), {}
    for region, probability in mean.items():
        cut, expected_dice[region] = best_cut(probability * inside, odds[region])
        mask = (probability >= max(cut, _LOWEST_CUT[region])) & inside
        if len(expected_dice) == 1:
            mask = _likely_lesions(mask, probability, highest.get(Region.ENHANCING))
        else:  # what the tumour encloses is its core: cysts and old blood can look like healthy tissue
            mask = _without_specks(mask | holes if region is Region.CORE else mask, _SMALLEST_PART_MM3)
        if region is not Region.ENHANCING:
            holes = with_holes_filled(mask) & inside & ~mask
            mask |= holes
        elif np.count_nonzero(mask) <= min(_TRACE_MM3, _TRACE_SHARE * np.count_nonzero(tissues)):
            mask = nodules(highest[region], tissues > 0)
        tissues[mask], inside = OUTERMOST_TISSUE[region], mask
    return tissues, expected_dice


def _tidy_necrosis(tissues: np.ndarray, outside: Tissue) -> None:
    """
    Relabel, in place, the necrosis that nobody would draw.

    The core and the enhancing tumour are cut apart, which leaves a film of necrosis on the outside of an enhancing rim.
    It becomes the tissue that lies `outside` the core. Grains of necrosis within the enhancing tumour become enhancing.
    """
    necrosis, enhancing = tissues == int(Tissue.NECROSIS), tissues == int(Tissue.ENHANCING)
    enclosed = with_holes_filled(enhancing)
    necrotic_share, enhancing_share = (separable.blur(mask, _FILM_MM) for mask in (necrosis, enhancing))
    outside_share = 1 - necrotic_share - enhancing_share
    is_film = (necrotic_share < outside_share) & (enhancing_share > 0) & ~enclosed
    dropped = necrosis & ~_without_specks(necrosis & ~is_film, _SMALLEST_NECROSIS_MM3)
    tissues[dropped & enclosed] = Tissue.ENHANCING
    tissues[dropped & ~enclosed] = outside


def _likely_lesions(mask: np.ndarray, probability: np.ndarray, enhancing: np.ndarray | None) -> np.ndarray:
    """The smaller a lesion, the surer it must be. One that clearly enhances needs neither size nor both models."""
    numbers = label_components(mask)[0][mask]
    sizes = np.bincount(numbers, minlength=1)
    kept = (sizes >= _SMALLEST_LESION_MM3) & (peaks(numbers, probability[mask]) >= np.interp(sizes, *_PEAK_NEEDED))
    if enhancing is not None:
        kept |= np.bincount(numbers, enhancing[mask] > _SURELY_ENHANCING, 1) >= _SMALLEST_PART_MM3
    mask[mask] = kept[numbers]
    return mask


def _without_specks(mask: np.ndarray, smallest_mm3: int) -> np.ndarray:
    if box := boxes.around(mask):
        part = mask[box]
        numbers = label_components(part)[0][part]
        part[part.copy()] = np.bincount(numbers)[numbers] >= smallest_mm3
    return mask


def best_cut(probability: np.ndarray, odds: float = 1.0) -> tuple[float, float]:
    """
    The least probability to include for the highest Dice score that the probabilities expect, and that score.

    The less sure they are, the further the cut lies below one half. They are first given these `odds`.
    """
    levels = (probability[probability > _NEGLIGIBLE] * _LEVELS).astype(np.intp).clip(max=_LEVELS - 1)
    if not len(levels):
        return 1.0, 0.0
    counts = np.bincount(levels, minlength=_LEVELS)[::-1]
    middles = (np.arange(_LEVELS)[::-1] + 0.5) / _LEVELS
    hits = np.cumsum(counts * middles * odds / (middles * odds + 1 - middles))
    dice = float((2 * hits / (np.cumsum(counts) + hits[-1])).max())
    # A voxel raises the score if its chance is over half of it. Unlike the place of a flat maximum, this is steady.
    return dice / (dice + odds * (2 - dice)), dice
