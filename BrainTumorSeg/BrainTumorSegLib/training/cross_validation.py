"""Scoring every case with a model that never saw it, through the same path that users' cases take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, median
from typing import Any

import numpy as np

from ..core.labels import ALL_REGIONS, Region
from ..core.progress import Progress, prefixed
from ..core.threads import in_threads
from ..io.cases import read_study
from ..measure.scores import score
from ..methods.model_file import Model
from ..methods.registry import MethodInfo, Subset
from ..pipeline import segment
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from .folds import GROUP_COLUMNS, Folds
from .training_set import TrainingSet, read_labels

ScoreRow = dict[str, str | float]


def cross_validate(
    data: TrainingSet,
    method: MethodInfo,
    folds: Folds,
    subsets: Sequence[Subset] = (),
    *,
    seed: int,
    progress: Progress,
    on_model: Callable[[int, Model], None] | None = None,
    **options: Any,
) -> list[ScoreRow]:
    """A row of scores for each case and each subset of its sequences; by default it is given all that it has."""
    rows: list[ScoreRow] = []
    for position, (fold, training, testing) in enumerate(folds.splits()):
        in_fold = prefixed(progress, f"Fold {fold}")
        model = data.train(method, [data.cases[number] for number in training], seed=seed, progress=in_fold, **options)
        if on_model:
            on_model(position, model)
        score_case = partial(_scores, data, model, groups=folds.rows, subsets=subsets)
        for done, scored in enumerate(in_threads(score_case, testing), 1):
            in_fold("Scoring", done / len(testing))
            rows += scored
    return rows


def dice_by_region(data: TrainingSet, model: Model, numbers: Sequence[int]) -> dict[Region, float]:
    """The model's mean Dice score on these of the cases, for each region that it and their labels tell."""
    rows = [row for (row,) in in_threads(partial(_scores, data, model), numbers)]
    return {region: fmean(scores) for region in ALL_REGIONS if (scores := _column(rows, f"{region}_dice"))}


def _scores(
    data: TrainingSet,
    model: Model,
    number: int,
    *,
    groups: Sequence[Mapping[str, str]] = (),
    subsets: Sequence[Subset] = (),
) -> list[ScoreRow]:
    """
    Segment one case from its files, and give a row of scores for each subset of its sequences.

    Parameters
    ----------
    data, number
        The cases, and the index of this one.
    model
        The model to score.
    groups
        For each case, further cells of its rows, such as its fold.
    subsets
        The sets of sequences to segment from. By default the case gets all that it has.
    """
    files = data.files[number]
    study = read_study(files)
    truth, labelled_regions = read_labels(files, data.convention, data.masks.get(files.name))
    truth = truth or replace(study.reference, array=np.zeros(study.reference.array.shape, np.uint8))

    rows = []
    for subset in subsets or [study.sequences]:
        result = segment(study.only(subset), model=model, trust_sequences=True)
        predicted = restore_tissues(result.tissues.array, Grid.of(result.tissues), truth)
        regions = tuple(region for region in result.regions if region in labelled_regions)
        row: ScoreRow = {"case": files.name, "sequences": "+".join(subset)}
        if groups:
            row |= groups[number]
        for region, scores in score(predicted, truth, regions).items():
            row |= {f"{region}_{name}": round(value, 5) for name, value in scores.items()}
        rows.append(row | {"doubts": " ".join(result.doubts)})
    return rows


def summary(rows: Sequence[ScoreRow]) -> str:
    """A Markdown table of whole / core / enhancing scores: each subset, and the first one by cohort and grade."""
    lines = ["| cases | n | mean Dice | median Dice | lesion-wise Dice | mean HD95 | median HD95 |", "|---" * 7 + "|"]
    for name, group in _groups(rows):
        cells = [
            _by_region(group, "dice", fmean, 3),
            _by_region(group, "dice", median, 3),
            _by_region(group, "lesion_dice", fmean, 3),
            _by_region(group, "hd95", fmean, 1),
            _by_region(group, "hd95", median, 1),
        ]
        lines.append(f"| {name} | {len(group)} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _groups(rows: Sequence[ScoreRow]) -> Iterator[tuple[str, list[ScoreRow]]]:
    for position, subset in enumerate(dict.fromkeys(str(row["sequences"]) for row in rows)):
        group = [row for row in rows if row["sequences"] == subset]
        yield subset, group
        for column in GROUP_COLUMNS if position == 0 else ():
            for value in sorted({str(row[column]) for row in group if column in row}):
                yield f"{subset}, {column} {value}", [row for row in group if row.get(column) == value]


def _by_region(rows: Sequence[ScoreRow], score_name: str, average: Callable[[list[float]], float], digits: int) -> str:
    values = (_column(rows, f"{region}_{score_name}") for region in ALL_REGIONS)
    return " / ".join(f"{average(scores):.{digits}f}" if scores else "-" for scores in values)


def _column(rows: Sequence[ScoreRow], name: str) -> list[float]:
    return [float(row[name]) for row in rows if name in row]
