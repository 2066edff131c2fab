"""
Compare `batch` with `segment` in a loop, and its memory for few cases and for all. Run it on a quiet machine.

  taskset -c 0,1 python benchmarks/batch.py DATASET_DIR [--cases 24]

DATASET_DIR has a folder for each case. Both commands run as users run them, start-up included.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from BrainTumorSegLib.batch.discovery import Entry, find_cohort
from BrainTumorSegLib.io.outputs import write_table
from BrainTumorSegLib.processes.pool import core_count
from timing import Command, braintumorseg, users_environment

FEW = 8


def start(command: Command) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(braintumorseg(*command), env=users_environment(), stdout=quiet, stderr=quiet)


def check(process: subprocess.Popen[bytes]) -> None:
    if status := process.wait():
        raise subprocess.CalledProcessError(status, process.args)


def seconds(commands: Sequence[Command]) -> np.ndarray:
    """On the clock, and of CPU time."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), os.times().children_user + os.times().children_system])

    before = now()
    for command in commands:
        check(start(command))
    return now() - before


def peak_megabytes(command: Command) -> tuple[float, float]:
    """The resident memory of the batch's own process, and of it and its workers together."""
    process = start(command)
    own, together, parent = 0, 0, psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes = [member.memory_info().rss for member in (parent, *parent.children())]
            own, together = max(own, sizes[0]), max(together, sum(sizes))
        time.sleep(0.05)
    check(process)
    return own / 1e6, together / 1e6


def spaced(entries: Sequence[Entry], count: int) -> list[Entry]:
    return [entries[round(place)] for place in np.linspace(0, len(entries) - 1, min(count, len(entries)))]


def batch_of(entries: Sequence[Entry], output: Path) -> Command:
    write_table(output.with_suffix(".csv"), [{"case": entry.name, "folder": entry.source} for entry in entries])
    return ["batch", output.with_suffix(".csv"), "-o", output]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--cases", type=int, default=24, help="how many to time, evenly spaced by name (24)")
    arguments = parser.parse_args()
    entries = find_cohort(arguments.dataset.absolute()).entries
    timed = spaced(entries, arguments.cases)
    with tempfile.TemporaryDirectory() as scratch:
        looped, batched = Path(scratch, "loop"), Path(scratch, "batch")
        for path in (path for entry in timed for path in entry.find().scan_files):
            path.read_bytes()  # so that neither has to wait for the disk
        loop = seconds([["segment", entry.source, "-o", looped / f"{entry.name}.nii.gz"] for entry in timed])
        batch = seconds([batch_of(timed, batched)])
        different = [path.name for path in looped.iterdir() if path.read_bytes() != (batched / path.name).read_bytes()]
        print(f"| {len(timed)} cases, {core_count()} cores | seconds a case | CPU seconds a case |\n|---|---|---|")
        for name, (clock, cpu) in (("`segment` in a loop", loop / len(timed)), ("`batch`", batch / len(timed))):
            print(f"| {name} | {clock:.2f} | {cpu:.2f} |")
        print(f"\nThroughput: {loop[0] / batch[0]:.2f} times. Files that differ: {different or 'none'}.\n")
        print("| cases | peak MB, the batch's own process | with its workers |\n|---|---|---|", flush=True)
        for name, chosen in (("few", spaced(entries, FEW)), ("all", entries)):
            own, together = peak_megabytes(batch_of(chosen, Path(scratch, name)))
            print(f"| {len(chosen)} | {own:.0f} | {together:.0f} |", flush=True)


if __name__ == "__main__":
    main()
