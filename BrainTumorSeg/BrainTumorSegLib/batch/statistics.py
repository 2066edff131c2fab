"""A cohort's mean and median scores, and how sure they are, as numbers and as a plot."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.labels import Region
from ..io.whole_files import written_whole
from ..measure.distances import PENALTY_MM
from ..measure.scores import WORST, Scores

_RESAMPLES = 2000
_AVERAGES = {"mean": (0.2, "D", "black"), "median": (0.34, "s", "darkorange")}  # place beside the cases, and look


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


def save_score_plot(cases: Mapping[str, Scores], missing: Collection[str], summary: Summary, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 4.5), layout="constrained")
    dice, distance = figure.subplots(1, 2)
    dice.set(ylabel="Dice", ylim=(-0.03, 1.03))
    distance.set_yscale("symlog", linthresh=1, linscale=0.3)
    distance.set(ylabel="HD95 (mm)", ylim=(-0.2, 1.3 * PENALTY_MM))
    distance.set_yticks(ticks := (0, 1, 3, 10, 30, 100, PENALTY_MM), [f"{tick:g}" for tick in ticks])
    regions = list(summary["mean"])
    spread = np.random.default_rng(0).uniform(-0.35, 0.05, len(cases))
    absent = np.array([name in missing for name in cases])
    for axes, key in ((dice, "dice"), (distance, "hd95")):
        axes.set_xticks(range(len(regions)), regions)
        axes.grid(axis="y", alpha=0.3)
        for place, region in enumerate(regions):
            values = np.array([scores[region][key] for scores in cases.values()])
            axes.plot(place + spread[~absent], values[~absent], ".", color="steelblue", alpha=0.6, label="a case")
            if missing:
                axes.plot(place + spread[absent], values[absent], "x", color="crimson", label="no prediction")
            for average, (offset, marker, colour) in _AVERAGES.items():
                estimate = summary[average][region][key]
                axes.plot(place + offset, estimate.value, marker, color=colour, ms=5, label=f"{average}, 95% CI")
                if estimate.interval:
                    axes.vlines(place + offset, *estimate.interval, colour)
    handles, labels = dice.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"Cases: {len(cases)}" + (f", of which {len(missing)} without a prediction" if missing else ""))
    with written_whole(path) as partial:
        figure.savefig(partial, dpi=120)
