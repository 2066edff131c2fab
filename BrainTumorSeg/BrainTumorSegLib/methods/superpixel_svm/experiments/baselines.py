"""Table 2: other ways to outline the median slice. The three classical ones start at the true tumour's centre."""

from collections import defaultdict
from typing import Any

import numpy as np
from skimage import filters, segmentation
from sklearn.ensemble import ExtraTreesClassifier

from ....core.labels import Region
from ....core.sequences import MriSequence
from ....training.examples import LabelledCase
from ....training.experiments.plots import with_bars
from ....training.experiments.protocol import Finding, Setting
from ..config import PAPER
from ..features import superpixel_features
from ..features.partition import WHITE, Superpixels
from ..features.symmetry import SLICE_SIDE
from ..scan import Scan, median_slice
from .trials import slice_columns, trials

_STEPS = 40  # a contour moves about a pixel a step
_TOLERANCE = 20  # grey values
_SLIC_COUNT, _SLIC_COMPACTNESS = 1600, 0.2

Seed = tuple[int, ...]
Described = tuple[Superpixels, np.ndarray, np.ndarray]


def snake(grey: np.ndarray, seed: Seed) -> np.ndarray:
    """A geodesic active contour, inflated from a small disc."""
    edges = segmentation.inverse_gaussian_gradient(grey / WHITE, sigma=2)
    start = segmentation.disk_level_set(grey.shape, center=seed, radius=3)
    return segmentation.morphological_geodesic_active_contour(edges, _STEPS, start, threshold=0.6, balloon=1) > 0


def region_growing(grey: np.ndarray, seed: Seed) -> np.ndarray:
    return segmentation.flood(filters.gaussian(grey, 1), seed, tolerance=_TOLERANCE)


def chan_vese(grey: np.ndarray, seed: Seed) -> np.ndarray:
    """The background is given the brain's median, or the two phases would be just the brain and the background."""
    filled = np.where(grey > 0, grey, np.median(grey[grey > 0]))
    start = segmentation.disk_level_set(grey.shape, center=seed, radius=3)
    return segmentation.morphological_chan_vese(filled, _STEPS, start) > 0


def compare(setting: Setting) -> Finding:
    scores = defaultdict(list)
    by_trees: dict[int, np.ndarray] = {}
    for trial in trials(setting, [PAPER]):
        by_trees = by_trees or _by_extra_trees(setting)
        grey = trial.scan.grey(trial.index)
        seed = tuple(np.argwhere(trial.tumour[trial.index]).mean(axis=0).round().astype(int))
        outlines = {
            "adaptive SLIC0 and SVM": trial.on_slice(PAPER),
            "snake": snake(grey, seed),
            "region growing": region_growing(grey, seed),
            "Chan-Vese": chan_vese(grey, seed),
            "fixed SLIC and extra trees": by_trees[trial.number],
        }
        for name, outline in outlines.items():
            scores[name].append(trial.slice_scores(outline & (grey > 0)))
    return with_bars([{"method": name} | slice_columns(each) for name, each in scores.items()], ["method"])


def _by_extra_trees(setting: Setting) -> dict[int, np.ndarray]:
    """Each case's outline, by trees that were fitted to the other folds."""
    slices = {number: found for number, case in enumerate(setting.data.cases) if (found := _described(case))}
    outlines = {}
    for _, training, testing in setting.folds.splits():
        _, features, classes = zip(*(slices[number] for number in training if number in slices), strict=True)
        trees: Any = ExtraTreesClassifier(50, random_state=setting.seed)
        trees.fit(np.concatenate(features), np.concatenate(classes))
        for number in slices.keys() & testing:
            superpixels, own, _ = slices[number]
            outlines[number] = superpixels.painted(trees.predict(own))
    return outlines


def _described(case: LabelledCase) -> Described | None:
    """The median slice's plain SLIC superpixels, their features, and whether most of each is tumour."""
    tumour = Region.WHOLE.mask(case.tissues())
    if not tumour.any():
        return None
    scan, index = Scan.of(case.brain().only([MriSequence.T2])), median_slice(tumour)
    grey = scan.grey(index)
    labels = segmentation.slic(grey, _SLIC_COUNT * grey.size / SLICE_SIDE**2, _SLIC_COMPACTNESS, channel_axis=None)
    superpixels = Superpixels(labels).without_background(grey)
    features = superpixel_features(grey, superpixels, scan.thresholds, PAPER.levels)
    return superpixels, features, superpixels.means(tumour[index]) > 0.5
