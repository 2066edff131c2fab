"""Work that a worker does on copies of nodes, and the packages that it may need beyond Slicer's own."""

import importlib
import importlib.metadata
import importlib.util
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import slicer

from ...core.errors import InputError
from ...core.progress import Progress, silent
from ...methods.registry import METHODS, method_named
from ...report import PDF_PACKAGES
from ..worker import pool
from ..worker.pool import Purpose
from .nodes import Node

_WAIT_S = 0.01
_KEPT_AS_BUNDLED = ("numpy", "scipy", "pillow", "pydicom")


class Cancelled(Exception):
    """The job was cancelled, and has changed nothing."""


class Job:
    """
    It advances when `poll` or `wait` is called, and ends with a result or an error.

    Attributes
    ----------
    stage, fraction
        What the worker is doing, and how much of that is done.
    """

    def __init__(self, needs: Iterable[Node] = (), purpose: Purpose = Purpose.SEGMENTING) -> None:
        """The job is given up if one of the nodes that it `needs` leaves the scene."""
        self.stage, self.fraction, self.done = "Starting", 0.0, False
        self.worker = pool.borrow(purpose)
        self._needs, self._purpose = list(needs), purpose
        self._result: Any = None
        self._error: Exception | None = None

    def start(
        self,
        task: Callable[..., Any],
        *arguments: object,
        then: Callable[[Any], Any] = lambda answer: answer,
        tidy: Callable[[], object] = lambda: None,
    ) -> Self:
        """`then` turns the task's answer into the result. `tidy` is called however the job ends."""
        self._then, self._tidy = then, tidy
        try:
            self.worker.submit(task, *arguments)
        except BaseException:
            self.cancel()
            raise
        return self

    def poll(self, progress: Progress = silent) -> bool:
        """Look once, without waiting, and tell whether the job is done."""

        def note(stage: str, fraction: float) -> None:
            self.stage, self.fraction = stage, fraction
            progress(stage, fraction)

        has_answer = not self.done and self.worker.poll(note)
        if gone := [node for node in self._needs if node.GetScene() is None]:
            self._give_up(InputError(f"The work was stopped: {gone[0].GetName()} is no longer in the scene."))
        if has_answer and not self.done:
            self._finish()
        return self.done

    def wait(self, progress: Progress = silent) -> Any:
        """Block until the job is done, and give its result or raise its error."""
        try:
            while not self.poll(progress):
                time.sleep(_WAIT_S)
        finally:
            self.cancel()
        if self._error:
            raise self._error
        return self._result

    def cancel(self) -> None:
        """End the work at once. It does nothing to a job that is done."""
        self._give_up(Cancelled("Cancelled."))

    def _give_up(self, error: Exception) -> None:
        if not self.done:
            self.done, self._error = True, error
            self.worker.stop()
            self._tidy()

    def _finish(self) -> None:
        self.done = True
        try:
            self._result = self._then(self.worker.answer())
        except ModuleNotFoundError as error:
            self._error = explain_missing(error)
        except Exception as error:
            self._error = error
        pool.give_back(self._purpose, self.worker)
        self._tidy()


def missing_packages(use: str, training: bool = False) -> list[str]:
    """What Slicer lacks for a method, for "pdf" or for "dicom", as pip names it."""
    if use == "pdf":
        needed = PDF_PACKAGES
    elif use == "dicom":
        if int(importlib.metadata.version("pydicom").partition(".")[0]) < 3:  # and Slicer's own must stay
            raise InputError("Writing DICOM takes Slicer 5.12. Here, export labels and use braintumorseg convert.")
        from ...dicom_export import DICOM_PACKAGES

        needed = DICOM_PACKAGES
    else:
        needed = method_named(use).packages | (method_named(use).training_packages if training else {})
    return [package for module, package in needed.items() if importlib.util.find_spec(module) is None]


def require_packages(use: str, training: bool = False) -> None:
    if missing := missing_packages(use, training):
        raise _refusal(use, missing, training)


def explain_missing(error: ModuleNotFoundError) -> Exception:
    """Which method a model file is of, and so what it needs, is found out only in the worker."""
    for method in METHODS.values():
        if error.name in method.packages:
            return _refusal(method.name, [method.packages[error.name]], training=False)
    return error


def install_packages(use: str, training: bool = False) -> None:
    if not (missing := missing_packages(use, training)):
        return
    with tempfile.TemporaryDirectory() as folder:
        # Left to itself, pip would replace the numpy that Slicer was built with.
        constraints = Path(folder, "constraints.txt")
        pins = (f"{name}=={importlib.metadata.version(name)}\n" for name in _KEPT_AS_BUNDLED)
        constraints.write_text("".join(pins), encoding="utf-8")
        try:
            slicer.util.pip_install(["--only-binary=:all:", "-c", str(constraints), *missing])
        except subprocess.CalledProcessError as error:
            raise InputError(
                f"{' and '.join(missing)} could not be installed. Check that this computer can reach the internet."
            ) from error
    importlib.invalidate_caches()
    pool.dismiss_idle()  # they remember what could not be imported


def _refusal(use: str, missing: list[str], training: bool) -> InputError:
    return InputError(
        f"{use} needs {' and '.join(missing)}, which Slicer does not include. The panel offers the download; "
        f"or call BrainTumorSegLogic().install_packages({use!r}{', training=True' if training else ''})."
    )
