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
from ..methods.flags import lesions_left_out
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


@dataclass(frozen=True, eq=False)
class _Shares:
    """
    The share of each voxel that lies in one region, by three outlines on one grid of 1 mm.

    They are the guide, the model's outline at the guide's visit, and the model's outline at the present visit.
    """

    guide: np.ndarray
    before: np.ndarray
    now: np.ndarray


def steadied(
    present: Evidence, other: Evidence, guide: Volume, to_present: np.ndarray, *, regions: Sequence[Region]
) -> Segmentation:
    """
    Give the present visit's result, with some of its regions steadied.

    Parameters
    ----------
    present, other
        The visit to steady, and the guide's visit.
    guide
        `Tissue` values in the space of the other visit's scans.
    to_present
        The 4 x 4 matrix from that space to the present scans'.
    regions
        The regions to steady, outermost first.
    """
    result, working = present.result, present.prepared.reference
    outlines = moved(guide, to_present), moved(other.result.tissues, to_present), result.tissues
    masks = {region: region.mask(result.tissues.array) for region in result.regions}
    left_out: list[LeftOut] = []
    for sequence, shown in _by_sequence(regions, present.prepared).items():
        box = _box_around(outlines, shown[0], working)
        if box is None:
            continue
        grid = Grid.of(working).cropped(box)
        shares = {region: _Shares(*(_share(tissues, region, grid) for tissues in outlines)) for region in shown}
        earlier = _scan_on(other, sequence, grid, transform=to_present, no_sharper_than=present)
        later = _scan_on(present, sequence, grid, transform=np.eye(4), no_sharper_than=other)
        steady = _steadied_shares(shares, earlier, later)

        part, target = footprint(grid, result.tissues)
        for region, share in steady.items():
            masks[region][part] = resample(share, grid, target) > 0.5
        left_out += _new_but_left_out(box, shares, steady)

    outline = replace(result.tissues, array=_nested(masks, regions))
    places = (*(place_on(each, Grid.of(working)) for each in left_out), *result.places)
    places = tuple(place for place in places if not place.is_outlined_in(outline))
    outdated = [Code.NOT_OUTLINED, Code.NO_TUMOUR, Code.CAVITY_PROPOSED, Code.CAVITY_NOT_FOUND]
    outdated.append(Code.PLAQUES if outline.array.any() else Code.LOOK_FIRST)
    notes = (*outline_notes(places, outline.array), *without(result.provenance.notes, *outdated), Notice(Code.STEADIED))
    result = replace(result, tissues=outline, user_segments=(), places=places)
    doubts = (*lesions_left_out(places, outline), *without(result.doubts, Code.LESION_LEFT_OUT, Code.ONLY_CANDIDATES))
    return result.with_provenance(notes=notes, doubts=doubts, had_proposed_cavity=False).as_made()


def _steadied_shares(
    shares: Mapping[Region, _Shares], earlier: np.ndarray, later: np.ndarray
) -> dict[Region, np.ndarray]:
    """
    Compute the share of each voxel that lies in each steadied region. All arrays lie on one grid of 1 mm.

    Parameters
    ----------
    shares
        The regions, outermost first. The last is the one that is bright in the scans.
    earlier, later
        The prepared scans of the guide's visit and of the present one, with NaN where they hold no brain.
    """
    *_, bright = shares.values()
    unseen = np.isnan(earlier) != np.isnan(later)
    earlier, later = _on_one_scale(np.nan_to_num(earlier), np.nan_to_num(later), bright)
    # Edema is large and has no sharp edge, so the coarse level is enough for it.
    levels = _LEVELS[:1] if Region.WHOLE in shares else _LEVELS
    carried = _deformation(earlier, later, levels)
    changes = np.array([later - earlier, later - carried(earlier)])

    steady = {}
    for region, share in shares.items():
        outline = carried(share.guide)
        # Enhancement comes only by brightening and goes only by fading. The other regions have dark parts too.
        if region is Region.ENHANCING:
            direction = np.sign(share.now - outline)
            in_place, deformed = (separable.blur(change, 1.5) * direction for change in changes)
        else:
            in_place, deformed = (separable.blur(np.abs(change), 1.5) for change in changes)
        # Away from the known tumour, the deformation may have made a new lesion out of a vessel.
        is_far = separable.blur(np.maximum(outline, share.before), 3) < 0.02
        difference = np.where(is_far, np.maximum(in_place, deformed), deformed)
        disagreement = ((difference - _AGREE) / (_DIFFER - _AGREE)).clip(0, 1)
        trust_in_model = np.maximum(disagreement, unseen)
        steady[region] = outline + trust_in_model * (share.now - outline)
    return steady


def _new_but_left_out(
    box: boxes.Box, shares: Mapping[Region, _Shares], steady: Mapping[Region, np.ndarray]
) -> tuple[LeftOut, ...]:
    """
    Find what the model outlines only at the present visit, and steadying has taken away.

    Parameters
    ----------
    box
        The part of the working grid that the arrays cover.
    shares, steady
        Each region's shares before steadying, and after it.
    """
    only_now = {region: share.now * (share.before < 0.5) for region, share in shares.items()}
    only_now.pop(Region.CORE, None)
    if not only_now:
        return ()
    kept = _nested({region: share > 0.5 for region, share in steady.items()}, list(steady))
    return places_left_out(box, only_now, kept)


def _on_one_scale(earlier: np.ndarray, later: np.ndarray, lesion: _Shares) -> tuple[np.ndarray, np.ndarray]:
    """
    Scale two scans so that the brain is 0 and the lesion about 1 in both. Enhancement varies with dose and delay.

    Parameters
    ----------
    earlier, later
        The prepared scans of the guide's visit and of the present one.
    lesion
        The region that is bright in them.
    """

    def contrast(image: np.ndarray, share: np.ndarray) -> float:
        inside = image[share > 0.5]
        return max(float(np.percentile(inside, 75)), 0) if len(inside) > 50 else 0

    contrast_before = contrast(earlier, lesion.before)
    contrast_now = contrast(later, lesion.now)
    if contrast_before and contrast_now:
        gain = np.float32(np.clip(contrast_before / contrast_now, 0.5, 2))
        later = np.where(later > 0, gain * later, later)
    unit = max(contrast_before or contrast(earlier, lesion.guide) or contrast_now, _LEAST_CONTRAST)
    return (earlier / unit).clip(-0.5, 1.25), (later / unit).clip(-0.5, 1.25)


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


def _box_around(outlines: Sequence[Volume], region: Region, working: Volume) -> boxes.Box | None:
    """
    Find the box that holds a region in all outlines, with a margin. Give None if none of them has the region.

    Parameters
    ----------
    outlines, region
        `Tissue` values on any grids of one space, and the region to look for.
    working
        A volume on the grid whose box is wanted.
    """
    extents = []
    for tissues in outlines:
        box = boxes.around(region.mask(tissues.array))
        if box:
            extent, _ = footprint(Grid.of(tissues).cropped(box), working)
            extents.append(extent)
    if not extents:
        return None
    return boxes.grown(reduce(boxes.union, extents), _MARGIN_MM, working.array.shape)


def _share(tissues: Volume, region: Region, grid: Grid) -> np.ndarray:
    box, source = footprint(grid, tissues)
    return resample(region.mask(tissues.array[box]), source, grid)


def _scan_on(
    visit: Evidence, sequence: MriSequence, grid: Grid, *, transform: np.ndarray, no_sharper_than: Evidence
) -> np.ndarray:
    """
    Resample a prepared scan onto a grid, with NaN where it holds no brain.

    Parameters
    ----------
    visit, sequence
        Which scan.
    grid, transform
        The grid, and the 4 x 4 matrix from the visit's space to the grid's.
    no_sharper_than
        The other visit. The scan is blurred along each axis on which that visit's voxels are larger.
    """
    assert visit.prepared.brain_mask is not None
    scan = moved(visit.prepared.scans[sequence], transform)
    box, source = footprint(grid, scan)
    image = resample(scan.array[box], source, grid)
    is_brain = resample(visit.prepared.brain_mask.array[box], source, grid) > 0.5

    spacing = _spacing(visit.study.scans[sequence])
    other_spacing = _spacing(no_sharper_than.study.scans[sequence])
    sigmas = np.sqrt(np.maximum(other_spacing**2 - spacing**2, 0) / 6 + 0.5)
    matrices = [
        separable.gaussian_matrix(length, float(sigma)) for length, sigma in zip(grid.shape, sigmas, strict=True)
    ]
    return np.where(is_brain, separable.apply(image, matrices), np.float32(np.nan))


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
