"""
Simulated resections of labelled tumours, since labelled scans after treatment are few.

The core becomes a cavity, which is no tumour. Blood in it and a thin rim around it are bright, but are no enhancing
tumour either. A remnant of the real tumour, a thick rim and nodules are. Cavities were first simulated for training by
Perez-Garcia et al., International Journal of Computer Assisted Radiology and Surgery, 2021.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core import boxes
from ..core.brain import Brain
from ..core.labels import ALL_REGIONS, Region, Tissue
from ..core.separable import blur, enlarge
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..preprocess.normalisation import LIMIT, interior_points, local_means
from .examples import LabelledCase

_T1, _T1C, _T2, _FLAIR = ALL_SEQUENCES
_SMALLEST_CORE_MM3 = 2000
_MARGIN_MM = 24  # around the tumour, for the way in and for nodules

Intensities = dict[MriSequence, np.ndarray | float]
"""A tissue's normalised intensity in each scan: one value, or one for each voxel."""


@dataclass(frozen=True, eq=False)
class Resection:
    """A brain after simulated surgery, the true `Tissue` of each of its voxels, and the mask of its cavity."""

    brain: Brain
    tissues: np.ndarray
    cavity: np.ndarray


def can_be_resected(case: LabelledCase) -> bool:
    """Whether the case has all four sequences, and a label that shows a sizeable core."""
    is_complete = case.sequences == ALL_SEQUENCES and case.regions == ALL_REGIONS and not case.gaps()
    return is_complete and int(np.count_nonzero(Region.CORE.mask(case.tissues()))) >= _SMALLEST_CORE_MM3


def resect(brain: Brain, tissues: np.ndarray, rng: np.random.Generator) -> Resection:
    """
    Remove a tumour's core, and add at random what is seen after surgery.

    Parameters
    ----------
    brain, tissues
        A case that `can_be_resected`, at 1 mm. They stay as they are.
    rng
        The source of every random choice.
    """
    site = _Site(brain, tissues, rng)
    if rng.random() < 0.5:
        site.resolve_edema()
    site.cut_cavity(leave_remnant=rng.random() < 0.25)
    if rng.random() < 0.3:
        site.add_blood()
    rim = rng.random()
    if rim < 0.25:
        site.add_thin_rim()
    elif rim < 0.5:
        site.add_thick_rim()
    for _ in range(rng.choice(4, p=(0.15, 0.35, 0.3, 0.2))):
        site.add_nodule()
    return site.result()


class _Site:
    """A copy of a case, which the methods change within a box around its tumour."""

    def __init__(self, brain: Brain, tissues: np.ndarray, rng: np.random.Generator) -> None:
        self._rng, self._before, self._tissues_before = rng, brain, tissues
        self._images = {sequence: image.copy() for sequence, image in brain.images.items()}
        self._all_tissues = tissues.copy()
        self._box = boxes.occupied(tissues, _MARGIN_MM)
        self._tissues, self._mask = self._all_tissues[self._box], brain.mask[self._box]
        self._fluid, self._noise = _fluid_and_noise(brain, tissues)
        self._cavity = np.zeros_like(self._mask)
        self._distance = np.zeros(self._mask.shape)  # in mm from the cavity

    def resolve_edema(self) -> None:
        """Replace the edema away from the core with the other hemisphere's tissue, where that is healthy."""
        reach = self._rng.uniform(0, 8) + 2 * self._random_field(12)
        far = ndimage.distance_transform_edt(~Region.CORE.mask(self._tissues)) > reach
        opposite_is_healthy = (self._before.mask & (self._tissues_before == 0))[..., ::-1][self._box]
        resolved = far & opposite_is_healthy & (blur(self._tissues > 0, 3) > 0.1)
        opposite = {sequence: image[..., ::-1][self._box] for sequence, image in self._before.images.items()}
        self._blend(blur(resolved, 1.5), dict(opposite))
        self._tissues[resolved] = Tissue.HEALTHY

    def cut_cavity(self, *, leave_remnant: bool) -> None:
        """Fill the core, and mostly a way to it from the brain's surface, with fluid."""
        rng, core = self._rng, Region.CORE.mask(self._tissues)
        removed = (blur(core, 3) > rng.uniform(0.2, 0.35)) | (blur(core, 1.2) > 0.1)
        if rng.random() < 0.8:
            removed |= self._way_in(core)
        if leave_remnant:
            direction = rng.normal(size=3)
            height = np.tensordot(direction / np.linalg.norm(direction), np.indices(core.shape), 1)
            limit = np.quantile(height[core], rng.uniform(0.6, 0.95))
            removed &= height + 2 * self._random_field(12) < limit
        self._cavity = removed & self._mask
        self._distance = ndimage.distance_transform_edt(~self._cavity)

        fluid = dict(self._fluid)
        # Protein brightens the fluid. With more of it than this, a cavity looks like a tumour's core or cyst.
        protein = rng.uniform(-0.5, 0.5)
        if protein > 0:
            fluid[_FLAIR] *= 1 - protein
            fluid[_T1] *= 1 - protein / 2
            fluid[_T1C] *= 1 - protein / 2
        self._blend(blur(self._cavity, 0.6), self._with_noise(fluid))
        self._tissues[self._cavity] = Tissue.HEALTHY

    def add_blood(self) -> None:
        """Put clots into the cavity, which are as bright without contrast as with it."""
        rng = self._rng
        clots = self._cavity & (self._random_field(int(rng.integers(8, 24))) > rng.uniform(-0.4, 0.7))
        on_t1 = rng.uniform(1.5, 6) * (1 + 0.25 * self._random_field(5))
        on_t2 = rng.uniform(-2.5, 4) + 0.7 * self._random_field(5)
        blood: Intensities = {_T1: on_t1, _T1C: on_t1 * rng.uniform(0.6, 1), _T2: on_t2, _FLAIR: on_t2 + 1}
        self._blend(blur(clots, 0.8), self._with_noise(blood))

    def add_thin_rim(self) -> None:
        """Let parts of the cavity's wall enhance as a thin line, as healing tissue does."""
        wall = (self._distance > 0) & (self._distance < 1.5) & (self._tissues != Tissue.ENHANCING)
        wall &= self._random_field(20) > self._rng.uniform(-1.5, 0.3)
        self._blend(blur(wall, 0.5), {_T1C: self._rng.uniform(1, 4)})

    def add_thick_rim(self) -> None:
        """Let tumour grow along the cavity's wall, in an uneven layer."""
        thickness = self._rng.uniform(2, 5) + 1.8 * self._random_field(8) + 2 * self._random_field(20)
        layer = (self._distance > 0) & (self._distance < thickness) & (blur(thickness > 2.5, 1.5) > 0.3)
        self._enhance(layer, brightness=self._rng.uniform(2.5, 7))

    def add_nodule(self) -> None:
        """Add a faint or bright nodule of 5 to 22 mm, at the cavity's wall or in the edema."""
        rng = self._rng
        radius = np.exp(rng.uniform(np.log(2.5), np.log(11)))
        is_deep = blur(self._mask, 2) > 0.95
        sites = is_deep & (self._distance > 0) & (self._distance < radius)
        in_edema = is_deep & (self._tissues == Tissue.EDEMA)
        if in_edema.any() and rng.random() < 0.4:
            sites = in_edema
        if not sites.any():
            return
        offsets = np.indices(sites.shape, np.float32).T - rng.choice(np.argwhere(sites))
        depth = 1 - np.linalg.norm(offsets / (radius * rng.uniform(0.75, 1.3, 3)), axis=-1).T
        depth += 0.18 * self._random_field(5)
        self._enhance(depth > 0, brightness=np.exp(rng.uniform(np.log(0.9), np.log(6))))
        if radius > 6 and rng.random() < 0.4:
            centre = (depth > rng.uniform(0.35, 0.6)) & (self._tissues == Tissue.ENHANCING)
            self._blend(blur(centre, 0.8), self._with_noise({_T1C: rng.uniform(-2, 0)}))
            self._tissues[centre] = Tissue.NECROSIS

    def result(self) -> Resection:
        cavity = np.zeros_like(self._before.mask)
        cavity[self._box] = self._cavity & (self._tissues == Tissue.HEALTHY)
        images = {sequence: image.clip(-LIMIT, LIMIT) for sequence, image in self._images.items()}
        return Resection(Brain(images, self._before.mask), self._all_tissues, cavity)

    def _enhance(self, tumour: np.ndarray, *, brightness: float) -> None:
        """Turn a mask into enhancing tumour with this intensity on the contrast T1."""
        rng, tumour = self._rng, tumour & self._mask
        texture = rng.uniform(0.1, 0.5) * self._random_field(3)
        on_t2 = rng.uniform(0.8, 3) + 0.4 * self._random_field(4)
        tissue: Intensities = {_T1: rng.uniform(-1.5, 0), _T2: on_t2, _FLAIR: on_t2 + rng.uniform(0, 1)}
        tissue[_T1C] = brightness + (brightness + 1) * texture
        self._blend(blur(tumour, rng.uniform(0.5, 0.9)), self._with_noise(tissue))
        self._tissues[tumour] = Tissue.ENHANCING

    def _way_in(self, core: np.ndarray) -> np.ndarray:
        """An uneven tube from the core's middle to the nearest point of the brain's surface above it or beside it."""
        middle = np.argwhere(core).mean(axis=0)
        outside = 2 * np.argwhere(~self._mask[::2, ::2, ::2])
        outside = outside[outside[:, 0] >= middle[0]]
        if not len(outside):
            return core
        entry = outside[np.linalg.norm(outside - middle, axis=1).argmin()]
        axis = np.zeros_like(core)
        axis[*np.linspace(middle, entry, 200).astype(int).T] = True
        radius = self._rng.uniform(0.3, 0.9) * (np.count_nonzero(core) / 4.2) ** (1 / 3)
        return ndimage.distance_transform_edt(~axis) < radius + 1.5 * self._random_field(10)

    def _blend(self, weight: np.ndarray, intensities: Intensities) -> None:
        for sequence, intensity in intensities.items():
            image = self._images[sequence][self._box]
            image += weight * self._mask * (intensity - image)

    def _with_noise(self, intensities: Intensities) -> Intensities:
        """Add each scan's own level of noise."""
        return {
            sequence: intensity + self._noise[sequence] * self._random_field(2)
            for sequence, intensity in intensities.items()
        }

    def _random_field(self, spacing: int) -> np.ndarray:
        """Normal values `spacing` mm apart, interpolated, with a spread of about 1."""
        knots = self._rng.normal(0, 1.8, [length // spacing + 2 for length in self._mask.shape])
        return enlarge(knots, spacing, boxes.whole(self._mask.shape))


def _fluid_and_noise(brain: Brain, tissues: np.ndarray) -> tuple[Intensities, dict[MriSequence, float]]:
    """Each scan's intensity in the ventricles, and the spread of its noise."""
    points = interior_points(brain.mask)
    points = points[tissues.take(points) == 0]
    means = {sequence: local_means(image, points) for sequence, image in brain.images.items()}
    likeness = means[_T2] - means[_T1] - means[_FLAIR]
    ventricles = likeness >= np.quantile(likeness, 0.995)
    fluid: Intensities = {sequence: float(np.median(values[ventricles])) for sequence, values in means.items()}
    noise = {
        sequence: float(np.median(np.abs(brain.images[sequence].take(points) - values)))
        for sequence, values in means.items()
    }
    return fluid, noise
