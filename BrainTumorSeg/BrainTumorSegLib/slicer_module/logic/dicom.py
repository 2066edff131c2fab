"""The DICOM files that a scan in the scene was loaded from."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import slicer

from ...core.sequences import MriSequence
from ...core.study import Identity
from ...io.folders import is_dicom
from .nodes import Node, file_of


def dicom_files(scan: Node, most: int | None = None) -> list[Path]:
    """Those that are still there, whether it came through the DICOM module or through Add Data."""
    database, instances = getattr(slicer, "dicomDatabase", None), scan.GetAttribute("DICOM.instanceUIDs")
    names = [database.fileForInstance(uid) for uid in instances.split()[:most]] if database and instances else []
    if not any(names) and (first := file_of(scan)) and first.is_file() and is_dicom(first):
        storage = scan.GetStorageNode()
        names = [str(first), *map(storage.GetNthFileName, range(storage.GetNumberOfFileNames()))][:most]
    return [path for path in map(Path, dict.fromkeys(filter(None, names))) if path.is_file()]


def identity_of(scans: Mapping[MriSequence, Node]) -> Identity | None:
    """Read the patient, the date and the series from the scans' DICOM files. None if they have none."""
    files = {sequence: file for sequence, scan in scans.items() for file in dicom_files(scan, most=1)}
    if not files:
        return None
    from ...io.dicom.identity import read_identity

    return read_identity(files)


def study_date(scan: Node) -> datetime.date | None:
    """By its files, or in a scene from another computer by what the subject hierarchy kept."""
    for file in dicom_files(scan, most=1):
        return _date_in(file, file.stat().st_mtime_ns)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(scan)
    with suppress(ValueError):
        if study := item and hierarchy.GetItemAncestorAtLevel(item, "Study"):
            return datetime.date.fromisoformat(hierarchy.GetItemAttribute(study, "DICOM.StudyDate"))
    return None


@lru_cache(maxsize=256)
def _date_in(file: Path, changed: int) -> datetime.date | None:
    from ...io.dicom.identity import read_identity

    return read_identity({MriSequence.T1: file}).date
