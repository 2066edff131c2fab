"""The options that several commands share."""

import argparse
import datetime
import sys
from collections.abc import Mapping
from pathlib import Path

from ..core.criteria import Disease, Measure
from ..core.errors import InputError
from ..core.labels import Convention, Region
from ..core.meanings import Declaration, parse_declaration
from ..core.papers import PAPERS
from ..core.sequences import ALL_SEQUENCES
from ..io.cases import CaseFiles, find_case
from ..io.dates import read_date
from ..io.label_numbering import check_numbering
from ..methods.registry import DEFAULT_METHOD, METHODS


def add_declaration_argument(parser: argparse.ArgumentParser, option: str, whose: str) -> None:
    """Add an option that says what some labels mean. Its value stays text, which `read_labels` takes."""
    words = f"what {whose} mean: {', '.join(Convention)}; or a list such as 1=edema,2=enhancing or GTV=whole"
    parser.add_argument(option, metavar="MEANINGS", type=_checked_declaration, help=words)


def _checked_declaration(text: str) -> str:
    try:
        parse_declaration(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    """For the commands that prepare the scans."""
    parser.add_argument("case", metavar="CASE_DIR", nargs="?", type=Path, help="a folder of images or of DICOM")
    add_scan_arguments(parser)
    parser.add_argument("--brain-mask", metavar="FILE", type=Path, help="your own mask: not zero in the brain")
    add_trust_argument(parser)


def add_criteria_arguments(parser: argparse.ArgumentParser, *, for_one_patient: bool = True) -> None:
    """Add the options that say how responses are assessed."""
    add = parser.add_argument
    add("--disease", choices=list(map(str, Disease)), help="which part of the tumour counts for a response (mixed)")
    add("--measure", choices=list(map(str, Measure)), help="which size of the targets decides (volume)")
    if for_one_patient:
        add("--radiotherapy-end", metavar="DATE", type=date_argument, help="its last day, which sets the baseline")


def date_argument(text: str) -> datetime.date:
    try:
        return read_date(text).date()
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-sequences", action="store_true", help="accept a scan that looks like another sequence")


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that were edited, or are not ours")


def add_same_patient_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--same-patient", action="store_true", help="compare visits that seem to be of two people")


def add_region_argument(parser: argparse.ArgumentParser) -> None:
    """For `read_label_file`."""
    parser.add_argument("--region", type=Region, choices=list(Region), help="what a file with one label outlines")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """For the commands that segment."""
    parser.add_argument("--method", choices=METHODS, help=f"default: the model's, or else {DEFAULT_METHOD}")
    add_published_argument(parser)
    parser.add_argument("--model", metavar="FILE", type=Path, help="a model from 'train', in place of the shipped one")


def add_labels_argument(parser: argparse.ArgumentParser, what: str = "the output") -> None:
    parser.add_argument(
        "--labels",
        metavar="NUMBERS",
        type=_numbering,
        help=f"how to number {what}: {', '.join(Convention)}, or as in 1=edema,2=enhancing,3=necrosis "
        "(brats2023, or brats2024 with a cavity)",
    )


def _numbering(text: str) -> Declaration | None:
    try:
        numbering = parse_declaration(text)
        if isinstance(numbering, Mapping):
            check_numbering(numbering)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return numbering


def add_published_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--as-published",
        action="store_true",
        default=None,  # a model file names its own form
        help=f"for {', '.join(PAPERS)}: the paper's own features and classifier decide. Without it these methods are "
        "our hybrids, in which BrainTumorSeg's locator helps the paper's classifier",
    )


def add_scan_arguments(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    for sequence in ALL_SEQUENCES:
        words = f"the {prefix.replace('-', ' ')}{sequence.display_name} scan"
        parser.add_argument(f"--{prefix}{sequence}", metavar="SCAN", type=Path, help=words)


def check_apart(*outputs: Path | None) -> None:
    paths = [path.resolve() for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise InputError("Each output needs a file of its own.")


def given_case(arguments: argparse.Namespace) -> CaseFiles:
    return find_case(arguments.case, **given_scans(arguments), brain_mask=arguments.brain_mask)


def given_scans(arguments: argparse.Namespace, prefix: str = "") -> dict[str, Path]:
    paths = {sequence.value: getattr(arguments, f"{prefix}{sequence}".replace("-", "_")) for sequence in ALL_SEQUENCES}
    return {name: path for name, path in paths.items() if path}


def print_unused(*cases: CaseFiles | None) -> None:
    """Name what these cases' folders hold that is not used, apart from the command's own output."""
    for case in filter(None, cases):
        for line in case.unused:
            print(f"Not used in {case.name}: {line}", file=sys.stderr)
