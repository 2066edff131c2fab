"""
Repeat one of the three papers' experiments on labelled cases. It prints a table, and writes NAME.csv and NAME.png.

  braintumorseg experiment usman-trees data_set/ -o results/
  braintumorseg experiment zhao-grades data_set/ --folds cases.tsv --cases 30
"""

import argparse
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..io.datasets import find_labelled_cases
from ..io.outputs import check_output, output_file, write_table
from ..training.experiments import EXPERIMENTS, VOXELS, Finding, Setting, run_experiment
from ..training.folds import Folds
from .dataset_options import FOLDS_HELP, add_dataset_arguments, natural_number, open_training_set
from .options import add_overwrite_argument
from .progress_bar import progress_bar

_FEWEST_VOXELS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    listed = "".join(f"  {name:<20} {summary}\n" for name, summary in EXPERIMENTS.items())
    parser.description = f"{parser.description}\nexperiments:\n{listed}"
    parser.add_argument("name", metavar="NAME", choices=EXPERIMENTS, help="one of the experiments above")
    add_dataset_arguments(parser)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path(), help="where to write (here)")
    parser.add_argument("--folds", default="5", help=f"{FOLDS_HELP} (5)")
    parser.add_argument("--cases", metavar="N", type=natural_number, help="use N cases, evenly spaced by name (all)")
    parser.add_argument(
        "--voxels",
        metavar="N",
        type=natural_number,
        default=VOXELS,
        help=f"train each classifier of the usman and zhao experiments on up to N voxels ({VOXELS})",
    )
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.voxels < _FEWEST_VOXELS:
        raise InputError(f"A classifier needs at least {_FEWEST_VOXELS} voxels.")
    files = find_labelled_cases(arguments.dataset)
    if arguments.cases is not None and arguments.cases < len(files):
        if arguments.cases < 2:
            raise InputError("An experiment needs at least two cases.")
        files = [files[round(place)] for place in np.linspace(0, len(files) - 1, arguments.cases)]
    folds = Folds.from_argument(arguments.folds, [case.name for case in files])
    table, plot = (arguments.output / f"{arguments.name}.{ending}" for ending in ("csv", "png"))
    check_output(table, [Path(arguments.folds)], overwrite=arguments.overwrite)
    check_output(plot, overwrite=arguments.overwrite)
    with progress_bar() as progress, open_training_set(files, arguments, progress) as data:
        finding = run_experiment(arguments.name, Setting(data, folds, arguments.seed, progress, arguments.voxels))
    print(_markdown(finding))
    write_table(table, finding.rows, overwrite=arguments.overwrite)
    _save_plot(finding, plot, arguments.overwrite)


def _markdown(finding: Finding) -> str:
    columns = list(dict.fromkeys(column for row in finding.rows for column in row))
    body = [[_cell(row.get(column, "")) for column in columns] for row in finding.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *body))


def _cell(value: str | float) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value).replace("|", r"\|")


def _save_plot(finding: Finding, path: Path, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4), layout="constrained")
    finding.draw(figure.subplots())
    with output_file(path, overwrite=overwrite) as partial:
        figure.savefig(partial, dpi=100)
