"""A forest that is trained on balanced classes and answers with their true priors put back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.labels import ALL_REGIONS, Tissue
from ...training.voxel_table import VoxelTable
from ..model_file import Arrays, nested, part
from .forest import Forest, fit_forest


@dataclass(frozen=True, eq=False)
class TissueForest:
    """`tissues` are those that the labels had, in the order of the forest's outputs."""

    forest: Forest
    tissues: np.ndarray
    prior_ratios: np.ndarray

    @classmethod
    def fit(cls, table: VoxelTable, *, seed: int, **settings: Any) -> "TissueForest":
        estimator = fit_forest(table.samples, table.tissues, seed=seed, **settings)
        return cls(Forest.from_sklearn(estimator), estimator.classes_, prior_ratios(table)[estimator.classes_])

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        """(len(Tissue), count); 0 for a tissue that it never saw."""
        weighted = self.forest.predict(samples).T * self.prior_ratios[:, None]
        result = np.zeros((len(Tissue), len(samples)), np.float32)
        result[self.tissues] = weighted / weighted.sum(axis=0)
        return result

    def to_arrays(self) -> Arrays:
        return nested("forest", self.forest.to_arrays()) | {"tissues": self.tissues, "priors": self.prior_ratios}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TissueForest":
        return cls(Forest.from_arrays(part(arrays, "forest")), arrays["tissues"], arrays["priors"])


def prior_ratios(table: VoxelTable) -> np.ndarray:
    """Each tissue's true share of the surveyed voxels, with every case counting alike, over its share of the table."""
    shares = table.stands_for / np.bincount(table.cases, table.stands_for)[table.cases]
    true, drawn = np.bincount(table.tissues, shares), np.bincount(table.tissues)
    return (true / true.sum() * drawn.sum() / np.maximum(drawn, 1)).astype(np.float32)


def region_probabilities(by_tissue: np.ndarray) -> np.ndarray:
    """(3, count): the hierarchy of whole, core and enhancing, from the probabilities of the tissues."""
    return np.array([by_tissue[list(region.tissues)].sum(axis=0) for region in ALL_REGIONS])


def held_out_probabilities(table: VoxelTable, folds: np.ndarray, *, seed: int, **settings: Any) -> np.ndarray:
    """(3, voxels): the regions' probabilities, each from a forest that never saw the voxel's fold."""
    result = np.empty((len(ALL_REGIONS), len(folds)), np.float32)
    for fold in np.unique(folds):
        forest = TissueForest.fit(table.rows(folds != fold), seed=seed, **settings)
        result[:, folds == fold] = region_probabilities(forest.probabilities(table.samples[folds == fold]))
    return result
