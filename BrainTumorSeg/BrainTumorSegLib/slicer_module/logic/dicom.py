"""The DICOM files that a scan in the scene was loaded from."""

from pathlib import Path

import slicer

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
