"""Running array work side by side. numpy and SimpleITK release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import current_thread
from typing import Any, TypeVar

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_NAME = "braintumorseg"
_MOST_THREADS = 4  # each holds its own arrays, so this bounds memory

CASE_MAP: ContextVar[Callable[[Any, Sequence[Any]], Iterator[Any]]] = ContextVar("case map")
"""Set while a cluster does the work of `across_cases`."""


def thread_count() -> int:
    if chosen := os.environ.get("BRAINTUMORSEG_THREADS"):
        if not chosen.strip().isdecimal():
            raise InputError(f"BRAINTUMORSEG_THREADS must be a number of threads, not {chosen!r}.")
        return max(int(chosen), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order, with only a few results waiting at a time. Calls from within a worker run in turn."""
    count = thread_count()
    if _works_in_turn():
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(count, _WORKER_NAME)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(function: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Run a function on one thread beside the block, to use the cores that it leaves idle. Gives what awaits it."""
    if _works_in_turn():
        yield function
        return
    with ThreadPoolExecutor(1, _WORKER_NAME) as pool:
        yield pool.submit(function).result


def _works_in_turn() -> bool:
    return thread_count() == 1 or current_thread().name.startswith(_WORKER_NAME)


def across_cases(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`in_threads` for work that may run on other machines, and so must return its result, not store it in memory."""
    return CASE_MAP.get(in_threads)(function, items)


def for_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`in_threads` for work that fills an array in place."""
    deque(in_threads(function, items), maxlen=0)
