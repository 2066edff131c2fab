"""A series' voxels."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import ImplicitVRLittleEndian

from ...core.errors import InputError
from ...core.volume import Volume
from ..images import itk_name
from .headers import frame_lookups, quietly, rescaling
from .series import Series


def read_series(series: Series) -> Volume:
    ijk_to_ras = series.ijk_to_ras()
    by_file = defaultdict(list)
    for number, frame in enumerate(series.frames):
        by_file[frame.path].append((number, frame))
    slices: dict[int, np.ndarray] = {}
    with quietly():
        for path, frames in by_file.items():
            try:
                stored = _stored_values(path).reshape(-1, *series.frames[0].shape)
                slices |= {number: stored[frame.index] for number, frame in frames}
            except (InputError, MemoryError):
                raise
            except Exception as error:  # neither library has one error for a broken file
                raise series.refusal_of(path) from error
    voxels = np.stack([slices[number] for number in range(len(slices))])
    scaling = np.array([(frame.slope, frame.intercept) for frame in series.frames], np.float32)
    slopes, intercepts = scaling.T[..., None, None]
    if (slopes != 1).any() or intercepts.any():
        voxels = voxels.astype(np.float32) * slopes + intercepts
    return Volume(voxels, ijk_to_ras, str(series))


def _stored_values(path: Path) -> np.ndarray:
    """pydicom is the faster, but it needs further packages for the JPEG family, and SimpleITK brings its own."""
    file = pydicom.dcmread(path, force=True)
    if "PixelData" not in file:
        raise EOFError
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    if not file.file_meta.TransferSyntaxUID.is_compressed:
        return file.pixel_array
    values = sitk.GetArrayFromImage(sitk.ReadImage(itk_name(path), imageIO="GDCMImageIO"))
    slope, intercept = rescaling(frame_lookups(file)[0])  # ITK has applied the first frame's to all
    return values if (slope, intercept) == (1, 0) else ((values - intercept) / slope).astype(np.float32)
