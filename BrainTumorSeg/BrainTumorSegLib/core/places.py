"""A place that looks suspicious but was not outlined, which the user can look at and accept."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from .boxes import Box
from .labels import ALL_REGIONS, Tissue
from .notices import Code, Notice
from .volume import Volume


@dataclass(frozen=True)
class Place:
    """
    All its fields are fit for JSON.

    Attributes
    ----------
    position
        A point inside it: millimetres in RAS, in the space of the reference scan.
    side
        The patient's ``left`` or ``right``, or ``midline``.
    volume_ml, enhances
        Its size, and whether some of it seems to enhance.
    ijk_to_ras, shape, voxels
        `tissues`, with the voxels compressed into text.
    """

    position: tuple[float, ...]
    side: str
    volume_ml: float
    enhances: bool
    ijk_to_ras: tuple[float, ...]
    shape: tuple[int, ...]
    voxels: str

    @classmethod
    def of(cls, tissues: Volume, side: str) -> "Place":
        """From the `Tissue` values that it would get, on a small grid."""
        array = tissues.array.astype(np.uint8)
        ijk = np.argwhere(array)[:, ::-1]
        middle = ijk[np.square(ijk - ijk.mean(axis=0)).sum(axis=1).argmin()]
        return cls(
            tuple((tissues.ijk_to_ras @ (*middle, 1))[:3].round(1).tolist()),
            side,
            round(len(ijk) * tissues.voxel_mm3 / 1000, 3),
            bool((array == Tissue.ENHANCING).any()),
            tuple(tissues.ijk_to_ras.ravel().tolist()),
            array.shape,
            b64encode(zlib.compress(array.tobytes())).decode(),
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Place":
        """From `dataclasses.asdict` and JSON. Raises ValueError or TypeError if the fields are not those of a place."""
        own: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in dict(fields).items()
        }
        place = cls(**own)
        try:
            _ = place.description, place.tissues
        except zlib.error as error:
            raise ValueError("The voxels of a place are damaged.") from error
        return place

    @property
    def description(self) -> str:
        at = "R {:.0f} A {:.0f} S {:.0f} mm".format(*(round(value) for value in self.position))
        return f"{self.volume_ml:.1f} mL, {self.side}, {'enhancing, ' if self.enhances else ''}at {at}"

    @property
    def notice(self) -> Notice:
        return Notice(Code.NOT_OUTLINED, place=self.description)

    @property
    def warning(self) -> Notice:
        """What is said of it if it is large enough to change the findings."""
        return Notice(Code.LESION_LEFT_OUT, volume_ml=self.volume_ml, side=self.side)

    def moved(self, transform: np.ndarray) -> "Place":
        """Place it in another space. `transform` is 4 x 4, from RAS to RAS."""
        position = (transform @ (*self.position, 1))[:3].round(1)
        ijk_to_ras = transform @ np.reshape(self.ijk_to_ras, (4, 4))
        return replace(self, position=tuple(position.tolist()), ijk_to_ras=tuple(ijk_to_ras.ravel().tolist()))

    @property
    def tissues(self) -> Volume:
        voxels = zlib.decompressobj().decompress(b64decode(self.voxels), prod(self.shape))
        array = np.frombuffer(voxels, np.uint8).reshape(self.shape)
        return Volume(array, np.reshape(self.ijk_to_ras, (4, 4)), "suspicious place")

    def added_to(self, tissues: Volume) -> Volume:
        """Labels on any grid of the same space, with this place in them. No voxel leaves a region that it was in."""
        box, own = self._on_grid_of(tissues)
        array = tissues.array.copy()
        array[box] = np.where(_depth(own) > _depth(array[box]), own, array[box])
        return replace(tissues, array=array)

    def is_outlined_in(self, tissues: Volume) -> bool:
        """Whether these labels hold most of it already."""
        box, own = self._on_grid_of(tissues)
        return bool(2 * np.count_nonzero(_depth(own) > _depth(tissues.array[box])) < np.count_nonzero(own))

    def _on_grid_of(self, like: Volume) -> tuple[Box, np.ndarray]:
        """By nearest neighbours. It is never lost between thick slices: the voxel at its position always belongs."""
        own, last = self.tissues, np.subtract(like.array.shape, 1)
        to_like = (np.linalg.inv(like.ijk_to_ras) @ own.ijk_to_ras)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]
        corners = np.array(list(product(*((-1, length) for length in self.shape), [1]))) @ to_like[:3].T
        starts, stops = (np.rint(ends).astype(int).clip(0, last) for ends in (corners.min(axis=0), corners.max(axis=0)))
        at = np.moveaxis(np.indices(stops + 1 - starts), 0, -1) + starts
        at = np.rint((at - to_like[:3, 3]) @ np.linalg.inv(to_like[:3, :3]).T).astype(int)
        values = np.pad(own.array, 1)[*np.moveaxis(at.clip(-1, self.shape) + 1, -1, 0)]
        middle = np.rint(np.linalg.solve(like.ijk_to_ras, (*self.position, 1))[2::-1]).astype(int)
        if not values.any() and np.all((starts <= middle) & (middle <= stops)):
            values[*middle - starts] = own.array.max()
        return tuple(slice(int(start), int(stop) + 1) for start, stop in zip(starts, stops, strict=True)), values


def _depth(tissues: np.ndarray) -> np.ndarray:
    """How many of the nested regions each voxel lies in."""
    return np.sum([region.mask(tissues) for region in ALL_REGIONS], axis=0)
