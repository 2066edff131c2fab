"""
The subtraction of two visits' scans, and the candidate lesions to which the earlier visit points.

No outline is changed by them. Scans here are prepared ones as `in_bytes` gives them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ..core import boxes, separable
from ..core.components import label_components
from ..core.labels import OUTERMOST_TISSUE, Region
from ..core.places import Place
from ..core.volume import Volume
from ..methods.places import side_of
from ..preprocess.grid import Grid, resample

_LOWEST, _HIGHEST = -4, 12  # the range of a prepared scan that is kept
_STEP = (_HIGHEST - _LOWEST) / 254

# In a prepared scan's units: how bright a candidate must be, and how much brighter than before.
_BRIGHT = {Region.ENHANCING: 1.5, Region.WHOLE: 2.0}
_BRIGHTER = {Region.ENHANCING: 1.0, Region.WHOLE: 1.5}
_DOSE_FACTOR = 2  # what was bright can be this much brighter by the dose and the delay alone
_SMALLEST_ML = {Region.ENHANCING: 0.1, Region.WHOLE: 0.5}
_ROUNDNESS = 0.55  # what a blur of 2 mm leaves of a ball of 7 mm; a vessel keeps less
_MOST_CANDIDATES = 3


class Clue(StrEnum):
    """What points to a candidate lesion."""

    BRIGHTER = "brighter than at the visit before"
    KNOWN_LESION = "still bright where a lesion was"
    MODEL = "suspected by the model"


@dataclass(frozen=True)
class Candidate:
    """A finding in a visit's space that is not outlined. It counts in no size and in no response."""

    place: Place
    region: Region
    clue: Clue


def in_bytes(scan: Volume, brain: np.ndarray) -> Volume:
    """Give a prepared scan from 1 to 255 in the brain, and 0 outside it."""
    levels = ((scan.array - _LOWEST) / _STEP + 1.5).clip(1, 255)
    return replace(scan, array=(levels * brain).astype(np.uint8))


def subtracted(later: Volume, earlier: Volume) -> Volume:
    """Give one scan less another in the same space, in a prepared scan's units. It is NaN where either has no brain."""
    source, grid = Grid.of(earlier), Grid.of(later)
    is_shared = (later.array > 0) & (resample(earlier.array > 0, source, grid) > 0.99)
    difference = (later.array - resample(earlier.array, source, grid)) * np.float32(_STEP)
    return replace(later, array=np.where(is_shared, difference, np.float32(np.nan)), name="subtraction")


def find_candidates(region: Region, later: tuple[Volume, Volume], earlier: tuple[Volume, Volume]) -> list[Candidate]:
    """
    Find what is bright and not outlined, and has either become brighter or lies where a lesion was. The largest first.

    Parameters
    ----------
    region
        The enhancing or the whole tumour.
    later, earlier
        Each visit's scan that shows the region, and its `Tissue` values. All four lie in one space.
    """
    from scipy import ndimage

    grid = Grid.of(later[0]).halved()
    (now, brain_now), (before, brain_before) = (_at_2_mm(scan, grid) for scan, _ in (later, earlier))
    outlined, known = (_share_of(region, tissues, grid) for _, tissues in (later, earlier))

    # Margins allow for the registration's error, the brain's shift, and the vessels on its surface.
    is_open = ndimage.minimum_filter(brain_now & brain_before, 3) & ~ndimage.maximum_filter(outlined > 0.25, 5)
    is_bright = is_open & (now > _BRIGHT[region])
    explained = _DOSE_FACTOR * ndimage.maximum_filter(before, 3).clip(0)
    clues = {Clue.BRIGHTER: is_bright & (now - explained > _BRIGHTER[region])}
    if region is Region.ENHANCING or not outlined.any():  # the edge of edema is always uncertain
        clues[Clue.KNOWN_LESION] = is_bright & (known > 0.5) & ~clues[Clue.BRIGHTER]

    candidates = [
        Candidate(place, region, clue) for clue, mask in clues.items() for place in _rounded_parts(mask, grid, region)
    ]
    return sorted(candidates, key=lambda candidate: -candidate.place.volume_ml)[:_MOST_CANDIDATES]


def _at_2_mm(scan: Volume, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Give a scan in a prepared scan's units on a grid of 2 mm, and the mask of its brain."""
    source = Grid.of(scan).halved()
    levels = resample(separable.halve(scan.array.astype(np.float32)) / 8, source, grid)
    is_brain = resample(separable.halve(scan.array > 0, np.logical_and), source, grid) > 0.9
    return (levels - 1) * _STEP + _LOWEST, is_brain


def _share_of(region: Region, tissues: Volume, grid: Grid) -> np.ndarray:
    box = boxes.occupied(tissues.array, 1)
    return resample(region.mask(tissues.array[box]), Grid.of(tissues).cropped(box), grid)


def _rounded_parts(mask: np.ndarray, grid: Grid, region: Region) -> Iterator[Place]:
    numbers, _ = label_components(mask)
    sizes_ml = np.bincount(numbers[mask]) * 0.008
    for number in np.flatnonzero(sizes_ml >= _SMALLEST_ML[region]):
        box = boxes.occupied(numbers == number, 3)
        part = numbers[box] == number
        if separable.blur(part, 1).max() >= _ROUNDNESS:
            tissues = Volume(part * np.uint8(OUTERMOST_TISSUE[region]), grid.cropped(box).ijk_to_ras)
            yield Place.of(tissues, side_of(box, part, grid.shape))
