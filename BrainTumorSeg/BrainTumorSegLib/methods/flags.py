"""Whether a result needs a close look, and where."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from ..core import boxes
from ..core.boxes import Box, Shape
from ..core.labels import Region
from ..core.separable import blur
from .places import side_of
from .protocol import ByRegion, LeftOut

_LEAST_AGREEMENT = {Region.WHOLE: 0.8, Region.CORE: 0.7, Region.ENHANCING: 0.7}
_LEAST_EXPECTED_DICE = {Region.WHOLE: 0.8, Region.CORE: 0.65, Region.ENHANCING: 0.65}
_STEP_MM = 3  # voxels that far apart are enough to tell where to look
_CENTRAL_MM = 6


def review(
    box: Box,
    tissues: np.ndarray,
    members: Sequence[ByRegion],
    expected_dice: Mapping[Region, float],
    places: Sequence[LeftOut],
    shape: Shape,
) -> tuple[tuple[str, ...], float | None]:
    """
    The warnings and the confidence of a result. The arrays cover `box` of a working grid of this `shape`.

    Two models are held against each other. One alone has only the Dice scores that its probabilities expect.
    """
    if not tissues.any():
        return ("Nothing is outlined, but a place looks suspicious.",) if places else (), None
    warnings, scores = [], []
    for region, dice in expected_dice.items():
        mask, (first, *others) = region.mask(tissues), (each[region] for each in members)
        if not mask.any():
            scores.append(1 - dice)
            if 1 - dice < _LEAST_EXPECTED_DICE[region]:
                warnings.append(f"No {region.display_name} is outlined, but there may be some.")
            continue
        scores.append(dice)
        if others and agreement(first, others[0]) < _LEAST_AGREEMENT[region]:
            where = _where(box, np.abs(first - others[0]), mask, shape)
            warnings.append(f"The two models disagree on the {region.display_name}, most {where}.")
        elif not others and dice < _LEAST_EXPECTED_DICE[region]:
            where = _where(box, first * (1 - first), mask, shape)
            warnings.append(f"The outline of the {region.display_name} is uncertain, most {where}.")
    return tuple(warnings), fmean(scores)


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
