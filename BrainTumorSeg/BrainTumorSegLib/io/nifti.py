"""
What ITK does not keep of a NIfTI file: voxels that are not numbers, skewed axes, and two forms that differ.

nibabel keeps them, but Slicer lacks it, and importing it would take a quarter of a whole run.
"""

import gzip
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.itk import sitk
from ..core.volume import Volume
from .integrity import nifti_voxel_bytes

# The fields of a NIfTI-1 header that place the voxels, with their types and offsets.
_FIELDS = {
    "pixdim": ("4f4", 76),
    "units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "qform": ("6f4", 256),
    "sform": ("(3,4)f4", 280),
}
_GEOMETRY = np.dtype(_FIELDS)  # type: ignore[call-overload]
_NIFTI_1_BYTES, _NIFTI_2_BYTES = 348, 540
_FLOAT_TYPES = {"16": "f4", "64": "f8"}
_MM_PER_UNIT = {1: 1000, 3: 0.001}  # by NIfTI's codes for metres and microns
_RIGHT_ANGLE_TOLERANCE = 1e-5
_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"
_ITK_SETTINGS = Lock()


def read_geometry(path: Path) -> np.ndarray:
    """The header's `_FIELDS`, as a record in the file's byte order."""
    with _opened(path) as stream:
        header = stream.read(_NIFTI_1_BYTES)
    orders = {int.from_bytes(header[:4], "little"): "little", int.from_bytes(header[:4], "big"): "big"}
    if _NIFTI_2_BYTES in orders:
        raise InputError(f"{path} is NIfTI-2, which neither this program nor Slicer reads. Save it as NIfTI-1 or NRRD.")
    if _NIFTI_1_BYTES not in orders or len(header) < _NIFTI_1_BYTES:
        raise EOFError
    record = _GEOMETRY if orders[_NIFTI_1_BYTES] == sys.byteorder else _GEOMETRY.newbyteorder()
    return np.frombuffer(header, record, 1).reshape(())


def with_missing_values(path: Path, voxels: np.ndarray, header: Mapping[str, str]) -> np.ndarray:
    """The voxels with NaN where the file holds NaN or infinity, which ITK reads as 0. Checks the file for damage."""
    stored = nifti_voxel_bytes(path, voxels, int(float(header["vox_offset"])), voxels.size * int(header["bitpix"]) // 8)
    if stored is voxels or header["datatype"] not in _FLOAT_TYPES or int(header["dim[5]"]) > 1:
        return voxels
    byte_order = read_geometry(path)["sform"].dtype.byteorder
    is_known = np.isfinite(stored.view(byte_order + _FLOAT_TYPES[header["datatype"]]))
    return voxels if is_known.all() else np.where(is_known.reshape(voxels.shape), voxels, np.nan)


@contextmanager
def skew_allowed(geometry: np.ndarray | None) -> Iterator[None]:
    """Let ITK read a file with a skewed sform, and without its warnings. Both settings belong to the whole process."""
    if geometry is None or _skewed_sform(geometry) is None:
        yield
        return
    with _ITK_SETTINGS:
        before, warns = os.environ.pop(_PERMISSIVE, None), sitk.ProcessObject.GetGlobalWarningDisplay()
        if not geometry["qform_code"]:  # which ITK would then pass over
            os.environ[_PERMISSIVE] = "1"
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(warns)
            os.environ.pop(_PERMISSIVE, None)
            if before is not None:
                os.environ[_PERMISSIVE] = before


def exact_matrix(geometry: np.ndarray, by_itk: np.ndarray) -> np.ndarray:
    """ITK's choice of the matrix to RAS, unless all that it has is a right-angled likeness of a skewed sform."""
    if (sform := _skewed_sform(geometry)) is None:
        return by_itk
    return by_itk if geometry["qform_code"] and not np.allclose(by_itk, straightened(sform), atol=0.01) else sform


def straightened(ijk_to_ras: np.ndarray) -> np.ndarray:
    """The nearest matrix with right angles: this very one if it has them."""
    spacing = np.linalg.norm(ijk_to_ras[:3, :3], axis=0)
    left, stretches, right = np.linalg.svd(ijk_to_ras[:3, :3] / spacing)
    straight = ijk_to_ras.astype(float)
    straight[:3, :3] = left @ right * spacing
    return ijk_to_ras if np.ptp(stretches) < _RIGHT_ANGLE_TOLERANCE else straight


def restore_forms(path: Path, volume: Volume) -> None:
    """
    Correct a file that ITK has just written, in which both forms are one right-angled matrix, where that falls short.

    It gets the forms of the file that the volume's grid came from, or else the exact sform.
    """
    written = read_geometry(path)
    if volume.forms and volume.has_own_forms:
        wanted = volume.forms.fields
    else:
        wanted = written.copy()
        wanted["sform"] = volume.ijk_to_ras[:3]
    stated = [form for form in ("qform", "sform") if wanted[f"{form}_code"]]
    compared = [*stated, "pixdim"] if "qform" in stated else stated
    if stated and all(np.allclose(wanted[name], written[name], atol=1e-5) for name in compared):
        return
    with _opened(path) as stream:
        data = bytearray(stream.read())
    for name in _FIELDS:
        np.frombuffer(data, written.dtype, 1)[name] = wanted[name]
    path.write_bytes(gzip.compress(data, 2, mtime=0) if path.suffix == ".gz" else data)


def _skewed_sform(geometry: np.ndarray) -> np.ndarray | None:
    sform = np.eye(4)
    sform[:3] = geometry["sform"] * _MM_PER_UNIT.get(int(geometry["units"]) & 7, 1)
    is_valid = geometry["sform_code"] and np.isfinite(sform).all() and np.linalg.det(sform)
    return sform if is_valid and straightened(sform) is not sform else None


def _opened(path: Path) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb")
