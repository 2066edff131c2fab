"""A cohort's mean and median scores, and how sure they are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..core.labels import Region
from ..measure.scores import WORST, Scores

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """`interval` is the 95% confidence interval. One case gives none."""

    value: float
    interval: tuple[float, float] | None = None


Estimates = dict[Region, dict[str, Estimate]]
Summary = dict[str, Estimates]
"""By "mean" and "median"."""


def summarise(cases: Mapping[str, Scores]) -> Summary:
    """Over all cases, and so only of the regions that all of them tell."""
    regions = [region for region in Region if all(region in scores for scores in cases.values())]
    # Scores are bounded and skewed, so the intervals come from a bootstrap, seeded to be the same in every run.
    draws = np.random.default_rng(0).integers(len(cases), size=(_RESAMPLES, len(cases)))

    def estimate(average: Callable[..., np.ndarray], region: Region, key: str) -> Estimate:
        values = np.array([scores[region][key] for scores in cases.values()])
        low, high = np.percentile(average(values[draws], axis=1), (2.5, 97.5)).tolist()
        return Estimate(float(average(values)), (low, high) if len(values) > 1 else None)

    averages: dict[str, Callable[..., np.ndarray]] = {"mean": np.mean, "median": np.median}
    return {
        name: {region: {key: estimate(average, region, key) for key in WORST} for region in regions}
        for name, average in averages.items()
    }
