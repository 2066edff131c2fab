"""The options of the commands that learn from a labelled data set."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..core.progress import Progress
from ..io.cases import CaseFiles
from ..io.outputs import check_output
from ..training.training_set import Masks, TrainingSet
from .options import add_declaration_argument

FOLDS_HELP = "a number of folds, or a CSV or TSV table with the columns case and fold, and perhaps cohort and grade"


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET_DIR", type=Path, help="a folder of labelled cases")
    add_declaration_argument(parser, "--labels", "the labels")
    parser.add_argument("--seed", type=natural_number, default=0, help="the same seed gives the same result (0)")
    parser.add_argument(
        "--cache",
        metavar="DIR",
        type=Path,
        help="keep the prepared scans (40 MB a case) and locators here for the next run, not in a temporary folder",
    )


def open_training_set(
    files: Sequence[CaseFiles], arguments: argparse.Namespace, progress: Progress, masks: Masks | None = None
) -> AbstractContextManager[TrainingSet]:
    if arguments.cache:
        check_output(arguments.cache / "locator.npz")
    return TrainingSet.open(files, convention=arguments.labels, cache=arguments.cache, progress=progress, masks=masks)


def natural_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to {2**31 - 1}")
    return int(text)
