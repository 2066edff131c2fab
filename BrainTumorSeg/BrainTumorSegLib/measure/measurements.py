"""The sizes of a segmentation, in physical space. docs/measurements.md has the definitions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core import boxes
from ..core.components import label_components
from ..core.labels import ALL_REGIONS, Region
from ..core.volume import Volume
from .diameters import Diameters, find_diameters
from .grids import cropped
from .midline import MidsagittalPlane, Side, find_midline

SMALLEST_LESION_MM3 = 10.0
MOST_TARGETS = 3

NO_SCAN = "The side is not told: without a scan, the brain's midline is unknown."
NO_MIDLINE = "The side is not told: no midline was found, as the scan does not show two like halves of a brain."


@dataclass(frozen=True, eq=False)
class Lesion:
    """
    A 26-connected part of a region.

    Attributes
    ----------
    number
        From 1, by falling volume within its region.
    side
        None if it cannot be told.
    mask
        Its voxels, on the box of the labels' grid that holds them.
    """

    region: Region
    number: int
    volume_ml: float
    side: Side | None
    diameters: Diameters
    mask: Volume = field(repr=False)


@dataclass(frozen=True, eq=False)
class Measurements:
    """
    Attributes
    ----------
    volumes_ml
        Of the regions that the labels can tell. They include specks too small to be listed as lesions.
    lesions_by_region
        Of the enhancing tumour, if the labels can tell it, and then of the whole tumour; largest first.
    side
        Of the whole tumour. None if there is none, or if it cannot be told, which `notes` then says.
    """

    volumes_ml: Mapping[Region, float]
    lesions_by_region: Mapping[Region, tuple[Lesion, ...]]
    side: Side | None
    notes: tuple[str, ...]

    @property
    def lesion_region(self) -> Region:
        """What `lesions` are parts of: the enhancing tumour, or the whole where the labels cannot tell that."""
        return next(iter(self.lesions_by_region))

    @property
    def lesions(self) -> tuple[Lesion, ...]:
        return self.lesions_by_region[self.lesion_region]

    @property
    def whole_diameters(self) -> Diameters | None:
        """Those of the whole tumour's part that ranks first."""
        parts = (lesion.diameters for lesion in self.lesions_by_region[Region.WHOLE])
        return max(parts, key=lambda diameters: diameters.rank, default=None)

    def targets(self, region: Region) -> tuple[Lesion, ...]:
        """The measurable lesions with the largest products, three at most."""
        measurable = (lesion for lesion in self.lesions_by_region[region] if lesion.diameters.measurable)
        return tuple(sorted(measurable, key=lambda lesion: -lesion.diameters.product_mm2)[:MOST_TARGETS])

    def sum_of_products_mm2(self, region: Region) -> float:
        return summed_products(self.targets(region))


def measure(tissues: Volume, regions: tuple[Region, ...] = ALL_REGIONS, scan: Volume | None = None) -> Measurements:
    """
    Measure a volume of `Tissue` values.

    Parameters
    ----------
    regions
        Those that the labels can tell. No others are reported.
    scan
        Any scan of the same visit in the same space, on any grid. It is needed only to tell the side.
    """
    box = boxes.around(tissues.array != 0)
    tumour = cropped(tissues, box or boxes.whole((1, 1, 1)))
    masks = {region: Volume(region.mask(tumour.array), tumour.ijk_to_ras) for region in regions}
    midline = find_midline(scan) if box and scan else None
    return Measurements(
        {region: _millilitres(mask) for region, mask in masks.items()},
        {each: _lesions(masks[each], each, midline) for each in (Region.ENHANCING, Region.WHOLE) if each in regions},
        midline.side_of(masks[Region.WHOLE]) if midline else None,
        (NO_MIDLINE if scan else NO_SCAN,) if box and not midline else (),
    )


def summed_products(lesions: Iterable[Lesion]) -> float:
    return sum((lesion.diameters.product_mm2 for lesion in lesions), 0.0)


def _lesions(region_mask: Volume, region: Region, midline: MidsagittalPlane | None) -> tuple[Lesion, ...]:
    box = boxes.around(region_mask.array)
    if box is None:
        return ()
    occupied = cropped(region_mask, box)
    parts, _ = label_components(occupied.array)
    indices = np.flatnonzero(occupied.array)
    owners = parts.take(indices)
    counts = np.bincount(owners)
    lesions = []
    for number, part in enumerate(np.argsort(-counts, kind="stable").tolist(), 1):
        if round(counts[part] * occupied.voxel_mm3, 3) < SMALLEST_LESION_MM3:
            break
        voxels = np.unravel_index(indices[owners == part], parts.shape)
        own = cropped(Volume(parts, occupied.ijk_to_ras), tuple(slice(at.min(), at.max() + 1) for at in voxels))
        mask = Volume(own.array == part, own.ijk_to_ras)
        side = midline.side_of(mask) if midline else None
        lesions.append(Lesion(region, number, _millilitres(mask), side, find_diameters(mask), mask))
    return tuple(lesions)


def _millilitres(mask: Volume) -> float:
    return int(np.count_nonzero(mask.array)) * mask.voxel_mm3 / 1000
