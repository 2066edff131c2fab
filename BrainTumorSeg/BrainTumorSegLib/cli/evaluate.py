"""
Score a segmentation against the truth for the whole tumour, the core and the enhancing tumour, as BraTS 2023 does.

  braintumorseg evaluate tumour.nii.gz case/case_seg.nii.gz
  braintumorseg evaluate predictions/ data_set/ -o scores/
  braintumorseg evaluate tumour.nii.gz mask.nii.gz --region enhancing

With folders, each true case needs a prediction whose name starts with the case's. A case without one is listed and
gets the worst scores. Means and medians come with 95% confidence intervals.

Each file's label convention is recognised, and shown on standard error. --region scores that region alone, and takes
a file with one label for its outline.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from ..batch.statistics import Estimate, Estimates, Summary, save_score_plot, summarise
from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Convention, Region
from ..core.meanings import declared_by
from ..core.provenance import Evidence, Reading
from ..core.segmentation import Segmentation
from ..core.threads import in_threads
from ..io.datasets import find_label_files, find_predictions
from ..io.folders import is_dicom
from ..io.label_files import read_label_file
from ..io.outputs import check_outputs, output_file, write_table
from ..measure.scores import WORST, Scores, score
from .options import add_declaration_argument, add_overwrite_argument, add_region_argument
from .progress_bar import progress_bar

_BY_CASE, _SUMMARY, _PLOT = "scores.csv", "score-summary.csv", "scores.png"
_HEADINGS = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "hausdorff": "Hausdorff (mm)",
    "hd95": "HD95 (mm)",
    "lesion_dice": "lesion-wise Dice",
    "lesion_hd95": "lesion-wise HD95 (mm)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prediction", metavar="PREDICTION", type=Path, help="a label file, or a folder of them")
    parser.add_argument("truth", metavar="TRUTH", type=Path, help="a label file, a folder of them, or a data set")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help=f"with folders, write {_BY_CASE}, {_SUMMARY} and {_PLOT} here"
    )
    add_declaration_argument(parser, "--prediction-labels", "the predicted labels")
    add_declaration_argument(parser, "--truth-labels", "the true labels")
    add_region_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.prediction.is_dir():
        _evaluate_folder(arguments)
        return
    if arguments.output:
        raise InputError(f"-o is for a folder of predictions, and {arguments.prediction} is not a folder.")
    truth, *more = find_label_files(arguments.truth).values() if arguments.truth.is_dir() else [arguments.truth]
    if more:
        raise InputError(f"{arguments.truth} holds {len(more) + 1} cases, but the prediction is not a folder.")
    scores, notes = _compare(arguments.prediction, truth, arguments)
    print(*(f"{note}." for note in notes), sep="\n", file=sys.stderr)
    print(json.dumps(scores, indent=2) if arguments.json else score_table(scores))


def score_table(scores: Scores) -> str:
    """A row for each score and a column for each region."""
    alone = {region: {key: Estimate(value) for key, value in column.items()} for region, column in scores.items()}
    return _table(alone, "", 11)


def _compare(prediction: Path | None, truth: Path, arguments: argparse.Namespace) -> tuple[Scores, list[str]]:
    """The scores, and how each file was read."""
    # DICOM labels may have no grid of their own, or only part of one, and then take the other file's.
    grids = []
    if prediction and is_dicom(truth):
        with suppress(InputError):
            grids = [read_label_file(prediction, arguments.prediction_labels, arguments.region).tissues]
    with declared_by("--truth-labels"):
        true = read_label_file(truth, arguments.truth_labels, arguments.region, scans=grids)
    regions = tuple(region for region in true.regions if arguments.region in (None, region))
    if not regions:
        raise InputError(f"{truth} does not tell the {arguments.region.display_name}: it is {true.reading}.")
    if prediction is None:
        return dict.fromkeys(regions, WORST), [f"Truth read as {true.reading}"]
    with declared_by("--prediction-labels"):
        predicted = _read_prediction(prediction, true, arguments)
    if not (regions := tuple(region for region in regions if region in predicted.regions)):
        raise InputError(f"{prediction} ({predicted.reading}) and {truth} ({true.reading}) have no region in common.")
    notes = [f"Prediction read as {predicted.reading}", f"Truth read as {true.reading}"]
    return score(predicted, true, regions), notes


def _read_prediction(path: Path, true: Segmentation, arguments: argparse.Namespace) -> Segmentation:
    """Beside a truth with a cavity, a 4 that nothing declares could be enhancing tumour or the cavity."""
    declared = arguments.prediction_labels
    mask_of = None if declared else arguments.region
    predicted = read_label_file(path, declared, mask_of, any_value=False, scans=[true.tissues])
    of_truth, reading = true.provenance.reading, predicted.provenance.reading
    assert of_truth is not None
    assert reading is not None
    if of_truth.convention is Convention.BRATS_2024 and reading == Reading(Evidence.VALUES, Convention.BRATS_2021):
        raise InputError(
            f"In {path}, 4 could be enhancing tumour or, as in the truth, a cavity. Give --prediction-labels."
        )
    if reading.evidence is Evidence.SHAPE and true.regions == ALL_REGIONS:
        return replace(predicted, regions=ALL_REGIONS)  # or a prediction that misses all enhancement would gain by it
    return predicted


def _evaluate_folder(arguments: argparse.Namespace) -> None:
    if arguments.output:
        check_outputs([arguments.output / name for name in (_BY_CASE, _SUMMARY, _PLOT)], overwrite=arguments.overwrite)
    truths = find_label_files(arguments.truth)
    predictions = find_predictions(arguments.prediction, truths)
    if not predictions:
        raise InputError(f"{arguments.prediction} holds no file named after a true case, like {min(truths)}.nii.gz.")
    cases: dict[str, Scores] = {}
    notes: Counter[str] = Counter()
    with progress_bar() as progress:
        results = in_threads(lambda name: _compare(predictions.get(name), truths[name], arguments), truths)
        for name, (scores, readings) in zip(truths, results, strict=True):
            cases[name] = scores
            notes.update(readings)
            progress("Scoring", len(cases) / len(truths))
    for note, count in sorted(notes.items()):
        print(f"{note} ({count} of {len(cases)}).", file=sys.stderr)
    if missing := [name for name in truths if name not in predictions]:
        print(f"No prediction, so the worst scores, for {', '.join(missing)}.", file=sys.stderr)
    summary = summarise(cases)
    if arguments.output:
        _write(arguments.output, cases, missing, summary, overwrite=arguments.overwrite)
    if arguments.json:
        print(json.dumps({**_as_json(summary), "missing": missing, "cases": cases}, indent=2))
    else:
        tables = [_table(each, f"{average} of {len(cases)} (95% CI)", 25) for average, each in summary.items()]
        print(_dice_by_case(cases, missing), *tables, sep="\n\n")


def _as_json(summary: Summary) -> dict[str, object]:
    fields: dict[str, object] = {}
    for average, regions in summary.items():
        fields[average] = {region: {key: one.value for key, one in regions[region].items()} for region in regions}
        fields[f"{average}_ci95"] = {
            region: {key: one.interval for key, one in regions[region].items()} for region in regions
        }
    return fields


def _write(folder: Path, cases: Mapping[str, Scores], missing: list[str], summary: Summary, *, overwrite: bool) -> None:
    rows = [
        {"case": name, "prediction": "missing" if name in missing else "found"}
        | {f"{region}_{key}": round(value, 5) for region in scores for key, value in scores[region].items()}
        for name, scores in cases.items()
    ]
    write_table(folder / _BY_CASE, rows, overwrite=overwrite)
    averages = []
    for region, key in product(summary["mean"], WORST):
        row: dict[str, object] = {"region": region, "score": key, "cases": len(cases), "missing": len(missing)}
        for average, estimates in summary.items():
            numbers = (estimates[region][key].value, *(estimates[region][key].interval or ()))
            row |= {average + end: round(one, 5) for end, one in zip(("", "_low", "_high"), numbers, strict=False)}
        averages.append(row)
    write_table(folder / _SUMMARY, averages, overwrite=overwrite)
    with output_file(folder / _PLOT, overwrite=overwrite) as partial:
        save_score_plot(cases, missing, summary, partial)


def _dice_by_case(cases: Mapping[str, Scores], missing: list[str]) -> str:
    width = max(22, *map(len, cases))
    regions = [region for region in Region if any(region in scores for scores in cases.values())]
    lines = ["Dice".ljust(width) + "".join(f"{region:>11}" for region in regions)]
    for name, scores in cases.items():
        cells = "".join(f"{scores[region]['dice']:>11.4f}" if region in scores else " " * 11 for region in regions)
        lines.append(name.ljust(width) + cells + ("  no prediction" if name in missing else ""))
    return "\n".join(lines)


def _table(estimates: Estimates, title: str, width: int) -> str:
    lines = [f"{title:<24}" + "".join(f"{region:>{width}}" for region in estimates)]
    for key, heading in _HEADINGS.items():
        cells = (_cell(column[key], 2 if heading.endswith("(mm)") else 4) for column in estimates.values())
        lines.append(f"{heading:<24}" + "".join(cell.rjust(width) for cell in cells))
    return "\n".join(lines)


def _cell(estimate: Estimate, decimals: int) -> str:
    ends = "-".join(f"{end:.{decimals}f}" for end in estimate.interval or ())
    return f"{estimate.value:.{decimals}f}" + (f" ({ends})" if ends else "")
