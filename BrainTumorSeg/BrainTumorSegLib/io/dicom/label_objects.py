"""Reading the segments of a DICOM Segmentation or an RT Structure Set, ours or another program's."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from ...core.errors import InputError
from ...core.meanings import Meaning
from ...core.provenance import Status
from ...core.segmentation import Segmentation, names_a_cavity
from ...core.sequences import MriSequence
from ...core.volume import Volume
from ..label_meanings import Known, from_segments
from ..provenance import Record
from ..segment_names import meaning_of, meanings_of
from .contours import read_contours, roi_names
from .frame_of_reference import check_frame_of_reference
from .headers import LABEL_MODALITIES, quietly
from .identity import read_identity
from .label_grids import Candidate
from .seg_frames import read_seg_frames, segment_items
from .series import Series

PRODUCT = "BrainTumorSeg"
DESCRIPTIONS = {Status.AUTOMATIC: "automatic", Status.EDITED: "edited", Status.IMPORTED: "imported outline"}
"""How the description of one of our series ends."""

_OF_REVIEW = [
    *("Modality", "Manufacturer", "SeriesDescription", "StudyInstanceUID"),
    *("InstanceCreationDate", "InstanceCreationTime"),
]
_PRIVATE_GROUP = 0x0099


def add_private_note(file: Dataset, result: Segmentation, meanings: Sequence[str | None]) -> None:
    """Store what the standard has no field for: the whole grid, which segments are tumour, and the provenance."""
    grid = result.tissues
    note = {"shape": grid.array.shape, "ijk_to_ras": grid.ijk_to_ras.tolist(), "meanings": meanings}
    text = json.dumps(note | {"names": _names(file), "provenance": Record.of(result).to_json()})
    file.private_block(_PRIVATE_GROUP, PRODUCT, create=True).add_new(1, "OB", (text + " " * (len(text) % 2)).encode())


def read_label_object(known: Known, grids: Sequence[Volume], scans: Sequence[Series]) -> Segmentation:
    """
    Read the segments on the grid that we wrote them for, else on the first of `grids` that fits, else on their own.

    Parameters
    ----------
    known
        The file, and what the user says of it.
    scans
        The DICOM series that it was drawn on. Labels of another patient, day or frame of reference are refused.
    """
    path = known.path
    try:
        with quietly():
            file = pydicom.dcmread(path, force=True)
            if file.get("Modality") not in LABEL_MODALITIES:
                raise InputError(f"{path} is DICOM, but neither a Segmentation nor an RT Structure Set.")
            _check_study(file, path, scans)
            return _read(file, known, grids)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pydicom has no one error for a broken file
        raise InputError(f"{path} cannot be read: it is truncated, corrupt or compressed in an unusual way.") from error


def reviewed_by_study(files: Iterable[Path]) -> dict[str, Path]:
    """Among DICOM files, the newest outline of each study that we wrote for a person, by the study's UID."""
    found = []
    for path in files:
        with quietly(), suppress(Exception):  # a damaged file is refused where it matters
            file = pydicom.dcmread(path, force=True, specific_tags=_OF_REVIEW)
            is_ours = file.Modality in LABEL_MODALITIES and file.Manufacturer == PRODUCT
            if is_ours and file.SeriesDescription.endswith(
                (DESCRIPTIONS[Status.EDITED], DESCRIPTIONS[Status.IMPORTED])
            ):
                made = str(file.get("InstanceCreationDate") or ""), str(file.get("InstanceCreationTime") or "")
                found.append((made, str(file.StudyInstanceUID), path))
    return {study: path for _, study, path in sorted(found)}


def _check_study(file: Dataset, path: Path, scans: Sequence[Series]) -> None:
    patient = str(file.get("PatientID") or file.get("PatientName") or "").strip()
    date = str(file.get("StudyDate") or "")
    for series in scans:
        if patient and series.patient and patient != series.patient:
            raise InputError(f"{path} is of another patient than the {series}.")
        if date and series.date and date != re.sub(r"\D", "", series.date):
            raise InputError(f"{path} belongs to a study of another day than the {series}.")
    check_frame_of_reference(file, path, scans)


def _read(file: Dataset, known: Known, grids: Sequence[Volume]) -> Segmentation:
    path, is_noted = known.path, PRODUCT in file.private_creators(_PRIVATE_GROUP)
    note = json.loads(file.private_block(_PRIVATE_GROUP, PRODUCT)[1].value) if is_noted else {}
    record = Record.from_json(note["provenance"]) if note.get("provenance") else None
    candidates = [Candidate(Volume.zeros(grid.array.shape, grid.ijk_to_ras, path.name), False) for grid in grids]
    if note:
        candidates.insert(0, Candidate(Volume.zeros(note["shape"], np.array(note["ijk_to_ras"]), path.name), True))
    read_segments = read_seg_frames if file.Modality == "SEG" else read_contours
    grid, segments, problems = read_segments(file, path, candidates)
    labels = from_segments(grid, segments, replace(known, record=record), _stored_meanings(file, note))
    reading = labels.provenance.reading
    assert reading is not None
    for index, problem in problems.items():
        _, meaning = reading.meanings[index]
        if meaning.is_tumour or meaning is Meaning.CAVITY:  # a cavity is taken out of the tumour
            raise InputError(problem)
    identity = replace(read_identity({MriSequence.T1C: path}), series={})
    labels = labels.with_provenance(reading=replace(reading, identity=identity))
    return record.attach_to(labels) if record else labels


def _stored_meanings(file: Dataset, note: dict) -> list[Meaning | None]:
    """By our note, unless a program has renamed the segments since; else by their names; else by their codes."""
    names = _names(file)
    if note.get("names") == names:
        others = [Meaning.CAVITY if names_a_cavity(name) else Meaning.OTHER for name in names]
        return [Meaning(noted) if noted else other for noted, other in zip(note["meanings"], others, strict=True)]
    by_names = meanings_of(names)
    if file.Modality != "SEG" or (None not in by_names and any(meaning and meaning.is_tumour for meaning in by_names)):
        return by_names
    # "Tissue" and "Mass" are what programs put by default, so a code counts only where it names a part of a tumour.
    codes = [str(item.SegmentedPropertyTypeCodeSequence[0].CodeMeaning) for item in segment_items(file)]
    by_codes = meanings_of(
        [
            name if meaning_of(name) not in (None, Meaning.OTHER) else code
            for name, code in zip(names, codes, strict=True)
        ]
    )
    is_only_mass = all(code in ("Mass", "Tissue") for code in codes)
    return by_names if is_only_mass or None in by_codes else by_codes


def _names(file: Dataset) -> list[str]:
    if file.Modality == "SEG":
        return [str(item.SegmentLabel) for item in segment_items(file)]
    return roi_names(file)
