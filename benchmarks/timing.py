"""
Timing a process as a user meets it: on the clock, start-up included, with its peak memory.

As a script, this runs its arguments and prints their cost. Linux starts a child's peak memory at its parent's, so only
a small process can measure it.
"""

import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from BrainTumorSegLib.processes.pool import ONE_THREAD

Command = Sequence[str | Path]

# Limits on threads, and what users do not have: uncompiled sources, and OpenBLAS held to an older processor.
_LEFT_OUT = {*ONE_THREAD, "PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return "failed" if math.isnan(self.seconds) else f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def braintumorseg(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "BrainTumorSegLib", *arguments]


def users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LEFT_OUT}


def cost(
    command: Command, repeats: int = 1, *, times_itself: bool = False, before: Callable[[], object] = lambda: None
) -> Cost:
    """The median of some runs, with `before` ahead of each. A command that `times_itself` prints its seconds last."""
    costs = []
    for _ in range(repeats):
        before()
        *output, last = _lines([sys.executable, __file__, *command])
        whole = Cost(*json.loads(last))
        costs.append(whole._replace(seconds=float(output[-1])) if times_itself else whole)
    return sorted(costs)[len(costs) // 2]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_seconds(steps: Mapping[str, Callable[[], object]]) -> None:
    """Take each step in turn, in this process, for `seconds_by_step`."""
    print(json.dumps({name: seconds_of(step) for name, step in steps.items()}))


def seconds_by_step(command: Command) -> dict[str, float]:
    """All that a command has measured with `print_seconds`."""
    return dict(step for line in _lines(command) if line.startswith(b"{") for step in json.loads(line).items())


def _lines(command: Command) -> list[bytes]:
    run = subprocess.run(command, env=users_environment(), capture_output=True, check=False)
    if run.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {run.stderr.decode(errors='replace')[-2000:]}")
    return run.stdout.splitlines()


if __name__ == "__main__":
    start = time.perf_counter()
    if status := subprocess.run(sys.argv[1:], check=False).returncode:
        sys.exit(status)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6]))
