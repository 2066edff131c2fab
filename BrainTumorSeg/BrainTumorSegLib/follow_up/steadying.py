"""
Steadying an automatic outline by one that a person reviewed at another visit.

The reviewed outline stands wherever the scans show no change. Where they do, the model decides, corrected for how it
differed from the reviewer on this patient's tumour.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import ndimage

from ..core import boxes
from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Region
from ..core.segmentation import Segmentation
from ..core.separable import blur
from ..core.sequences import MriSequence
from ..core.study import Study
from ..core.volume import Volume
from ..io.provenance import digest
from ..measure.grids import moved
from ..methods.cavity import NOT_FOUND, PROPOSED
from ..pipeline import NO_TUMOUR
from ..preprocess.grid import Grid, anatomical_axes, resample
from ..preprocess.restore import footprint
from ..report.visit import SHOWN_BY

STEADIED = "Steadied by the reviewed outline of another visit: it stands where the scans show no change."

_MARGIN_MM = 12


@dataclass(frozen=True, eq=False)
class Evidence:
    """A visit's automatic result, its scans as the model saw them, and its scans as given."""

    result: Segmentation
    prepared: Study
    study: Study


@dataclass(frozen=True, eq=False)
class _Seen:
    """One region at one visit, on a 1 mm grid: the model's mask, the scan that shows it, and where that has data."""

    mask: np.ndarray
    image: np.ndarray
    covered: np.ndarray


def steadied(
    present: Evidence, other: Evidence, reviewed: Segmentation, to_present: np.ndarray, regions: Sequence[Region]
) -> Segmentation:
    """
    The present result, with these regions steadied.

    `reviewed` lies in the space of the other visit's scans, and `to_present` is 4 x 4, from there to the present one's.
    """
    result, working = present.result, Grid.of(present.prepared.reference)
    outlines = result.tissues, moved(other.result.tissues, to_present), moved(reviewed.tissues, to_present)
    parts = [_footprint(each, present.prepared.reference) for each in outlines if each.array.any()]
    if not parts:
        return replace(result, notes=(*result.notes, STEADIED))
    grid = working.cropped(boxes.grown(reduce(boxes.union, parts), _MARGIN_MM, working.shape))
    now, then, checked = (_masks_on(each, grid) for each in outlines)
    box, target = footprint(grid, result.tissues)
    masks = {region: region.mask(result.tissues.array[box]) for region in result.regions}
    for region in regions:
        sequence = next((each for each in SHOWN_BY[region] if each in present.prepared.scans), None)
        if sequence is None:
            continue
        seen = (
            _Seen(then[region], *_scan_on(other, present, sequence, to_present, grid)),
            _Seen(now[region], *_scan_on(present, other, sequence, np.eye(4), grid)),
        )
        masks[region] = resample(steadied_share(checked[region], *seen), grid, target) > 0.5
    tissues = result.tissues.array.copy()
    tissues[box] = _nested(masks, regions)
    outline = replace(result.tissues, array=tissues)
    return _with_outline(result, outline)


def steadied_share(reviewed: np.ndarray, then: _Seen, now: _Seen) -> np.ndarray:
    near = blur(reviewed + then.mask, 3) > 0.02
    return now.mask + (reviewed - then.mask) * near


def _with_outline(result: Segmentation, outline: Volume) -> Segmentation:
    """Without the notes that the new outline has settled, and without a cavity that was proposed for the old one."""
    places = tuple(place for place in result.places if not place.is_outlined_in(outline))
    settled = [place.description for place in result.places if place not in places]
    settled += [PROPOSED, NOT_FOUND, *([NO_TUMOUR] if outline.array.any() else [])]
    notes = (*(note for note in result.notes if not any(words in note for words in settled)), STEADIED)
    return replace(
        result, tissues=outline, original_digest=digest(outline), notes=notes, places=places, user_segments=()
    )


def _footprint(tissues: Volume, like: Volume) -> boxes.Box:
    box = boxes.around(tissues.array != 0)
    assert box is not None
    return footprint(Grid.of(tissues).cropped(box), like)[0]


def _masks_on(tissues: Volume, grid: Grid) -> dict[Region, np.ndarray]:
    """The share of each voxel that lies in each region."""
    box, source = footprint(grid, tissues)
    return {region: resample(region.mask(tissues.array[box]), source, grid) for region in ALL_REGIONS}


def _scan_on(
    own: Evidence, other: Evidence, sequence: MriSequence, transform: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """A prepared scan, no sharper along any axis than the other visit's, and where it holds brain."""
    assert own.prepared.brain_mask is not None
    scan = moved(own.prepared.scans[sequence], transform)
    box, source = footprint(grid, scan)
    covered = resample(own.prepared.brain_mask.array[box], source, grid) > 0.5
    finer, coarser = (_spacing(each.study.scans[sequence]) for each in (own, other))
    sigmas = np.sqrt(np.maximum(coarser**2 - finer**2, 0) / 6 + 0.5)
    return ndimage.gaussian_filter(resample(scan.array[box], source, grid), sigmas), covered


def _spacing(scan: Volume) -> np.ndarray:
    """Along the working grid's axes: superior, posterior, left."""
    return scan.spacing[::-1][list(anatomical_axes(scan)[0])][::-1]


def _nested(masks: dict[Region, np.ndarray], steady: Sequence[Region]) -> np.ndarray:
    """Tissues from regions. An inner region widens those around it, unless only an outer one was steadied."""
    tissues = np.zeros(next(iter(masks.values())).shape, np.uint8)
    inside: np.ndarray | bool = True
    for region, mask in masks.items():
        tissues[mask if region in steady else mask & inside] = OUTERMOST_TISSUE[region]
        inside = mask if region in steady else inside
    return tissues
