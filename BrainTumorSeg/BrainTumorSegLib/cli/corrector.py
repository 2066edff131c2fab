"""
Train the classifiers that carry strokes in 'refine', on simulated corrections of labelled cases.

  braintumorseg corrector cases/ -o corrections.npz

The labels must tell edema, core and enhancing tumour apart.
"""

import argparse
from pathlib import Path

from ..corrections.training import fit_corrector
from ..io.datasets import find_labelled_cases
from ..io.outputs import check_output
from ..pipeline import load_model
from ..training.folds import Folds
from .dataset_options import FOLDS_HELP, add_dataset_arguments, open_training_set
from .options import add_overwrite_argument
from .progress_bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument("--model", metavar="FILE", type=Path, help="the ensemble whose mistakes it learns (shipped)")
    parser.add_argument("--hold-out", metavar="FOLDS", help=f"leave out the first fold, to score on it: {FOLDS_HELP}")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="an .npz file")
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    files, model = find_labelled_cases(arguments.dataset), load_model("ensemble", arguments.model)
    given = [arguments.model, *(path for case in files for path in (*case.scan_files, case.labels))]
    if arguments.hold_out:
        _, training, _ = next(Folds.from_argument(arguments.hold_out, [case.name for case in files]).splits())
        files = [files[number] for number in training]
    check_output(arguments.output, filter(None, given), overwrite=arguments.overwrite)
    with progress_bar() as progress, open_training_set(files, arguments, progress) as data:
        corrector = fit_corrector(data.cases, model, seed=arguments.seed, progress=progress)
    corrector.save(arguments.output, overwrite=arguments.overwrite)
