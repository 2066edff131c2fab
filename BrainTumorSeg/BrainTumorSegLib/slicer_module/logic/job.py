"""Work that a worker does on copies of nodes."""

import time
from collections.abc import Callable, Iterable
from typing import Any, Self

from ...core.errors import InputError
from ...core.progress import Progress, silent
from ..worker import pool
from ..worker.pool import Purpose
from .nodes import Node
from .packages import explain_missing

_WAIT_S = 0.01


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
