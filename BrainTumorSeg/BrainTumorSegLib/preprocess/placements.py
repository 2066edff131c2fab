"""The places at which to start looking for the brain in a head, as matrices from the template's millimetres."""

from collections.abc import Iterable
from itertools import permutations, product

import numpy as np

from ..core.volume import Volume
from .scan import transformed

_CROWN_MM = 90  # from the top of the head to about the eyes


def usual_placements(image: Volume) -> np.ndarray:
    """For a head that lies about as its header says."""
    turns = product((-30, -15, 0, 15, 30), (-18, 0, 18), (-18, 0, 18))
    return _under_crown(_tissue(image), turns, product((-12, 0, 12), (45, 58, 70, 82, 94)))


def unusual_placements(image: Volume) -> np.ndarray:
    """For a head that is turned far, or whose header has its axes mixed up."""
    tissue, placements = _tissue(image), []
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        axes = np.eye(4)[:, [*order, 3]] * (*signs, 1)
        if np.linalg.det(axes) > 0:
            turns = product((-30, -10, 10, 30), (0,), (-30, 0, 30))
            placements.append(axes @ _under_crown(tissue @ axes[:3, :3], turns, product((0,), (62, 76, 90))))
    return np.concatenate(placements)


def _tissue(image: Volume) -> np.ndarray:
    sparse = image.array[::2, ::2, ::2]
    return transformed(image.ijk_to_ras, 2 * np.argwhere(sparse >= min(0.4, sparse.max()))[:, ::-1])


def _under_crown(tissue: np.ndarray, turns: Iterable[tuple[int, ...]], shifts: Iterable[tuple[int, ...]]) -> np.ndarray:
    """The brain lies under the top of the head, however much neck there is. `shifts` go forwards and downwards."""
    top = np.quantile(tissue[:, 2], 0.998)
    x, y, _ = tissue[tissue[:, 2] > top - _CROWN_MM].mean(axis=0)
    centres = [(x, y + forwards, top - downwards) for forwards, downwards in shifts]
    rotations = np.array([_rotation(turn) for turn in turns])
    placements = np.tile(np.eye(4), (len(rotations), len(centres), 1, 1))
    placements[..., :3, :3] = rotations[:, None]
    placements[..., :3, 3] = centres
    return placements.reshape(-1, 4, 4)


def _rotation(degrees: tuple[int, ...]) -> np.ndarray:
    """About the x, y and z axes in turn."""
    matrix = np.eye(3)
    for angle, plane in zip(np.radians(degrees), ((1, 2), (2, 0), (0, 1)), strict=True):
        turn = np.eye(3)
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    return matrix
