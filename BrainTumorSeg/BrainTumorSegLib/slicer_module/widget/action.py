"""Buttons that start jobs, and the timers that follow those."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import qt
import slicer

from ...core.errors import InputError
from ...core.meanings import UndeclaredLabelsError
from ...core.progress import Progress, silent
from ..logic import Cancelled, Job
from .widgets import SAME_PATIENT, TRUST, Widget, add_row, add_text, button, enable, logic, show_text

_POLL_MS = 15

_polled: dict[Job, tuple[Callable[[Job], object], Progress]] = {}


class Action:
    """A button with its progress, its Cancel, and the reason why it cannot or did not work."""

    def __init__(
        self,
        layout: Widget,
        text: str,
        work: str = "",
        *,
        check: Callable[[], object] = lambda: None,
        start: Callable[[], Job | None],
        done: Callable[[Any], None] = lambda result: None,
        beside: tuple[Widget, ...] = (),
    ) -> None:
        """
        `work` names the job on its Cancel button. `check` raises the `InputError` that disables the button.
        `start` gives None if there is no job to follow.
        """
        self.work = work
        self._check, self._start, self._done = check, start, done
        self.job: Job | None = None
        self.is_quiet = False  # whether the obstacle is told only in the tool tip
        self.button = button(text, self._run)
        self.row = add_row(layout, self.button, *beside)
        self.obstacle = add_text(layout)
        self.progress, self.cancel = qt.QProgressBar(), button(f"Cancel {work}", self._cancel)
        self._running = add_row(layout, self.progress, self.cancel)
        self._running.visible = False
        self.status = add_text(layout)

    def refresh(self) -> None:
        obstacle = ""
        try:
            self._check()
        except InputError as error:
            obstacle = str(error)
        enable(self.button, "It is running." if self.job else obstacle, "")
        show_text(self.obstacle, "" if self.job or self.is_quiet else obstacle)
        self._running.visible = self.job is not None

    def say(self, text: str) -> None:
        show_text(self.status, text)

    def reset(self) -> None:
        """For when what it was working on is no longer shown."""
        abandon(self.job)
        self.job = None
        self.say("")
        self.refresh()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """A refusal is shown under the button, and a fault in a dialog too."""
        with slicer.util.tryWithErrorDisplay("That did not work."):
            try:
                yield
            except UndeclaredLabelsError as error:
                self.say(ask_for_meanings(error))
            except (InputError, Cancelled) as error:
                self.say(_for_the_panel(str(error)))
            except Exception as error:
                self.say(f"That did not work. {error}")
                raise
            finally:
                self.refresh()

    def _run(self) -> None:
        self.say("")
        with self.explaining():
            self.job = self._start()
            if self.job:
                self._show_progress(self.job.stage, 0)
                keep_polling(self.job, self._finish, self._show_progress)

    def _show_progress(self, stage: str, fraction: float) -> None:
        self.say(stage)
        self.progress.value = round(100 * fraction)  # never a busy bar, whose repainting slows the worker severalfold

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _finish(self, job: Job) -> None:
        self.job = None
        self.say("")
        with self.explaining():
            self._done(job.wait())


def keep_polling(job: Job, on_done: Callable[[Job], object], progress: Progress = silent) -> None:
    _polled[job] = on_done, progress
    _timer().start(_POLL_MS)


def abandon(job: Job | None) -> None:
    """Cancel a job, and tell no one."""
    if job in _polled:
        del _polled[job]
        job.cancel()


def abandon_all() -> None:
    for job in list(_polled):
        abandon(job)


def after_pause(milliseconds: int, function: Callable[[], None]) -> Widget:
    """A timer that calls the function once `start()` has not been called for this long."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.connect("timeout()", function)
    return timer


@cache
def _timer() -> Widget:
    """One for all jobs and for good: a timer dies with its last reference, which must not happen in its own slot."""
    timer = qt.QTimer()
    timer.connect("timeout()", _look)
    return timer


def _look() -> None:
    if logic.scene.is_busy():  # no result may enter a scene that is being opened or closed
        return
    for job, (on_done, progress) in list(_polled.items()):
        if job in _polled and job.poll(progress):  # the end of one job may have abandoned another
            del _polled[job]
            on_done(job)
    if not _polled:
        _timer().stop()


def offer_packages(use: str, training: bool = False) -> None:
    """Install what Slicer lacks for a method or a format, or raise the `InputError` that says why not."""
    if missing := logic.missing_packages(use, training):
        need = f"This needs {' and '.join(missing)}, which Slicer does not include."
        size = " torch is large: up to several GB." if "torch" in missing else ""
        if not slicer.util.confirmOkCancelDisplay(f"{need} Download and install now? This is needed only once.{size}"):
            raise InputError(f"{need} Nothing was installed.")
        logic.install_packages(use, training)


def ask_for_meanings(error: UndeclaredLabelsError) -> str:
    return f"{error.cause} Say on the Review page what its labels mean."


def _for_the_panel(message: str) -> str:
    """A refusal names the command line's option."""
    message = re.sub(r"add --trust-sequences \(.*?\)", f'tick "{TRUST}" under Advanced', message)
    return re.sub(r"say so with --same-patient \(.*?\)", f'tick "{SAME_PATIENT}"', message)
