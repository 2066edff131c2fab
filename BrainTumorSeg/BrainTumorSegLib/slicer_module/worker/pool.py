"""
Workers kept between tasks, which saves their start and lets corrections reuse what is known of the case.

One is kept for each purpose. A task that finds it busy gets a new one, so no task waits for or cancels another.
"""

import os
import shutil
import sys
from enum import Enum, auto

from ...processes.worker import Worker


class Purpose(Enum):
    SEGMENTING = auto()
    MEASURING = auto()


_idle: dict[Purpose, Worker] = {}


def borrow(purpose: Purpose) -> Worker:
    if (worker := _idle.pop(purpose, None)) and worker.is_alive:
        return worker
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}  # as on the command line
    return Worker(shutil.which("PythonSlicer") or sys.executable, environment)


def give_back(purpose: Purpose, worker: Worker) -> None:
    if older := _idle.get(purpose):
        older.stop()
    _idle[purpose] = worker


def dismiss_idle() -> None:
    """This also frees the patient's images that they hold."""
    while _idle:
        _idle.popitem()[1].stop()
