"""Telling which convention a label file follows, when it does not say."""

import re
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import Convention
from .descriptions import description_of

_BRATS_2015_NAME = re.compile(r"\.OT\.\d+\.", re.IGNORECASE)
_BRATS_2023_NAME = re.compile(r"BraTS-[A-Z]+-\d+-\d+-seg\.", re.IGNORECASE)
_AFTER_TREATMENT_NAME = re.compile(r"BraTS-GLI-\d+-1\d\d-seg\.", re.IGNORECASE)

BY_SHAPE = "its shape"

_CLEAR_LEAD = 0.05  # in the share of a label's surface that faces healthy tissue
_EXPOSURE_OF_EITHER = 0.4  # stands in for a label that is absent: edema's is nearly always higher, a core's lower


def infer_convention(path: Path, labels: np.ndarray, values: set[int]) -> tuple[Convention, str]:
    """The convention of labels with these values from 0 to 4, and what shows it."""
    if 4 in values and _AFTER_TREATMENT_NAME.match(path.name):
        raise InputError(
            f"{path} has the labels of BraTS 2024, in which 4 is a resection cavity. Set those to 0 first."
        )
    if _BRATS_2015_NAME.search(path.name):
        return Convention.BRATS_2015, "its name"
    if 4 in values:
        return Convention.BRATS_2015 if 3 in values else Convention.BRATS_2021, "its values"
    if (description := description_of(path)) and description.edema_value in (1, 2):
        return Convention.DECATHLON if description.edema_value == 1 else Convention.BRATS_2023, "its dataset.json"
    if not values & {1, 2}:
        return Convention.BRATS_2023, "its values"
    lead = _exposure(labels, 2) - _exposure(labels, 1)
    if abs(lead) >= _CLEAR_LEAD:
        return Convention.BRATS_2023 if lead > 0 else Convention.DECATHLON, BY_SHAPE
    if _BRATS_2023_NAME.match(path.name):
        return Convention.BRATS_2023, "its name"
    raise InputError(
        f"{path} does not show whether edema is 2 ({Convention.BRATS_2023}) or 1 ({Convention.DECATHLON}): "
        "neither lies around the other. Say which convention it follows."
    )


def _exposure(labels: np.ndarray, value: int) -> float:
    """The share of a label's surface that faces healthy tissue. Unlike its area, this tells thin edema from a core."""
    padded = np.pad(labels, 1)
    inside, healthy = padded == value, padded == 0
    surface = exposed = 0
    for axis in range(3):
        own, free = inside.swapaxes(0, axis), healthy.swapaxes(0, axis)
        surface += int(np.count_nonzero(own[1:] != own[:-1]))
        exposed += int(np.count_nonzero((own[1:] & free[:-1]) | (own[:-1] & free[1:])))
    return exposed / surface if surface else _EXPOSURE_OF_EITHER
