"""How the phantom's matter looks in each sequence."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from ..core import separable
from ..core.sequences import ALL_SEQUENCES, MriSequence
from .fields import fine, noise

_MEDIAN_SIGNAL = 500


class Matter(Enum):
    """Signal in T1, contrast T1, T2 and FLAIR over the brain's median, as is typical of BraTS glioblastomas."""

    FLUID = (0.45, 0.47, 2.70, 0.42)
    GREY = (0.91, 0.90, 1.12, 1.13)
    DEEP_GREY = (1.03, 1.02, 0.94, 1.02)
    WHITE = (1.17, 1.15, 0.77, 0.89)
    VESSEL = (0.80, 2.00, 0.90, 0.65)
    EDEMA = (0.92, 0.86, 1.70, 1.80)
    ENHANCING = (0.89, 1.80, 1.55, 1.80)
    NECROSIS = (0.70, 0.70, 2.25, 1.85)


@dataclass(frozen=True, eq=False)
class Brain:
    """
    Attributes
    ----------
    layers
        Each matter and the share of every voxel that it covers. A layer hides those before it; fluid lies under all.
    white_matter, hemispheres
        Where edema spreads, and where a tumour can grow, as shares. The ventricles are in neither.
    """

    mask: np.ndarray
    layers: list[tuple[Matter, np.ndarray]]
    white_matter: np.ndarray
    hemispheres: np.ndarray


def scan(brain: Brain, sequence: MriSequence, rng: np.random.Generator) -> np.ndarray:
    """The brain with a scanner's blur, uneven sensitivity and noise, and zero outside."""
    column = ALL_SEQUENCES.index(sequence)
    signal = np.full(brain.mask.shape, Matter.FLUID.value[column], np.float32)
    for matter, covered in brain.layers:
        signal += covered * (matter.value[column] - signal)
    signal *= fine(1 + 0.025 * noise(rng, 35) + 0.022 * noise(rng, 2.5))
    signal[brain.mask] += 0.05 * rng.standard_normal(np.count_nonzero(brain.mask), np.float32)
    signal = separable.blur(signal, 0.55) * _MEDIAN_SIGNAL
    return signal.clip(1).astype(np.int16) * brain.mask
