"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys

from ..core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from ..core.version import VERSION
from .signals import Terminated, termination_as_exception

COMMANDS = {
    "segment": "outline the tumour in one case",
    "refine": "correct a segmentation with a few strokes",
    "report": "measure a segmentation and its change, as a page, JSON or CSV",
    "follow-up": "follow one patient's tumour through any number of visits",
    "convert": "write labels in another format, such as DICOM-SEG or RTSTRUCT",
    "batch": "segment a whole data set, or a list of cases, on all cores",
    "evaluate": "score a segmentation, or a folder of them, against the truth",
    "train": "fit a model to labelled cases, or cross-validate a method",
    "experiment": "repeat one of the three papers' experiments on labelled cases",
    "demo": "segment a generated brain, and write the labels, a picture and the scores",
}
_UNLISTED_COMMANDS = ("template", "corrector")
"""They only rebuild the shipped models, so `--help` leaves them out."""

_EXIT_STATUS = "Exit status: 0 done, 2 the input was refused, 1 anything else."


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # The library runs its own threads; those of the matrix library would fight them for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python's last act is to search all that was imported for garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe a code page, which lacks most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with termination_as_exception():
            arguments = _parser(argv[0] if argv else None).parse_args(argv)
            arguments.run(arguments)
    except Exception as error:
        if is_out_of_memory(error):
            print(f"braintumorseg: {OUT_OF_MEMORY}", file=sys.stderr)
            return 1
        if not isinstance(error, InputError | OSError):
            raise
        print(f"braintumorseg: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, Terminated):
        print("braintumorseg: interrupted", file=sys.stderr)
        return 1
    return 0


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("braintumorseg", description="Outlines gliomas in MRI.", epilog=_EXIT_STATUS)
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            _load_command(command, name)
    if chosen in _UNLISTED_COMMANDS:
        _load_command(commands.add_parser(chosen), chosen)
    return parser


def _load_command(parser: argparse.ArgumentParser, name: str) -> None:
    """Import a command's module, and give its parser the help, the arguments and the function to run."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description, parser.epilog = module.__doc__, _EXIT_STATUS
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
