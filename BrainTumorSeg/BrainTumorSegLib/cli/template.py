"""
Average labelled, skull-stripped cases into the template that finds the brain in a head.

  braintumorseg template cases/ -o template.npz

The cases must be aligned to one atlas, as those of BraTS are.
"""

import argparse
from pathlib import Path

import numpy as np

from ..core.threads import in_threads
from ..io.datasets import find_labelled_cases
from ..io.outputs import check_output, output_file
from ..training.template import average, standard_brain
from .options import add_overwrite_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET_DIR", type=Path, help="a folder of labelled cases")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="the template, an .npz file")
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    cases = find_labelled_cases(arguments.dataset)
    inputs = [path for case in cases for path in (*case.scan_files, case.labels) if path]
    check_output(arguments.output, inputs, overwrite=arguments.overwrite)
    template = average(filter(None, in_threads(standard_brain, cases)))
    with output_file(arguments.output, overwrite=arguments.overwrite) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **template.arrays())  # type: ignore[arg-type]
