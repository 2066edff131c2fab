"""A generated, skull-stripped brain with a glioblastoma: for a first run, for pictures and for tests."""

from dataclasses import dataclass

import numpy as np

from ..core.sequences import ALL_SEQUENCES
from ..core.study import Study
from ..core.volume import Volume
from .anatomy import make_anatomy, scan
from .fields import IJK_TO_RAS, on_full_grid
from .tumour import Tumour


@dataclass(frozen=True, eq=False)
class Phantom:
    """Four scans on the grid of BraTS, and the `Tissue` values that they were made from."""

    study: Study
    tissues: Volume


def make_phantom(seed: int = 0, *, tumour: bool = True) -> Phantom:
    """The seed chooses the anatomy and the tumour. Without the tumour, it gives the same person's healthy brain."""
    anatomy_rng, tumour_rng, scanner_rng = np.random.default_rng(seed).spawn(3)
    lesion = Tumour(tumour_rng) if tumour else None
    brain = make_anatomy(anatomy_rng, lesion.displace if lesion else None)
    tissues = lesion.add_to(brain) if lesion else np.zeros(brain.mask.shape, np.uint8)
    scans = {
        sequence: Volume(on_full_grid(scan(brain, sequence, scanner_rng)), IJK_TO_RAS, f"phantom {sequence}")
        for sequence in ALL_SEQUENCES
    }
    return Phantom(Study(scans), Volume(on_full_grid(tissues), IJK_TO_RAS, "phantom truth"))
