"""A worker process: starting, following and ending it, what it runs, and the directory that a task passes through."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import weakref
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

import numpy as np

from ..core import boxes
from ..core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from ..core.progress import Progress, silent

_GRACE_S = 0.3


class WorkerError(RuntimeError):
    """The worker met a fault, or died. A note on the exception has the details."""


@dataclass(frozen=True)
class TaskDirectory:
    """Only this user can open it and only this program writes to it, so its files can be pickles."""

    path: Path

    @classmethod
    def create(cls) -> "TaskDirectory":
        directory = cls(Path(tempfile.mkdtemp(prefix="braintumorseg-")))
        weakref.finalize(directory, shutil.rmtree, directory.path, ignore_errors=True)  # at an exit in mid-task
        return directory

    def put(self, name: str, value: object) -> None:
        pickler = _Pickler(rest := BytesIO())
        pickler.dump(value)
        with (self.path / name).open("wb") as file:
            pickle.dump((rest.getvalue(), list(pickler.volumes)), file)
            for array in pickler.volumes.values():
                _write_volume(array, file)
        (self.path / f"{name}.whole").mkdir()  # Windows may refuse to open a file while it is being renamed

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.whole").exists()

    def get(self, name: str) -> Any:
        with (self.path / name).open("rb") as file:
            rest, keys = pickle.load(file)
            volumes = {key: _read_volume(file) for key in keys}
        # Only now come the imports that unpickling starts, since Windows cannot remove an open file.
        return _Unpickler(BytesIO(rest), volumes).load()

    def report(self, stage: str, fraction: float) -> None:
        with (self.path / "progress").open("a", encoding="utf-8") as file:
            file.write(json.dumps([stage, float(fraction)]) + "\n")

    def reports(self, start: int) -> list[tuple[str, float]]:
        """From the one with this number on, and without one that is still being written."""
        path = self.path / "progress"
        lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
        return [tuple(json.loads(line)) for line in lines[start:-1]]

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


class _Pickler(pickle.Pickler):
    """Collects the `volumes` in place of pickling them, which would copy each several times."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=5)
        self.volumes: dict[int, np.ndarray] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is not np.ndarray or value.ndim != 3 or not value.size:
            return None
        self.volumes[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], volumes: Mapping[int, np.ndarray]) -> None:
        super().__init__(file)
        self._volumes = volumes

    def persistent_load(self, key: int) -> np.ndarray:
        return self._volumes[key]


def _write_volume(array: np.ndarray, file: IO[bytes]) -> None:
    """Without the empty margins, which are most of a skull-stripped scan and of any labels."""
    box = boxes.occupied(array)
    pickle.dump((array.shape, array.dtype, box), file)
    file.writelines(part.tobytes() for part in array[box])


def _read_volume(file: IO[bytes]) -> np.ndarray:
    shape, dtype, box = pickle.load(file)
    array = np.zeros(shape, dtype)
    for part in array[box]:
        part[:] = np.frombuffer(file.read(part.nbytes), dtype).reshape(part.shape)
    return array


class Worker:
    """
    A process of the interpreter `python` that does one task at a time, and waits for the next.

    Attributes
    ----------
    remembers
        The caller's name for what an earlier task has left in the worker's memory.
    """

    def __init__(self, python: str = sys.executable, environment: Mapping[str, str] | None = None) -> None:
        self.remembers: Hashable = None
        self._directory: TaskDirectory | None = None
        self._reports_read = 0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        startup = None
        if sys.platform == "win32":  # or a console window would open
            startup = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
        self._process = subprocess.Popen(
            [python, "-c", f"import {__name__} as worker; worker.serve()"],
            bufsize=0,
            cwd=Path(__file__).resolve().parents[2],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            startupinfo=startup,
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        self._end = weakref.finalize(self, _end, self._process, self._pipe, self._log)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def submit(self, task: Callable[..., Any], *arguments: object) -> None:
        """Begin `task(*arguments, progress=...)`. The worker imports the function by its name; paths are absolute."""
        self._directory, self._reports_read = TaskDirectory.create(), 0
        self._directory.put("task", (task, arguments))
        with suppress(OSError):  # it has died, which `answer` reports
            self._pipe.write(f"{json.dumps(str(self._directory.path))}\n".encode())

    def poll(self, progress: Progress = silent) -> bool:
        """Pass on the progress since the last call, and tell whether the task has ended in any way."""
        assert self._directory
        has_ended = not self.is_alive or self._directory.has("answer")
        reports = self._directory.reports(self._reports_read)
        self._reports_read += len(reports)
        for stage, fraction in reports:
            progress(stage, fraction)
        return has_ended

    def answer(self) -> Any:
        """What the ended task returned. If it raised, so does this."""
        directory, self._directory = self._directory, None
        assert directory
        try:
            answer = directory.get("answer") if directory.has("answer") else self._death()
        finally:
            directory.remove()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        """End the process and its task now, and remove their files."""
        directory, self._directory = self._directory, None
        # PythonSlicer is only a launcher. Its child ends when the pipe closes, but not within a long call to C.
        if directory and self.is_alive and directory.has("pid"):
            with suppress(OSError):
                os.kill(directory.get("pid"), signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):  # Windows cannot remove files that are still open
                self._process.wait(_GRACE_S)
        self._end()
        if directory:
            directory.remove()

    def _death(self) -> WorkerError:
        error = WorkerError(
            f"The worker process ended before it had finished, with status {self._process.returncode}. "
            "The computer may have run out of memory or disk space."
        )
        self._log.seek(0)
        error.add_note(self._log.read().decode(errors="replace"))
        return error


def _end(process: subprocess.Popen[bytes], pipe: IO[bytes], log: IO[bytes]) -> None:
    pipe.close()
    process.kill()
    process.wait()
    log.close()


def serve() -> None:
    """The worker process. Each line from its parent names a task directory, and the end of the lines ends it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    # On Windows, loading OpenBLAS hangs while another thread waits on standard input (numpy issue 24290).
    # So the pipe gets a descriptor that no library knows of, and standard input becomes the null device.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    tasks: SimpleQueue[TaskDirectory] = SimpleQueue()
    Thread(target=_receive, args=(pipe, tasks), daemon=True).start()
    while True:
        directory = tasks.get()
        directory.put("pid", os.getpid())
        tempfile.tempdir = str(directory.path)  # what a killed task leaves behind goes with its directory
        directory.put("answer", _answer(directory))


def _receive(pipe: int, tasks: SimpleQueue[TaskDirectory]) -> None:
    """The pipe closes however the parent ends, so no worker outlives it, not even in the middle of a task."""
    directory = None
    try:
        for line in os.fdopen(pipe, "rb", buffering=0):
            tasks.put(directory := TaskDirectory(Path(json.loads(line))))
        if directory:  # still there if the parent has crashed
            directory.remove()
    finally:
        os._exit(0)


def _answer(directory: TaskDirectory) -> object:
    try:
        task, arguments = directory.get("task")
        return task(*arguments, progress=directory.report)
    except (InputError, ModuleNotFoundError) as error:
        return error
    except Exception as error:  # not every exception can be pickled
        fault = WorkerError(OUT_OF_MEMORY if is_out_of_memory(error) else f"{type(error).__name__}: {error}")
        fault.add_note(traceback.format_exc())
        return fault
