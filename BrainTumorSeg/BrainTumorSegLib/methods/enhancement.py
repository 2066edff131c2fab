"""Telling a small enhancing tumour from a vessel and from blood. After treatment, such a nodule is the finding."""

from collections.abc import Iterator

import numpy as np

from ..core import boxes
from ..core.boxes import Box
from ..core.brain import Brain
from ..core.components import label_components
from ..core.separable import blur
from ..core.sequences import MriSequence

_REACH = 0.3  # a nodule reaches as far as this probability
_PEAK_IN_TUMOUR, _PEAK_ALONE = 0.7, 0.85
_PEAK_ENHANCING = 0.5
_SMALLEST_MM3, _SMALL_LESION_MM3 = 100, 4000
_ROUNDNESS = 0.6  # what a blur of 1.5 mm leaves of a ball of 5 mm; a vessel of 3 mm keeps less
_BRIGHT = 1.5  # in normalised intensity


def nodules(suspicion: np.ndarray, outlined: np.ndarray) -> np.ndarray:
    """
    Find what a model takes for enhancing tumour, and is rounded rather than thin.

    Parameters
    ----------
    suspicion
        The highest probability of enhancing tumour among the models, at 1 mm.
    outlined
        The whole tumour. A nodule outside it must be surer.
    """
    found = np.zeros_like(outlined)
    for box, part in _parts(suspicion > _REACH):
        peak_needed = _PEAK_IN_TUMOUR if outlined[box][part].mean() > 0.5 else _PEAK_ALONE
        is_likely = _peak(suspicion[box][part]) >= peak_needed
        if is_likely and blur(part, 1.5).max() >= _ROUNDNESS:
            found[box] |= part
    return found


def small_enhancing_lesions(whole: np.ndarray, enhancing: np.ndarray) -> np.ndarray:
    """Find the small lesions of which one model is sure, and in which it sees enhancement, from its probabilities."""
    found = np.zeros(whole.shape, bool)
    for box, part in _parts(whole > _REACH):
        is_small = np.count_nonzero(part) < _SMALL_LESION_MM3
        if is_small and _peak(whole[box][part]) >= _PEAK_ALONE and _peak(enhancing[box][part]) >= _PEAK_ENHANCING:
            found[box] |= part
    return found


def blood(suspicion: np.ndarray, scans: Brain) -> np.ndarray:
    """
    Find the clots among the suspected enhancing tumour: they are bright, and no brighter with contrast than without.

    Only a plain T1 can tell, and calcium and fat count as blood. The scans cover the same box as `suspicion`.
    """
    found = np.zeros(suspicion.shape, bool)
    box = boxes.around(suspicion > _REACH)
    if box is None or MriSequence.T1 not in scans.images:
        return found
    plain, contrast = (blur(scans.images[sequence], 1, box) for sequence in (MriSequence.T1, MriSequence.T1C))
    clots = np.zeros(plain.shape, bool)
    for part_box, part in _parts((suspicion[box] > _REACH) & (plain > _BRIGHT) & (plain >= contrast)):
        clots[part_box] |= part
    # A clot's dimmer edge goes with it, unless that takes up contrast.
    found[box] = (blur(clots, 1.5) > 0.03) & (plain > contrast / 2)
    return found


def _peak(probabilities: np.ndarray) -> float:
    """The probability that the surest tenth of the voxels reach."""
    return float(np.quantile(probabilities, 0.9))


def _parts(mask: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Each connected part of `_SMALLEST_MM3` or more, as a box and a mask in it."""
    extent = boxes.occupied(mask)
    numbers, _ = label_components(mask[extent])
    for number in np.flatnonzero(np.bincount(numbers[numbers > 0]) >= _SMALLEST_MM3):
        box = boxes.occupied(numbers == number)
        yield boxes.shifted(box, extent), numbers[box] == number
