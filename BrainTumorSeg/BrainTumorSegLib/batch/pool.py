"""What this machine's processes and a Dask cluster have in common."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

Results = Generator[tuple[int, Any], None, None]
"""Each item's position with its result or its error, as they finish."""

Pool = Callable[[Callable[[Any], Any], Sequence[Any]], Results]
"""Applies a function to items elsewhere."""

ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in (
        "BRAINTUMORSEG",
        "OPENBLAS_NUM",
        "OMP_NUM",
        "MKL_NUM",
        "VECLIB_MAXIMUM",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF",
    )
}
"""A worker's environment. There is a worker for each core, so more threads would only fight."""


class WorkerLost(OSError):
    def __init__(self) -> None:
        super().__init__("The worker was killed each time it tried this case. It may have run out of memory.")


def in_order(pool: Pool, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Like `map`."""
    early, due = {}, 0
    for position, result in pool(function, items):
        if isinstance(result, Exception):
            raise result
        early[position] = result
        while due in early:
            yield early.pop(due)
            due += 1
