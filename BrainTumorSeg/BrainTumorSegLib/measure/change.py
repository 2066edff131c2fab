"""How a tumour has changed between two visits. docs/measurements.md has the definitions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..core.labels import ALL_REGIONS, Region
from ..core.volume import Volume
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from .grids import moved, nearest_values, points_of
from .measurements import Lesion, Measurements, summed_products

NEAR_MM = 5.0
"""Two lesions that overlap nothing are the same if they come this near."""

# In per cent, the farthest first. The minor thresholds are for non-enhancing disease only.
_PRODUCT_THRESHOLDS = {Region.ENHANCING: (25, -50), Region.CORE: (25, -50), Region.WHOLE: (25, -50, -25)}
_VOLUME_THRESHOLDS = {Region.ENHANCING: (40, -65), Region.CORE: (40, -65), Region.WHOLE: (40, -65, -40)}


class Course(StrEnum):
    MATCHED = "matched"
    MERGED = "merged"
    SPLIT = "split"
    REGROUPED = "merged and split"
    NEW = "new"
    GONE = "gone"


class Growth(IntEnum):
    """The values of a growth map; 0 is tumour at neither visit."""

    SHRUNK = 1
    KEPT = 2
    GROWN = 3


@dataclass(frozen=True)
class Trend:
    before: float
    now: float

    @property
    def percent(self) -> float | None:
        return 100 * (self.now / self.before - 1) if self.before else None

    def crossed(self, thresholds: Sequence[int]) -> int | None:
        """The first of these percentages that the change reaches."""
        percent = self.percent or 0
        return next((threshold for threshold in thresholds if round(percent / threshold, 6) >= 1), None)


@dataclass(frozen=True)
class Match:
    """Lesions of the two visits that are the same piece of tumour. `is_target` if one was a target before."""

    before: tuple[Lesion, ...]
    now: tuple[Lesion, ...]
    is_target: bool = False

    @property
    def course(self) -> Course:
        if not (self.before and self.now):
            return Course.NEW if self.now else Course.GONE
        if len(self.before) > 1:
            return Course.REGROUPED if len(self.now) > 1 else Course.MERGED
        return Course.SPLIT if len(self.now) > 1 else Course.MATCHED

    @property
    def volume_ml(self) -> Trend:
        return Trend(*(sum((each.volume_ml for each in visit), 0.0) for visit in (self.before, self.now)))

    @property
    def product_mm2(self) -> Trend:
        return Trend(summed_products(self.before), summed_products(self.now))

    @property
    def newly_measurable(self) -> bool:
        before, now = (any(each.diameters.measurable for each in visit) for visit in (self.before, self.now))
        return now and not before


@dataclass(frozen=True)
class LesionChange:
    """The lesions of one region, matched; the largest first."""

    region: Region
    matches: tuple[Match, ...]

    @property
    def targets(self) -> Match:
        """The earlier visit's targets and all that they have become, taken together."""
        chosen = [match for match in self.matches if match.is_target]
        return Match(sum((match.before for match in chosen), ()), sum((match.now for match in chosen), ()), True)

    @property
    def product_threshold(self) -> int | None:
        """RANO's threshold in per cent that the targets' sum of products has crossed, if any."""
        return self.targets.product_mm2.crossed(_PRODUCT_THRESHOLDS[self.region])

    @property
    def volume_threshold(self) -> int | None:
        return self.targets.volume_ml.crossed(_VOLUME_THRESHOLDS[self.region])


@dataclass(frozen=True)
class Change:
    """Of the regions that both visits can tell; in `lesions` the enhancing tumour comes first."""

    volumes_ml: dict[Region, Trend]
    lesions: dict[Region, LesionChange]

    @property
    def region(self) -> Region:
        """The one to show: the enhancing tumour if either visit has a lesion of it, else the outermost."""
        return next((region for region, change in self.lesions.items() if change.matches), [*self.lesions][-1])


def compare(
    before: Measurements, now: Measurements, transform: np.ndarray, regions: Collection[Region] = ALL_REGIONS
) -> Change:
    """
    The change in those of `regions` that both visits tell. Sizes are never resampled.

    `transform` is 4 x 4, from the earlier visit's RAS to the present one's.
    """
    shared = [region for region in now.volumes_ml if region in before.volumes_ml and region in regions]
    changes = {}
    for region, lesions in now.lesions_by_region.items():
        if region in shared and region in before.lesions_by_region:
            matches = _matches(before.lesions_by_region[region], lesions, transform)
            ordered = sorted(matches, key=lambda match: -max(match.volume_ml.before, match.volume_ml.now))
            changes[region] = LesionChange(region, tuple(ordered))
    return Change({region: Trend(before.volumes_ml[region], now.volumes_ml[region]) for region in shared}, changes)


def growth_map(before: Volume, now: Volume, region: Region, transform: np.ndarray) -> Volume:
    """`Growth` values on the present grid, from the two visits' `Tissue` values."""
    carried = restore_tissues(before.array, Grid.of(moved(before, transform)), now)
    was, present = region.mask(carried.array), region.mask(now.array)
    growth = np.zeros(was.shape, np.uint8)
    growth[was], growth[present], growth[was & present] = Growth.SHRUNK, Growth.GROWN, Growth.KEPT
    return replace(now, array=growth, name="growth")


def _matches(before: Sequence[Lesion], now: Sequence[Lesion], transform: np.ndarray) -> Iterator[Match]:
    masks = [moved(lesion.mask, transform) for lesion in before] + [lesion.mask for lesion in now]
    points = [points_of(mask, np.argwhere(mask.array)) for mask in masks]
    reach = [NEAR_MM + mask.spacing.max() for mask in masks]
    lows, highs = ([ends(each, axis=0) for each in points] for ends in (np.min, np.max))
    pairs = [
        (a, b)
        for a in range(len(before))
        for b in range(len(before), len(masks))
        if np.maximum(lows[a] - highs[b], lows[b] - highs[a]).max() <= max(reach[a], reach[b])
    ]
    links = np.zeros((len(masks), len(masks)), bool)
    for a, b in pairs:
        links[a, b] = nearest_values(masks[a], points[b]).any() or nearest_values(masks[b], points[a]).any()
    alone = (links | links.T).sum(axis=0) == 0
    for a, b in pairs:
        if alone[a] and alone[b]:
            links[a, b] = np.isfinite(KDTree(points[a]).query(points[b], distance_upper_bound=NEAR_MM)[0]).any()
    count, groups = connected_components(links, directed=False)
    for group in range(count):
        members = np.flatnonzero(groups == group).tolist()
        earlier = tuple(before[at] for at in members if at < len(before))
        later = tuple(now[at - len(before)] for at in members if at >= len(before))
        yield Match(earlier, later, any(lesion.target for lesion in earlier))
