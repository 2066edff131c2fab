"""Probabilities for a brain of which some scans show only a part, from a model that needs its scans whole."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.brain import Brain
from ..core.sequences import MriSequence
from .protocol import BoxedProbabilities, Gaps, on_common_box

_SMALLEST_PART_MM3 = 30_000


def patched(
    probabilities: Callable[[Brain], BoxedProbabilities | None], brain: Brain, gaps: Gaps
) -> BoxedProbabilities | None:
    """Those from all the scans, but in each part that some miss, those from the others."""
    found = probabilities(brain)
    for sequences, part in parts_with_fewer_scans(brain.sequences, gaps):
        if sequences and (both := on_common_box([found, probabilities(brain.only(sequences))])):
            box, arrays = both
            found = box, np.where(part[box], arrays[1], arrays[0])
    return found


def parts_with_fewer_scans(
    sequences: Sequence[MriSequence], gaps: Gaps
) -> list[tuple[tuple[MriSequence, ...], np.ndarray]]:
    """Each sizeable part of the brain that only some of the sequences show: those, and the part."""
    partial = [sequence for sequence in sequences if sequence in gaps]
    if not partial:
        return []
    missing = np.packbits([gaps[sequence] for sequence in partial], axis=0, bitorder="little")[0]
    parts = []
    for code in range(1, 2 ** len(partial)):
        if np.count_nonzero(part := missing == code) >= _SMALLEST_PART_MM3:
            absent = {sequence for bit, sequence in enumerate(partial) if code >> bit & 1}
            parts.append((tuple(sequence for sequence in sequences if sequence not in absent), part))
    return parts
