"""A prepared brain: what every method starts from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .boxes import Box, Shape
from .separable import halve
from .sequences import ALL_SEQUENCES, MriSequence


@dataclass(frozen=True, eq=False)
class Brain:
    """
    Attributes
    ----------
    images
        float32 arrays indexed [superior, posterior, left], whose last axis is centred on the midline. Within the
        brain the median is 0 and the spread about 1; outside it they are 0.
    mask
        The brain's voxels.
    voxel_mm
        The side of a voxel.
    """

    images: Mapping[MriSequence, np.ndarray]
    mask: np.ndarray
    voxel_mm: int = 1

    @property
    def shape(self) -> Shape:
        return self.mask.shape

    @property
    def sequences(self) -> tuple[MriSequence, ...]:
        return tuple(sequence for sequence in ALL_SEQUENCES if sequence in self.images)

    def only(self, sequences: Iterable[MriSequence]) -> "Brain":
        return Brain({sequence: self.images[sequence] for sequence in sequences}, self.mask, self.voxel_mm)

    def cropped(self, box: Box) -> "Brain":
        return Brain({sequence: image[box] for sequence, image in self.images.items()}, self.mask[box], self.voxel_mm)

    def at(self, voxel_mm: int) -> "Brain":
        """The same brain in larger voxels; a voxel is brain if any part of it is."""
        return self if voxel_mm == self.voxel_mm else self._halved.at(voxel_mm)

    @cached_property
    def _halved(self) -> "Brain":
        counts = halve(self.mask.view(np.uint8))
        shares = np.reciprocal(np.maximum(counts, 1), dtype=np.float32)
        images = {sequence: halve(image) * shares for sequence, image in self.images.items()}
        return Brain(images, counts > 0, 2 * self.voxel_mm)
