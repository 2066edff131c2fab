"""The generated brain as DICOM, as nodes, and as several visits."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import slicer
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from BrainTumorSegLib.core import boxes
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.phantom import make_phantom

_DESCRIPTIONS = {"t1": "AX T1", "t1c": "AX T1 POST GD", "t2": "AX T2 TSE", "flair": "AX FLAIR"}


@cache
def small_study(seed: int = 0) -> dict[str, Volume]:
    """Give the phantom's scans and its "truth", cropped and in slices of 2 mm, which Slicer handles faster."""
    phantom = make_phantom(seed)
    volumes = {str(name): scan for name, scan in phantom.study.scans.items()} | {"truth": phantom.tissues}
    k, j, i = boxes.occupied(volumes["t1c"].array)
    to_full = np.array([[1, 0, 0, i.start - 4], [0, 1, 0, j.start - 4], [0, 0, 2, k.start], [0, 0, 0, 1]])
    box = np.s_[k.start : k.stop : 2, j.start - 4 : j.stop + 4, i.start - 4 : i.stop + 4]
    return {
        name: replace(volume, array=volume.array[box].astype(np.int16), ijk_to_ras=volume.ijk_to_ras @ to_full)
        for name, volume in volumes.items()
    }


def add_scans(name: str, seed: int = 0, placement: np.ndarray | None = None) -> dict[str, Any]:
    """Add a contrast T1 and a FLAIR under this name, and show the first. `placement` (4 x 4) moves the head."""
    nodes = {}
    for sequence in ("t1c", "flair"):
        scan = small_study(seed)[sequence]
        grid = scan.ijk_to_ras if placement is None else placement @ scan.ijk_to_ras
        nodes[sequence] = slicer.util.addVolumeFromArray(scan.array, grid, f"{name}_{sequence}")
    slicer.util.setSliceViewerLayers(background=nodes["t1c"], fit=True)
    return nodes


def turned(degrees: float, shift: tuple[float, float, float] = (0, 0, 0)) -> np.ndarray:
    """Give a 4 x 4 nod of the head."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0, shift[0]], [0, cos, -sin, shift[1]], [0, sin, cos, shift[2]], [0, 0, 0, 1]])


def write_dicom(folder: Path, patient: str, seed: int = 0) -> Path:
    """Write a study with a folder for each series, and give its folder."""
    study = {"PatientName": patient, "PatientID": f"test-{seed}", "PatientBirthDate": "", "PatientSex": "O"}
    study |= {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid(), "StudyID": "1"}
    study |= {"StudyDate": "20240102", "StudyTime": "100000", "AccessionNumber": "", "ReferringPhysicianName": ""}
    for number, (sequence, description) in enumerate(_DESCRIPTIONS.items(), 1):
        series = {"SeriesInstanceUID": generate_uid(), "SeriesNumber": number, "SeriesDescription": description}
        _write_series(small_study(seed)[sequence], folder / f"series{number}", study | series)
    return folder


def _write_series(scan: Volume, folder: Path, fields: Mapping[str, object]) -> None:
    to_lps = (np.diag([-1, -1, 1, 1]) @ scan.ijk_to_ras)[:3]
    spacing = np.linalg.norm(to_lps[:, :3], axis=0)
    folder.mkdir(parents=True)
    for index, pixels in enumerate(scan.array):
        image = pydicom.Dataset()
        image.SpecificCharacterSet, image.Modality = "ISO_IR 192", "MR"
        image.SOPClassUID, image.SOPInstanceUID, image.InstanceNumber = MRImageStorage, generate_uid(), index + 1
        for keyword, value in fields.items():
            setattr(image, keyword, value)
        image.ImagePositionPatient = (to_lps @ (0, 0, index, 1)).round(5).tolist()
        image.ImageOrientationPatient = (to_lps[:, :2] / spacing[:2]).T.ravel().round(7).tolist()
        image.PixelSpacing, image.SliceThickness = spacing[1::-1].round(5).tolist(), round(float(spacing[2]), 5)
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.save_as(folder / f"{index:03}.dcm", enforce_file_format=True)
