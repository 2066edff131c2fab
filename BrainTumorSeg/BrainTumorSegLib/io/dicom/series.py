"""A series' images, and how they stack into a volume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.volume import FLIP_LPS_RAS, Volume, refuse_oversize

_SAME_PLACE_MM = 0.05
_ROUNDING_MM = 0.1  # of positions, which headers hold as text
_UNEVENNESS = 0.2  # of the distance between slices
_SAME_GRID = 0.005  # in direction cosines, and in millimetres a pixel
_T2_ECHO_MS = 50
_BY_PRODUCTS = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY", "F", "FAT", "OP", "OPP_PHASE", "OUT_PHASE"}


class PlainPixels(NamedTuple):
    """Where a file's uncompressed pixels start, their numpy type, and how many of their highest bits are not used."""

    offset: int
    dtype: str
    unused_bits: int


@dataclass(frozen=True)
class Frame:
    """
    One image: a file, or a frame of a multi-frame file.

    Attributes
    ----------
    position, orientation, spacing
        DICOM's image position, image orientation and pixel spacing, in LPS. Empty where the header has none.
    kind
        The values of its image type from the third on, which tell magnitude from phase, and water from fat.
    pixels
        None if they need decoding.
    """

    path: Path
    index: int
    uid: str
    shape: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    echo_ms: float
    kind: tuple[str, ...]
    slope: float
    intercept: float
    pixels: PlainPixels | None

    @property
    def is_placed(self) -> bool:
        parts = self.position, self.orientation, self.spacing
        return tuple(map(len, parts)) == (3, 6, 2) and math.isfinite(sum(map(sum, parts)))


@dataclass(frozen=True)
class Series:
    """
    Attributes
    ----------
    uid
        That of its first file. An anonymiser may have given it to other series too.
    fields
        Those that recognition needs, as text.
    frames
        The images that make up the scan, from `main_frames`.
    damaged
        Files that cannot be read, and that belong to this series or may do.
    """

    uid: str
    number: int | None
    patient: str
    study: str
    date: str
    is_grey: bool
    fields: dict[str, str]
    frames: tuple[Frame, ...]
    files: tuple[Path, ...]
    damaged: tuple[Path, ...]

    def __str__(self) -> str:
        description = self.fields["SeriesDescription"] or self.fields["ProtocolName"] or self.files[0].parent.name
        printable = "".join(filter(str.isprintable, description))
        return f'series{"" if self.number is None else f" {self.number}"} "{printable}"'

    @cached_property
    def not_a_volume(self) -> str | None:
        """What the series is, if it was never meant to be one grey-scale volume."""
        if not self.is_grey:
            return "a colour or inverted image"
        if not self.frames:
            return "not a stack of parallel slices with positions"
        places = _places(self.frames)
        if places == 1:
            return "a single slice"
        return "a time series, with several images at each position" if len(self.frames) > places else None

    @property
    def depth_mm(self) -> float:
        return float(np.ptp(_heights(self.frames)))

    @property
    def layout(self) -> str:
        """As in "24 axial slices 6 mm apart"."""
        plane = ("sagittal", "coronal", "axial")[np.abs(_axes(self.frames[0])[2]).argmax()]
        return f"{len(self.frames)} {plane} slices {self.depth_mm / (len(self.frames) - 1):.2g} mm apart"

    def ijk_to_ras(self) -> np.ndarray:
        """The grid, which is sheared if the slices are. Refuses a series that does not fill one."""
        if self.damaged:
            raise self.refusal_of(self.damaged[0])
        if self.not_a_volume:
            raise InputError(f"The {self} in {self.files[0].parent} is {self.not_a_volume}.")
        refuse_oversize(f"The {self}", (len(self.frames), *self.frames[0].shape))
        along_row, along_column, normal = _axes(self.frames[0])
        positions = np.array([frame.position for frame in self.frames])
        step = (positions[-1] - positions[0]) / (len(positions) - 1)
        self._check_even(positions, step)
        if np.linalg.norm(np.cross(step, normal)) * len(positions) < _ROUNDING_MM:
            step = normal * (step @ normal)
        between_rows, between_columns = self.frames[0].spacing
        ijk_to_lps = np.eye(4)
        ijk_to_lps[:3] = np.transpose([along_row * between_columns, along_column * between_rows, step, positions[0]])
        return FLIP_LPS_RAS @ ijk_to_lps

    def grid(self) -> Volume:
        """A volume of zeros on its voxels, without reading them."""
        ijk_to_ras = self.ijk_to_ras()
        return Volume.zeros((len(self.frames), *self.frames[0].shape), ijk_to_ras, str(self))

    def refusal_of(self, file: Path) -> InputError:
        return InputError(f"{file} cannot be read, and the {self} may need it: it is truncated or corrupt.")

    def _check_even(self, positions: np.ndarray, step: np.ndarray) -> None:
        errors = positions - positions[0] - np.outer(np.arange(len(positions)), step)
        if np.linalg.norm(errors, axis=1).max() > max(_UNEVENNESS * np.linalg.norm(step), _ROUNDING_MM):
            gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
            raise InputError(
                f"The {self} in {self.files[0].parent} has missing or unevenly spaced slices: they lie "
                f"{gaps.min():.3g} mm apart, but {gaps.max():.3g} mm after {self.frames[gaps.argmax()].path.name}."
            )


def is_volume(frames: Sequence[Frame]) -> bool:
    """Whether the frames that `main_frames` gave are several, and each in a place of its own."""
    return len(frames) > 1 and _places(frames) == len(frames)


def main_frames(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """
    The images of the scan itself, in order along their normal.

    That leaves out copies, a planning image in another plane, phase and fat images, and all echoes but one.
    """
    placed = [frame for frame in frames if frame.is_placed]
    frames = list({(frame.uid, frame.index, frame.position, frame.echo_ms): frame for frame in placed}.values())
    frames = [frame for frame in frames if _BY_PRODUCTS.isdisjoint(frame.kind)] or frames
    frames = _on_commonest_grid(frames)
    if not frames:
        return ()
    if _places(frames) < len(frames):  # otherwise the slices are all needed, whatever their headers say
        echoes = [frame.echo_ms for frame in frames]
        echo = max(echoes) if max(echoes) >= _T2_ECHO_MS else min(echoes)
        frames = [frame for frame in frames if frame.echo_ms == echo]
        kind = min(frame.kind for frame in frames)  # in-phase before water, of a Dixon scan
        frames = [frame for frame in frames if frame.kind == kind]
    return tuple(frames[number] for number in np.argsort(_heights(frames), kind="stable"))


def _on_commonest_grid(frames: Sequence[Frame]) -> list[Frame]:
    """None unless most images lie in one plane."""
    if not frames:
        return []
    grids = np.array([(*frame.orientation, *frame.spacing, *frame.shape) for frame in frames])
    alike = (np.abs(grids - np.median(grids, axis=0)) < _SAME_GRID).all(axis=1)
    is_flat = np.linalg.norm(np.cross(*np.median(grids, axis=0)[:6].reshape(2, 3))) < 0.5
    return [] if is_flat or alike.mean() < 0.8 else [frames[number] for number in np.flatnonzero(alike).tolist()]


def _axes(frame: Frame) -> np.ndarray:
    """Along a row, along a column and their normal, at the exact right angles that the header's digits lack."""
    in_plane = np.reshape(frame.orientation, (2, 3))
    left, _, right = np.linalg.svd([*in_plane, np.cross(*in_plane)])
    return left @ right


def _places(frames: Sequence[Frame]) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(_heights(frames))) > _SAME_PLACE_MM))


def _heights(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.position for frame in frames]) @ _axes(frames[0])[2]
