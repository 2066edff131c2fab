"""The strokes of a simulated user."""

from enum import StrEnum

import numpy as np

from ...core import boxes
from ...core.labels import NOT_TUMOUR, Tissue
from ...core.separable import blur, halve
from ..survey import coarse_share

PAINTABLE = (Tissue.HEALTHY, Tissue.NECROSIS, Tissue.EDEMA, Tissue.ENHANCING)


class Hand(StrEnum):
    """What a user does where the brush covers more than the mistake."""

    NEAT = "neat"  # stops where the tissue ends
    SPARING = "sparing"  # paints only what is wrong
    THOROUGH = "thorough"  # paints each tissue under the brush as what it is
    SLOPPY = "sloppy"  # spills over into other tissues


def dab(
    tissues: np.ndarray, truth: np.ndarray, centre: np.ndarray, radius: float, axis: int = 0, hand: Hand = Hand.NEAT
) -> np.ndarray:
    """A stroke image with one disc across an axis, of the true tissue at `centre`."""
    reach = np.where(np.arange(3) == axis, 0, int(radius))
    places = np.argwhere(np.ones(2 * reach + 1)) - reach
    places = places[np.linalg.norm(places, axis=1) <= radius] + centre
    places = places[((places >= 0) & (places < truth.shape)).all(axis=1)]
    if hand in (Hand.NEAT, Hand.SPARING):
        places = places[truth[*places.T] == truth[*centre]]
    if hand is Hand.SPARING:
        places = places[tissues[*places.T] != truth[*centre]]
    paint = truth[*places.T] if hand is Hand.THOROUGH else truth[*centre]
    stroke = np.zeros_like(truth)
    stroke[*places.T] = np.where(paint, paint, NOT_TUMOUR)
    return stroke


def dab_some_mistake(strokes: np.ndarray, tissues: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> None:
    """A dab of any size and plane, mostly deep inside a large mistake."""
    if not (cells := boxes.around(halve(tissues != truth, np.logical_or))):
        return
    box = boxes.scaled(cells, 2)
    mistakes = [(truth[box] == tissue) & (tissues[box] != tissue) for tissue in PAINTABLE]
    shares = [coarse_share(mistake) for mistake in mistakes]
    depths = np.array([share * blur(share, 1.2) for share in shares])
    deep = np.flatnonzero(depths > 0.3 * depths.max())
    weights = depths.take(deep).astype(float) ** rng.uniform(2, 10)
    which, *cell = np.unravel_index(rng.choice(deep, p=weights / weights.sum()), depths.shape)
    block = tuple(slice(2 * at, 2 * at + 2) for at in cell)
    centre = rng.choice(np.argwhere(mistakes[which][block])) + [part.start for part in boxes.shifted(block, box)]
    hand = Hand(rng.choice(list(Hand), p=[0.45, 0.2, 0.15, 0.2]))
    radius, axis = rng.uniform(2, 4.5 if hand is Hand.SLOPPY else 6), int(rng.choice(3, p=[0.7, 0.15, 0.15]))
    stroke = dab(tissues, truth, centre, radius, axis, hand)
    np.copyto(strokes, stroke, where=stroke != 0)
