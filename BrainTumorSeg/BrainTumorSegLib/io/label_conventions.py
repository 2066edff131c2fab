"""Which convention numbers a label image, and which regions it can tell."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.labels import CAVITY_LABEL, OUTERMOST_TISSUE, Convention, Region, Tissue
from ..core.volume import Volume
from .descriptions import description_of
from .provenance import Provenance

NOTES_FIELD = "ITK_FileNotes"  # NIfTI's `descrip`, of 79 characters; an ordinary field in the other formats
OUR_NOTES = re.compile(rf"BrainTumorSeg labels=({'|'.join(Convention)}) regions=([a-z,]+)")
BY_SHAPE = "its shape"
BY_VALUES = "its values"
_BRATS_2015_NAME = re.compile(r"\.OT\.\d+\.", re.IGNORECASE)
_BRATS_2023_NAME = re.compile(r"BraTS-[A-Z]+-\d+-\d+-seg\.", re.IGNORECASE)
_AFTER_TREATMENT_NAME = re.compile(r"BraTS-GLI-\d+-1\d\d(-seg)?\.", re.IGNORECASE)
_CLEAR_LEAD = 0.05  # in the share of a label's surface that faces healthy tissue
_EXPOSURE_OF_EITHER = 0.4  # stands in for a label that is absent: edema's is nearly always higher, a core's lower


def infer_convention(path: Path, labels: np.ndarray, values: set[int]) -> tuple[Convention, str]:
    """The convention of labels with these values from 0 to 4, and what shows it."""
    if _AFTER_TREATMENT_NAME.match(path.name):
        return Convention.BRATS_2024, "its name"
    if _is_described_with_cavity(path, values):
        return Convention.BRATS_2024, "its dataset.json"
    if _BRATS_2015_NAME.search(path.name):
        return Convention.BRATS_2015, "its name"
    if 4 in values:
        return Convention.BRATS_2015 if 3 in values else Convention.BRATS_2021, BY_VALUES
    if (description := description_of(path)) and description.edema_value in (1, 2):
        return Convention.DECATHLON if description.edema_value == 1 else Convention.BRATS_2023, "its dataset.json"
    if not values & {1, 2}:
        return Convention.BRATS_2023, BY_VALUES
    lead = _exposure(labels, 2) - _exposure(labels, 1)
    if abs(lead) >= _CLEAR_LEAD:
        return Convention.BRATS_2023 if lead > 0 else Convention.DECATHLON, BY_SHAPE
    if _BRATS_2023_NAME.match(path.name):
        return Convention.BRATS_2023, "its name"
    raise InputError(
        f"{path} does not show whether edema is 2 ({Convention.BRATS_2023}) or 1 ({Convention.DECATHLON}): "
        "neither lies around the other. Say which convention it follows."
    )


def has_a_challenges_name(path: Path) -> bool:
    return any(name.search(path.name) for name in (_BRATS_2015_NAME, _BRATS_2023_NAME, _AFTER_TREATMENT_NAME))


def own_convention(
    noted: Convention, labels: Volume, values: set[int], record: Provenance | None
) -> tuple[Convention, str]:
    """Scripts that renumber one of our files keep its header, but the record's digest shows what they did."""
    if record and len(values - {0}) > 1:
        for each in (each for each in (noted, *Convention) if values <= each.all_values):
            if not record.was_edited(replace(labels, array=each.to_tissues(labels.array))):
                return each, "its header" if each is noted else "its provenance"
    return noted, "its header"


def convention_of_a_four(record: Provenance, values: set[int]) -> Convention | None:
    """
    The recorded convention of one of our files that lost its header, where the values would pass for another.

    A 4 without a 3 is left to `infer_convention` unless a cavity was possible: scripts renumber 3 to 4.
    """
    if record.convention and 4 in values and (3 in values or record.convention == Convention.BRATS_2024):
        return Convention(record.convention)
    return None


def regions_after_editing(regions: Collection[str], tissues: np.ndarray) -> tuple[Region, ...]:
    """Those that a result could tell when it was made, and those that were painted into it since."""
    has_edema = bool((tissues == int(Tissue.EDEMA)).any())  # if not, the mask was only renumbered
    written = {OUTERMOST_TISSUE[each] for each in Region if each in regions}

    def was_painted(region: Region) -> bool:
        return any((tissues == int(tissue)).any() for tissue in region.tissues if tissue not in written)

    return tuple(each for each in Region if each in regions or (has_edema and was_painted(each)))


def _is_described_with_cavity(path: Path, values: set[int]) -> bool:
    """Whether a dataset.json calls 4 a cavity. Refuses one that numbers the labels as no convention does."""
    description = None
    with suppress(InputError):  # refused where the convention depends on it
        description = description_of(path)
    cavity = values & description.values_of(r"cavity|^rc$") if description else set()
    if cavity - {CAVITY_LABEL}:
        raise InputError(f"In {path}, {min(cavity)} is a resection cavity, by its dataset.json. Renumber it to 4.")
    if description and len(values - {0}) > 1 and (found := description.values_of(r"^enhanc|^et$") & values & {1, 2}):
        raise InputError(
            f"In {path}, enhancing tumour is {min(found)} by its dataset.json, as in no convention. "
            "Renumber it: 1 necrosis, 2 edema, 3 enhancing."
        )
    return bool(cavity)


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
