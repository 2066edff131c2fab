"""What is kept of every visit is compressed, so that many visits need little more memory than two."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from ..core.boxes import Shape
from ..core.segmentation import Segmentation
from ..core.volume import Volume


@dataclass(frozen=True, eq=False)
class PackedVolume:
    """Of values from 0 to 255. `header` is the volume without its voxels."""

    header: Volume
    shape: Shape
    data: bytes

    @classmethod
    def of(cls, volume: Volume) -> "PackedVolume":
        data = zlib.compress(np.ascontiguousarray(volume.array, np.uint8).data, 1)
        return cls(replace(volume, array=np.zeros((0, 0, 0), np.uint8)), volume.array.shape, data)

    @property
    def grid(self) -> Volume:
        return Volume.zeros(self.shape, self.header.ijk_to_ras, self.header.name)

    def unpacked(self) -> Volume:
        return replace(self.header, array=np.frombuffer(zlib.decompress(self.data), np.uint8).reshape(self.shape))


@dataclass(frozen=True, eq=False)
class PackedLabels:
    """`record` is the segmentation without the voxels of its tissues."""

    record: Segmentation
    tissues: PackedVolume

    @classmethod
    def of(cls, result: Segmentation) -> "PackedLabels":
        tissues = PackedVolume.of(result.tissues)
        return cls(replace(result, tissues=tissues.header, prepared=None, probabilities={}, extras={}), tissues)

    def unpacked(self) -> Segmentation:
        return replace(self.record, tissues=self.tissues.unpacked())
