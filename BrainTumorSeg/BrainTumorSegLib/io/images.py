"""Image files, through SimpleITK."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.volume import Volume
from .integrity import nifti_is_intact, nrrd_is_intact
from .itk_files import FLIP_LPS_RAS, read_itk_file, time_series
from .names import IMAGE_ENDINGS, image_ending
from .outputs import check_output, written_whole
from .skewed_nifti import replace_sform, straightened

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".mha")
"""The formats that are one file, and so can appear whole."""

_NIFTI_HEADER_BYTES = 352


def read_volume(path: Path) -> Volume:
    return only_frame(read_frames(path)[0], path)


def read_frames(path: Path) -> tuple[list[Volume], dict[str, str]]:
    """The volumes in a 3-D or 4-D file, which are read-only, and its header's fields."""
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    try:
        if not image_ending(path):
            raise InputError(f"{path} is not an image file: those end in {', '.join(IMAGE_ENDINGS)}.")
        check_spelling(path)
        path.open("rb").close()  # ITK would not say why it cannot
        file = read_itk_file(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return [Volume(frame, file.ijk_to_ras, path.name) for frame in file.voxels], file.header


def only_frame(frames: Sequence[Volume], path: Path) -> Volume:
    if len(frames) != 1:
        raise time_series(path, len(frames))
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
    is_nifti = image_ending(path).startswith(".nii")
    straight = straightened(frames[0].ijk_to_ras) if is_nifti else None
    image, *others = (_to_itk(frame if straight is None else replace(frame, ijk_to_ras=straight)) for frame in frames)
    if others:
        image = (sitk.JoinSeries if is_nifti else sitk.Compose)([image, *others])
    for key, value in (metadata or {}).items():
        image.SetMetaData(key, value)
    with written_whole(path) as partial:
        failure = OSError(f"{path} could not be written. Is the disk full?")
        try:
            sitk.WriteImage(image, str(partial), useCompression=True)
        except RuntimeError as error:
            raise failure from error
        voxels = sitk.GetArrayViewFromImage(image)
        if is_nifti and not nifti_is_intact(partial, voxels, _NIFTI_HEADER_BYTES, voxels.nbytes):
            raise failure
        if partial.suffix == ".nrrd" and not nrrd_is_intact(partial, voxels):
            raise failure
        if straight is not None:
            replace_sform(partial, frames[0].ijk_to_ras)


def _to_itk(volume: Volume) -> sitk.Image:
    ijk_to_lps = FLIP_LPS_RAS @ volume.ijk_to_ras
    spacing = volume.spacing[::-1]
    image = sitk.GetImageFromArray(volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    return image


def check_spelling(path: Path) -> None:
    """SimpleITK ends the process when it is given a path that is not Unicode."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The path {str(path)!a} is not valid Unicode; rename it.") from error
