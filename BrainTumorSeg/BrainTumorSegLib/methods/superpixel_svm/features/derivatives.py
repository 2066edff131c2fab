"""The gradient and curvature maps of a slice."""

import numpy as np

CURVATURE_LIMIT = 1.0
"""Curvature is unbounded where the gradient vanishes, and no contour on a grid bends tighter than one pixel."""


def gradient(grey: np.ndarray) -> np.ndarray:
    """The magnitude of Roberts' cross."""
    padded = np.pad(grey, (0, 1), "edge")
    falling, rising = padded[1:, 1:] - padded[:-1, :-1], padded[1:, :-1] - padded[:-1, 1:]
    return np.sqrt((falling * falling + rising * rising) / 2)


def curvature(grey: np.ndarray) -> np.ndarray:
    """The curvature of the contour through each pixel, in 1 / pixels; positive around a dark spot."""
    y, x = _prewitt(grey)
    (yy, xy), (_, xx) = _prewitt(y), _prewitt(x)
    squared_slope = x * x + y * y + 1e-6
    bend = (xx * y * y - 2 * xy * x * y + yy * x * x) / (squared_slope * np.sqrt(squared_slope))
    return bend.clip(-CURVATURE_LIMIT, CURVATURE_LIMIT)


def _prewitt(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes down and across."""
    padded = np.pad(image / 6, 1, "edge")
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    return down[:, :-2] + down[:, 1:-1] + down[:, 2:], across[:-2] + across[1:-1] + across[2:]
