"""A healthy brain as layers of matter, and its scans. Sizes are in mm and follow the atlas of BraTS."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy import ndimage

from ..core import separable
from ..core.sequences import ALL_SEQUENCES, MriSequence
from .fields import STEP, Mesh, coarse_points, distance_to_zero, ellipsoid, fine, noise, share, true_depth, tube, union

_CORTEX_MM = 3.1
_MEDIAN_SIGNAL = 500


class Matter(Enum):
    """Signal in T1, contrast T1, T2 and FLAIR over the brain's median, as is typical of BraTS glioblastomas."""

    FLUID = (0.45, 0.47, 2.70, 0.42)
    GREY = (0.91, 0.90, 1.12, 1.13)
    DEEP_GREY = (1.03, 1.02, 0.94, 1.02)
    WHITE = (1.17, 1.15, 0.77, 0.89)
    VESSEL = (0.80, 2.00, 0.90, 0.65)
    EDEMA = (0.92, 0.86, 1.70, 1.80)
    ENHANCING = (0.89, 1.80, 1.55, 1.80)
    NECROSIS = (0.70, 0.70, 2.25, 1.85)


@dataclass(frozen=True, eq=False)
class PhantomAnatomy:
    """
    Attributes
    ----------
    layers
        Each matter and the share of every voxel that it covers. A layer hides those before it; fluid lies under all.
    white_matter, hemispheres
        Where edema spreads, and where a tumour can grow, as shares. The ventricles are in neither.
    """

    mask: np.ndarray
    layers: list[tuple[Matter, np.ndarray]]
    white_matter: np.ndarray
    hemispheres: np.ndarray


def scan(brain: PhantomAnatomy, sequence: MriSequence, rng: np.random.Generator) -> np.ndarray:
    """The brain with a scanner's blur, bias field and noise, and zero outside."""
    column = ALL_SEQUENCES.index(sequence)
    signal = np.full(brain.mask.shape, Matter.FLUID.value[column], np.float32)
    for matter, covered in brain.layers:
        signal += covered * (matter.value[column] - signal)
    signal *= fine(1 + 0.025 * noise(rng, 35) + 0.022 * noise(rng, 2.5))
    signal[brain.mask] += 0.05 * rng.standard_normal(np.count_nonzero(brain.mask), np.float32)
    signal = separable.blur(signal, 0.55) * _MEDIAN_SIGNAL
    return signal.clip(1).astype(np.int16) * brain.mask


def make_anatomy(rng: np.random.Generator, displace: Callable[[Mesh], Mesh] | None) -> PhantomAnatomy:
    """`displace` displaces what lies within the skull, as a mass does."""
    skull_points = _own_shape(rng)
    cerebrum, cerebellum, stem = _outer_shapes(_mirrored(skull_points))
    outline = separable.blur(union(cerebrum, cerebellum, stem).clip(-6, 6) + 6, 1.3) - 6 + 1
    parts = _Parts(rng, _mirrored(displace(skull_points) if displace else skull_points))

    pial = parts.folded_cortex(cerebrum)
    white = share(pial - _CORTEX_MM, 1.8)
    below_cerebellum, cerebellar_white = parts.folia(cerebellum)
    below_stem = fine(stem) - 1
    nuclei = share(fine(parts.deep_grey()), 3)
    ventricles = fine(parts.ventricles())
    parenchyma = share(union(pial, below_cerebellum, below_stem))

    layers = [
        (Matter.GREY, parenchyma),
        (Matter.WHITE, union(white, share(below_stem), cerebellar_white)),
        (Matter.DEEP_GREY, nuclei),
        (Matter.FLUID, share(ventricles)),
        (Matter.VESSEL, union(parts.small_vessels() * (1 - parenchyma), share(fine(parts.large_vessels(cerebrum))))),
    ]
    hemispheres = share(np.minimum(fine(cerebrum) - 2, -ventricles))
    return PhantomAnatomy(fine(outline) > 0, layers, white * (1 - nuclei) * hemispheres, hemispheres)


def _own_shape(rng: np.random.Generator) -> Mesh:
    """Where each voxel lies in the standard brain: no two heads, and no two halves, are alike."""
    x, y, z = coarse_points()
    width, length, height = rng.uniform(1.0, 1.06, 3).tolist()
    return x * width + 1.1 * noise(rng, 22), y * length + 1.3 * noise(rng, 18), z * height + 1.2 * noise(rng, 18)


def _mirrored(points: Mesh) -> Mesh:
    return np.abs(points[0]), *points[1:]


def _outer_shapes(points: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, y, z = points
    floor = np.interp(y, (-85, -30, -5, 30, 85), (66, 58, 52, 50, 46)).astype(np.float32)
    vault = union(
        ellipsoid(points, (6, 8, 86), (62, 76, 58)),
        ellipsoid(points, (12, -36, 84), (42, 49, 45)),
        ellipsoid(points, (14, 48, 72), (39, 39, 40)),
    )
    temporal = tube(points, [((37, -24, 46), 17), ((45, 2, 57), 23), ((40, 34, 68), 24)])
    cerebrum = separable.blur(union(np.minimum(vault, z - floor), temporal).clip(-12) + 12, 1.5) - 12 + 0.5
    cerebellum = np.minimum(ellipsoid(points, (18, 44, 35), (34, 31, 24)), -cerebrum - 0.5)
    stem = tube(points, [((0, 6, 62), 15), ((0, 8, 47), 12), ((0, 7, 33), 15), ((0, 16, 16), 9), ((0, 22, 1), 7)])
    return cerebrum, cerebellum, union(stem, tube(points, [((6, 12, 32), 8), ((20, 36, 33), 8)]))


@dataclass(frozen=True)
class _Parts:
    rng: np.random.Generator
    points: Mesh

    def folded_cortex(self, cerebrum: np.ndarray) -> np.ndarray:
        """The depth below the pial surface, on the fine grid."""
        centre = ellipsoid(self.points, (0, 0, 75), (40, 40, 28))  # the corpus callosum and all below it
        midline = union(self.points[0] - 0.3, centre)
        depth = true_depth(np.minimum(cerebrum, midline))
        sheets = fine(distance_to_zero(self._folds(depth)))
        beyond_floor = union(depth - 19 - 3.5 * noise(self.rng, 7), centre + 5, np.zeros_like(depth))
        from_sulcus = np.sqrt(sheets**2 + fine(beyond_floor) ** 2)
        # Sulci gape towards the surface.
        half_width = 0.05 + 0.25 * noise(self.rng, 8) + 1.3 * np.exp(-np.abs(depth) / 2.5)
        clefts = np.minimum(fine(np.minimum(cerebrum - 0.3, midline - 0.8)), self._from_sylvian_fissure() - 0.9)
        return np.minimum(from_sulcus - fine(half_width), clefts)

    def _from_sylvian_fissure(self) -> np.ndarray:
        """A slit that rises backwards along the temporal lobe, and spreads over the insula. On the fine grid."""
        x, y, z = self.points
        wobble = 1.3 * noise(self.rng, 4)
        aside, above = x - 42 + (y + 4) ** 2 / 110 + wobble, z - 70 - 0.28 * y + wobble
        past_ends = np.abs(y + 6) - 25
        slit = fine(above) ** 2 + fine(union(past_ends, -aside).clip(0)) ** 2
        insula = fine(aside) ** 2 + fine(union(past_ends + 3, np.abs(above - 1) - 12).clip(0)) ** 2
        return np.sqrt(np.minimum(slit, insula))

    def _folds(self, depth: np.ndarray) -> np.ndarray:
        """A field whose zeros wind over the surface like sulci, and run inwards from it."""
        ripples = noise(self.rng, 4.5)
        ripples -= separable.blur(ripples, 3.0)
        inwards = np.array(np.gradient(separable.blur(depth + 99, 2.5), STEP))
        at_surface = np.indices(depth.shape, np.float32) - inwards * (0.8 * depth.clip(0, 22) / STEP)
        return separable.blur(ndimage.map_coordinates(ripples, at_surface, order=1, mode="nearest"), 0.7)

    def folia(self, cerebellum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The depth below the cerebellum's leaves, which fan out from the pons, and its white matter. Both fine."""
        x, y, z = self.points
        leaves = np.sin(fine(26 * np.arctan2(z - 34, np.hypot(y - 18, 0.5 * x)) + 1.2 * noise(self.rng, 6)))
        trunk = fine(np.minimum(ellipsoid(self.points, (14, 34, 33), (19, 17, 10)), cerebellum - 3))
        depth = fine(cerebellum)
        branches = 0.5 * share(leaves - 0.3) * share(depth - 4, 4)
        return np.minimum(depth - 0.7, 1.1 + leaves + 0.04 * depth), union(share(trunk, 4), branches)

    def deep_grey(self) -> np.ndarray:
        caudate = tube(self.points, [((14, -20, 76), 7), ((16, -8, 84), 5.5), ((19, 8, 89), 2.5)])
        putamen = ellipsoid(self.points, (26, -7, 72), (7, 17, 11))
        thalamus = ellipsoid(self.points, (11, 10, 75), (9, 14, 9))
        return union(caudate, putamen, thalamus)

    def ventricles(self) -> np.ndarray:
        arch = [((13, -30, 78), 3), ((5.5, -19, 82), 5), ((7, -2, 91), 4.8), ((14, 18, 89), 4.8), ((24, 32, 78), 5.5)]
        horn = [((21, 50, 73), 1.5), arch[-1], ((30, 22, 63), 2.5), ((31, 2, 51), 1)]
        lateral = union(tube(self.points, arch), tube(self.points, horn)) + self.rng.uniform(-0.6, 1.2)
        third = ellipsoid(self.points, (0, 2, 70), (2.4, 14, 9))
        fourth = ellipsoid(self.points, (0, 26, 33), (6, 4.5, 10))
        return union(lateral, third, fourth)

    def small_vessels(self) -> np.ndarray:
        """Winding threads, where the sheets of two random fields meet. On the fine grid."""
        first, second = (fine(distance_to_zero(noise(self.rng, 6))) for _ in range(2))
        return share(1.2 - np.sqrt(first**2 + second**2))

    def large_vessels(self, cerebrum: np.ndarray) -> np.ndarray:
        x, y, z = self.points
        sagittal_sinus = np.minimum(2.8 - np.hypot(x, cerebrum - 1), np.maximum(z - 100, np.minimum(y - 60, z - 52)))
        straight_sinus = tube(self.points, [((0, 38, 70), 1.8), ((0, 78, 52), 2.4)])
        choroid_plexus = tube(self.points, [((16, 20, 86), 1), ((24, 30, 77), 2.2), ((29, 23, 65), 1)])
        return union(sagittal_sinus, straight_sinus, choroid_plexus)
