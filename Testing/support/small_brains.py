"""Small prepared brains with a bright tumour, and a crude locator for them: enough to train on in a second."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.methods.locator import VOXEL_MM, Located, empty_prior
from BrainTumorSegLib.methods.stages import StageOutput
from BrainTumorSegLib.training.examples import Example

SHAPE = (40, 96, 88)


def _ellipsoid(centre, radii):
    offsets = zip(np.ogrid[tuple(map(slice, SHAPE))], centre, radii, strict=True)
    return sum(((at - middle) / radius) ** 2 for at, middle, radius in offsets) < 1


@dataclass(frozen=True)
class SmallCase:
    """Its ventricle is as bright as the tumour on T2, though smoother, and dark on FLAIR."""

    seed: int
    sequences: tuple = (MriSequence.T2, MriSequence.FLAIR)
    healthy: bool = False
    regions: tuple = ALL_REGIONS
    is_simulated: bool = False

    @property
    def name(self):
        return f"case {self.seed}"

    def tissues(self):
        rng = np.random.default_rng(self.seed)
        centre = (rng.uniform(17, 23), rng.uniform(32, 40), 43.5 + rng.choice([-12, 12]))
        return _ellipsoid(centre, rng.uniform((8, 16, 14), (10, 20, 18))) * np.uint8(Tissue.EDEMA * (not self.healthy))

    def brain(self):
        mask, ventricle = _ellipsoid((19.5, 47.5, 43.5), (19, 46, 42)), _ellipsoid((19.5, 74, 43.5), (7, 7, 12))
        noise = np.random.default_rng(self.seed).normal(0, 0.6, SHAPE)
        tissue = noise + 4 * (self.tissues() > 0)
        fluid = {MriSequence.T2: 4, MriSequence.FLAIR: -4}
        images = {s: np.where(ventricle, fluid[s] + noise / 6, tissue) * mask for s in self.sequences}
        return Brain({sequence: image.astype(np.float32) for sequence, image in images.items()}, mask)

    def gaps(self):
        return {}

    def example(self, voxel_mm):
        return Example.from_tissues(self.brain(), self.tissues()).at(voxel_mm)


class BrightnessLocator:
    """Suspects everything bright, the ventricle on T2 included, and draws it too wide."""

    def locate(self, brain, training_case=None):
        (coarse,) = brain.at(VOXEL_MM).images.values()
        probability = ndimage.gaussian_filter((coarse > 1).astype(np.float32), 0.7)
        return Located(brain, StageOutput(empty_prior(brain).input, np.array([probability] * 3), VOXEL_MM))
