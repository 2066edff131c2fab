"""Good labels with one gross mistake, such as an edited or imported segmentation may have."""

import numpy as np

from ...core import boxes
from ...core.labels import Region, Tissue
from ...core.separable import enlarge

_CHANGES = (
    (Region.WHOLE.tissues, Tissue.HEALTHY),
    (Region.CORE.tissues, Tissue.EDEMA),
    ((Tissue.ENHANCING,), Tissue.NECROSIS),
    ((Tissue.EDEMA,), Tissue.NECROSIS),
    ((Tissue.EDEMA, Tissue.NECROSIS), Tissue.ENHANCING),
)
"""Which tissues are mistaken for which."""


def flawed(tissues: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of the tumour is mislabelled, or healthy brain is taken for tumour, beside it or anywhere."""
    if rng.random() < 0.6:
        victims, verdict = _CHANGES[rng.choice(len(_CHANGES), p=[0.4, 0.25, 0.15, 0.1, 0.1])]
        open_ = homes = np.isin(tissues, victims)
    else:
        verdict = rng.choice([Tissue.EDEMA, Tissue.NECROSIS, Tissue.ENHANCING], p=[0.7, 0.1, 0.2])
        open_ = mask & (tissues == Tissue.HEALTHY)
        homes = (
            open_ if rng.random() < 0.5 else open_ & np.roll(tissues, rng.choice([-6, 6]), rng.integers(3)).astype(bool)
        )
    result = tissues.copy()
    if homes.any():
        centre = np.unravel_index(rng.choice(np.flatnonzero(homes)), homes.shape)
        box, lump = _lump(centre, rng.uniform(6, 20 if verdict and open_ is not homes else 32), homes.shape, rng)
        result[box][lump & open_[box]] = verdict
    return result


def _lump(
    centre: tuple[np.intp, ...], radius: float, shape: boxes.Shape, rng: np.random.Generator
) -> tuple[boxes.Box, np.ndarray]:
    """A ball, from smooth to bumpy."""
    box = boxes.grown(tuple(slice(int(at), int(at) + 1) for at in centre), int(1.5 * radius), shape)
    distances = np.sqrt(sum((at - middle) ** 2 for at, middle in zip(np.ogrid[box], centre, strict=True)))
    bumps = enlarge(rng.normal(0, rng.uniform(0, 0.25), (13, 13, 13)), 8, boxes.whole(distances.shape))
    return box, distances < radius * (1 + bumps)
