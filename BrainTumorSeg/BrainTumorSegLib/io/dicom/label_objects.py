"""Reading the segments of a DICOM Segmentation or an RT Structure Set, ours or another program's."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from ...core.errors import InputError
from ...core.segmentation import UserSegment
from ...core.volume import Volume
from ..provenance import Provenance
from ..segments import Meanings, meaning_of, meanings_of
from .contours import read_contours, roi_names
from .headers import LABEL_MODALITIES, quietly
from .label_grids import Candidate
from .seg_frames import read_seg_frames, segment_items

PRODUCT = "BrainTumorSeg"
EDITED, AS_IMPORTED = "edited", "imported outline"
"""How the description of one of our series ends if a person made or changed the outline."""

_OF_REVIEW = [
    *("Modality", "Manufacturer", "SeriesDescription", "StudyInstanceUID"),
    *("InstanceCreationDate", "InstanceCreationTime"),
]
_PRIVATE_GROUP = 0x0099


@dataclass(frozen=True, eq=False)
class LabelObject:
    """
    Attributes
    ----------
    grid
        A volume of zeros, on which the segments lie.
    meanings
        None if the tumour cannot be told from the segments' names or codes.
    patient, date
        Whose scans were outlined, and the day of that study.
    problems
        By a segment's index, a sentence that says why its voxels must not be measured as tumour.
    """

    grid: Volume
    segments: list[UserSegment]
    meanings: Meanings | None
    provenance: Provenance | None
    patient: str
    date: str
    problems: dict[int, str]


def add_private_note(file: Dataset, grid: Volume, meanings: Meanings, provenance: Provenance | None) -> None:
    """Store what the standard has no field for: the whole grid, which segments are tumour, and the provenance."""
    note = {"shape": grid.array.shape, "ijk_to_ras": grid.ijk_to_ras.tolist(), "meanings": meanings}
    text = json.dumps(note | {"names": _names(file), "provenance": provenance and provenance.to_json()})
    file.private_block(_PRIVATE_GROUP, PRODUCT, create=True).add_new(1, "OB", (text + " " * (len(text) % 2)).encode())


def read_label_object(path: Path, scans: Sequence[Volume] = ()) -> LabelObject:
    """The segments on the grid that we wrote them for, else on the first of `scans` that fits, else on their own."""
    try:
        with quietly():
            file = pydicom.dcmread(path, force=True)
            if file.get("Modality") not in LABEL_MODALITIES:
                raise InputError(f"{path} is DICOM, but neither a Segmentation nor an RT Structure Set.")
            return _read(file, path, scans)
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
            if is_ours and file.SeriesDescription.endswith((EDITED, AS_IMPORTED)):
                made = str(file.get("InstanceCreationDate") or ""), str(file.get("InstanceCreationTime") or "")
                found.append((made, str(file.StudyInstanceUID), path))
    return {study: path for _, study, path in sorted(found)}


def _read(file: Dataset, path: Path, scans: Sequence[Volume]) -> LabelObject:
    is_noted = PRODUCT in file.private_creators(_PRIVATE_GROUP)
    note = json.loads(file.private_block(_PRIVATE_GROUP, PRODUCT)[1].value) if is_noted else {}
    grids = [Candidate(Volume.zeros(note["shape"], np.array(note["ijk_to_ras"]), path.name), True)] if note else []
    grids += [Candidate(Volume.zeros(scan.array.shape, scan.ijk_to_ras, path.name), False) for scan in scans]
    names = _names(file)
    if file.Modality == "SEG":
        grid, segments, problems = read_seg_frames(file, path, grids)
        kinds = [item.SegmentedPropertyTypeCodeSequence[0].CodeMeaning for item in segment_items(file)]
        # "Tissue" and "Mass" are what programs put by default, so a code counts only where the names say nothing.
        meanings = meanings_of(names) or meanings_of(
            [a if meaning_of(a) else b for a, b in zip(names, kinds, strict=True)]
        )
    else:
        grid, segments, problems = read_contours(file, path, grids)
        meanings = meanings_of(names)
    return LabelObject(
        grid,
        segments,
        note["meanings"] if note.get("names") == names else meanings,
        Provenance.from_json(note["provenance"]) if note.get("provenance") else None,
        str(file.get("PatientID") or file.get("PatientName") or "").strip(),
        str(file.get("StudyDate") or ""),
        problems,
    )


def _names(file: Dataset) -> list[str]:
    if file.Modality == "SEG":
        return [str(item.SegmentLabel) for item in segment_items(file)]
    return roi_names(file)
