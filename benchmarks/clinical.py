"""
Measure what preparation costs in accuracy, on labelled cases made clinical and on a real head.

  python benchmarks/clinical.py cases CASES_DIR FOLDS.tsv MODELS_DIR --folds 0 1
  python benchmarks/clinical.py head

MODELS_DIR holds cascade-foldK.npz, trained without fold K. The template is averaged here, without that fold too.
"""

import argparse
import csv
import sys
import zlib
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))

from BrainTumorSegLib import InputError, MriSequence, Study, segment
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.io.cases import read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import read_volume
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.pipeline import predict_prepared
from BrainTumorSegLib.preprocess import raw
from BrainTumorSegLib.preprocess.grid import Grid, resample
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.restore import restore_tissues
from BrainTumorSegLib.preprocess.sequence_check import check_sequences_match
from BrainTumorSegLib.training.template import average, standard_brain
from BrainTumorSegLib.training.training_set import read_truth
from support.clinical import dice, make_clinical
from support.real_head import BRAIN, variants

_REGIONS = [str(region) for region in ALL_REGIONS]


def scored(study, truth, model, template):
    """The prepared study, and each region's Dice on the grid of the truth."""
    ready = prepare(study, template)
    check_sequences_match(ready.brain, {sequence: scan.name for sequence, scan in study.scans.items()})
    prediction = predict_prepared(ready, model)
    found = restore_tissues(prediction.tissues, ready.grid.cropped(prediction.box), truth).array
    return ready, [dice(region.mask(found), region.mask(truth.array)) for region in ALL_REGIONS]


def brain_on(ready, volume):
    return resample(ready.brain.mask, ready.grid, Grid.of(volume)) > 0.5


def measure_case(files, model, template):
    """Each figure of one case, as a list of values."""
    study, truth = read_study(files), read_truth(files, None)
    case = make_clinical(study, zlib.crc32(files.name.encode()))
    moved, brain = case.as_scanned(truth), case.as_scanned(case.brain)
    figures = {}

    def run(name, study, truth):
        try:
            ready, scores = scored(study, truth, model, template)
        except InputError as error:
            print(f"{files.name}, {name}: {error}", file=sys.stderr)
            ready, scores = None, [0, 0, 0]
        figures[f"{name}: refused"] = [ready is None]
        figures.update({f"{name}: {region}": [score] for region, score in zip(_REGIONS, scores, strict=True)})
        if ready and truth is moved:
            figures[f"{name}: tumour in mask"] = [brain_on(ready, moved)[moved.array > 0].mean()]
            figures[f"{name}: brain Dice"] = [dice(brain_on(ready, brain), brain.array > 0)]
        return ready

    run("clean", study, truth)
    if ready := run("clinical", case.study, moved):
        figures["alignment error, mm"] = case.alignment_errors(ready.transforms)
    with mock.patch.object(raw, "correct_bias_field", lambda scan, *_: scan):
        run("clinical, bias left in", case.study, moved)
    run("clean contrast T1", study.only([MriSequence.T1C]), truth)
    run("clinical contrast T1", case.study.only([MriSequence.T1C]), moved)
    return figures


def measure_cases(arguments):
    with arguments.table.open() as table:
        folds = {row["case"]: int(row["fold"]) for row in csv.DictReader(table, delimiter="\t")}
    cases, figures = find_labelled_cases(arguments.cases), {}
    for fold in arguments.folds:
        model = Model.load(arguments.models / f"cascade-fold{fold}.npz")
        template = average(filter(None, (standard_brain(case) for case in cases if folds[case.name] != fold)))
        for files in (case for case in cases if folds[case.name] == fold):
            found = measure_case(files, model, template)
            print(files.name, *(f"{np.max(values):.2f}" for values in found.values()), flush=True)
            for name, values in found.items():
                figures.setdefault(name, []).extend(values)
    print("| figure | n | mean | median | least | most |\n|---|---|---|---|---|---|")
    for name, values in figures.items():
        summary = (f"{statistic(np.array(values, float)):.3f}" for statistic in (np.mean, np.median, np.min, np.max))
        print(f"| {name} | {len(values)} |", " | ".join(summary), "|")


def measure_head(arguments):
    brain = read_volume(BRAIN)
    print("| variant | brain Dice | tumour found, ml |\n|---|---|---|")
    for name, (sequence, make) in variants().items():
        scan, pose = make()
        result = segment(Study({sequence: scan}), model=arguments.model, prepared=True)
        mask, placed = result.prepared.brain_mask, replace(brain, ijk_to_ras=pose @ brain.ijk_to_ras)
        found = resample(mask.array, Grid.of(mask), Grid.of(placed)) > 0.5
        in_view = resample(np.ones(scan.array.shape, bool), Grid.of(scan), Grid.of(placed)) > 0.5
        print(f"| {name} | {dice(found, (brain.array > 0) & in_view):.3f} | {max(result.volumes_ml.values()):.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    cases, head = (commands.add_parser(name) for name in ("cases", "head"))
    for name in ("cases", "table", "models"):
        cases.add_argument(name, type=Path)
    cases.add_argument("--folds", type=int, nargs="+", default=range(5))
    cases.set_defaults(run=measure_cases)
    head.add_argument("--model", type=Path)
    head.set_defaults(run=measure_head)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
