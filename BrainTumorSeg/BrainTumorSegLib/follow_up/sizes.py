"""From the lesions of the outlines to the plain sizes that the rules take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.criteria import Measure
from ..core.labels import Region
from ..measure.change import LesionTrack
from ..measure.diameters import MEASURABLE_MM, Diameters, NotMeasurable, planes_of
from ..measure.grids import Plane, moved
from ..measure.measurements import SMALLEST_FOCUS_ML, Lesion
from .followed_visit import FollowedVisit
from .size_rules import LesionSizes, Size

_OUTSIDE_IF_KNOWN, _OUTSIDE_IF_NEW = 0.1, 0.5  # the shares of a lesion that a scan must miss for it to count


@dataclass(frozen=True, eq=False)
class FollowedLesion:
    """
    One lesion of a region, as far as its track reaches.

    Attributes
    ----------
    visits, baseline, measure
        Those of the follow-up.
    """

    region: Region
    track: LesionTrack
    visits: Sequence[FollowedVisit]
    baseline: int
    measure: Measure

    @cached_property
    def diameters(self) -> list[list[Diameters]]:
        """
        Those of its parts at each visit, the best first.

        The plane that shows the most when it is first measurable, from the baseline on, stays its plane. But if a
        visit's thick slices show only another, all visits are compared in that one.
        """
        plane: Plane | None = self.only_plane
        by_visit = []
        for index, parts in enumerate(self.track.lesions):
            ranked = sorted((part.diameters_in(plane) for part in parts), key=lambda lines: lines.rank, reverse=True)
            if plane is None and index >= self.baseline and ranked and ranked[0].measurable:
                plane = ranked[0].plane
            by_visit.append(ranked)
        return by_visit

    @property
    def only_plane(self) -> Plane | None:
        """That of the last visit with thick slices, from the baseline on."""
        planes = [planes_of(parts[0].mask) for parts in self.track.lesions[self.baseline :] if parts]
        return next((own[0] for own in reversed(planes) if len(own) == 1), None)

    @cached_property
    def sizes(self) -> LesionSizes:
        return LesionSizes(self.track.numbers, tuple(map(self._size, range(len(self.track.lesions)))))

    def why_not_measurable(self, index: int) -> NotMeasurable | None:
        """At a visit where it is present. A volume takes 10 mm in all three directions."""
        parts = self.track.lesions[index]
        extent_mm = max(min(part.mask.array.shape * part.mask.spacing) for part in parts)
        is_flat = self.measure is Measure.VOLUME and round(extent_mm, 3) < MEASURABLE_MM
        return self.diameters[index][0].why_not_measurable or (NotMeasurable.FLAT if is_flat else None)

    def _size(self, index: int) -> Size:
        parts = self.track.lesions[index]
        if not parts:
            return Size(is_imaged=self._is_imaged(index))

        lengths = [_lengths_mm(diameters) for diameters in self.diameters[index]]
        choices = [part.choice.target for part in parts if part.choice and part.choice.target is not None]
        return Size(
            volume_ml=self.track.volumes_ml[index],
            product_mm2=sum(longest * perpendicular for longest, perpendicular in lengths),
            diameters_mm=lengths[0],
            is_measurable=self.why_not_measurable(index) is None,
            reaches_beyond_core=any(part in self.visits[index].beyond_core for part in parts),
            is_imaged=self._is_imaged(index),
            choice=any(choices) if choices else None,
        )

    def _is_imaged(self, index: int) -> bool:
        """Tell whether a visit's scans hold all of the lesion, and the place where another visit showed it."""
        fields = self.visits[index].fields_of_view.get(self.region)
        if fields is None:
            return False
        if any(field.cuts(part.mask) for part in self._sizeable_parts(index) for field in fields):
            return False

        seen = [at for at in range(len(self.track.lesions)) if self._sizeable_parts(at)]
        if earlier := [at for at in seen if at < index]:
            other, least_share = earlier[-1], _OUTSIDE_IF_KNOWN
        elif seen and not self.track.lesions[index]:
            other, least_share = seen[0], _OUTSIDE_IF_NEW
        else:
            return True
        to_visit = np.linalg.solve(self.visits[index].to_first, self.visits[other].to_first)
        masks = [moved(part.mask, to_visit) for part in self._sizeable_parts(other)]
        return all(field.share_outside(mask) < least_share for mask in masks for field in fields)

    def _sizeable_parts(self, index: int) -> list[Lesion]:
        return [part for part in self.track.lesions[index] if part.volume_ml >= SMALLEST_FOCUS_ML]


def _lengths_mm(diameters: Diameters) -> tuple[float, float]:
    """A line along a thin wall is no size, so a wall counts with its thickness both ways."""
    longest, perpendicular = diameters.lengths_mm
    return perpendicular if diameters.why_not_measurable is NotMeasurable.THIN else longest, perpendicular
