"""A head around a skull-stripped brain: meninges, skull, scalp, face, eyes and neck, in each sequence's contrast."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core import separable
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES
from BrainTumorSegLib.preprocess.foreground import find_foreground, with_holes_filled
from BrainTumorSegLib.preprocess.grid import Grid, resample

# Signal in T1, contrast T1, T2 and FLAIR, over the brain's median.
AIR, BONE, FLUID = (0, 0, 0, 0), (0.1, 0.1, 0.08, 0.08), (0.35, 0.35, 2.6, 0.25)
DURA, BLOOD, MUCOSA = (0.5, 1.3, 0.5, 0.6), (0.7, 2.2, 0.4, 0.4), (0.8, 1.9, 1.7, 1.3)
MUSCLE, SKIN = (0.75, 0.85, 0.45, 0.55), (0.8, 1.0, 0.7, 0.7)
FAT, MARROW, CORD = (2.4, 2.2, 1.9, 1.7), (1.3, 1.3, 1.0, 0.9), (1.05, 1.0, 0.85, 0.95)

_MARGINS = np.array([(64, 28), (40, 28), (28, 28)])  # below and above, in front and behind, at the sides


@dataclass(frozen=True)
class Head:
    """`images` by sequence and the `brain` mask, on a 1 mm `grid` in the space of the study that they came from."""

    images: dict
    brain: np.ndarray
    grid: Grid


def grow_head(study, rng):
    foreground = find_foreground(study.reference)
    tight = foreground.working_grid
    grid = tight.cropped(tuple(slice(-low, n + high) for n, (low, high) in zip(tight.shape, _MARGINS, strict=True)))
    brain = with_holes_filled(resample(foreground.mask, Grid.of(foreground.scan), grid) > 0.5)
    layers = [(np.array(signal, np.float32), _share(depth)) for signal, depth in _layers(brain[::2, ::2, ::2], rng)]
    texture = 1 + 0.12 * separable.enlarge(_noise(rng, np.array(brain.shape) // 2, 1), 2)
    images = {}
    for sequence, scan in study.scans.items():
        column = ALL_SEQUENCES.index(sequence)
        fat_suppressed = column > 0 and rng.random() < 0.25
        image = np.zeros(brain.shape, np.float32)
        for signal, (box, share) in layers:
            is_fatty = signal[0] > 1.2
            level = signal[column] * rng.uniform(0.8, 1.2) * (0.25 if fat_suppressed and is_fatty else 1)
            image[box] += share * (np.float32(level) - image[box])
        own = resample(scan.array, Grid.of(scan), grid).clip(0)
        images[sequence] = np.where(brain, own / np.median(own[brain]), image * texture)
    return Head(images, brain, grid)


def _layers(brain, rng):
    """Each matter, and the depth in mm below its surface on a 2 mm grid. A layer hides those before it."""
    cavity = brain | (separable.blur(brain, 2.0) > 0.5)
    height = separable.blur(2 * (ndimage.distance_transform_edt(~cavity) - ndimage.distance_transform_edt(cavity)), 0.6)
    inside = np.argwhere(brain)
    low, high = inside.min(axis=0), inside.max(axis=0)
    k, j, i = np.indices(brain.shape, np.float32, sparse=True)
    up, back, side = 2 * (k - low[0]), 2 * (j - low[1]), np.abs(2 * i - low[2] - high[2])
    length = 2 * (high[1] - low[1])
    stem = 2 * (inside[inside[:, 0] < low[0] + 5, 1].min() - low[1]) + 8

    def varying(least, most):
        return (rng.uniform(least, most) + (most - least) / 4 * _noise(rng, brain.shape, 8)).clip(least / 2)

    def ellipsoid(centre, radii):
        reach = sum(((at - c) / r) ** 2 for at, c, r in zip((up, back, side), centre, radii, strict=True))
        return (1 - np.sqrt(reach)) * min(radii)

    # The skull is thin under the brain and at the temples, and has no marrow there.
    vault = ((up - 62 + 0.2 * back) / 25).clip(0, 1)
    fluid = varying(0, 2.5) * (0.5 + (up / 130).clip(0, 1))
    inner = fluid + 0.8
    outer = inner + 2 + vault * varying(2, 6)
    scalp = outer + varying(4, 8) + 6 * (1 - vault)
    neck = np.minimum(56 - np.hypot(0.9 * (back - stem - 8), side), 40 - up)
    body = np.maximum(np.maximum(scalp - height, neck), ellipsoid((0, 42, 0), (75, 56, 58)))
    body = separable.blur(body + 99, 1.0) - 99
    body = np.maximum(body, np.minimum(neck, 20 - up))
    canal = np.minimum(11 - np.hypot(back - stem + 0.1 * up, side), 12 - up)
    patches = _noise(rng, brain.shape, 2.5)
    midline = np.minimum(4 - np.hypot(side, height - 2), np.maximum(up - 95, np.minimum(back - length + 25, up - 40)))
    return [
        (SKIN, body),
        (FAT, body - 1.5),
        (MUSCLE, np.minimum(body - 7, 4 * (0.9 - patches))),
        (MUCOSA, ellipsoid((15, 25, 0), (32, 38, 17))),
        (AIR, np.minimum(ellipsoid((15, 30, 0), (30, 45, 32)), 4 * patches)),
        (FAT, ellipsoid((44, 22, 31), (18, 28, 18))),
        (FLUID, ellipsoid((44, 8, 32), (12, 12, 12))),
        (MARROW, np.minimum(canal + 9, 4 * (patches + 0.5))),
        (BONE, np.maximum(outer - height, ellipsoid((20, stem, 48), (14, 16, 20)))),
        (MARROW, (outer - inner) / 2 - 1.6 - np.abs(height - (outer + inner) / 2)),
        (DURA, inner - height),
        (FLUID, np.maximum(fluid - height, canal)),
        (BLOOD, np.maximum(midline, ellipsoid((40, stem - 32, 11), (7, 13, 6)))),
        (CORD, canal - 5),
    ]


def _share(depth):
    """The box of the 1 mm grid that a layer reaches, and how much of each voxel in it the layer covers."""
    reached = np.argwhere(depth > -1)
    if not len(reached):
        return (slice(0, 0),) * 3, 0
    box = tuple(slice(2 * low, 2 * high + 2) for low, high in zip(reached.min(0), reached.max(0), strict=True))
    return box, (separable.enlarge(depth, 2, box) + 0.5).clip(0, 1)


def _noise(rng, shape, sigma):
    field = separable.blur(rng.standard_normal(tuple(shape), np.float32), sigma)
    return field / field.std()
