"""Pickles in which volumes lack their empty margins, which are most of a skull-stripped scan and of any labels."""

import pickle
from typing import IO, Any

import numpy as np

from ...core import boxes


def dump(letter: object, file: IO[bytes]) -> None:
    """`pickle.load` reads it."""
    _Pickler(file, protocol=5).dump(letter)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.ndim != 3 or not value.size:
            return NotImplemented
        box = boxes.around(value != 0) or boxes.whole((0, 0, 0))
        if boxes.shape_of(box) == value.shape:
            return NotImplemented
        return _with_margins, (value[box].ravel(), box, value.shape)


def _with_margins(values: np.ndarray, box: boxes.Box, shape: boxes.Shape) -> np.ndarray:
    array = np.zeros(shape, values.dtype)
    array[box] = values.reshape(boxes.shape_of(box))
    return array
