"""One function on many items, in worker processes. Unlike the standard pools, it survives the death of one."""

import os
import pickle
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from typing import Any

from ..core.progress import Progress
from .worker import Worker, WorkerError

Results = Generator[tuple[int, Any], None, None]
"""Each item's position with its result or its error, as they finish."""

Pool = Callable[[Callable[[Any], Any], Sequence[Any]], Results]
"""Applies a function to items, in this machine's processes or on a cluster."""

_THREADED = ("BRAINTUMORSEG", "OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF")
ONE_THREAD = {f"{library}_THREADS": "1" for library in _THREADED}
"""A worker's environment. There is a worker for each core, so more threads would only fight."""

# glibc then reuses one case's memory for the next, and does not fetch it from the kernel page by page.
_KEEP_MEMORY = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**30))
_ATTEMPTS = 2
_POLL_S = 0.005

_function: list[Callable[[Any], Any]] = []
"""In a worker. It may hold a model, so it travels only with the first item."""


class WorkerLost(OSError):
    def __init__(self) -> None:
        super().__init__("The worker was killed each time it tried this case. It may have run out of memory or disk.")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_processes(count: int, function: Callable[[Any], Any], items: Sequence[Any]) -> Results:
    """With `count` bound, a `Pool` for a function that catches its own errors."""
    environment = {**_KEEP_MEMORY, **os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)}
    pickled, waiting, attempts = pickle.dumps(function), deque(range(len(items))), Counter[int]()
    busy: dict[Worker, int] = {}

    def give_next(worker: Worker, new_function: bytes | None = None) -> None:
        busy[worker] = waiting.popleft()
        attempts[busy[worker]] += 1
        worker.submit(_apply, new_function, items[busy[worker]])

    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                give_next(Worker(environment=environment), pickled)
            time.sleep(_POLL_S)
            for worker, position in [(worker, position) for worker, position in busy.items() if worker.poll()]:
                try:
                    result = worker.answer()
                except WorkerError:
                    result = WorkerLost()
                is_lost = isinstance(result, WorkerLost)
                if waiting and not is_lost:
                    give_next(worker)
                else:
                    worker.stop()
                    del busy[worker]
                if is_lost and attempts[position] < _ATTEMPTS:
                    waiting.appendleft(position)
                else:
                    yield position, result
    finally:
        for worker in busy:
            worker.stop()


def _apply(new_function: bytes | None, item: object, progress: Progress) -> Any:
    if new_function:
        _function[:] = [pickle.loads(new_function)]
    return _function[0](item)
