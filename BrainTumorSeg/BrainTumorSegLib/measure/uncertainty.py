"""The places where a model was least sure."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core import boxes, separable
from ..core.labels import Region
from ..core.volume import Volume

_NEIGHBOURHOOD_MM = 3.0  # every outline is unsure for a voxel or two; a patch must be thicker than that to stand out
_SAMPLING_MM = 2.0
_APART_MM = 15.0
_LEAST_UNCERTAINTY = 0.12
_MOST_REGIONS = 8


@dataclass(frozen=True)
class UncertainRegion:
    """
    Attributes
    ----------
    voxel
        Its middle, as (i, j, k) on the probabilities' grid.
    region
        What the model was unsure whether it belongs to.
    uncertainty
        The share of the voxels around there that the model itself expects to have got wrong; 0.5 at most.
    """

    voxel: tuple[int, int, int]
    region: Region
    uncertainty: float


def uncertain_regions(probabilities: Mapping[Region, Volume]) -> list[UncertainRegion]:
    """From `Segmentation.probabilities`: up to eight places, 15 mm or more apart, the most uncertain first."""
    whole = probabilities.get(Region.WHOLE)
    if whole is None or (box := boxes.around(whole.array > _LEAST_UNCERTAINTY)) is None:
        return []
    spacing = whole.spacing
    box = boxes.grown(box, separable.gaussian_radius(_NEIGHBOURHOOD_MM / spacing.min()), whole.array.shape)
    # The blurred uncertainty is smooth, so it is worked out only at some of the voxels.
    steps = np.maximum(_SAMPLING_MM // spacing.round(2), 1).astype(int).tolist()
    blur = [
        separable.gaussian_matrix(n, float(_NEIGHBOURHOOD_MM / mm))[::step]
        for n, mm, step in zip(boxes.shape_of(box), spacing, steps, strict=True)
    ]
    by_region = {
        region: separable.apply(np.minimum(volume.array[box], 1 - volume.array[box]), blur)
        for region, volume in probabilities.items()
    }
    remaining = np.maximum.reduce(list(by_region.values()))
    found: list[UncertainRegion] = []
    while len(found) < _MOST_REGIONS:
        peak = np.unravel_index(remaining.argmax(), remaining.shape)
        if remaining[peak] < _LEAST_UNCERTAINTY:
            break
        k, j, i = (int(at * step + part.start) for at, step, part in zip(peak, steps, box, strict=True))
        region = max(by_region, key=lambda region: by_region[region][peak])
        found.append(UncertainRegion((i, j, k), region, float(remaining[peak])))
        axes = zip(remaining.shape, peak, spacing * steps, strict=True)
        offsets = np.ix_(*((np.arange(n) - at) * mm for n, at, mm in axes))
        remaining[sum(offset**2 for offset in offsets) < _APART_MM**2] = 0
    return found
