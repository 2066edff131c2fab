"""Laying an earlier visit, or another sequence, on a visit's reference scan."""

from dataclasses import dataclass

import numpy as np

from ..core.volume import Volume
from ..preprocess.foreground import are_aligned_brains
from ..preprocess.registration import register_pair

NOT_ALIGNED = (
    "The visits were not aligned, as that takes the scans of both: the labels are taken to lie in one space. "
    "If they do not, the sizes hold, but the matching of lesions and the map do not."
)
POOR_AGREEMENT = (
    "The two visits' scans agree poorly after alignment. Check that they are of one person, and check the matching "
    "of lesions in the pictures."
)


@dataclass(frozen=True, eq=False)
class Alignment:
    """
    Attributes
    ----------
    motion
        The 4 x 4 matrix from the moved scan's RAS to the other's.
    sure
        Whether there were scans to align, and their fine detail then agreed.
    note
        What was done, for the user.
    """

    motion: np.ndarray
    sure: bool
    note: str


def align_within_visit(scan: Volume, reference: Volume) -> Alignment:
    """Two visits in one atlas share an outline too, so only one visit's scans may be judged by that."""
    if are_aligned_brains(reference, scan):
        return Alignment(np.eye(4), True, "The scans were aligned already.")
    return align(scan, reference)


def align(scan: Volume | None, reference: Volume | None) -> Alignment:
    """Lay a scan on another of the same head, rigidly. Without both, nothing moves."""
    if scan is None or reference is None:
        return Alignment(np.eye(4), False, NOT_ALIGNED)
    found = register_pair(scan, reference)
    if found is None or not found.same_head:
        return Alignment(found.transform if found else np.eye(4), False, POOR_AGREEMENT)
    return Alignment(found.transform, True, f"The scans were aligned rigidly, by a move of {found.distance_mm:.1f} mm.")
