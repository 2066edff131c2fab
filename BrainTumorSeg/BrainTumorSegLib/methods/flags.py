"""Whether a result needs a close look, and where."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from ..core import boxes
from ..core.boxes import Box, Shape
from ..core.brain import Brain
from ..core.labels import Region
from ..core.notices import Code, Notice
from ..core.separable import blur
from ..core.sequences import MriSequence
from .places import side_of
from .protocol import ByRegion

_LEAST_SCORE = {Region.WHOLE: 0.85, Region.CORE: 0.5, Region.ENHANCING: 0.5}  # expected Dice times agreement
_LEAST_EXPECTED_DICE = {Region.WHOLE: 0.8, Region.CORE: 0.65, Region.ENHANCING: 0.65}  # of one model alone
_SIZEABLE_MM3, _SIZEABLE_SHARE = 3000, 0.1
_STEP_MM = 3  # voxels that far apart are enough to tell where to look
_CENTRAL_MM = 6


def review(
    box: Box, tissues: np.ndarray, members: Sequence[ByRegion], expected_dice: Mapping[Region, float], *, brain: Brain
) -> tuple[tuple[Notice, ...], float]:
    """
    The warnings and the confidence of a result that outlines something. The arrays cover `box`.

    Two models are held against each other. One alone has only the Dice scores that its probabilities expect.
    """
    masks, warnings = {region: region.mask(tissues) for region in expected_dice}, []
    for region in _worth_a_warning(masks, brain):
        dice, (first, *others) = expected_dice[region], (each[region] for each in members)
        if others and dice * agreement(first, others[0]) < _LEAST_SCORE[region]:
            where = _where(box, np.abs(first - others[0]), masks[region], brain.shape)
            warnings.append(Notice(Code.MODELS_DISAGREE, region=region.display_name, where=where))
        elif not others and dice < _LEAST_EXPECTED_DICE[region]:
            where = _where(box, first * (1 - first), masks[region], brain.shape)
            warnings.append(Notice(Code.UNCERTAIN, region=region.display_name, where=where))
    return tuple(warnings), fmean(dice if masks[region].any() else 1 - dice for region, dice in expected_dice.items())


def _worth_a_warning(masks: Mapping[Region, np.ndarray], brain: Brain) -> list[Region]:
    """Not what is uncertain in every such case: the parts of a tumour that hardly enhances, or edema on a T1."""
    sizes = [np.count_nonzero(mask) for mask in masks.values()]
    if Region.ENHANCING in masks and sizes[-1] < min(_SIZEABLE_MM3, _SIZEABLE_SHARE * sizes[0]):
        return list(masks)[:1]
    shows_edema = {MriSequence.T2, MriSequence.FLAIR} & set(brain.sequences)
    regions = [region for region, mask in masks.items() if mask.any()]
    return [region for region in regions if shows_edema or region is not Region.WHOLE] or regions


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice score of two probability maps: 1 if they are equal."""
    first, second = first.ravel(), second.ravel()
    return float(2 * first @ second / (first @ first + second @ second + 1e-6))


def _where(box: Box, uncertainty: np.ndarray, mask: np.ndarray, shape: Shape) -> str:
    """The place of the most uncertainty, as seen from the middle of the mask."""
    coarse = blur(uncertainty[::_STEP_MM, ::_STEP_MM, ::_STEP_MM], 2)
    peak = np.array(np.unravel_index(coarse.argmax(), coarse.shape)) * _STEP_MM
    side = side_of(boxes.shifted(tuple(slice(at, at + 1) for at in peak), box), np.ones((1, 1, 1), bool), shape)
    offset = peak - np.argwhere(mask).mean(axis=0)
    axis = int(np.abs(offset).argmax())
    across = {"left": ("medial", "lateral"), "right": ("lateral", "medial"), "midline": ("medial", "medial")}[side]
    direction = (("inferior", "superior"), ("anterior", "posterior"), across)[axis][int(offset[axis] > 0)]
    part = f"in its {'central' if abs(offset[axis]) < _CENTRAL_MM else direction} part"
    return f"{part}, at the midline" if side == "midline" else f"{part}, on the {side}"
