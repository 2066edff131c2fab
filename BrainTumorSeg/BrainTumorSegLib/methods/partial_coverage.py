"""One prediction from several, for a brain of which some scans show only a part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core import boxes
from ..core.sequences import MriSequence
from .protocol import Prediction

_SMALLEST_PART_MM3 = 30_000


def parts_with_fewer_scans(
    sequences: Sequence[MriSequence], gaps: Mapping[MriSequence, np.ndarray]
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


def patched(prediction: Prediction, patch: Prediction, part: np.ndarray) -> Prediction:
    """The prediction, with another's in one part of the grid."""
    box = boxes.union(prediction.box, patch.box)
    own, other, chosen = prediction.widened(box), patch.widened(box), part[box]
    return replace(
        own,
        tissues=np.where(chosen, other.tissues, own.tissues),
        probabilities={
            region: np.where(chosen, other.probabilities.get(region, 0), values)
            for region, values in own.probabilities.items()
        },
        extras={name: np.where(chosen, 0, values) for name, values in own.extras.items()},
    )
