"""Which convention a label image follows when nobody has declared it. It is read only if one meaning fits."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.labels import ALL_REGIONS, OUTERMOST_TISSUE, Convention, Region, Tissue
from ..core.meanings import Meaning, UndeclaredLabelsError
from ..core.provenance import Evidence, Fingerprint, Reading
from ..core.volume import Volume
from .provenance import Record

NOTES_FIELD = "ITK_FileNotes"  # NIfTI's `descrip`, of 79 characters; an ordinary field in the other formats
OUR_NOTES = re.compile(rf"BrainTumorSeg labels=({'|'.join(Convention)}) regions=([a-z,]+)")

_BRATS_2015_NAME = re.compile(r"\.OT\.\d+\.", re.IGNORECASE)
_BRATS_2023_NAME = re.compile(r"BraTS-[A-Z]+-\d+-\d+-seg\.", re.IGNORECASE)
_AFTER_TREATMENT_NAME = re.compile(r"BraTS-GLI-\d+-1\d\d(-seg)?\.", re.IGNORECASE)
_DECATHLON_NAME = re.compile(r"BRATS_\d{3}\.")
_BRATS_CASE = re.compile(r"BraTS(\d\d|20\d\d|-[A-Z]+)[-_]|UPENN-GBM-|UCSF-PDGM-", re.IGNORECASE)
_CASE_UP_TO_2021 = re.compile(r"BraTS(20)?(1\d|2[01])[-_]|UPENN-GBM-|UCSF-PDGM-", re.IGNORECASE)
_AFTER_TREATMENT_CASE = re.compile(r"BraTS-GLI-\d+-1\d\d", re.IGNORECASE)

# Shares of a label's surface. The limits lie outside what 88 BraTS cases show.
_CLEAR_LEAD = 0.05  # of edema over the core, in what faces healthy tissue
_LEAST_EXPOSED_EDEMA = 0.4  # faces healthy tissue; this also stands in for a label that is absent
_MOST_EXPOSED_CORE = 0.5  # faces healthy tissue, in a tumour of two labels
_LEAST_WRAPPED = 0.15  # of necrosis or of enhancement faces the other


def infer_convention(
    path: Path, labels: np.ndarray, values: set[int], *, after_surgery: bool = False
) -> tuple[Reading, tuple[Region, ...]]:
    """
    Give the one reading that fits labels with values from 0 to 4, and the regions that it leaves in no doubt.

    Parameters
    ----------
    values
        Those in `labels`, but for 0.
    after_surgery
        Whether the user has said so. A 4 may then be a resection cavity, whatever its shape.

    Raises
    ------
    UndeclaredLabelsError
        If several readings fit.
    """
    if convention := _by_name(path):
        return Reading(Evidence.NAME, convention), ALL_REGIONS

    is_brats_case = _is_named(path, _BRATS_CASE)
    if 4 in values:
        return _with_a_four(path, labels, values, after_surgery=after_surgery), ALL_REGIONS
    if not values & {1, 2}:
        return Reading(Evidence.VALUES, Convention.BRATS_2023), ALL_REGIONS
    if values == {1} and not is_brats_case:
        return Reading(Evidence.ONE_LABEL, Convention.DECATHLON), ALL_REGIONS[:1]
    return _by_shape(path, _contacts(labels), values, is_brats_case and "seg" in path.name.lower())


def has_a_challenges_name(path: Path) -> bool:
    return any(name.search(path.name) for name in (_BRATS_2015_NAME, _BRATS_2023_NAME, _AFTER_TREATMENT_NAME))


def own_convention(noted: Convention, labels: Volume, values: set[int], record: Record | None) -> Reading:
    """Scripts that renumber one of our files keep its header, but the record's digest shows what they did."""
    if record and record.provenance.made and len(values) > 1:
        for convention in (noted, *Convention):
            if values <= convention.all_values:
                tissues = replace(labels, array=convention.to_tissues(labels.array))
                if Fingerprint.of(tissues).digest == record.provenance.made.digest:
                    return Reading(Evidence.HEADER if convention is noted else Evidence.PROVENANCE, convention)
    return Reading(Evidence.HEADER, noted)


def recorded_convention(path: Path, labels: Volume, values: set[int], record: Record) -> Reading:
    """Give the convention of one of our files that has lost its header."""
    reading = own_convention(record.convention or Convention.BRATS_2023, labels, values, record)
    if 4 in values and 3 not in values and reading.convention is Convention.BRATS_2023:
        raise _unclear_four(path, values)  # it was edited, and perhaps renumbered
    return replace(reading, evidence=Evidence.PROVENANCE)


def regions_after_editing(regions: Collection[str], tissues: np.ndarray) -> tuple[Region, ...]:
    """Give the regions that a result outlined when it was made, and those that were painted into it since."""
    has_edema = bool((tissues == int(Tissue.EDEMA)).any())  # if not, the mask was only renumbered
    written = {OUTERMOST_TISSUE[region] for region in Region if region in regions}

    def was_painted(region: Region) -> bool:
        return any((tissues == int(tissue)).any() for tissue in region.tissues if tissue not in written)

    return tuple(region for region in Region if region in regions or (has_edema and was_painted(region)))


def _is_named(path: Path, case: re.Pattern[str]) -> bool:
    return any(case.match(name) for name in (path.name, path.absolute().parent.name))


def _by_name(path: Path) -> Convention | None:
    if _AFTER_TREATMENT_NAME.match(path.name):
        return Convention.BRATS_2024
    return Convention.BRATS_2015 if _BRATS_2015_NAME.search(path.name) else None


def _with_a_four(path: Path, labels: np.ndarray, values: set[int], *, after_surgery: bool) -> Reading:
    """A 4 is enhancing tumour up to BraTS 2021, and a cavity in BraTS 2024. Only enhancement wraps necrosis."""
    if 3 not in values and not (after_surgery or _is_named(path, _AFTER_TREATMENT_CASE)):
        contacts = _contacts(labels)
        if _is_named(path, _CASE_UP_TO_2021) or max(contacts[1, 4], contacts[4, 1]) >= _LEAST_WRAPPED:
            return Reading(Evidence.VALUES, Convention.BRATS_2021)

    raise _unclear_four(path, values)


def _unclear_four(path: Path, values: set[int]) -> UndeclaredLabelsError:
    older = Convention.BRATS_2015 if 3 in values else Convention.BRATS_2021
    likely = {1: Meaning.NECROSIS, 2: Meaning.EDEMA}
    return UndeclaredLabelsError(
        f"In {path}, 4 could be enhancing tumour (the convention {older}) or a resection cavity "
        f"({Convention.BRATS_2024}).",
        {str(value): likely.get(value) for value in sorted(values)},
    )


def _by_shape(
    path: Path, contacts: np.ndarray, values: set[int], is_brats_truth: bool
) -> tuple[Reading, tuple[Region, ...]]:
    """Edema is 2 in BraTS and 1 in the Decathlon. It borders healthy tissue more than the core does."""
    exposure = {value: contacts[value, 0] if value in values else _LEAST_EXPOSED_EDEMA for value in (1, 2, 3)}
    edema, core = sorted((1, 2), key=exposure.__getitem__, reverse=True)
    outermost = max(values, key=exposure.__getitem__)
    suggestion = {str(value): Meaning.EDEMA if value == outermost else None for value in sorted(values)}

    if exposure[edema] - exposure[core] < _CLEAR_LEAD:
        if _BRATS_2023_NAME.match(path.name):
            return Reading(Evidence.NAME, Convention.BRATS_2023), ALL_REGIONS
        cause = f"{path} does not show whether edema is 2 ({Convention.BRATS_2023}) or 1 ({Convention.DECATHLON})."
        raise UndeclaredLabelsError(cause, suggestion if outermost == 3 else dict.fromkeys(suggestion))
    if values == {1}:
        return Reading(Evidence.ONE_LABEL, Convention.DECATHLON), ALL_REGIONS[:1]

    reading = Reading(Evidence.SHAPE, Convention.BRATS_2023 if edema == 2 else Convention.DECATHLON)
    is_named = is_brats_truth if edema == 2 else bool(_DECATHLON_NAME.match(path.name))
    if is_named or len(values) == 1:
        return reading, ALL_REGIONS

    if values == {1, 2} and exposure[core] > _MOST_EXPOSED_CORE:
        cause = f"{path} has two labels, and neither lies clearly within the other."
        raise UndeclaredLabelsError(cause, dict.fromkeys(suggestion))
    if outermost == 3 or (edema == 1 and len(values) == 2):
        cause = f"In {path}, {outermost} lies around the rest, and other programs number such labels in several ways."
        raise UndeclaredLabelsError(cause, suggestion)

    # Of two labels, the inner one is the core. Whether it enhances is not known.
    return reading, ALL_REGIONS[:2] if values == {1, 2} else ALL_REGIONS


def _contacts(labels: np.ndarray) -> np.ndarray:
    """Give the share of each label's surface that faces each other label, as 5 x 5."""
    padded, counts = np.pad(labels, 1), np.zeros(25)
    for axis in range(3):
        turned = padded.swapaxes(0, axis)
        differs = turned[1:] != turned[:-1]
        counts += np.bincount(turned[1:][differs] * 5 + turned[:-1][differs], minlength=25)
    faces = counts.reshape(5, 5) + counts.reshape(5, 5).T
    return faces / np.maximum(faces.sum(axis=1, keepdims=True), 1)
