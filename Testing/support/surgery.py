"""Simulated surgery."""

from dataclasses import replace

import numpy as np
from scipy import ndimage


def resected(study, tissues, seed=0):
    """The study with its tumour's core replaced by the signal of its own ventricles, and that cavity's mask."""
    rng, scans = np.random.default_rng(seed), {}
    weight = ndimage.gaussian_filter(np.isin(tissues, (1, 3)).astype(np.float32), 2)
    cavity = (weight > 0.5) & (study.reference.array > 0)
    weight = ndimage.gaussian_filter(cavity.astype(np.float32), 0.7)
    deep = (ndimage.uniform_filter(np.float32(study.reference.array > 0), 25) > 0.999) & (tissues == 0)
    darkness = ndimage.uniform_filter(np.float32(study.scans["flair"].array), 3)
    ventricles = deep & (darkness <= np.percentile(darkness[deep], 0.5))
    for sequence, scan in study.scans.items():
        fluid = rng.choice(scan.array[ventricles], scan.array.shape)
        scans[sequence] = replace(scan, array=np.float32(scan.array + weight * (fluid - np.float32(scan.array))))
    return replace(study, scans=scans), cavity
