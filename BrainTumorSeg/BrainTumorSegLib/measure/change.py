"""Lesions from visit to visit, and their change against the size thresholds of RANO 2.0."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from itertools import count

import numpy as np

from ..core.labels import ALL_REGIONS, Region
from ..core.volume import Volume
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from .grids import moved, nearest_values, points_of
from .measurements import SMALLEST_FOCUS_ML, Lesion, Measurements, summed_products

NEAR_MM = 5.0
"""Two lesions that overlap nothing are the same if they come this near."""

REPEATABILITY_PERCENT = 17
"""The least change in volume that means something: the 95th percentile for a new visit (docs/preparation.md)."""
SMALLEST_CHANGE_ML = 0.3
"""The same for a small lesion, where a few voxels are a large share. A ball of 10 mm gains this by growing 60%."""

# In per cent, the farthest first. The minor thresholds are for non-enhancing disease only.
PRODUCT_THRESHOLDS = {Region.ENHANCING: (25, -50), Region.CORE: (25, -50), Region.WHOLE: (25, -50, -25)}
VOLUME_THRESHOLDS = {Region.ENHANCING: (40, -65), Region.CORE: (40, -65), Region.WHOLE: (40, -65, -40)}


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
        """The first of these percentages that the change reaches. Growth from nothing reaches any."""
        percent = np.inf if self.now and not self.before else self.percent or 0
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
    def direction(self) -> int:
        """1 if the volume has grown, -1 if it has shrunk, and 0 if the change is within the repeatability."""
        volume = self.volume_ml
        least = max(REPEATABILITY_PERCENT / 100 * volume.before, SMALLEST_CHANGE_ML)
        return int(np.sign(volume.now - volume.before)) if abs(volume.now - volume.before) > least else 0

    @property
    def newly_measurable(self) -> bool:
        """By growth: a lesion near the limit is measurable on one scan and not on the next."""
        before, now = (any(each.diameters.measurable for each in visit) for visit in (self.before, self.now))
        return now and not before and (self.direction > 0 or not self.before)


@dataclass(frozen=True)
class LesionTrack:
    """
    One piece of tumour through the visits, with all that it has merged with or split into.

    Attributes
    ----------
    lesions
        Its parts at each visit.
    numbers
        A lesion gets the next free number when it first reaches 0.1 mL, and keeps it. Merged ones have several.
    """

    lesions: tuple[tuple[Lesion, ...], ...]
    numbers: tuple[int, ...] = ()
    is_target: bool = False

    @property
    def name(self) -> str:
        return "+".join(map(str, self.numbers))

    @property
    def volumes_ml(self) -> list[float]:
        return [sum((each.volume_ml for each in parts), 0.0) for parts in self.lesions]

    @property
    def last_seen(self) -> int:
        return max(index for index, parts in enumerate(self.lesions) if parts)

    def with_target_of(self, baseline: int) -> "LesionTrack":
        return replace(self, is_target=any(lesion.target for lesion in self.lesions[baseline]))


@dataclass(frozen=True)
class LesionChange:
    """
    The lesions of one region at two visits, matched; the largest first.

    `sense` is 1 where only growth can cross a threshold (against a nadir), and -1 where only shrinkage can.
    """

    region: Region
    matches: tuple[Match, ...]
    sense: int = 0

    @classmethod
    def of(
        cls, region: Region, tracks: Sequence[LesionTrack], before: int, now: int, *, sense: int = 0
    ) -> "LesionChange":
        """
        Match the lesions of two visits.

        Parameters
        ----------
        region, tracks
            A region, and its lesions through all visits.
        before, now
            The indices of the two visits.
        sense
            Which direction of change can cross a threshold; 0 is both.
        """
        matches = []
        for track in tracks:
            match = Match(track.lesions[before], track.lesions[now], track.is_target)
            if match.before or match.now:
                matches.append(match)
        matches.sort(key=lambda match: -max(match.volume_ml.before, match.volume_ml.now))
        return cls(region, tuple(matches), sense)

    @property
    def total(self) -> Match:
        return _together(self.matches)

    @property
    def targets(self) -> Match:
        """The earlier visit's targets and all that they have become, taken together."""
        return replace(_together([match for match in self.matches if match.is_target]), is_target=True)

    @property
    def new(self) -> list[Match]:
        """Specks come and go with the noise, and are left out."""
        return [match for match in self.matches if not match.before and match.volume_ml.now >= SMALLEST_FOCUS_ML]

    @property
    def product_threshold(self) -> int | None:
        """
        RANO's threshold in per cent that the targets' sum of products has crossed, if their volume bears it out.

        A lesion whose section changes by a share changes at least as much in volume. Where it does not, the lines have
        only moved, as from one nodule of a rim to another.
        """
        targets = self.targets
        open_to = self._open_to(targets, PRODUCT_THRESHOLDS) if targets.before else []
        return targets.product_mm2.crossed([each for each in open_to if targets.volume_ml.crossed([each])])

    @property
    def volume_threshold(self) -> int | None:
        """The same for the volume of all lesions, since a rim has a volume but need hold no target."""
        return self.total.volume_ml.crossed(self._open_to(self.total, VOLUME_THRESHOLDS))

    @property
    def thresholds(self) -> list[int]:
        return list(filter(None, (self.product_threshold, self.volume_threshold)))

    def _open_to(self, lesions: Match, thresholds: dict[Region, tuple[int, ...]]) -> list[int]:
        return [each for each in thresholds[self.region] if lesions.direction and each * self.sense >= 0]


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
            *_, tracks = track_lesions([before.lesions_by_region[region], lesions], [transform, np.eye(4)])
            changes[region] = LesionChange.of(region, [track.with_target_of(0) for track in tracks], 0, 1)
    return Change({region: Trend(before.volumes_ml[region], now.volumes_ml[region]) for region in shared}, changes)


def growth_map(before: Volume, now: Volume, region: Region, transform: np.ndarray) -> Volume:
    """`Growth` values on the present grid, from the two visits' `Tissue` values."""
    carried = restore_tissues(before.array, Grid.of(moved(before, transform)), now)
    was, present = region.mask(carried.array), region.mask(now.array)
    growth = np.zeros(was.shape, np.uint8)
    growth[was], growth[present], growth[was & present] = Growth.SHRUNK, Growth.GROWN, Growth.KEPT
    return replace(now, array=growth, name="growth")


def track_lesions(
    visits: Sequence[Sequence[Lesion]], transforms: Sequence[np.ndarray]
) -> Iterator[tuple[LesionTrack, ...]]:
    """
    The tracks as they stand after each visit, so that a later visit changes nothing that an earlier one was told.

    `transforms` are 4 x 4, from each visit's RAS to a common space. A lesion that comes back keeps its number.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import, and one visit's report does without

    tracks: list[LesionTrack] = []
    numbers = count(1)
    for index, (lesions, transform) in enumerate(zip(visits, transforms, strict=True)):
        known = [(at, lesion) for at, track in enumerate(tracks) for lesion in track.lesions[track.last_seen]]
        earlier = [moved(lesion.mask, transforms[tracks[at].last_seen]) for at, lesion in known]
        links = np.zeros((len(tracks) + len(lesions),) * 2, bool)
        for a, b in _same_lesions(earlier, [moved(lesion.mask, transform) for lesion in lesions]):
            links[known[a][0], len(tracks) + b] = True
        parts = [replace(track, lesions=(*track.lesions, ())) for track in tracks]
        parts += [LesionTrack(((),) * index + ((lesion,),)) for lesion in lesions]
        size, groups = connected_components(links, directed=False)
        tracks = [_joined([parts[at] for at in np.flatnonzero(groups == group)], numbers) for group in range(size)]
        yield tuple(tracks)


def _joined(parts: Sequence[LesionTrack], free_numbers: Iterator[int]) -> LesionTrack:
    lesions = tuple(sum(visit, ()) for visit in zip(*(part.lesions for part in parts), strict=True))
    track = LesionTrack(lesions, tuple(sorted(number for part in parts for number in part.numbers)))
    is_due = not track.numbers and track.volumes_ml[-1] >= SMALLEST_FOCUS_ML
    return replace(track, numbers=(next(free_numbers),)) if is_due else track


def _together(matches: Sequence[Match]) -> Match:
    return Match(sum((match.before for match in matches), ()), sum((match.now for match in matches), ()))


def _same_lesions(before: Sequence[Volume], now: Sequence[Volume]) -> list[tuple[int, int]]:
    """The pairs of masks that overlap, or that overlap nothing and lie near each other."""
    from scipy.spatial import KDTree

    masks, first = [*before, *now], len(before)
    points = [points_of(mask, np.argwhere(mask.array)) for mask in masks]
    reach = [NEAR_MM + mask.spacing.max() for mask in masks]
    lows, highs = ([ends(each, axis=0) for each in points] for ends in (np.min, np.max))
    pairs = [
        (a, b)
        for a in range(first)
        for b in range(first, len(masks))
        if np.maximum(lows[a] - highs[b], lows[b] - highs[a]).max() <= max(reach[a], reach[b])
    ]
    links = [
        (a, b)
        for a, b in pairs
        if nearest_values(masks[a], points[b]).any() or nearest_values(masks[b], points[a]).any()
    ]
    linked = {at for link in links for at in link}
    for a, b in filter(linked.isdisjoint, pairs):
        if np.isfinite(KDTree(points[a]).query(points[b], distance_upper_bound=NEAR_MM)[0]).any():
            links.append((a, b))
    return [(a, b - first) for a, b in links]
