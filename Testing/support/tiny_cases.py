"""Tiny cases with four sequences and layered tumours: as training stores them, and as files."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import pipeline
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.labels import Tissue
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.methods.cascade import training as cascade_training
from BrainTumorSegLib.methods.locator import VOXEL_MM, Located, empty_prior
from BrainTumorSegLib.methods.stages import StageOutput
from BrainTumorSegLib.methods.voxel_forest import training as voxel_forest
from BrainTumorSegLib.preprocess.grid import Grid
from BrainTumorSegLib.preprocess.prepared import Prepared
from BrainTumorSegLib.training import stage_training, training_set, voxel_table
from BrainTumorSegLib.training.examples import Example, StoredCase

SHAPE = (32, 40, 48)
LOOKS = np.array([[0, 0, 0, 0], [-3, -3, 6, 2], [-1, -1, 3, 4], [-1, 6, 2, 3], [-2, -1, 1, 7]], np.float32)
"""[tissue, sequence]"""


def distance(shape, centre, radii):
    """1 on the surface of an ellipsoid."""
    offsets = zip(np.ogrid[tuple(map(slice, shape))], centre, radii, strict=True)
    return np.sqrt(sum(((at - middle) / radius) ** 2 for at, middle, radius in offsets))


def layers(depth, five_classes=False):
    """Necrosis in an enhancing shell in edema; the fifth class lies between the last two."""
    rings = [depth < 0.4, depth < 0.65, (depth < 0.82) & five_classes, depth < 1]
    return np.select(rings, [Tissue.NECROSIS, Tissue.ENHANCING, Tissue.NON_ENHANCING, Tissue.EDEMA]).astype(np.uint8)


def tiny_example(seed, healthy=False, five_classes=False):
    """A brain and its tissues. The tumour keeps clear of the midline."""
    rng = np.random.default_rng(seed)
    mask = distance(SHAPE, (15.5, 19.5, 23.5), (17, 21, 25)) < 1
    centre = (rng.uniform(14, 17), rng.uniform(17, 22), 23.5 + rng.choice([-11, 11]))
    radii = rng.uniform((8, 9, 7), (10, 12, 9))
    tissues = layers(distance(SHAPE, centre, radii), five_classes) * mask * (not healthy)
    images = (np.moveaxis(LOOKS[tissues], -1, 0) + rng.normal(0, 0.7, (4, *SHAPE)).astype(np.float32)) * mask
    return Brain(dict(zip(ALL_SEQUENCES, images, strict=True)), mask), tissues


def tiny_truth(seed):
    return Example.from_tissues(*tiny_example(seed))


def tiny_case(folder, seed, healthy=False, sequences=ALL_SEQUENCES):
    case = StoredCase(f"case {seed}", sequences, folder / f"{seed}-{healthy}")
    case.save(*tiny_example(seed, healthy))
    return case


def tiny_study(seed, **kind):
    """The scans, and the true tissues on their grid."""
    brain, tissues = tiny_example(seed, **kind)
    scans = {sequence: Volume(image, np.eye(4)) for sequence, image in brain.images.items()}
    return Study(scans), Volume(tissues, np.eye(4))


def write_case(folder, study, truth, values=(0, 1, 2, 4, 3)):
    """`values` number the tissues, by default as BraTS 2015 to 2021 do."""
    labels = replace(truth, array=np.array(values, np.uint8)[truth.array])
    for ending, volume in {**study.scans, "seg": labels}.items():
        write_volume(volume, folder / f"{folder.name}_{ending}.nii")


@contextmanager
def brief_training(views=4):
    """Fewer views, neurons, voxels and trees. Nothing else differs from real training."""
    fit_stages = stage_training.fit_stages

    def fit_briefly(configs, *rest, **options):
        return fit_stages([replace(r, views=min(r.views, views), hidden=(32, 16)) for r in configs], *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        for module in (stage_training, cascade_training):
            patch.setattr(module, "fit_stages", fit_briefly)
        patch.setattr(voxel_table, "SAMPLES_A_CASE", 600)
        patch.setattr(voxel_forest, "FOREST", voxel_forest.FOREST | {"n_estimators": 28, "max_samples": 0.8})
        patch.setattr(voxel_forest, "FEATURE_COUNTS", (62, 12))
        yield


@contextmanager
def taken_as_prepared():
    """The real preparation would refuse so small a brain."""

    def prepare(study, template=None):
        images = {sequence: scan.array for sequence, scan in study.scans.items()}
        return Prepared(Brain(images, study.reference.array != 0), Grid.of(study.reference), ())

    with pytest.MonkeyPatch.context() as patch:
        for module in (pipeline, training_set):
            patch.setattr(module, "prepare", prepare)
        yield


class FlairLocator:
    """Finds all three regions wherever FLAIR is bright."""

    def locate(self, brain, training_case=None):
        bright = brain.at(VOXEL_MM).images[MriSequence.FLAIR] > 1.5
        probability = ndimage.gaussian_filter(bright.astype(np.float32), 0.5)
        return Located(brain, StageOutput(empty_prior(brain).input, np.array([probability] * 3), VOXEL_MM))
