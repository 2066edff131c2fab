"""What preparing a study gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core.brain import Brain
from ..core.sequences import MriSequence
from .grid import Grid


@dataclass(frozen=True, eq=False)
class Prepared:
    """
    Attributes
    ----------
    brain, grid
        The scans as the methods want them, and where they lie in the reference scan's space.
    steps
        Sentences that say what was done.
    transforms
        For each scan that was registered, the rigid transform from its own RAS to the reference's.
    gaps
        For each scan that misses a sizeable part of the brain, that part. The scan is filled evenly there.
    """

    brain: Brain
    grid: Grid
    steps: tuple[str, ...]
    transforms: Mapping[MriSequence, np.ndarray] = field(default_factory=dict)
    gaps: Mapping[MriSequence, np.ndarray] = field(default_factory=dict)
