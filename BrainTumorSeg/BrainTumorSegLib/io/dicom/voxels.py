"""A series' voxels."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import ImplicitVRLittleEndian

from ...core.errors import InputError, is_out_of_memory
from ...core.itk import sitk
from ...core.volume import Volume
from ..images import itk_name
from .headers import frame_lookups, quietly, rescaling
from .series import Frame, Series


def read_series(series: Series) -> Volume:
    ijk_to_ras = series.ijk_to_ras()
    by_file = defaultdict(list)
    for number, frame in enumerate(series.frames):
        by_file[frame.path].append((number, frame))
    slices: dict[int, np.ndarray] = {}
    with quietly():
        for path, frames in by_file.items():
            try:
                last = max((frame for _, frame in frames), key=lambda frame: frame.index)
                stored = (_plain_values(last) if last.pixels else _decoded_values(path)).reshape(-1, *last.shape)
                slices |= {number: stored[frame.index] for number, frame in frames}
            except Exception as error:  # neither library has one error for a broken file
                if isinstance(error, InputError) or is_out_of_memory(error):
                    raise
                raise series.refusal_of(path) from error
    voxels = np.stack([slices.pop(number) for number in range(len(slices))])
    scaling = np.array([(frame.slope, frame.intercept) for frame in series.frames], np.float32)
    slopes, intercepts = scaling.T[..., None, None]
    if (slopes != 1).any() or intercepts.any():
        voxels = voxels.astype(np.float32, copy=False)
        voxels *= slopes
        voxels += intercepts
    return Volume(voxels, ijk_to_ras, str(series))


def _plain_values(last: Frame) -> np.ndarray:
    """A file's frames up to this one. Having pydicom parse its header a second time would take ten times as long."""
    assert last.pixels
    offset, dtype, unused_bits = last.pixels
    count = (last.index + 1) * math.prod(last.shape)
    if last.path.stat().st_size < offset + count * np.dtype(dtype).itemsize:
        raise EOFError
    values = np.fromfile(last.path, dtype, count, offset=offset)
    return values << unused_bits >> unused_bits if unused_bits else values


def _decoded_values(path: Path) -> np.ndarray:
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
