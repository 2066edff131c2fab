"""Finding what a model suspects but the result leaves out."""

from collections.abc import Iterator

import numpy as np

from ..core import boxes
from ..core.boxes import Box, Shape
from ..core.components import label_components
from ..core.labels import OUTERMOST_TISSUE, Region
from .protocol import ByRegion, LeftOut

_SUSPICIOUS = 0.3  # a place reaches as far as this probability
# The probability that it must reach at each of these sizes. Small spots that do not enhance are common in any brain.
_SIZES_MM3 = (1000, 5000)
_PEAK_NEEDED = {Region.WHOLE: (0.8, 0.5), Region.CORE: (0.8, 0.5), Region.ENHANCING: (0.5, 0.5)}
_SMALLEST_MM3 = 100
_MOST_PLACES = 5
_MIDLINE_MM = 3


def places_left_out(box: Box, suspicion: ByRegion, tissues: np.ndarray) -> tuple[LeftOut, ...]:
    """
    Lesions beside the outline, and enhancement that is not labelled as such; the most suspicious first.

    The arrays cover `box`. `suspicion` is each region's highest probability among the models, outermost first.
    """
    outermost, found = next(iter(suspicion)), []
    taken = np.zeros(tissues.shape, bool)
    for region in dict.fromkeys((outermost, Region.ENHANCING)):
        if region in suspicion:
            for part, voxels in _parts_left_out(region, suspicion[region], region.mask(tissues) | taken):
                own = voxels * np.uint8(OUTERMOST_TISSUE[region])
                for inner in (each for each in suspicion if region is outermost):
                    own[voxels & (suspicion[inner][part] > _SUSPICIOUS)] = OUTERMOST_TISSUE[inner]
                taken[part] |= voxels
                found.append((suspicion[region][part][voxels].sum(), LeftOut(boxes.shifted(part, box), own)))
    return tuple(place for _, place in sorted(found, key=lambda each: -each[0])[:_MOST_PLACES])


def _parts_left_out(region: Region, suspicion: np.ndarray, outlined: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    if not (extent := boxes.around(suspicion > _SUSPICIOUS)):
        return
    labels, count = label_components(suspicion[extent] > _SUSPICIOUS)
    numbers, values = labels[labels > 0], suspicion[extent][labels > 0]
    sizes, shown = np.bincount(numbers), np.bincount(labels[outlined[extent]], minlength=count + 1)
    is_likely = peaks(numbers, values) >= np.interp(sizes, _SIZES_MM3, _PEAK_NEEDED[region])
    is_left_out = is_likely & (sizes >= _SMALLEST_MM3) & (shown < 0.1 * sizes)
    for label in np.flatnonzero(is_left_out):
        part = boxes.around(labels == label)
        assert part is not None
        yield boxes.shifted(part, extent), labels[part] == label


def peaks(numbers: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """For each number, the probability that the surest tenth of its voxels reach, to within 0.01."""
    count, levels = int(numbers.max(initial=0)) + 1, (probabilities * 100).astype(np.intp).clip(0, 99)
    below = (
        np.bincount(numbers.astype(np.intp) * 100 + levels, minlength=100 * count).reshape(count, 100).cumsum(axis=1)
    )
    return (below < 0.9 * below[:, -1:]).sum(axis=1) / 100


def side_of(box: Box, voxels: np.ndarray, shape: Shape) -> str:
    """The patient's side on which a mask in a box of the working grid has its centre."""
    to_left = np.nonzero(voxels)[2].mean() + box[2].start - (shape[2] - 1) / 2
    return "midline" if abs(to_left) < _MIDLINE_MM else "left" if to_left > 0 else "right"
