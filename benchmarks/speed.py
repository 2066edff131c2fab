"""
Time every feature through every door, beside its peer, with peak memory. Run it on a quiet machine.

  PYTHONPATH=Testing python benchmarks/speed.py DATASET_DIR [--network PYTHON] [--parts headline,doors,cohort]

DATASET_DIR holds labelled, skull-stripped cases on one grid, such as those of BraTS. The tables are Markdown.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import logic
from BrainTumorSegLib import load_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.methods.registry import DEFAULT_METHOD, METHODS
from inputs import RAW, TYPICAL, write_inputs
from layout import Input
from support.dicom_writer import write_study
from timing import Command, Cost, braintumorseg, cost

HERE = Path(__file__).parent
COHORT_CASES = 8

Inputs = Mapping[str, Input]


def segment_command(method: str, files: Input, output: str = "scratch") -> Command:
    return braintumorseg("segment", files.scans, "--method", method, "-o", files.file(output))


def refine_command(files: Input) -> Command:
    labels, strokes, output = map(files.file, ("labels", "strokes", "scratch"))
    return braintumorseg("refine", files.scans, "--segmentation", labels, "--strokes", strokes, "-o", output)


COMMANDS: dict[str, Callable[[Input], Command]] = {method: partial(segment_command, method) for method in METHODS} | {
    "refine": refine_command,
    "measure": lambda files: braintumorseg("report", files.file("labels"), "--json"),
    "report": lambda files: braintumorseg(
        "report", files.file("labels"), "--images", files.scans, "-o", files.folder / "scratch.html"
    ),
    "evaluate": lambda files: braintumorseg("evaluate", files.file("labels"), files.file("truth")),
}


def script(name: str, job: str, files: Input, repeats: int = 1) -> Cost:
    return cost([sys.executable, HERE / name, job, files.folder], repeats, times_itself=True)


def as_dicom(head: Path, scratch: Path) -> Command:
    """Write a real study with skull as DICOM, and give the command that segments it."""
    folder = write_study(load_study(head), scratch / head.name)
    return braintumorseg("segment", folder, "-o", scratch / f"{head.name}.nii.gz")


def headline(inputs: Inputs, heads: Mapping[str, Command], network_python: str) -> Iterator[list[object]]:
    """Medians of five runs for this product, and one run for its peers."""
    typical, raw = inputs[TYPICAL], inputs[RAW]
    network = "the network", cost([network_python, HERE / "peer_network.py"], times_itself=True)
    ours = {method: cost(segment_command(method, typical), 5) for method in METHODS}
    pairs = [(f"`segment`, {method}", ours[method], *network) for method in METHODS]
    pairs += [
        ("`segment`, raw DICOM", cost(segment_command(DEFAULT_METHOD, raw), 5), *network),
        *((f"`segment`, {name} as DICOM", cost(command, 3), *network) for name, command in heads.items()),
        (
            "`segment`, wavelet-forest",
            ours["wavelet-forest"],
            "the same, written plainly",
            script("peers.py", "plain_wavelet_forest", typical),
        ),
        (
            "reading and preparing raw DICOM",
            script("python_door.py", "prepare", raw, 5),
            "SimpleITK's N4 and registration",
            script("peers.py", "stock_preparation", raw),
        ),
        (
            "reading and scoring labels",
            script("python_door.py", "evaluate", typical, 5),
            "`surface-distance`",
            script("peers.py", "surface_distances", typical, 5),
        ),
        ("`Logic.segment`", logic.logic_segment(typical.scans, 5), "`segment`", ours[DEFAULT_METHOD]),
        (
            "Update in the panel",
            logic.panel_update(typical.scans, 3),
            "Segment in the panel",
            logic.panel_segment(typical.scans, 3),
        ),
    ]
    yield ["feature", "cost", "beside", "its cost", "times faster"]
    for feature, own, peer, peers in pairs:
        yield [feature, own, peer, peers, f"{peers.seconds / own.seconds:.2f}"]
    yield ["`--help`", cost(braintumorseg("--help"), 5), "", "", ""]
    yield ["loading the module in Slicer", f"{logic.module_load(3).seconds:.2f} s", "", "", ""]


def doors(inputs: Inputs) -> Iterator[list[object]]:
    """One run each."""
    yield ["seconds (MB)", "door", *inputs]
    for feature, command in COMMANDS.items():
        ways: dict[str, Callable[[Input], Cost]] = {
            "command": lambda files, command=command: cost(command(files)),
            "Python": partial(script, "python_door.py", feature),
        }
        if feature in METHODS:
            ways["Logic"] = lambda files, method=feature: logic.logic_segment(files.scans, method=method)
        for door, way in ways.items():
            yield [feature, door, *("{:.2f} ({:.0f})".format(*way(files)) for files in inputs.values())]


def cohort(dataset: Path, scratch: Path) -> Iterator[list[object]]:
    few = scratch / "few"
    few.mkdir()
    for case in find_labelled_cases(dataset)[:COHORT_CASES]:
        (few / case.name).symlink_to(case.labels.parent.absolute())
    yield [f"{COHORT_CASES} cases", "cost"]
    yield ["`batch`", cost(braintumorseg("batch", few, "-o", scratch / "results"))]
    yield ["`evaluate`", cost(braintumorseg("evaluate", scratch / "results", few, "-o", scratch / "scores"))]
    yield ["`train`", cost(braintumorseg("train", few, "-o", scratch / "model.npz"))]


def print_table(rows: Iterator[list[object]]) -> None:
    for number, row in enumerate(rows):
        print("| " + " | ".join(map(str, row)) + " |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--network", metavar="PYTHON", default=sys.executable, help="one that has torch and monai")
    parser.add_argument("--heads", metavar="CASE_DIR", type=Path, nargs="+", default=[], help="real studies with skull")
    parser.add_argument("--parts", default="headline,doors,cohort", help="default: %(default)s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = dict(write_inputs(arguments.dataset, Path(scratch)))
        for files in inputs.values():
            cost(segment_command(DEFAULT_METHOD, files, "labels"))
        parts = {
            "headline": headline(
                inputs, {head.name: as_dicom(head, Path(scratch)) for head in arguments.heads}, arguments.network
            ),
            "doors": doors(inputs),
            "cohort": cohort(arguments.dataset, Path(scratch)),
        }
        for name in arguments.parts.split(","):
            print_table(parts[name])


if __name__ == "__main__":
    main()
