"""From a stroke image to the edits that each stroke asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.components import label_components
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, CAVITY_LABEL, NOT_TUMOUR, OUTERMOST_TISSUE, Region, Tissue, tissue_names
from ..core.volume import Volume
from ..preprocess.grid import Grid

_SAME_STROKE_MM = 3  # voxels in the same or in touching cubes of this side belong to one stroke


@dataclass(frozen=True, eq=False)
class RegionEdit:
    """
    What one stroke says of one region. Places are (count, 3) indices on the working grid.

    Attributes
    ----------
    tissue
        What was painted. The region should grow here if that belongs to it, and else shrink.
    seeds, share
        Where the stroke contradicts the labels, and what share of the stroke that is.
    agreeing, opposing
        Where any stroke says the same of the region, and where any says the opposite.
    """

    region: Region
    tissue: Tissue
    seeds: np.ndarray
    share: float
    agreeing: np.ndarray
    opposing: np.ndarray

    @property
    def adds(self) -> bool:
        return self.tissue in self.region.tissues

    @property
    def sign(self) -> int:
        return 1 if self.adds else -1

    @property
    def depth(self) -> int:
        """The region's place in `ALL_REGIONS`."""
        return ALL_REGIONS.index(self.region)

    @property
    def outcome(self) -> Tissue:
        """What a voxel becomes by changing sides."""
        depth = self.depth if self.adds else self.depth - 1
        return OUTERMOST_TISSUE[ALL_REGIONS[depth]] if depth >= 0 else Tissue.HEALTHY


@dataclass(frozen=True, eq=False)
class Strokes:
    """Painted voxels: their places on the working grid, the tissue that each should be, and the one that it was."""

    places: np.ndarray
    wanted: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, strokes: np.ndarray, tissues: Volume, grid: Grid) -> "Strokes":
        """Each voxel goes over as a point, since interpolation would lose strokes in thin slices."""
        painted = painted_voxels(strokes)
        linear, offset = Grid.of(tissues).indices_in(grid)
        places = np.floor(np.transpose(painted) @ linear.T + offset + 0.501).astype(np.intp)
        inside = ((places >= 0) & (places < grid.shape)).all(axis=1)
        return cls(places[inside], as_tissues(strokes[painted])[inside], tissues.array[painted][inside])

    def connected(self) -> list[np.ndarray]:
        """The voxels' numbers for each connected stroke of one tissue, the most contradicting first."""
        strokes = []
        for tissue in np.unique(self.wanted[self.wanted != self.found]):
            members = np.flatnonzero(self.wanted == tissue)
            cubes = self.places[members] // _SAME_STROKE_MM
            cubes -= cubes.min(axis=0)
            occupied = np.zeros(cubes.max(axis=0) + 1, bool)
            occupied[*cubes.T] = True
            numbers = label_components(occupied)[0][*cubes.T]
            strokes += [members[numbers == number] for number in np.unique(numbers)]
        return sorted(strokes, key=lambda stroke: -np.count_nonzero(self.wanted[stroke] != self.found[stroke]))

    def edits(self, stroke: np.ndarray, tissues: np.ndarray) -> Iterator[RegionEdit]:
        """The edits that a stroke still asks of these tissues on the working grid, from the whole tumour inwards."""
        places, tissue = self.places[stroke], Tissue(self.wanted[stroke[0]])
        for region in ALL_REGIONS:
            inside = region.mask(self.wanted)
            adds = tissue in region.tissues
            wrong = (region.mask(self.found[stroke]) != adds) & (region.mask(tissues[*places.T]) != adds)
            if wrong.any():
                sides = self.places[inside == adds], self.places[inside != adds]
                yield RegionEdit(region, tissue, places[wrong], float(wrong.mean()), *sides)


def painted_voxels(strokes: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.unravel_index(np.flatnonzero(strokes != 0), strokes.shape)


def as_tissues(painted: np.ndarray) -> np.ndarray:
    return np.where(painted == NOT_TUMOUR, Tissue.HEALTHY, painted).astype(np.uint8)


def check_strokes(strokes: Volume, regions: tuple[Region, ...]) -> None:
    """Refuse any value but 0, `NOT_TUMOUR` and the labels of a result that tells these regions."""
    names = tissue_names(regions)
    if foreign := set(np.unique(strokes.array[strokes.array != 0]).tolist()) - {*names, CAVITY_LABEL, NOT_TUMOUR}:
        allowed = ", ".join(f"{int(label)} ({name})" for label, name in names.items())
        raise InputError(
            f"{strokes.name} holds {min(foreign):g}; its strokes can be {allowed}, 4 (cavity) and 255 (not tumour)."
        )
