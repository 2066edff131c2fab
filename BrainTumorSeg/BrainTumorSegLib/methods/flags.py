"""Where to look first at a result, and the warnings about it that a reader can check against the scans."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..core import boxes
from ..core.boxes import Box, Shape
from ..core.labels import Region
from ..core.notices import Code, Notice
from ..core.places import Place
from ..core.separable import blur
from ..core.volume import Volume
from .places import side_of
from .protocol import ByRegion

_GROSS_RATIO, _GROSS_ML = 3, 10  # both must lie between two models' volumes
_LEFT_OUT_ML = 1.0
_CUT_HEAD_MM2 = 1500  # a stripped brain that ends by itself shows less
_CUT_TUMOUR_MM2 = 150  # a tumour that only touches the last slice shows less
_EDGE_MM = 2  # resampling can take the last millimetre off an outline
_EDGES = (("left", "right"), ("posterior", "anterior"), ("lower", "upper"))  # at both ends of each axis of RAS
_STEP_MM = 3  # voxels that far apart are enough to tell where to look
_CENTRAL_MM = 6


def look_first(box: Box, tissues: np.ndarray, members: Sequence[ByRegion], shape: Shape) -> Notice:
    """
    Name the region and the part of it where an outline is most likely to be wrong.

    Parameters
    ----------
    box, tissues
        A box of the working grid, and the outline in it, which must not be empty.
    members
        The probabilities of one model or two in that box. Two are held against each other.
    shape
        That of the working grid.
    """
    first, *others = members
    uncertainties = {}
    for region in first:
        if region.mask(tissues).any():
            own = _sparse(first[region])
            uncertainty = np.abs(own - _sparse(others[0][region])) if others else own * (1 - own)
            uncertainties[region] = blur(uncertainty, 2)
    region = max(uncertainties, key=lambda region: uncertainties[region].max())
    where = _where(box, uncertainties[region], region.mask(tissues), shape)
    return Notice(Code.LOOK_FIRST, region=region.display_name, where=where)


def gross_disagreement(volumes_ml: Mapping[Region, Sequence[float]]) -> Iterator[Notice]:
    """Warn of the outermost region for which the models' own volumes lie far apart."""
    for region, volumes in volumes_ml.items():
        smaller, larger = min(volumes), max(volumes)
        if larger > max(_GROSS_RATIO * smaller, smaller + _GROSS_ML):
            yield Notice(Code.MODELS_DIFFER, region=region.display_name, larger_ml=larger, smaller_ml=smaller)
            return


def lesions_left_out(places: Sequence[Place], tissues: Volume) -> Iterator[Notice]:
    """Warn of each sizeable place beside an outline, or that there are places and no outline."""
    if tissues.array.any():
        yield from (place.warning for place in places if place.volume_ml >= _LEFT_OUT_ML)
    elif places:
        yield Notice(Code.ONLY_CANDIDATES)


def at_scan_edge(tissues: Volume, scan: Volume) -> Iterator[Notice]:
    """Warn if the scan's first or last slice with data, along any axis, cuts through the outline on its grid."""
    extent, edges = boxes.occupied(scan.array), []
    for axis in range(3):
        direction = scan.ijk_to_ras[:3, 2 - axis]
        nearest = int(np.abs(direction).argmax())
        names = _EDGES[nearest] if direction[nearest] > 0 else _EDGES[nearest][::-1]
        count, pixel_mm2 = max(round(_EDGE_MM / scan.spacing[axis]), 1), scan.voxel_mm3 / scan.spacing[axis]
        for end, name in zip((slice(count), slice(-count, None)), names, strict=True):
            head_mm2, tumour_mm2 = (
                np.count_nonzero(np.moveaxis(volume.array[extent], axis, 0)[end].any(axis=0)) * pixel_mm2
                for volume in (scan, tissues)
            )
            if head_mm2 >= _CUT_HEAD_MM2 and tumour_mm2 >= _CUT_TUMOUR_MM2:
                edges.append(name)
    if edges:
        yield Notice(Code.AT_SCAN_EDGE, edges=" and the ".join(edges))


def _sparse(values: np.ndarray) -> np.ndarray:
    return values[::_STEP_MM, ::_STEP_MM, ::_STEP_MM]


def _where(box: Box, uncertainty: np.ndarray, mask: np.ndarray, shape: Shape) -> str:
    """The place of the most uncertainty, which is `_sparse`, as seen from the middle of the mask."""
    peak = np.array(np.unravel_index(uncertainty.argmax(), uncertainty.shape)) * _STEP_MM
    side = side_of(boxes.shifted(tuple(slice(at, at + 1) for at in peak), box), np.ones((1, 1, 1), bool), shape)
    offset = peak - np.argwhere(mask).mean(axis=0)
    axis = int(np.abs(offset).argmax())
    across = {"left": ("medial", "lateral"), "right": ("lateral", "medial"), "midline": ("medial", "medial")}[side]
    direction = (("inferior", "superior"), ("anterior", "posterior"), across)[axis][int(offset[axis] > 0)]
    part = f"in its {'central' if abs(offset[axis]) < _CENTRAL_MM else direction} part"
    return f"{part}, at the midline" if side == "midline" else f"{part}, on the {side}"
