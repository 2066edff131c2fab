"""
Steadying an automatic outline by that of another visit, its guide.

A model outlines the same tumour differently on two scans, and differently from a reviewer. So the guide is carried over
by a deformable registration, with which it grows and shrinks, and stands wherever the two scans then agree. Where
they do not, something has come or gone, and the model decides.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import SimpleITK as sitk

from ..core import boxes, separable
from ..core.labels import OUTERMOST_TISSUE, Region
from ..core.notices import Code, Notice, without
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..measure.grids import moved
from ..methods.places import places_left_out
from ..methods.protocol import LeftOut
from ..pipeline import outline_notes, place_on
from ..preprocess.grid import Grid, anatomical_axes, resample
from ..preprocess.restore import footprint

_MARGIN_MM = 10
_LEAST_CONTRAST = 1.5  # of a lesion, in a prepared scan's units
_AGREE, _DIFFER = 0.05, 0.25  # differences between the scans, as shares of the lesion's contrast
_LEVELS = ((4, 30), (2, 15))  # of the deformable registration: a voxel's side in mm, and the iterations
_STIFFNESS = 1.2  # the Gaussian that smooths the deformation, in a level's voxels


@dataclass(frozen=True, eq=False)
class Evidence:
    """A visit's automatic result, its scans as the model saw them, and its scans as given, for their spacing."""

    result: Segmentation
    prepared: Study
    study: Study


def steadied(
    present: Evidence, other: Evidence, guide: Volume, to_present: np.ndarray, regions: Sequence[Region]
) -> Segmentation:
    """
    The present result, with these regions steadied.

    Parameters
    ----------
    guide
        `Tissue` values in the space of the other visit's scans.
    to_present
        4 x 4, from that space to the present scans'.
    """
    result, working = present.result, present.prepared.reference
    outlines = moved(guide, to_present), moved(other.result.tissues, to_present), result.tissues
    masks = {region: region.mask(result.tissues.array) for region in result.regions}
    left_out: list[LeftOut] = []
    for sequence, shown in _by_sequence(regions, present.prepared).items():
        extents = [
            _footprint(each, box, working) for each in outlines if (box := boxes.around(shown[0].mask(each.array)))
        ]
        if not extents:
            continue
        box = boxes.grown(reduce(boxes.union, extents), _MARGIN_MM, working.array.shape)
        grid = Grid.of(working).cropped(box)
        guides, before, now = ({region: _share(each, region, grid) for region in shown} for each in outlines)
        earlier, later = (
            _scan_on(other, present, sequence, to_present, grid),
            _scan_on(present, other, sequence, np.eye(4), grid),
        )
        # Edema is large and has no sharp edge, so the coarse level is enough for it.
        shares = steadied_shares(guides, before, now, earlier, later, _LEVELS[: 1 if Region.WHOLE in shown else None])
        part, target = footprint(grid, result.tissues)
        for region, share in shares.items():
            masks[region][part] = resample(share, grid, target) > 0.5
        only_now = {region: now[region] * (before[region] < 0.5) for region in shown}
        only_now.pop(Region.CORE, None)
        kept = _nested({region: share > 0.5 for region, share in shares.items()}, shown)
        left_out += places_left_out(box, only_now, kept) if only_now else ()
    outline = replace(result.tissues, array=_nested(masks, regions))
    places = (*(place_on(each, Grid.of(working)) for each in left_out), *result.places)
    places = tuple(place for place in places if not place.is_outlined_in(outline))
    outdated = Code.NOT_OUTLINED, Code.NO_TUMOUR, Code.CAVITY_PROPOSED, Code.CAVITY_NOT_FOUND
    notes = (*outline_notes(places, outline.array), *without(result.provenance.notes, *outdated), Notice(Code.STEADIED))
    result = replace(result, tissues=outline, user_segments=(), places=places)
    return result.with_provenance(notes=notes, doubts=result.doubts, had_proposed_cavity=False).as_made()


def steadied_shares(
    guides: Mapping[Region, np.ndarray],
    before: Mapping[Region, np.ndarray],
    now: Mapping[Region, np.ndarray],
    earlier: np.ndarray,
    later: np.ndarray,
    levels: Sequence[tuple[int, int]] = _LEVELS,
) -> dict[Region, np.ndarray]:
    """
    The share of each voxel that lies in each steadied region. All arrays lie on one grid of 1 mm.

    Parameters
    ----------
    guides, before, now
        The same shares by the guide, and by the model at the guide's visit and at the present one. The last region is
        the one that is bright in the scans.
    earlier, later
        The prepared scans of the guide's visit and of the present one, with NaN where they hold no brain.
    """
    *_, bright = guides
    unseen = np.isnan(earlier) != np.isnan(later)
    earlier, later = _on_one_scale(
        np.nan_to_num(earlier), np.nan_to_num(later), before[bright], now[bright], guides[bright]
    )
    carried = _deformation(earlier, later, levels)
    changes = np.array([later - earlier, later - carried(earlier)])
    shares = {}
    for region, guide in guides.items():
        outline = carried(guide)
        # Enhancement comes only by brightening and goes only by fading. The other regions have dark parts too.
        if region is Region.ENHANCING:
            in_place, deformed = (separable.blur(each, 1.5) * np.sign(now[region] - outline) for each in changes)
        else:
            in_place, deformed = (separable.blur(np.abs(each), 1.5) for each in changes)
        # Away from the known tumour, the deformation may have made a new lesion out of a vessel.
        is_far = separable.blur(np.maximum(outline, before[region]), 3) < 0.02
        difference = np.where(is_far, np.maximum(in_place, deformed), deformed)
        trust = np.maximum(((difference - _AGREE) / (_DIFFER - _AGREE)).clip(0, 1), unseen)
        shares[region] = outline + trust * (now[region] - outline)
    return shares


def _on_one_scale(
    earlier: np.ndarray, later: np.ndarray, before: np.ndarray, now: np.ndarray, guide: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With the brain at 0 and the lesion at about 1 in both: its enhancement varies with the dose and the delay."""

    def contrast(image: np.ndarray, share: np.ndarray) -> float:
        inside = image[share > 0.5]
        return max(float(np.percentile(inside, 75)), 0) if len(inside) > 50 else 0

    first, second = contrast(earlier, before), contrast(later, now)
    gain = np.float32(np.clip(first / second, 0.5, 2) if first and second else 1)
    unit = max(first or contrast(earlier, guide) or second, _LEAST_CONTRAST)
    earlier, later = ((each / unit).clip(-0.5, 1.25) for each in (earlier, np.where(later > 0, gain * later, later)))
    return earlier, later


def _deformation(
    moving: np.ndarray, fixed: np.ndarray, levels: Sequence[tuple[int, int]]
) -> Callable[[np.ndarray], np.ndarray]:
    """Registers by symmetric demons, and gives the function that deforms any array as it does `moving`."""
    images = [sitk.GetImageFromArray(each, isVector=False) for each in (fixed, moving)]
    field: sitk.Image | None = None
    for voxel_mm, iterations in levels:
        coarse = [sitk.BinShrink(image, [voxel_mm] * 3) for image in images]
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfThreads(1)
        demons.SetNumberOfIterations(iterations)
        demons.SetStandardDeviations(_STIFFNESS)
        demons.SetMaximumRMSError(0.005)
        start = [] if field is None else [sitk.Resample(field, coarse[0], useNearestNeighborExtrapolator=True)]
        field = demons.Execute(*coarse, *start)
    transform = sitk.DisplacementFieldTransform(field)

    def deformed(array: np.ndarray) -> np.ndarray:
        image = sitk.GetImageFromArray(array, isVector=False)
        return sitk.GetArrayFromImage(sitk.Resample(image, transform, useNearestNeighborExtrapolator=True))

    return deformed


def _by_sequence(regions: Sequence[Region], prepared: Study) -> dict[MriSequence, list[Region]]:
    """The regions, outermost first, under the scan that shows them."""
    shown: dict[MriSequence, list[Region]] = {}
    for region in regions:
        if sequence := prepared.best_for(region):
            shown.setdefault(sequence, []).append(region)
    return shown


def _footprint(volume: Volume, box: boxes.Box, like: Volume) -> boxes.Box:
    return footprint(Grid.of(volume).cropped(box), like)[0]


def _share(tissues: Volume, region: Region, grid: Grid) -> np.ndarray:
    box, source = footprint(grid, tissues)
    return resample(region.mask(tissues.array[box]), source, grid)


def _scan_on(own: Evidence, other: Evidence, sequence: MriSequence, transform: np.ndarray, grid: Grid) -> np.ndarray:
    """A prepared scan, no sharper along any axis than the other visit's, and NaN where it holds no brain."""
    assert own.prepared.brain_mask is not None
    scan = moved(own.prepared.scans[sequence], transform)
    box, source = footprint(grid, scan)
    spacing, others = (_spacing(each.study.scans[sequence]) for each in (own, other))
    sigmas = np.sqrt(np.maximum(others**2 - spacing**2, 0) / 6 + 0.5)
    matrices = [
        separable.gaussian_matrix(length, float(sigma)) for length, sigma in zip(grid.shape, sigmas, strict=True)
    ]
    image = separable.apply(resample(scan.array[box], source, grid), matrices)
    return np.where(resample(own.prepared.brain_mask.array[box], source, grid) > 0.5, image, np.float32(np.nan))


def _spacing(scan: Volume) -> np.ndarray:
    """Along the working grid's axes: superior, posterior, left."""
    return scan.spacing[::-1][list(anatomical_axes(scan)[0])][::-1]


def _nested(masks: Mapping[Region, np.ndarray], steady: Sequence[Region]) -> np.ndarray:
    """Tissues from regions. An inner region widens those around it, unless only an outer one was steadied."""
    tissues = np.zeros(next(iter(masks.values())).shape, np.uint8)
    inside: np.ndarray | bool = True
    for region, mask in masks.items():
        tissues[mask if region in steady else mask & inside] = OUTERMOST_TISSUE[region]
        inside = mask if region in steady else inside
    return tissues
