"""The healthy T1 head of Debian's mricron-data, as it might have been scanned otherwise. Nothing is trained on it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.preprocess.grid import Grid, resample
from support.clinical import rigid
from support.volumes import reordered

HEAD = Path("/usr/share/mricron/templates/ch2.nii.gz")
BRAIN = HEAD.with_name("ch2bet.nii.gz")

needs_real_head = pytest.mark.skipif(not HEAD.exists(), reason="Debian's mricron-data is not installed")

# What the T1's values become inside the skull (fluid, grey, white) and outside it (bone, muscle, fat).
_CONTRASTS = {
    MriSequence.T2: (((0, 20, 32, 85, 112), (0, 230, 250, 110, 75)), ((0, 30, 80, 200), (0, 12, 50, 180))),
    MriSequence.FLAIR: (((0, 35, 80, 112), (10, 20, 115, 88)), ((0, 30, 80, 200), (0, 12, 60, 170))),
}


def variants():
    """By name: the sequence, and a function that gives the scan and the matrix by which the head was moved."""
    table = {
        "as it is": (MriSequence.T1, {}),
        "given as a contrast T1": (MriSequence.T1C, {}),
        "tilted by 25 degrees": (MriSequence.T1, {"tilt": (-15, 14, 14)}),
        "chin down by 35 degrees, strong bias": (MriSequence.T1, {"tilt": (-35, 0, 0), "bias": 0.6}),
        "sagittal 5 mm": (MriSequence.T1, {"steps": (1, 1, 5)}),
        "top and bottom cut off": (MriSequence.T1, {"cut": slice(45, 135)}),
        "bright dura and vessels": (MriSequence.T1C, {"enhanced": True}),
        "the same, tilted, axial 5 mm": (MriSequence.T1C, {"enhanced": True, "tilt": (10, -8, 12), "steps": (5, 1, 1)}),
        "like a T2, axial 6 mm": (MriSequence.T2, {"steps": (6, 1, 1), "tilt": (8, 5, -6), "bias": 0.3}),
        "like a FLAIR, axial 6 mm": (MriSequence.FLAIR, {"steps": (6, 1, 1), "tilt": (-8, 5, 6), "bias": 0.3}),
        "like a FLAIR, coronal 5 mm": (MriSequence.FLAIR, {"steps": (1, 5, 1)}),
    }
    return {name: (sequence, partial(rescanned, sequence, **options)) for name, (sequence, options) in table.items()}


def rescanned(sequence, *, tilt=(0, 0, 0), steps=(1, 1, 1), cut=slice(None), bias=0.0, enhanced=False):
    """`steps` and `cut` are along the axes up, forwards and right; `bias` is the log gain over 90 mm."""
    head = read_volume(HEAD)
    pose, values = rigid(tilt, (0, 0, 0), (0, -18, 15)), _contrast(head.array.astype(np.float32), sequence, enhanced)
    grid = Grid.of(head).cropped((slice(*cut.indices(len(values))[:2]), *(slice(0, n) for n in values.shape[1:])))
    values = resample(values, Grid(values.shape, pose @ head.ijk_to_ras), grid)
    if steps != (1, 1, 1):
        values = ndimage.uniform_filter(values, [min(step, 5) for step in steps])
    values = values[tuple(slice(None, None, step) for step in steps)]
    k, j, _ = np.ogrid[tuple(slice(-1, 1, n * 1j) for n in values.shape)]
    scan = replace(head, array=values * np.exp(bias * (0.8 * j + 0.6 * k)).astype(np.float32))
    return reordered(replace(scan, ijk_to_ras=grid.ijk_to_ras @ np.diag([*steps[::-1], 1])), flips=(1,)), pose


def _contrast(values, sequence, enhanced):
    if sequence not in _CONTRASTS and not enhanced:
        return values
    hull = ndimage.gaussian_filter((read_volume(BRAIN).array > 0).astype(np.float32), 3)
    if enhanced:
        dura = np.exp(-(((hull - 0.13) / 0.05) ** 2))
        specks = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(values.shape, np.float32), 1.5)
        vessels = (specks > 1.6 * specks.std()) & (values < 55) & (hull > 0.15)
        k, j, i = np.ogrid[tuple(slice(0, n) for n in values.shape)]
        sinus = (np.abs(i - 90) < 5) & (hull > 0.05) & (hull < 0.4) & ((k > 115) | ((j < 30) & (k > 50)))
        return np.maximum.reduce(
            [values, 150 * dura, ndimage.gaussian_filter(np.float32(210) * (vessels | sinus), 0.6)]
        )
    inside, outside = (np.interp(values, *curve).astype(np.float32) for curve in _CONTRASTS[sequence])
    return np.where(hull > 0.3, inside, outside)
