"""A button that starts a job, with its progress, its Cancel, and the reason why it cannot or did not work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer

from ...core.errors import InputError
from ..logic.job import Cancelled, Job
from .polling import abandon, keep_polling
from .widgets import Widget, add_row, add_text, button, enable, show_text
from .wording import for_the_panel


class Action:
    def __init__(
        self,
        layout: Widget,
        text: str,
        *,
        check: Callable[[], object],
        start: Callable[[], Job | None],
        done: Callable[[Any], None] = lambda result: None,
        beside: tuple[Widget, ...] = (),
    ) -> None:
        """`check` raises the `InputError` that disables the button. `start` gives None if there is no job to follow."""
        self._check, self._start, self._done = check, start, done
        self.job: Job | None = None
        self.button = button(text)
        add_row(layout, self.button, *beside)
        self.obstacle = add_text(layout)
        self.progress, self.cancel = qt.QProgressBar(), button("Cancel")
        self._running = add_row(layout, self.progress, self.cancel)
        self._running.visible = False
        self.status = add_text(layout)
        self.button.connect("clicked()", self._run)
        self.cancel.connect("clicked()", self._cancel)

    def refresh(self) -> None:
        obstacle = ""
        try:
            self._check()
        except InputError as error:
            obstacle = str(error)
        enable(self.button, "It is running." if self.job else obstacle, "")
        show_text(self.obstacle, "" if self.job else obstacle)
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
            except (InputError, Cancelled) as error:
                self.say(for_the_panel(str(error)))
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
        self.progress.maximum = 100 if fraction else 0  # without a maximum, the bar shows only that work goes on
        self.progress.value = round(100 * fraction)

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _finish(self, job: Job) -> None:
        self.job = None
        self.say("")
        with self.explaining():
            self._done(job.wait())
