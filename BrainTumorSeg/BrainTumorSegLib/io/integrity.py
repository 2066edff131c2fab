"""
Finding the damage that ITK overlooks: it fills the voxels of a short or corrupt file with whatever it has.

Each check raises one of `DAMAGE`.
"""

import gzip
import struct
import zlib
from io import BytesIO
from itertools import takewhile
from pathlib import Path

import numpy as np

DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error)


def nifti_voxel_bytes(path: Path, voxels: np.ndarray, offset: int, length: int) -> np.ndarray:
    """The `length` bytes from `offset` of a NIfTI file, from which ITK made `voxels`. Those themselves if the same."""
    if path.suffix.lower() == ".gz":
        return _unpacked(path.read_bytes(), voxels, offset, length)
    if path.stat().st_size < offset + length:
        raise EOFError
    return np.memmap(path, np.uint8, "r", offset, length)


def check_nrrd(path: Path, voxels: np.ndarray) -> None:
    """The checksum of a compressed file. ITK itself notices when an uncompressed one is short."""
    with path.open("rb") as stream:
        if any(line.startswith(b"encoding: gz") for line in list(takewhile(bytes.strip, stream))):
            _unpacked(stream.read(), voxels, 0, voxels.nbytes)


def check_metaimage(path: Path, length: int) -> None:
    """That the file, or the one that it points to, holds `length` bytes of voxels."""
    fields = {}
    with path.open("rb") as stream:
        for line in stream:
            key, _, value = (part.strip() for part in line.partition(b"="))
            fields[key] = value.decode(errors="replace")
            if key == b"ElementDataFile":  # always the last field
                break
        source = fields.get(b"ElementDataFile", "")
        data = stream.read() if source.upper() == "LOCAL" else (path.parent / source).read_bytes()
    if fields.get(b"CompressedData", "").lower() == "true":
        data = zlib.decompress(data, zlib.MAX_WBITS | 32)  # with a zlib or a gzip header
    if len(data) < length:
        raise EOFError


def _unpacked(packed: bytes, voxels: np.ndarray, offset: int, length: int) -> np.ndarray:
    # Unless ITK has converted them, the voxels at hand prove the file without unpacking it a second time.
    checksum = zlib.crc32(voxels.data, zlib.crc32(gzip.GzipFile(fileobj=BytesIO(packed)).read(offset)))
    if packed[-8:] == struct.pack("<II", checksum, (offset + voxels.nbytes) % 2**32):
        return voxels
    if len(data := gzip.decompress(packed)) < offset + length:
        raise EOFError
    return np.frombuffer(data, np.uint8, length, offset)
