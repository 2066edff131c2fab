"""A glioblastoma: an enhancing ring around necrosis, in edema that follows the white matter."""

import numpy as np
from scipy import ndimage

from ..core import boxes
from ..core.labels import Tissue
from .anatomy import Matter, PhantomAnatomy
from .fields import Mesh, coarse_points, ellipsoid, fine, noise, share

_FRONTAL_TO_PARIETAL = np.array([(26, -42, 92), (33, -14, 102), (36, 16, 100), (33, 42, 92)])


class Tumour:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        x, y, z = (rng.choice(_FRONTAL_TO_PARIETAL) + rng.uniform(-3, 3, 3)).tolist()
        self._centre = (x if rng.random() < 0.5 else -x, y, z)
        self._radius = rng.uniform(14, 19)

    def displace(self, points: Mesh) -> Mesh:
        """Where the tissue at each point lay before the mass displaced it."""
        offsets = [along - at for along, at in zip(points, self._centre, strict=True)]
        shift = 0.35 * np.exp(-sum(offset**2 for offset in offsets) / (2 * (1.3 * self._radius) ** 2))
        return tuple(along - shift * offset for along, offset in zip(points, offsets, strict=True))

    def add_to(self, brain: PhantomAnatomy) -> np.ndarray:
        """Add the tumour's layers to the brain, and give its `Tissue` values."""
        rng = self._rng
        width, length, height = (self._radius * rng.uniform(0.85, 1.15, 3)).tolist()
        mass = ellipsoid(coarse_points(), self._centre, (width, length, height)) + 1.7 * noise(rng, 5)
        depth = fine(mass)
        room = brain.hemispheres
        core = share(depth) * room
        rim_mm = (4.4 + 1.6 * noise(rng, 3)).clip(2)
        necrosis = share(fine(mass - rim_mm), 1.8) * room
        reach_mm = (rng.uniform(11, 16) + 4.5 * noise(rng, 9)).clip(4)
        edema = np.maximum(share(fine(mass + reach_mm), 4) * brain.white_matter, share(depth + 2, 2) * room)
        edema *= _joined_to(edema > 0.2, core > 0.5)

        mottle = fine((0.92 + 0.1 * noise(rng, 2)).clip(0.6, 1))
        brain.layers.extend(
            [(Matter.EDEMA, edema), (Matter.ENHANCING, core * mottle), (Matter.NECROSIS, necrosis * mottle)]
        )
        tissues = np.zeros(brain.mask.shape, np.uint8)
        for tissue, covered in ((Tissue.EDEMA, edema), (Tissue.ENHANCING, core), (Tissue.NECROSIS, necrosis)):
            tissues[covered > 0.5] = tissue
        return tissues


def _joined_to(mask: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The part of a mask that is connected to the source."""
    box = boxes.around(mask)
    joined = np.zeros_like(mask)
    components = ndimage.label(mask[box])[0]
    joined[box] = components == np.bincount(components[source[box]]).argmax()
    return joined
