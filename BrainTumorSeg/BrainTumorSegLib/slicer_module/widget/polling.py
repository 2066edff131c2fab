"""Timers: for following jobs, and for acting once a burst of changes is over."""

from collections.abc import Callable
from functools import cache

import qt
import slicer

from ...core.progress import Progress, silent
from ..logic.job import Job
from .widgets import Widget

_POLL_MS = 15

_polled: dict[Job, tuple[Callable[[Job], object], Progress]] = {}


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
    if slicer.mrmlScene.IsBatchProcessing():  # no result may enter a scene that is being opened or closed
        return
    for job, (on_done, progress) in list(_polled.items()):
        if job in _polled and job.poll(progress):  # the end of one job may have abandoned another
            del _polled[job]
            on_done(job)
    if not _polled:
        _timer().stop()
