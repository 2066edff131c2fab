"""The paper's recipe and the shipped one, on median slices and on whole brains."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

import numpy as np

from ....measure.overlap import dice
from ....training.experiments.plots import with_bars
from ....training.experiments.protocol import Finding, Setting
from .. import SEQUENCES
from ..config import PAPER, SHIPPED
from .trials import Row, slice_columns, trials

_BOTH = ("slice Dice", "volume Dice")
_DEPARTURES = {
    "located": "the locator's regions",
    "levels": "16 grey levels",
    "context": "context features",
    "own_locator": "a locator for T2 alone",
    "refinement": "finer superpixels",
    "smoothing_mm": "smoothing",
    "slice_step": "one slice in 2",
}


def median_slices(setting: Setting) -> Finding:
    """Table 1, by grade where the folds' table has it, and on FLAIR too if every case has one."""
    on_slice, on_volume = defaultdict(list), defaultdict(list)
    both = all(set(SEQUENCES) <= set(case.sequences) for case in setting.data.cases)
    for sequence in SEQUENCES if both else SEQUENCES[:1]:
        for trial in trials(setting, [PAPER, SHIPPED], sequence):
            volumes = {"locator alone": trial.by_locator(SHIPPED), "shipped": trial.on_volume(SHIPPED)}
            outlines = {"paper": trial.on_slice(PAPER)} | {name: each[trial.index] for name, each in volumes.items()}
            for name, outline in outlines.items():
                scores = trial.slice_scores(outline)
                for grade in filter(None, ("all", setting.folds.rows[trial.number].get("grade"))):
                    key = (sequence.display_name, name, grade)
                    on_slice[key].append(scores)
                    if name in volumes:
                        on_volume[key].append(dice(volumes[name], trial.tumour))
    rows: list[Row] = []
    for key in sorted(on_slice, key=lambda key: (key[2] != "all", key[2])):
        row: Row = {"sequence": key[0], "recipe": key[1], "grade": key[2], **slice_columns(on_slice[key])}
        rows.append(row | {"volume Dice": fmean(on_volume[key])} if key in on_volume else row)
    overall = [row for row in rows if row["grade"] == "all"]
    return Finding(rows, with_bars(overall, ["sequence", "recipe"], _BOTH).draw)


def departures(setting: Setting) -> Finding:
    """From the paper's recipe to the shipped one, a change at a time. Until the last, one slice in 4 is classified."""
    recipe = replace(PAPER, slice_step=4)
    recipes = {"paper, one slice in 4": recipe}
    for choice, name in _DEPARTURES.items():
        recipe = recipes[f"+ {name}"] = replace(recipe, **{choice: getattr(SHIPPED, choice)})
    recipes["+ every slice (not shipped)"] = replace(recipe, slice_step=1)
    scores = defaultdict(list)
    for trial in trials(setting, list(recipes.values())):
        for name, recipe in recipes.items():
            outline = trial.on_volume(recipe)
            scores[name].append([dice(outline[part], trial.tumour[part]) for part in (trial.index, ...)])
    rows: list[Row] = [
        {"recipe": name, **dict(zip(_BOTH, np.mean(each, axis=0).tolist(), strict=True))}
        for name, each in scores.items()
    ]
    return with_bars(rows, ["recipe"], _BOTH)
