"""What ITK does not keep of a NIfTI file: voxels that are not numbers, and axes that are not at right angles."""

import gzip
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from .integrity import nifti_voxel_bytes

_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"
_FLOAT_TYPES = {"16": "f4", "64": "f8"}
_MM_PER_UNIT = {1: 1000, 3: 0.001}  # by NIfTI's codes for metres and microns
_SFORM_OFFSET = 280
_RIGHT_ANGLE_TOLERANCE = 1e-5


def with_missing_values(path: Path, voxels: np.ndarray, header: Mapping[str, str]) -> np.ndarray:
    """The voxels with NaN where the file holds NaN or infinity, which ITK reads as 0. Checks the file for damage."""
    stored = nifti_voxel_bytes(path, voxels, int(float(header["vox_offset"])), voxels.size * int(header["bitpix"]) // 8)
    if stored is voxels or header["datatype"] not in _FLOAT_TYPES or int(header["dim[5]"]) > 1:
        return voxels
    with _opened(path, "rb") as stream:
        byte_order = "<" if stream.read(4) == struct.pack("<i", 348) else ">"
    is_known = np.isfinite(stored.view(byte_order + _FLOAT_TYPES[header["datatype"]]))
    return voxels if is_known.all() else np.where(is_known.reshape(voxels.shape), voxels, np.nan)


@contextmanager
def skewed_axes_allowed() -> Iterator[None]:
    """Let ITK read a file whose only axes are skewed, without its warning."""
    before, warns = os.environ.get(_PERMISSIVE), sitk.ProcessObject.GetGlobalWarningDisplay()
    os.environ[_PERMISSIVE] = "1"
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(warns)
        if before is None:
            del os.environ[_PERMISSIVE]
        else:
            os.environ[_PERMISSIVE] = before


def stored_sform(header: Mapping[str, str]) -> np.ndarray:
    """The matrix to RAS as the file holds it: in straightening oblique axes, ITK can turn the image."""
    rows = np.array([header[f"srow_{axis}"].split() for axis in "xyz"], float)
    return np.vstack([rows * _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1), (0, 0, 0, 1)])


def straightened(ijk_to_ras: np.ndarray) -> np.ndarray:
    """The nearest matrix with right angles: this very one if it has them."""
    spacing = np.linalg.norm(ijk_to_ras[:3, :3], axis=0)
    left, stretches, right = np.linalg.svd(ijk_to_ras[:3, :3] / spacing)
    straight = ijk_to_ras.astype(float)
    straight[:3, :3] = left @ right * spacing
    return ijk_to_ras if np.ptp(stretches) < _RIGHT_ANGLE_TOLERANCE else straight


def replace_sform(path: Path, ijk_to_ras: np.ndarray) -> None:
    """Put the exact matrix into a file that ITK has just written: no library in Slicer writes a skewed one."""
    with _opened(path, "rb") as stream:
        data = bytearray(stream.read())
    struct.pack_into("=12f", data, _SFORM_OFFSET, *ijk_to_ras[:3].ravel())
    with _opened(path, "wb") as stream:
        stream.write(data)


def _opened(path: Path, mode: str) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode)
