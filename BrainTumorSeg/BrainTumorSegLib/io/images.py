"""Image files, through SimpleITK, which is kept away from the names and headers that it mishandles."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.volume import FLIP_LPS_RAS, Volume, refuse_oversize
from . import nifti
from .integrity import DAMAGE, check_metaimage, check_nrrd, nifti_voxel_bytes
from .names import IMAGE_ENDINGS, image_ending
from .outputs import check_output, written_whole

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".mha")
"""The formats that are one file, and so can appear whole."""

_ITK_SETTINGS = Lock()  # which headers ITK accepts is a setting of the whole process
_NIFTI_HEADER_BYTES = 352
_BEST_COMPRESSION = 1032  # of zlib
_MOST_FRAMES = 16


def read_volume(path: Path) -> Volume:
    """The one volume in an image file, indexed ``[k, j, i]`` and read-only. Raises InputError if it has no such."""
    return only_frame(read_frames(path)[0], path)


def read_frames(path: Path) -> tuple[list[Volume], dict[str, str]]:
    """A volume for each step along a file's fourth axis, or each component of its voxels, and its header's fields."""
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if not image_ending(path):
        raise InputError(f"{path} is not an image file: those end in {', '.join(IMAGE_ENDINGS)}.")
    check_spelling(path)
    reader = sitk.ImageFileReader()
    try:
        path.open("rb").close()  # ITK would not say why it cannot
        with _under_plain_name(path) as plain:
            reader.SetFileName(str(plain))
            with _ITK_SETTINGS:
                try:  # by ITK's own rule for the qform and sform, as in Slicer
                    reader.ReadImageInformation()
                except RuntimeError:
                    with nifti.skewed_axes_allowed():
                        reader.ReadImageInformation()
                        return _read_voxels(reader, path, is_skewed=True)
            return _read_voxels(reader, path)
    except (RuntimeError, *DAMAGE) as error:
        cause = "it is truncated, corrupt, or not the kind of image that its name says"
        raise InputError(f"{path} cannot be read: {cause}.") from error
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error


def only_frame(frames: Sequence[Volume], path: Path) -> Volume:
    if len(frames) != 1:
        raise _time_series(path, len(frames))
    return frames[0]


def check_image_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an image output of an unknown format, unwritable, or that is one of the inputs."""
    check_output(path, inputs)
    if image_ending(path) not in OUTPUT_ENDINGS:
        raise InputError(f"The output {path} must end in one of {', '.join(OUTPUT_ENDINGS)}.")
    check_spelling(path)


def write_volume(volume: Volume, path: Path, metadata: Mapping[str, str] | None = None) -> None:
    write_frames([volume], path, metadata)


def write_frames(frames: Sequence[Volume], path: Path, metadata: Mapping[str, str] | None = None) -> None:
    """Write volumes that share a grid: along NIfTI's fourth axis, or as each voxel's components in other formats."""
    check_image_output(path)
    is_nifti, exact = image_ending(path).startswith(".nii"), frames[0].ijk_to_ras
    ijk_to_ras = nifti.straightened(exact) if is_nifti else exact
    image, *others = (_to_itk(frame.array, ijk_to_ras) for frame in frames)
    if others:
        image = (sitk.JoinSeries if is_nifti else sitk.Compose)([image, *others])
    for key, value in (metadata or {}).items():
        image.SetMetaData(key, value)
    voxels = sitk.GetArrayViewFromImage(image)
    with written_whole(path) as partial:
        try:
            sitk.WriteImage(image, str(partial), useCompression=True)
            if is_nifti:
                nifti_voxel_bytes(partial, voxels, _NIFTI_HEADER_BYTES, voxels.nbytes)
            elif partial.suffix == ".nrrd":
                check_nrrd(partial, voxels)
        except (RuntimeError, *DAMAGE) as error:
            raise OSError(f"{path} could not be written. Is the disk full?") from error
        if ijk_to_ras is not exact:
            nifti.replace_sform(partial, exact)


def check_spelling(path: Path) -> None:
    """SimpleITK ends the process when it is given a path that is not Unicode."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The path {str(path)!a} is not valid Unicode; rename it.") from error


def _read_voxels(
    reader: sitk.ImageFileReader, path: Path, *, is_skewed: bool = False
) -> tuple[list[Volume], dict[str, str]]:
    size, components, ending = reader.GetSize(), reader.GetNumberOfComponents(), image_ending(path)
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    _check_kind(path, reader, header)
    # Taken now: reading the voxels reads the header again, under whatever another thread has allowed meanwhile.
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = (np.reshape(reader.GetDirection(), (len(size), -1)) * reader.GetSpacing())[:3, :3]
    ijk_to_lps[:3, 3] = reader.GetOrigin()[:3]
    ijk_to_ras = nifti.stored_sform(header) if is_skewed else FLIP_LPS_RAS @ ijk_to_lps

    # ITK would first take all the memory that the header asks for.
    if ending not in (".mhd", ".nhdr") and math.prod(size) > _BEST_COMPRESSION * path.stat().st_size:
        raise EOFError
    if ending in (".mha", ".mhd"):
        value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        check_metaimage(path, math.prod(size) * components * value_bytes)
    voxels = np.asarray(_Buffer(reader.Execute()))
    if ending.startswith(".nii"):
        voxels = nifti.with_missing_values(path, voxels, header)
    if ending == ".nrrd":
        check_nrrd(path, voxels)
    frames = np.moveaxis(voxels, -1, 0) if components > 1 else voxels
    return [Volume(frame, ijk_to_ras, path.name) for frame in frames.reshape(-1, *size[2::-1])], header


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
