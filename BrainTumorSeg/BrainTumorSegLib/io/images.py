"""Image files, through SimpleITK, which is kept away from the names and headers that it mishandles."""

import locale
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError, is_out_of_memory
from ..core.itk import sitk
from ..core.volume import FLIP_LPS_RAS, NiftiForms, Volume, refuse_oversize
from . import nifti
from .integrity import DAMAGE, check_metaimage, check_nrrd, nifti_voxel_bytes
from .names import IMAGE_ENDINGS, image_ending
from .whole_files import check_writable, disk_full_error, written_whole

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".mha")
"""The formats that are one file, and so can appear whole."""

_NIFTI_HEADER_BYTES = 352
_BEST_COMPRESSION = 1032  # of zlib
_COPIES_IN_READING = 3  # as stored, as scaled, and the image
_MOST_FRAMES = 16
_UNREADABLE = (RuntimeError, OSError, InputError, *DAMAGE)


def read_volume(path: str | Path) -> Volume:
    """The one volume in an image file, indexed ``[k, j, i]`` and read-only. Raises InputError if it has no such."""
    return only_frame(read_frames(Path(path))[0], Path(path))


def read_frames(path: Path) -> tuple[list[Volume], dict[str, str]]:
    """A volume for each step along a file's fourth axis, or each component of its voxels, and its header's fields."""
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if not image_ending(path):
        raise InputError(f"{path} is not an image file: those end in {', '.join(IMAGE_ENDINGS)}.")
    try:
        path.open("rb").close()  # ITK would not say why it cannot
        with _reading(path) as (reader, geometry):
            voxels, ijk_to_ras, header = _read(reader, path)
    except (RuntimeError, *DAMAGE) as error:
        cause = "it is truncated, corrupt, or not the kind of image that its name says"
        raise InputError(f"{path} cannot be read: {cause}.") from error
    except OSError as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    forms = None if geometry is None else NiftiForms(geometry, nifti.exact_matrix(geometry, ijk_to_ras))
    return [Volume(frame, forms.ijk_to_ras if forms else ijk_to_ras, path.name, forms) for frame in voxels], header


def with_forms_of(volume: Volume, scan: Path | None) -> Volume:
    """The volume with the qform and the sform of a scan's file. They are written only if the two share a grid."""
    if scan and _is_nifti(scan):
        with suppress(*_UNREADABLE), _reading(scan) as (reader, geometry):  # it may have gone since it was loaded
            assert geometry is not None
            return replace(volume, forms=NiftiForms(geometry, _ijk_to_ras(reader)))
    return volume


def voxel_bytes(path: Path) -> int:
    """The memory that an image file's voxels take, by its header; 0 if `read_frames` would refuse that."""
    if path.is_file() and image_ending(path):
        with suppress(*_UNREADABLE), _reading(path) as (reader, _):
            return _voxel_bytes(reader)
    return 0


def only_frame(frames: Sequence[Volume], path: Path) -> Volume:
    if len(frames) != 1:
        raise _time_series(path, len(frames))
    return frames[0]


def check_image_name(path: Path) -> None:
    """Refuse a name under which no image can be written."""
    if image_ending(path) not in OUTPUT_ENDINGS:
        raise InputError(f"The output {path} must end in one of {', '.join(OUTPUT_ENDINGS)}.")
    itk_name(path)


def write_volume(volume: Volume, path: Path, metadata: Mapping[str, str] | None = None) -> None:
    """Write over whatever is at `path`."""
    write_frames([volume], path, metadata)


def write_frames(frames: Sequence[Volume], path: Path, metadata: Mapping[str, str] | None = None) -> None:
    """Write volumes that share a grid: along NIfTI's fourth axis, or as each voxel's components in other formats."""
    check_writable(path)
    check_image_name(path)
    with written_whole(path) as partial:
        write_in_place_of(frames, partial, metadata, path)


def itk_name(path: Path) -> str:
    """A path as SimpleITK can take it. It ends the process when it is given one that is not Unicode."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The path {str(path)!a} is not valid Unicode; rename it.") from error
    if sys.platform == "win32" and not str(path.absolute()).isascii():
        locale.setlocale(locale.LC_CTYPE, ".UTF8")  # ITK hands UTF-8 to the C library, which reads it by the locale
    return str(path)


def write_in_place_of(frames: Sequence[Volume], partial: Path, metadata: Mapping[str, str] | None, path: Path) -> None:
    """Write to the hidden file that is to become `path`."""
    ijk_to_ras = nifti.straightened(frames[0].ijk_to_ras) if _is_nifti(path) else frames[0].ijk_to_ras
    image, *others = (_to_itk(frame.array, ijk_to_ras) for frame in frames)
    if others:
        image = (sitk.JoinSeries if _is_nifti(path) else sitk.Compose)([image, *others])
    for key, value in (metadata or {}).items():
        image.SetMetaData(key, value)
    voxels = sitk.GetArrayViewFromImage(image)
    try:
        sitk.WriteImage(image, itk_name(partial), useCompression=True)
        if _is_nifti(path):
            nifti_voxel_bytes(partial, voxels, _NIFTI_HEADER_BYTES, voxels.nbytes)
            nifti.restore_forms(partial, frames[0])
        elif partial.suffix == ".nrrd":
            check_nrrd(partial, voxels)
    except (RuntimeError, *DAMAGE) as error:
        if is_out_of_memory(error, voxels.nbytes):
            raise MemoryError from error
        raise disk_full_error(path) from error


def _read(reader: sitk.ImageFileReader, path: Path) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """The voxels, indexed ``[frame, k, j, i]``, the matrix to RAS and the header."""
    size, components, ending = reader.GetSize(), reader.GetNumberOfComponents(), image_ending(path)
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    _check_kind(path, reader, header)
    length = _voxel_bytes(reader)
    # ITK would first take all the memory that the header asks for.
    if ending not in (".mhd", ".nhdr") and math.prod(size) > _BEST_COMPRESSION * path.stat().st_size:
        raise EOFError
    if ending in (".mha", ".mhd"):
        check_metaimage(path, length)
    try:
        voxels = np.asarray(_Buffer(reader.Execute()))
    except RuntimeError as error:
        if is_out_of_memory(error, _COPIES_IN_READING * length):
            raise MemoryError from error
        raise
    if _is_nifti(path):
        voxels = nifti.with_missing_values(path, voxels, header)
    if ending == ".nrrd":
        check_nrrd(path, voxels)
    frames = np.moveaxis(voxels, -1, 0) if components > 1 else voxels
    return frames.reshape(-1, *size[2::-1]), _ijk_to_ras(reader), header


@contextmanager
def _reading(path: Path) -> Iterator[tuple[sitk.ImageFileReader, np.ndarray | None]]:
    """A reader that has read the header, and for NIfTI the file's `nifti.read_geometry`."""
    geometry = nifti.read_geometry(path) if _is_nifti(path) else None
    with _under_plain_name(path) as plain, nifti.skew_allowed(geometry):
        reader = sitk.ImageFileReader()
        reader.SetFileName(itk_name(plain))
        reader.ReadImageInformation()
        yield reader, geometry


def _voxel_bytes(reader: sitk.ImageFileReader) -> int:
    values = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    return values * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()


def _ijk_to_ras(reader: sitk.ImageFileReader) -> np.ndarray:
    """By ITK's own rule for the qform and the sform, as in Slicer."""
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = (np.reshape(reader.GetDirection(), (reader.GetDimension(), -1)) * reader.GetSpacing())[:3, :3]
    ijk_to_lps[:3, 3] = reader.GetOrigin()[:3]
    return FLIP_LPS_RAS @ ijk_to_lps


def _is_nifti(path: Path) -> bool:
    return image_ending(path).startswith(".nii")


def _check_kind(path: Path, reader: sitk.ImageFileReader, header: Mapping[str, str]) -> None:
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    if len(size) < 3 or min(size[:3]) == 1:
        raise InputError(f"{path} is a single slice, not a volume.")
    if "complex" in sitk.GetPixelIDValueAsString(reader.GetPixelID()):
        raise InputError(f"{path} holds complex numbers; give the magnitude image.")
    if components in (3, 4) and reader.GetPixelID() == sitk.sitkVectorUInt8 and "Segment0_ID" not in header:
        raise InputError(f"{path} is a colour image, not a grey-scale volume.")
    if (frames := math.prod(size[3:])) > _MOST_FRAMES:
        raise _time_series(path, frames)
    refuse_oversize(path.name, (*([components] if components > 1 else []), *size[::-1]))


def _time_series(path: Path, frames: int) -> InputError:
    return InputError(f"{path} holds {frames} volumes, like a time series; one is expected.")


def _to_itk(array: np.ndarray, ijk_to_ras: np.ndarray) -> sitk.Image:
    ijk_to_lps = FLIP_LPS_RAS @ ijk_to_ras
    spacing = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    image = sitk.GetImageFromArray(array.view(np.uint8) if array.dtype == bool else array)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    return image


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
