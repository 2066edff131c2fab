"""A pool on a Dask cluster whose workers have this package and see the same files."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.progress import Progress
from ..core.threads import CASE_MAP
from ..core.version import VERSION
from .pool import ONE_THREAD, Pool, Results, WorkerLost

if TYPE_CHECKING:
    from distributed import Client, Future

SCHEDULER_HELP = "work on a Dask cluster that sees the same files: tcp://HOST:PORT, or its scheduler file"


@contextmanager
def cluster_pool(scheduler: str, progress: Progress) -> Iterator[Pool]:
    with _connect(scheduler) as client:
        progress("Waiting for the cluster's first worker", 0)
        client.wait_for_workers(1)
        yield partial(_on_cluster, client)


@contextmanager
def cases_on_cluster(scheduler: str, progress: Progress) -> Iterator[None]:
    """Meanwhile, the cluster does the work of `across_cases`."""
    with cluster_pool(scheduler, progress) as pool:
        before = CASE_MAP.set(partial(in_order, pool))
        try:
            yield
        finally:
            CASE_MAP.reset(before)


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


def _connect(scheduler: str) -> "Client":
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install "braintumorseg[dask]".') from error
    is_file = Path(scheduler).is_file()
    if not is_file and ":" not in scheduler:
        raise InputError(f"The scheduler {scheduler} is neither an address like tcp://HOST:8786 nor a file.")
    try:
        return Client(**{"scheduler_file" if is_file else "address": scheduler}, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error


def _on_cluster(client: "Client", function: Callable[[Any], Any], items: Sequence[Any]) -> Results:
    import cloudpickle
    from distributed import as_completed

    # The function holds a model, so it travels once. As a task, unlike scattered data, it outlives any worker.
    shared = client.submit(bytes, cloudpickle.dumps(function), pure=False)
    # Items go as bytes, or Dask would look into them for tasks.
    futures = client.map(_apply, [pickle.dumps(item) for item in items], function=shared, version=VERSION, pure=False)
    positions = {future.key: position for position, future in enumerate(futures)}
    for future in as_completed(futures, loop=client.loop):
        yield positions[future.key], _result(future)
        future.release()


def _apply(item: bytes, *, function: bytes, version: str) -> Any:
    if version != VERSION:
        raise InputError(f"A worker has BrainTumorSeg {VERSION}, but this is {version}. Install the same on all.")
    os.environ.update(ONE_THREAD)
    return pickle.loads(function)(pickle.loads(item))


def _result(future: "Future") -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return WorkerLost()
    except CancelledError as error:
        raise ConnectionError("The connection to the Dask scheduler was lost.") from error
    except Exception as error:
        return error
