"""Lesions from visit to visit: which are the same, and how their sizes have changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from itertools import count

import numpy as np

from ..core.labels import Region
from ..core.volume import Volume
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from .grids import moved, nearest_values, points_of
from .measurements import SMALLEST_FOCUS_ML, Lesion

NEAR_MM = 5.0
"""Two lesions that overlap nothing are the same if they come this near."""

REPEATABILITY_PERCENT = 17
"""The least change in volume that means something: nine in ten rescans change less (docs/preparation.md)."""
SMALLEST_CHANGE_ML = 0.3
"""The same for a small lesion, where a few voxels are a large share. A ball of 10 mm gains this by growing 60%."""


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

    @property
    def direction(self) -> int:
        """For volumes in mL: 1 for growth, -1 for shrinkage, and 0 for a change within the repeatability."""
        least = max(REPEATABILITY_PERCENT / 100 * self.before, SMALLEST_CHANGE_ML)
        return int(np.sign(self.now - self.before)) if abs(self.now - self.before) > least else 0

    def reaches(self, threshold_percent: int) -> bool:
        """Tell whether the change goes as far as a threshold, in its direction. Growth from nothing reaches any."""
        if self.percent is None:
            return self.now > 0 and threshold_percent > 0
        return round(self.percent / threshold_percent, 6) >= 1


@dataclass(frozen=True)
class Match:
    """Lesions of two visits that are the same piece of tumour, and their summed sizes."""

    before: tuple[Lesion, ...]
    now: tuple[Lesion, ...]
    product_mm2: Trend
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

    @property
    def name(self) -> str:
        return "+".join(map(str, self.numbers))

    @property
    def volumes_ml(self) -> list[float]:
        return [sum((each.volume_ml for each in parts), 0.0) for parts in self.lesions]

    @property
    def last_seen(self) -> int:
        return max(index for index, parts in enumerate(self.lesions) if parts)


@dataclass(frozen=True)
class LesionChange:
    """The lesions of one region at two visits, matched; the largest first."""

    region: Region
    matches: tuple[Match, ...]

    @property
    def total(self) -> Match:
        return _together(self.matches)

    @property
    def targets(self) -> Match:
        """The targets and all that they have become, taken together."""
        return replace(_together([match for match in self.matches if match.is_target]), is_target=True)


@dataclass(frozen=True)
class Change:
    """Two visits, in the regions that both can tell. `region` is the one of `lesions` to show."""

    volumes_ml: dict[Region, Trend]
    lesions: dict[Region, LesionChange]
    region: Region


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
    products = [match.product_mm2 for match in matches]
    return Match(
        sum((match.before for match in matches), ()),
        sum((match.now for match in matches), ()),
        Trend(sum((product.before for product in products), 0.0), sum((product.now for product in products), 0.0)),
    )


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
