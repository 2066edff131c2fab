"""
Time every feature through every interface, beside its peer, with peak memory. Run it on a quiet machine.

  PYTHONPATH=Testing python benchmarks/speed.py DATASET_DIR --network PYTHON --heads CASE_DIR...

DATASET_DIR holds labelled, skull-stripped cases on one grid, such as those of BraTS. The tables are Markdown. A
measurement that fails is shown as such, and the others go on.
"""

import argparse
import compileall
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from BrainTumorSegLib.core.papers import PAPERS
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.methods.registry import DEFAULT_METHOD, METHODS
from inputs import HUGE, RAW, TEN_TIMES, TYPICAL, write_inputs
from layout import DATES, Input
from timing import Command, Cost, braintumorseg, cost, seconds_by_step

HERE = Path(__file__).parent
COHORT_CASES = 8
FAILED = Cost(float("nan"), float("nan"))
FORMS = [(name,) for name in METHODS] + [(name, "--as-published") for name in PAPERS]

Inputs = Mapping[str, Input]
Rows = Iterator[list[object]]
Result = TypeVar("Result")

failures: list[RuntimeError] = []


def attempt(measure: Callable[[], Result], otherwise: Result) -> Result:
    try:
        return measure()
    except RuntimeError as error:
        print(error, file=sys.stderr)
        failures.append(error)
        return otherwise


def commands(files: Input) -> dict[str, Command]:
    """By feature, the arguments that follow `braintumorseg`."""
    scans, labels, out = files.scans, files.file("labels"), files.output
    return {
        "segment": ["segment", scans, "-o", out()],
        "post-operative": ["segment", scans, "--post-operative", "-o", out()],
        "refine": ["refine", scans, "--segmentation", labels, "--strokes", files.file("strokes"), "-o", out()],
        "measure": ["report", labels, "--json"],
        "report": ["report", labels, "--images", scans, "-o", out("report.html")],
        "PDF": ["report", labels, "--images", scans, "-o", out("report.pdf")],
        "evaluate": ["evaluate", labels, files.file("truth")],
        "convert": ["convert", labels, "-o", out("labels.seg.nrrd")],
        **{
            kind.upper(): ["convert", labels, "--images", scans, "-o", out("labels.dcm"), "--format", kind]
            for kind in ("seg", "rtstruct", "sr")
            if files.is_dicom
        },
        "follow-up": ["follow-up", scans, files.later, "--dates", *DATES, "-o", out("follow-up")],
    }


def command_cost(arguments: Command, files: Input, repeats: int = 1) -> Cost:
    return attempt(partial(cost, braintumorseg(*arguments), repeats, before=files.clear_outputs), FAILED)


def segment_cost(files: Input, form: Sequence[str] = (DEFAULT_METHOD,), repeats: int = 3) -> Cost:
    return command_cost([*commands(files)["segment"], "--method", *form], files, repeats)


def script_cost(name: str, job: str, files: Input, repeats: int = 1) -> Cost:
    return attempt(partial(cost, [sys.executable, HERE / name, job, files.folder], repeats, times_itself=True), FAILED)


def script_steps(name: str, job: str, files: Input) -> dict[str, float]:
    files.clear_outputs()
    return attempt(partial(seconds_by_step, [sys.executable, HERE / name, job, files.folder]), {})


def headline(inputs: Inputs, network_python: str) -> Rows:
    """One pass of the peer; the median of nine runs for the default, and of three for the others."""
    peer = attempt(partial(cost, [network_python, HERE / "peer_network.py"], times_itself=True), FAILED)
    typical = inputs[TYPICAL]
    yield ["`segment`", "cost", f"times faster than the peer's {peer}"]
    runs = {" ".join(form): (typical, form, 9 if form == (DEFAULT_METHOD,) else 3) for form in FORMS}
    runs |= {f"{name}, DICOM": (files,) for name, files in inputs.items() if files.is_dicom and TEN_TIMES not in name}
    for name, run in runs.items():
        own = segment_cost(*run)
        yield [name, own, f"{peer.seconds / own.seconds:.1f}"]


def sizes(inputs: Inputs) -> Rows:
    """The default through the command and the Logic, and the other methods on a huge tumour."""
    yield ["input", "`segment`", "`Logic.segment`", "times the command"]
    for name, files in inputs.items():
        repeats = 3 if name == TYPICAL else 1
        command, logic = segment_cost(files, repeats=repeats), script_cost("logic.py", "segment", files, repeats)
        yield [name, command, f"{logic.seconds:.2f} s", f"{logic.seconds / command.seconds:.2f}"]
    for form in FORMS[1:]:
        yield [f"{HUGE}: {' '.join(form)}", segment_cost(inputs[HUGE], form, 1), "", ""]
    for name, seconds in script_steps("logic.py", "panel", inputs[TYPICAL]).items():
        yield [f"{name} in the panel", "", f"{seconds:.2f} s", ""]
    start = command_cost(["--help"], inputs[TYPICAL], 3), script_cost("logic.py", "load", inputs[TYPICAL])
    yield ["`--help`; loading the module", start[0], f"{start[1].seconds:.2f} s", ""]


def doors(inputs: Inputs, names: Sequence[str]) -> Rows:
    """One run each. Python and the Logic start with the scans in memory."""
    yield ["input", "feature", "command", "Python", "Logic"]
    for name in names:
        files = inputs[name]
        scripts = [script_steps(script, "features", files) for script in ("python_door.py", "logic.py")]
        for feature, arguments in {"reading the scans": None, **commands(files)}.items():
            seconds = (f"{steps[feature]:.2f} s" if feature in steps else "" for steps in scripts)
            yield [name, feature, command_cost(arguments, files) if arguments else "", *seconds]


def peers(inputs: Inputs) -> Rows:
    typical, raw = inputs[TYPICAL], inputs[RAW]
    pairs = {
        ("`wavelet-forest --as-published`", "the same, written plainly"): (
            partial(segment_cost, typical, ("wavelet-forest", "--as-published"), 3),
            ("plain_wavelet_forest", typical),
        ),
        ("reading and preparing raw DICOM", "SimpleITK's N4 and registration"): (
            partial(script_cost, "python_door.py", "prepare", raw, 3),
            ("stock_preparation", raw),
        ),
        ("reading and scoring labels", "`surface-distance`"): (
            partial(script_cost, "python_door.py", "evaluate", typical, 3),
            ("surface_distances", typical, 3),
        ),
    }
    yield ["feature", "cost", "beside", "its cost", "times faster"]
    for (feature, peer), (measure, job) in pairs.items():
        own, other = measure(), script_cost("peers.py", *job)
        yield [feature, own, peer, other, f"{other.seconds / own.seconds:.1f}"]


def cohort(dataset: Path, scratch: Path, *, train: bool) -> Rows:
    few, results = Path(tempfile.mkdtemp(dir=scratch)), scratch / "results"
    for case in find_labelled_cases(dataset)[:COHORT_CASES]:
        (few / case.name).symlink_to(case.labels.parent.absolute())
    scoring = [["batch", few, "-o", results], ["evaluate", results, few, "-o", scratch / "scores"]]
    yield [f"{COHORT_CASES} cases", "cost"]
    for arguments in [["train", few, "-o", scratch / "model.npz"]] if train else scoring:
        yield [f"`{arguments[0]}`", attempt(partial(cost, braintumorseg(*arguments)), FAILED)]


def print_table(rows: Rows) -> None:
    for number, row in enumerate(rows):
        print("| " + " | ".join(map(str, row)) + " |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)
    print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("dataset", type=Path)
    add("--network", metavar="PYTHON", default=sys.executable, help="one that has torch and monai")
    add("--heads", metavar="CASE_DIR", type=Path, nargs="+", default=[], help="real, labelled studies with skull")
    add("--inputs", metavar="DIR", type=Path, help="keep the timed studies here for the next run")
    add("--parts", default="headline,sizes,cohort,doors,large,peers,train", help="default: %(default)s")
    arguments = parser.parse_args()
    compileall.compile_dir(HERE.parent / "BrainTumorSeg", quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as folder:
        scratch, dataset = Path(folder), arguments.dataset
        inputs = write_inputs(dataset, arguments.heads, (arguments.inputs or scratch).absolute())
        for files in inputs.values():
            if not files.file("labels").exists():
                cost(braintumorseg("segment", files.scans, "-o", files.file("labels")))
        parts = {
            "headline": headline(inputs, arguments.network),
            "sizes": sizes(inputs),
            "cohort": cohort(dataset, scratch, train=False),
            "doors": doors(inputs, [TYPICAL, arguments.heads[0].name if arguments.heads else RAW]),
            "large": doors(inputs, [name for name in inputs if TEN_TIMES in name]),
            "peers": peers(inputs),
            "train": cohort(dataset, scratch, train=True),
        }
        for name in arguments.parts.split(","):
            print_table(parts[name])
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
