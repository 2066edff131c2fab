"""A brain mask that the user gave."""

from dataclasses import replace

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.volume import Volume
from .foreground import find_foreground
from .grid import Grid, resample
from .scan import Scan, blurred, standard, whole_head

_LITRES = (0.3, 2.6)
_LEAST_SHOWN, _MOST_IN_AIR = 0.25, 0.02


def checked_mask(mask: Volume) -> Volume:
    """The mask as shares from 0 to 1, cut to the brain, in voxels of a bounded number."""
    inside = (mask.array > 0) | (mask.array < 0)
    litres = np.count_nonzero(inside) * mask.voxel_mm3 / 1e6
    box = boxes.around(inside)
    if box is None or not _LITRES[0] < litres < _LITRES[1]:
        raise InputError(f"The brain mask {mask.name} holds {litres:.2f} litres, which is not the size of a brain.")
    box = boxes.grown(box, 2, inside.shape)
    return standard(Volume(inside[box], Grid.of(mask).cropped(box).ijk_to_ras, mask.name))


def within_mask(scan: Scan, mask: Volume) -> Scan:
    """The scan stripped by the mask."""
    inside = (resample(mask.array, Grid.of(mask), Grid.of(scan.image)) > 0.5) & scan.outline.array
    shown = np.count_nonzero(inside) * scan.image.voxel_mm3 / (mask.array.sum() * mask.voxel_mm3)
    deep = resample(blurred(mask, 5).array, Grid.of(mask), Grid.of(scan.coarse)) > 0.95
    if shown < _LEAST_SHOWN or np.count_nonzero(deep & ~whole_head(scan.coarse)) > _MOST_IN_AIR * deep.sum():
        raise InputError(f"The brain mask {mask.name} does not lie on {scan.name}.")
    stripped = replace(scan.image, array=np.where(inside, scan.image.array, np.float32(np.nan)))
    return Scan.of(find_foreground(stripped), f"{scan.name} within the mask {mask.name}")
