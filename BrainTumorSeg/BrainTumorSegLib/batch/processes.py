"""A pool of processes on this machine. Unlike the standard library's, it survives the death of one of them."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock
from typing import Any

from .pool import ONE_THREAD, Results, WorkerLost

_ATTEMPTS = 2
# glibc then reuses one case's memory for the next, and does not fetch it from the kernel page by page.
_KEEP_MEMORY = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**30))


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_processes(count: int, function: Callable[[Any], Any], items: Sequence[Any]) -> Results:
    """With `count` bound, a `Pool` for a function that catches its own errors."""
    pickled = pickle.dumps(function)
    workers = [_Worker(pickled) for _ in range(count)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def apply(position: int) -> tuple[int, Any]:
        worker = idle.get()
        try:
            return position, worker.apply(items[position])
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as threads:
        try:
            for future in as_completed(threads.submit(apply, position) for position in range(len(items))):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.retire()


class _Worker:
    """A process that is started when it is first needed, and again after it has died."""

    def __init__(self, pickled_function: bytes) -> None:
        self._function = pickled_function
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False
        self._lock = Lock()

    def apply(self, item: object) -> Any:
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._retired:
                    break
                greeting = b"" if self._process else self._function
                process = self._process = self._process or _start()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(greeting + pickle.dumps(item))
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._stop()
        return WorkerLost()

    def retire(self) -> None:
        self._retired = True
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # closes the pipes
                process.kill()
                process.wait()


def _start() -> subprocess.Popen[bytes]:
    environment = {**_KEEP_MEMORY, **os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
