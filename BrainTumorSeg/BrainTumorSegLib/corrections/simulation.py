"""A simulated user's strokes, and simulated errors in good labels."""

from enum import StrEnum

import numpy as np
from scipy import ndimage

from ..core import boxes
from ..core.labels import NOT_TUMOUR, Region, Tissue
from ..core.separable import blur, enlarge, halve
from .features import coarse_share

PAINTABLE = (Tissue.HEALTHY, Tissue.NECROSIS, Tissue.EDEMA, Tissue.ENHANCING)

_CHANGES = (
    (Region.WHOLE.tissues, Tissue.HEALTHY),
    (Region.CORE.tissues, Tissue.EDEMA),
    ((Tissue.ENHANCING,), Tissue.NECROSIS),
    ((Tissue.EDEMA,), Tissue.NECROSIS),
    ((Tissue.EDEMA, Tissue.NECROSIS), Tissue.ENHANCING),
)
"""Which tissues are mistaken for which."""


class Brushwork(StrEnum):
    """What a user does where the brush covers more than the mistake."""

    NEAT = "neat"  # stops where the tissue ends
    SPARING = "sparing"  # paints only what is wrong
    THOROUGH = "thorough"  # paints each tissue under the brush as what it is
    SLOPPY = "sloppy"  # spills over into other tissues


def disc_stroke(
    tissues: np.ndarray,
    truth: np.ndarray,
    centre: np.ndarray,
    radius: float,
    *,
    axis: int = 0,
    brushwork: Brushwork = Brushwork.NEAT,
) -> np.ndarray:
    """
    Make a stroke image that holds one disc of the true tissue at its centre.

    Parameters
    ----------
    tissues, truth
        The labels as they stand, and as they should be.
    centre, radius
        The disc's middle as an array index, and its radius in voxels.
    axis
        The array axis across the disc's slice.
    brushwork
        What is painted where the disc covers more than the mistake.
    """
    reach = np.where(np.arange(3) == axis, 0, int(radius))
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    voxels = offsets[np.linalg.norm(offsets, axis=1) <= radius] + centre
    is_in_volume = ((voxels >= 0) & (voxels < truth.shape)).all(axis=1)
    voxels = voxels[is_in_volume]

    paint = truth[*centre]
    if brushwork in (Brushwork.NEAT, Brushwork.SPARING):
        voxels = voxels[truth[*voxels.T] == paint]
    if brushwork is Brushwork.SPARING:
        voxels = voxels[tissues[*voxels.T] != paint]
    if brushwork is Brushwork.THOROUGH:
        paint = truth[*voxels.T]
    stroke = np.zeros_like(truth)
    stroke[*voxels.T] = np.where(paint, paint, NOT_TUMOUR)
    return stroke


def deepest_in_largest_mistake(tissues: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """A mistake is a face-connected set of wrong voxels that should all be the same tissue."""
    if not (box := boxes.around(tissues != truth)):
        return None
    largest = np.zeros(0, bool)
    for tissue in PAINTABLE:
        wrong = (truth[box] == tissue) & (tissues[box] != tissue)
        if np.count_nonzero(wrong) > np.count_nonzero(largest):
            parts, _ = ndimage.label(wrong)
            largest = max(largest, parts == np.bincount(parts[wrong]).argmax(), key=np.count_nonzero)
    inner = boxes.around(largest)
    assert inner is not None
    depth = ndimage.distance_transform_edt(np.pad(largest[inner], 1))
    return np.add(np.unravel_index(depth.argmax(), depth.shape), [part.start - 1 for part in boxes.shifted(inner, box)])


def inside_thick_mistake(tissues: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A random wrong voxel, the likelier the more of its neighbours are wrong alike."""
    if not (cells := boxes.around(halve(tissues != truth, np.logical_or))):
        return None
    box = boxes.scaled(cells, 2)
    mistakes = [(truth[box] == tissue) & (tissues[box] != tissue) for tissue in PAINTABLE]
    shares = [coarse_share(mistake) for mistake in mistakes]
    depths = np.array([share * blur(share, 1.2) for share in shares])
    deep = np.flatnonzero(depths > 0.3 * depths.max())
    weights = depths.take(deep).astype(float) ** rng.uniform(2, 10)
    which, *cell = np.unravel_index(rng.choice(deep, p=weights / weights.sum()), depths.shape)
    block = tuple(slice(2 * at, 2 * at + 2) for at in cell)
    return rng.choice(np.argwhere(mistakes[which][block])) + [part.start for part in boxes.shifted(block, box)]


def add_random_stroke(
    strokes: np.ndarray, tissues: np.ndarray, truth: np.ndarray, rng: np.random.Generator, *, largest: float = 0.0
) -> None:
    """
    Paint a disc of random size and plane inside a mistake, if there is one.

    Parameters
    ----------
    strokes
        The stroke image. It is changed in place.
    tissues, truth
        The labels as they stand, and as they should be.
    rng
        The source of every random choice.
    largest
        The chance that the disc goes to the largest mistake.
    """
    if rng.random() < largest:
        centre = deepest_in_largest_mistake(tissues, truth)
    else:
        centre = inside_thick_mistake(tissues, truth, rng)
    if centre is None:
        return

    brushwork = Brushwork(rng.choice(list(Brushwork), p=[0.55, 0.15, 0.15, 0.15]))
    largest_radius = 4.5 if brushwork is Brushwork.SLOPPY else 6
    radius = rng.uniform(2, largest_radius)
    axis = int(rng.choice(3, p=[0.7, 0.15, 0.15]))
    stroke = disc_stroke(tissues, truth, centre, radius, axis=axis, brushwork=brushwork)
    np.copyto(strokes, stroke, where=stroke != 0)


def with_gross_error(tissues: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Labels with a part of the tumour mislabelled, or with healthy brain taken for tumour, as if imported."""
    if rng.random() < 0.6:
        mistaken, label = _CHANGES[rng.choice(len(_CHANGES), p=[0.4, 0.25, 0.15, 0.1, 0.1])]
        open_ = centres = np.isin(tissues, mistaken)
    else:
        label = rng.choice([Tissue.EDEMA, Tissue.NECROSIS, Tissue.ENHANCING], p=[0.7, 0.1, 0.2])
        open_ = mask & (tissues == Tissue.HEALTHY)
        centres = (
            open_ if rng.random() < 0.5 else open_ & np.roll(tissues, rng.choice([-6, 6]), rng.integers(3)).astype(bool)
        )
    result = tissues.copy()
    if centres.any():
        centre = np.unravel_index(rng.choice(np.flatnonzero(centres)), centres.shape)
        box, ball = _bumpy_ball(
            centre, rng.uniform(6, 20 if label and open_ is not centres else 32), centres.shape, rng
        )
        result[box][ball & open_[box]] = label
    return result


def _bumpy_ball(
    centre: tuple[np.intp, ...], radius: float, shape: boxes.Shape, rng: np.random.Generator
) -> tuple[boxes.Box, np.ndarray]:
    """A ball, from smooth to bumpy."""
    box = boxes.grown(tuple(slice(int(at), int(at) + 1) for at in centre), int(1.5 * radius), shape)
    distances = np.sqrt(sum((at - middle) ** 2 for at, middle in zip(np.ogrid[box], centre, strict=True)))
    bumps = enlarge(rng.normal(0, rng.uniform(0, 0.25), (13, 13, 13)), 8, boxes.whole(distances.shape))
    return box, distances < radius * (1 + bumps)
