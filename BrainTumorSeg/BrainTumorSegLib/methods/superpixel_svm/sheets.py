"""From slices to superpixels with features: the steps that training and segmenting share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core import boxes
from ...core.boxes import Box
from ...core.threads import in_threads
from ..classifiers.forest import Forest
from ..locator import Located
from . import context
from .config import SuperpixelConfig
from .count import side_for, window_around
from .features import FEATURE_NAMES, superpixel_features
from .features.partition import Superpixels, slic0
from .scan import Scan

_LEAST_SUSPECT = 0.25  # of a superpixel's pixels


@dataclass(frozen=True, eq=False)
class Sheet:
    """The superpixels in a window of one slice, and their features. `place` indexes the field's box."""

    place: tuple[int, slice, slice]
    superpixels: Superpixels
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class Field:
    """Where a recipe looks in a scan: the `suspect` voxels of a box."""

    scan: Scan
    located: Located | None
    recipe: SuperpixelConfig
    box: Box
    suspect: np.ndarray

    @classmethod
    def of(cls, scan: Scan, located: Located | None, recipe: SuperpixelConfig) -> "Field":
        """A recipe for whole slices does not need `located`."""
        if recipe.located and located and located.box:
            return cls(scan, located, recipe, located.box, located.suspect())
        suspect = np.zeros_like(scan.mask) if recipe.located else scan.mask
        return cls(scan, located, recipe, boxes.whole(suspect.shape), suspect)

    def sheets(self, slices: slice, counts: Forest) -> Iterator[Sheet]:
        """For those of the box's `slices` that hold anything suspect."""
        if not self.suspect[slices].any():
            return
        maps = context.context_maps(self.scan, self.located, slices) if self.recipe.context and self.located else []
        indices = range(len(self.suspect))[slices]

        def sheet(number: int) -> Sheet | None:
            return self._sheet(indices[number], counts, [values[number] for values in maps])

        yield from filter(None, in_threads(sheet, np.flatnonzero(self.suspect[slices].any(axis=(1, 2))).tolist()))

    def _sheet(self, index: int, counts: Forest, maps: list[np.ndarray]) -> Sheet | None:
        scan, recipe, in_scan = self.scan, self.recipe, self.box[0].start + index
        count = recipe.count or counts.predict(scan.indices(in_scan)[None]).item()
        side = side_for(count * recipe.refinement)
        rows, columns = window = window_around(self.suspect[index], side // 2)
        grey = scan.grey(in_scan)[self.box[1:]][window]
        superpixels = slic0(grey, side)
        superpixels = superpixels.only(superpixels.means(self.suspect[index][window]) > _LEAST_SUSPECT)
        if not superpixels.count:
            return None
        own = superpixel_features(grey, superpixels, scan.thresholds, recipe.levels)
        features = np.column_stack([own, *(superpixels.means(values[window]) for values in maps)])
        return Sheet((index, rows, columns), superpixels, features.astype(np.float32))


def feature_names(recipe: SuperpixelConfig) -> tuple[str, ...]:
    return FEATURE_NAMES + context.NAMES if recipe.context else FEATURE_NAMES
