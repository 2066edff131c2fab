"""One sequence as the paper sees it, in axial slices of 8-bit range, and Wu's two indices of a slice's asymmetry."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.brain import Brain
from ...preprocess.normalisation import quantiles
from .features import darkest_neighbour, otsu_thresholds
from .superpixels import BACKGROUND_BELOW, SLICE_SIDE, WHITE

DARKEST, BRIGHTEST = -5.0, 9.0  # in a `Brain`'s units: fluid on FLAIR, and fluid on T2
_RANKS = np.linspace(0, 1, 129)
_SOME = slice(None, None, 4)  # enough slices for statistics
_CELLS = 16
_CELL_SIDE = SLICE_SIDE // _CELLS
_SIMILAR = 0.81
_ANGLES = np.radians(np.arange(-15, 16))
_SHIFTS = np.arange(-5, 5.1, 0.5)
_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Midline:
    """A line through slices of this `shape`, `shift` pixels beside their centre, `angle` radians from upright."""

    shape: tuple[int, ...]
    angle: float
    shift: float

    @classmethod
    def of(cls, slices: np.ndarray) -> "Midline":
        """The line about which a stack of grey slices differs least from its mirror image."""
        shape = slices.shape[1:]
        inside = np.flatnonzero(slices)
        chosen = np.random.default_rng(0).choice(inside, _POINTS)
        depths, rows, columns = np.unravel_index(chosen, slices.shape)
        down, across = rows - (shape[0] - 1) / 2, columns - (shape[1] - 1) / 2
        values = slices.take(chosen)

        def mismatch(angle: float) -> np.ndarray:
            beside = across * np.cos(angle) - down * np.sin(angle) - _SHIFTS[:, None]
            opposite = _nearest(rows + 2 * beside * np.sin(angle), columns - 2 * beside * np.cos(angle), shape)
            return np.abs(slices.take(opposite + depths * slices[0].size) * (opposite >= 0) - values).mean(axis=1)

        mismatches = np.array([mismatch(angle) for angle in _ANGLES])
        angle, shift = np.unravel_index(mismatches.argmin(), mismatches.shape)
        return cls(shape, float(_ANGLES[angle]), float(_SHIFTS[shift]))

    def corrected(self, grey: np.ndarray) -> np.ndarray:
        """The slice on the paper's square, turned and moved so that this line is its middle."""
        return np.append(grey, grey.dtype.type(0)).take(self._sources)

    @cached_property
    def _sources(self) -> np.ndarray:
        along, beside = np.indices((SLICE_SIDE, SLICE_SIDE)) - (SLICE_SIDE - 1) / 2
        beside += self.shift
        rows = (self.shape[0] - 1) / 2 + along * np.cos(self.angle) - beside * np.sin(self.angle)
        columns = (self.shape[1] - 1) / 2 + along * np.sin(self.angle) + beside * np.cos(self.angle)
        return _nearest(rows, columns, self.shape)


@dataclass(frozen=True, eq=False)
class SliceStack:
    """
    A brain with one sequence. Its grey scale, midline and thresholds are found once, so all slices are treated alike.

    Grey values are linear in the intensity or, if `equalised`, the square of its rank in the brain. The latter hardly
    depends on the scanner's contrast, and spends most values on the brighter half, where a tumour's edge lies.
    """

    brain: Brain
    equalised: bool

    def grey(self, index: int | slice) -> np.ndarray:
        """float32 up to `WHITE`, and 0 only outside the brain."""
        image = self._image[index]
        if self.equalised:
            grey = np.interp(image, self._quantiles, WHITE * _RANKS**2).astype(np.float32)
        else:
            grey = (image - DARKEST) * (WHITE / (BRIGHTEST - DARKEST))
        return grey.clip(2 * BACKGROUND_BELOW, WHITE) * self.brain.mask[index]

    def indices(self, index: int) -> np.ndarray:
        """A slice's tumour area ratio and boundary complexity."""
        return tumour_indices(self._midline.corrected(self.grey(index)))

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Of the fractal features' channels."""
        return otsu_thresholds(self._some_slices[self._some_slices > 0])

    @cached_property
    def _midline(self) -> Midline:
        return Midline.of(self._some_slices)

    @cached_property
    def _some_slices(self) -> np.ndarray:
        return self.grey(_SOME)

    @cached_property
    def _quantiles(self) -> np.ndarray:
        return quantiles(self._image[_SOME][self.brain.mask[_SOME]], tuple(_RANKS))

    @property
    def _image(self) -> np.ndarray:
        (image,) = self.brain.images.values()
        return image


def median_slice(tumour: np.ndarray) -> int:
    """The paper's slice: half of the tumour's voxels lie at or below it, and half at or above."""
    below = np.count_nonzero(tumour, axis=(1, 2)).cumsum()
    return int(np.searchsorted(below, below[-1] / 2))


def asymmetric_cells(corrected: np.ndarray) -> np.ndarray:
    """(16, 8): the cells of one hemisphere that correlate poorly with their mirror image. Two blank cells agree."""

    def centred_cells(image: np.ndarray) -> np.ndarray:
        blocks = image[:, : SLICE_SIDE // 2].reshape(_CELLS, _CELL_SIDE, -1, _CELL_SIDE).swapaxes(1, 2)
        cells = blocks.reshape(_CELLS, -1, _CELL_SIDE**2)
        return cells - cells.mean(axis=2, keepdims=True)

    one, other = centred_cells(corrected), centred_cells(corrected[:, ::-1])
    shared, own, opposite = (np.einsum("ijk,ijk->ij", *pair) for pair in ((one, other), (one, one), (other, other)))
    return (shared <= _SIMILAR * np.sqrt(own * opposite)) & (own + opposite > 1e-3)


def tumour_indices(corrected: np.ndarray) -> np.ndarray:
    """The asymmetric cells' share of the grid, and the share of their pixels that lie on their boundary."""
    cells = asymmetric_cells(corrected)
    area = np.pad(cells.repeat(_CELL_SIDE, axis=0).repeat(_CELL_SIDE, axis=1), 1)
    boundary = np.count_nonzero(area & ~darkest_neighbour(area))
    return np.array([cells.sum() / _CELLS**2, boundary / max(int(area.sum()), 1)], np.float32)


def _nearest(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The flat index of the nearest pixel, or -1 beyond the slice."""
    rows, columns = np.floor(rows + 0.5).astype(np.intp), np.floor(columns + 0.5).astype(np.intp)
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    return np.where(inside, rows * shape[1] + columns, -1)
