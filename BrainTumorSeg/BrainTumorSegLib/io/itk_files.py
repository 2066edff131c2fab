"""SimpleITK's reader, kept away from the names and headers that it mishandles."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.volume import refuse_oversize
from .integrity import metaimage_is_intact, nifti_is_intact, nrrd_is_intact, with_nifti_gaps
from .names import image_ending
from .skewed_nifti import skewed_axes_allowed, stored_sform

FLIP_LPS_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

_ITK_SETTINGS = Lock()
_NIFTI_FLOATS = {"16": "f4", "64": "f8"}
_BEST_COMPRESSION = 1032  # of zlib
_MOST_FRAMES = 16


@dataclass(frozen=True, eq=False)
class ItkFile:
    """`voxels` are indexed ``[frame, k, j, i]``. A frame is a step along a fourth axis, or a voxel's component."""

    voxels: np.ndarray
    ijk_to_ras: np.ndarray
    header: dict[str, str]


def read_itk_file(path: Path) -> ItkFile:
    reader = sitk.ImageFileReader()
    try:
        with _under_plain_name(path) as plain:
            reader.SetFileName(str(plain))
            with _ITK_SETTINGS:
                if not _read_header(reader):
                    with skewed_axes_allowed():
                        reader.ReadImageInformation()
                        file = _read_voxels(reader, path)
                    return replace(file, ijk_to_ras=stored_sform(file.header))
            return _read_voxels(reader, path)
    except RuntimeError as error:
        raise _damaged(path) from error


def _read_header(reader: sitk.ImageFileReader) -> bool:
    """Read by ITK's own rule for the qform and sform, as Slicer does. False if the only axes given are skewed."""
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        if "orthonormal" not in str(error):
            raise
        return False
    return True


def _read_voxels(reader: sitk.ImageFileReader, path: Path) -> ItkFile:
    size, components, ending = reader.GetSize(), reader.GetNumberOfComponents(), image_ending(path)
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    _check_kind(path, reader, header)
    # Taken now: reading the voxels reads the header again, under whatever another thread has allowed meanwhile.
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = (np.reshape(reader.GetDirection(), (len(size), -1)) * reader.GetSpacing())[:3, :3]
    ijk_to_lps[:3, 3] = reader.GetOrigin()[:3]

    voxel_bytes = math.prod(size) * components * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    # ITK would first take all the memory that the header asks for.
    if ending not in (".mhd", ".nhdr") and math.prod(size) > _BEST_COMPRESSION * path.stat().st_size:
        raise _damaged(path)
    if ending in (".mha", ".mhd") and not metaimage_is_intact(path, voxel_bytes):
        raise _damaged(path)
    voxels = np.asarray(_Buffer(reader.Execute()))
    if ending.startswith(".nii"):
        voxels = _as_stored(path, voxels, header, components)
    if ending == ".nrrd" and not nrrd_is_intact(path, voxels):
        raise _damaged(path)
    frames = np.moveaxis(voxels, -1, 0) if components > 1 else voxels
    return ItkFile(frames.reshape(-1, *size[2::-1]), FLIP_LPS_RAS @ ijk_to_lps, header)


def _as_stored(path: Path, voxels: np.ndarray, header: dict[str, str], components: int) -> np.ndarray:
    offset, float_type = int(float(header["vox_offset"])), _NIFTI_FLOATS.get(header["datatype"])
    if float_type and components == 1:
        if (restored := with_nifti_gaps(path, voxels, offset, float_type)) is not None:
            return restored
    elif nifti_is_intact(path, voxels, offset, voxels.size * int(header["bitpix"]) // 8):
        return voxels
    raise _damaged(path)


def _check_kind(path: Path, reader: sitk.ImageFileReader, header: dict[str, str]) -> None:
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    if len(size) < 3 or min(size[:3]) == 1:
        raise InputError(f"{path} is a single slice, not a volume.")
    if "complex" in sitk.GetPixelIDValueAsString(reader.GetPixelID()):
        raise InputError(f"{path} holds complex numbers; give the magnitude image.")
    if components in (3, 4) and reader.GetPixelID() == sitk.sitkVectorUInt8 and "Segment0_ID" not in header:
        raise InputError(f"{path} is a colour image, not a grey-scale volume.")
    if (frames := math.prod(size[3:])) > _MOST_FRAMES:
        raise time_series(path, frames)
    refuse_oversize(path.name, (*([components] if components > 1 else []), *size[::-1]))


def time_series(path: Path, frames: int) -> InputError:
    return InputError(f"{path} holds {frames} volumes, like a time series; one is expected.")


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} cannot be read: it is truncated, corrupt, or not the kind of image that its name says.")


class _Buffer:
    """Lends numpy an image's voxels without a copy, and keeps the image alive for as long as they are used."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


@contextmanager
def _under_plain_name(path: Path) -> Iterator[Path]:
    """ITK rejects most endings with capitals, and takes the voxels of x.nii.gz from x.nii if that exists too."""
    ending = image_ending(path)
    shadowed = ending == ".nii.gz" and path.with_suffix("").exists()
    has_data_beside = ending in (".mhd", ".nhdr")
    if has_data_beside or (path.name.endswith(ending) and not shadowed):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"image{ending}")
        link = shutil.copyfile if os.name == "nt" else os.symlink  # links take a privilege on Windows
        link(path.absolute(), plain)
        yield plain
