"""
Fit a model to labelled cases, cross-validate a method on them, or both.

  braintumorseg train data_set/ --method cascade -o site.npz
  braintumorseg train data_set/ --method unet --start-from shipped -o site.npz
  braintumorseg train data_set/ --method wavelet-forest --as-published --folds 5 --scores scores.csv
  braintumorseg train data_set/ --folds folds.tsv --sequences t1c,flair --sequences flair
  braintumorseg train gliomas/ nodules/ --region whole --region enhancing=nodules/ --no-tumour controls/ -o site.npz

Fine-tuning holds back a quarter of the cases, scores the new model and the old on them, and says which to use.
Cross-validation trains everything anew for each fold, and prints a table of the scores.
"""

import argparse
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Region
from ..core.papers import credit_of
from ..core.sequences import ALL_SEQUENCES, in_words
from ..io.cases import CaseFiles
from ..io.datasets import find_labelled_cases
from ..io.outputs import check_output, write_table
from ..methods.ensemble import halves
from ..methods.model_file import Model
from ..methods.registry import DEFAULT_TRAINING_METHOD, METHODS, MethodInfo, Subset
from ..methods.unet.training import require_torch
from ..pipeline import load_model
from ..processes.cluster import SCHEDULER_HELP, cases_on_cluster
from ..training.cross_validation import ScoreRow, cross_validate, summary
from ..training.fine_tuning import FineTuned, check_fine_tuning, fine_tune
from ..training.folds import Folds
from ..training.training_set import Masks, check_cases
from .dataset_options import FOLDS_HELP, add_dataset_arguments, natural_number, open_training_set
from .options import add_overwrite_argument, add_published_argument, check_apart, print_unused
from .progress_bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument("more", metavar="DATASET_DIR", nargs="*", type=Path, help="further folders of cases")
    parser.add_argument(
        "--region",
        metavar="REGION[=DIR]",
        type=_region_in_folder,
        action="append",
        default=[],
        help="what a file with one label outlines: whole, core or enhancing; with =DIR, for the cases in that folder",
    )
    parser.add_argument(
        "--no-tumour",
        metavar="DIR",
        type=Path,
        action="append",
        default=[],
        help="a folder whose cases have no tumour, and so need no label file",
    )
    parser.add_argument(
        "--method", choices=METHODS, help=f"default: {DEFAULT_TRAINING_METHOD}, or that of --start-from"
    )
    add_published_argument(parser)
    parser.add_argument(
        "--start-from",
        metavar="MODEL",
        help="fine-tune this: 'shipped', a method's name for its shipped model, or a file",
    )
    parser.add_argument(
        "--continue-from",
        metavar="MODEL",
        help="go on training all layers of this U-Net, on all the cases: 'shipped', or a file",
    )
    parser.add_argument(
        "--resections", action="store_true", help="learn from a simulated resection of each fully labelled case too"
    )
    parser.add_argument("--steps", type=natural_number, help="how many batches the U-Net learns from")
    parser.add_argument("-o", "--output", metavar="MODEL", type=Path, help="write a model of all the cases here")
    parser.add_argument("--scheduler", metavar="ADDRESS", help=f"{SCHEDULER_HELP}; needs --cache")
    validation = parser.add_argument_group("cross-validation")
    validation.add_argument("--folds", help=FOLDS_HELP)
    validation.add_argument("--scores", metavar="CSV", type=Path, help="write every case's scores here")
    validation.add_argument("--fold-models", metavar="DIR", type=Path, help="keep each fold's model here")
    validation.add_argument(
        "--sequences",
        metavar="LIST",
        action="append",
        default=[],
        help="score from just these, as in t1c,flair; may be repeated; 'each' is every set that the method can use",
    )
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    _check_options(arguments)
    if arguments.scheduler:
        arguments.cache = arguments.cache.absolute()
    start, method = None, METHODS[arguments.method or ("unet" if arguments.continue_from else DEFAULT_TRAINING_METHOD)]
    if arguments.start_from:
        start = _start_model(arguments.start_from, arguments.method)
        method = METHODS[start.method]

    files = _find_cases(arguments)
    masks = _masks(arguments.region, files)
    options = _unet_options(arguments, method)
    options |= {"as_published": bool(arguments.as_published), "resections": arguments.resections}
    model_name = method.model_name(arguments.as_published)
    if start:
        check_fine_tuning(start, len(files))
    check_cases(files, method)
    folds = arguments.folds and Folds.from_argument(arguments.folds, [case.name for case in files])
    subsets = _subsets(arguments.sequences, method, files)
    _check_outputs(arguments, files, model_name)

    tuned, rows = None, []
    with (
        progress_bar() as progress,
        cases_on_cluster(arguments.scheduler, progress) if arguments.scheduler else nullcontext(),
        open_training_set(files, arguments, progress, masks) as data,
    ):
        options |= {"seed": arguments.seed, "progress": progress}
        if arguments.output and start:
            tuned = fine_tune(data, start, **options)
            tuned.model.save(arguments.output, overwrite=arguments.overwrite)
        elif arguments.output:
            model = data.train(method, data.cases, **options)
            model.save(arguments.output, overwrite=arguments.overwrite)
        if folds:
            if start:
                options["start_from"] = start
            save_model = partial(_save_fold_model, arguments, model_name)
            rows = cross_validate(data, method, folds, subsets, on_model=save_model, **options)

    _print_results(credit_of(method.name, options["as_published"]), tuned, rows)
    if arguments.scores:
        write_table(arguments.scores, rows, overwrite=arguments.overwrite)


def _check_options(arguments: argparse.Namespace) -> None:
    """Refuse options that need another one."""
    if not arguments.folds and (arguments.scores or arguments.fold_models or arguments.sequences):
        raise InputError("--scores, --fold-models and --sequences need --folds.")
    if not arguments.folds and not arguments.output:
        raise InputError("Give -o MODEL to train a model, --folds to cross-validate, or both.")
    if arguments.continue_from and (arguments.start_from or arguments.method not in (None, "unet")):
        raise InputError("--continue-from is for --method unet, and cannot be given with --start-from.")
    if arguments.scheduler and not arguments.cache:
        raise InputError("--scheduler needs --cache, with a folder that all the workers see.")


def _save_fold_model(arguments: argparse.Namespace, model_name: str, position: int, model: Model) -> None:
    """Save the model of the fold at this position, if the arguments name a folder for those."""
    if arguments.fold_models:
        model.save(arguments.fold_models / f"{model_name}-fold{position}.npz", overwrite=arguments.overwrite)


def _print_results(credit: str, tuned: FineTuned | None, rows: list[ScoreRow]) -> None:
    """Print whichever there are of a paper's credit, the verdict on a fine-tuning, and a cross-validation's scores."""
    if credit:
        print(credit, file=sys.stderr)
    if tuned:
        print(tuned.table, tuned.verdict, sep="\n\n")
    if rows:
        print(summary(rows))


def _start_model(name: str, method: str | None) -> Model:
    """Of an ensemble, either half can be fine-tuned alone."""
    if name == "shipped":
        return load_model(method, None)
    model = load_model(name, None) if name in METHODS else load_model(None, name)
    parts = halves(model) if model.method == "ensemble" else ()
    return load_model(method, next((part for part in parts if part.method == method), model))


def _unet_options(arguments: argparse.Namespace, method: MethodInfo) -> dict[str, Any]:
    if "torch" in method.training_packages:
        require_torch()
        return {
            "continue_from": arguments.continue_from and _start_model(arguments.continue_from, "unet"),
            "steps": arguments.steps,
            "checkpoints": arguments.cache or (arguments.output and arguments.output.parent),
        }
    if arguments.steps:
        raise InputError(f"--steps is for the U-Net, not for {method.name}.")
    return {}


def _region_in_folder(text: str) -> tuple[Region, Path | None]:
    region, _, folder = text.partition("=")
    if region not in ALL_REGIONS:
        raise argparse.ArgumentTypeError(f"{region!r} is not one of {', '.join(ALL_REGIONS)}")
    return Region(region), Path(folder) if folder else None


def _find_cases(arguments: argparse.Namespace) -> list[CaseFiles]:
    """Sorted by name. Their paths are absolute, for a cluster."""
    free = [folder.absolute() for folder in arguments.no_tumour]
    folders = {*(folder.absolute() for folder in (arguments.dataset, *arguments.more)), *free}
    cases: dict[str, CaseFiles] = {}
    for folder in sorted(folders):
        for case in () if folders & set(folder.parents) else find_labelled_cases(folder, without_tumour=free):
            if (other := cases.setdefault(case.name, case)) is not case:
                raise InputError(
                    f"Two cases are named {case.name}: those of {other.scan_files[0]} and {case.scan_files[0]}."
                )
    print_unused(*cases.values())
    return [cases[name] for name in sorted(cases)]


def _masks(regions: list[tuple[Region, Path | None]], files: list[CaseFiles]) -> Masks:
    """The innermost folder that is named decides."""
    masks: dict[str, Region] = {}
    for region, folder in sorted(regions, key=lambda each: len(each[1].absolute().parts) if each[1] else 0):
        names = [case.name for case in files if not folder or case.scan_files[0].is_relative_to(folder.absolute())]
        if not names:
            raise InputError(f"--region names {folder}, but none of the cases lies there.")
        masks |= dict.fromkeys(names, region)
    return masks


def _subsets(lists: list[str], method: MethodInfo, files: list[CaseFiles]) -> list[Subset]:
    subsets: list[Subset] = []
    for text in lists:
        names = {name.strip() for name in text.lower().split(",")}
        if names != {"each"} and not names <= set(ALL_SEQUENCES):
            raise InputError(f"--sequences takes 'each' or some of {','.join(ALL_SEQUENCES)}, not {text!r}.")
        subsets += method.needs if names == {"each"} else [tuple(s for s in ALL_SEQUENCES if s in names)]
    for subset in subsets:
        method.sequences_to_use(subset)
        if lacking := next((case for case in files if not set(subset) <= set(case.scans)), None):
            raise InputError(f"Case {lacking.name} cannot be scored from {in_words(subset)}: it lacks some of them.")
    return list(dict.fromkeys(subsets))


def _check_outputs(arguments: argparse.Namespace, files: list[CaseFiles], name: str) -> None:
    inputs = [path for case in files for path in (*case.scan_files, case.labels) if path]
    inputs += map(Path, filter(None, (arguments.folds, arguments.start_from, arguments.continue_from)))
    for output in filter(None, (arguments.output, arguments.scores)):
        check_output(output, inputs, overwrite=arguments.overwrite)
    if arguments.fold_models:
        for path in (arguments.fold_models / "fold.npz", *arguments.fold_models.glob(f"{name}-fold*.npz")):
            check_output(path, inputs, overwrite=arguments.overwrite)
    check_apart(arguments.output, arguments.scores)
