"""The number of superpixels: what it allows, how well it is predicted, and whether predicting it pays."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ....training.experiments.plots import with_bars
from ....training.experiments.protocol import Finding, Setting
from ..config import PAPER
from ..count import COUNTS, best_count
from ..training import fit_counts
from .trials import Row, searched, slice_columns, trials

_FIXED_COUNTS = (100, 250, 450, 1600)


def dice_against_count(setting: Setting) -> Finding:
    """Figure 5, over all cases."""
    dices = np.array([search.dices for search in searched(setting) if search])
    mean, (lower, upper) = dices.mean(axis=0), np.percentile(dices, [25, 75], axis=0)
    columns = {"count": COUNTS, "mean Dice": mean, "lower quartile": lower, "upper quartile": upper}
    rows = [{name: values[row].item() for name, values in columns.items()} for row in range(len(COUNTS))]

    def draw(axes: Any) -> None:
        axes.fill_between(COUNTS, lower, upper, alpha=0.25, label="middle half of the cases")
        axes.plot(COUNTS, mean, label="mean")
        axes.set(xlabel="superpixels on a slice", ylabel="Dice of the superpixels over 90% tumour", ylim=(0, 1))
        axes.legend(loc="lower right")

    return Finding(rows, draw)


def predicted_count(setting: Setting) -> Finding:
    """Figure 9, on the cases that the forest was fitted to and on others."""
    from sklearn.metrics import r2_score

    searches = searched(setting)
    pairs = defaultdict(list)
    for _, training, testing in setting.folds.splits():
        forest = fit_counts((searches[number] for number in training), seed=setting.seed)
        for kind, numbers in (("training", training), ("unseen", testing)):
            for search in filter(None, (searches[number] for number in numbers)):
                pairs[kind].append((best_count(search.dices), forest.predict(search.indices[None]).item()))
    points = {kind: np.array(each).T for kind, each in pairs.items()}
    rows: list[Row] = [
        {"cases": kind, "R squared": r2_score(best, predicted), "mean error": float(np.abs(predicted - best).mean())}
        for kind, (best, predicted) in points.items()
    ]

    def draw(axes: Any) -> None:
        axes.scatter(*points["training"], s=8, color="0.75", label="training cases")
        axes.scatter(*points["unseen"], s=16, label="unseen cases")
        axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
        axes.set(xlabel="best count", ylabel="predicted count")
        axes.legend(loc="lower right")

    return Finding(rows, draw)


def fixed_counts(setting: Setting) -> Finding:
    """The paper's recipe on median slices, trained anew for each count."""
    recipes = {"predicted": PAPER} | {str(count): replace(PAPER, count=count) for count in _FIXED_COUNTS}
    scores = defaultdict(list)
    for trial in trials(setting, list(recipes.values())):
        for name, recipe in recipes.items():
            scores[name].append(trial.slice_scores(trial.on_slice(recipe)))
    return with_bars([{"count": name} | slice_columns(each) for name, each in scores.items()], ["count"])
