"""Averaging labelled brains into the template that finds the brain in a head."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core import separable
from ..core.errors import InputError
from ..core.labels import Convention
from ..core.sequences import ALL_SEQUENCES
from ..io.cases import CaseFiles, read_study
from ..preprocess.foreground import find_foreground, with_holes_filled
from ..preprocess.grid import Grid, resample
from ..preprocess.template import GRID, VOXEL_MM, Template
from .training_set import read_truth

_SPREADS_MM = np.array([28.0, 37.0, 30.0])
"""An ordinary brain's standard deviations upwards, backwards and sideways."""


@dataclass(frozen=True, eq=False)
class StandardBrain:
    """One brain at the template's place and size. It owes nothing to other cases, so a fold can leave it out."""

    images: np.ndarray
    mask: np.ndarray
    healthy: np.ndarray


def standard_brain(case: CaseFiles, convention: Convention | None = None) -> StandardBrain | None:
    """None for a case that lacks a sequence, or that does not lie as in BraTS, longest from front to back."""
    if len(case.scans) < len(ALL_SEQUENCES):
        return None
    study, truth = read_study(case), read_truth(case, convention)
    foreground = find_foreground(study.reference)
    grid = foreground.working_grid
    mask = with_holes_filled(resample(foreground.mask, Grid.of(foreground.scan), grid) > 0.5)
    points = 2 * np.argwhere(mask[::2, ::2, ::2])
    if points.std(axis=0).argmax() != 1:
        return None
    steps = VOXEL_MM * points.std(axis=0) / _SPREADS_MM
    to_own = np.diag([*steps[::-1], 1])
    to_own[:3, 3] = (points.mean(axis=0) - steps * (np.array(GRID.shape) - 1) / 2)[::-1]
    target = Grid(GRID.shape, grid.ijk_to_ras @ to_own)
    inside, healthy = resample(mask, grid, target), 1 - resample(truth.array > 0, Grid.of(truth), target)
    scans = [study.scans[sequence] for sequence in ALL_SEQUENCES]
    images = [resample(scan.array, Grid.of(scan), target) for scan in scans]
    scaled = [(image / np.median(image[inside * healthy > 0.9])).clip(0, 4) for image in images]
    return StandardBrain(np.array(scaled), inside, healthy)


def average(brains: Iterable[StandardBrain]) -> Template:
    """The mean of the brains and their mirror images, tumours left out."""
    sums = np.zeros((len(ALL_SEQUENCES) + 3, *GRID.shape), np.float32)
    for brain in brains:
        sums += [*(brain.images * brain.healthy), brain.healthy, brain.mask, np.ones_like(brain.mask)]
    *images, healthy, masks, count = sums + sums[..., ::-1]
    if not count.any():
        raise InputError("A template needs cases with all four sequences, lying as those of BraTS do.")
    inside = separable.enlarge(masks / count, VOXEL_MM) > 0.5
    height = np.where(
        inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
    )
    means = {sequence: image / np.maximum(healthy, 1) for sequence, image in zip(ALL_SEQUENCES, images, strict=True)}
    return Template(means, (separable.halve(height) / 8).astype(np.float32))
