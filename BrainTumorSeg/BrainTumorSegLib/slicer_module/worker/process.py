"""Starting, following and ending a worker."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ...core.progress import Progress
from .mailbox import Mailbox

_MODULE_FOLDER = Path(__file__).resolve().parents[3]
_GRACE_S = 0.3


class WorkerError(RuntimeError):
    """The worker met a fault, or died. A note on the exception has the details."""


class Worker:
    """
    A process that does one task at a time, and waits for the next.

    Attributes
    ----------
    remembers
        The caller's name for what an earlier task has left in the worker's memory.
    """

    def __init__(self) -> None:
        self.remembers: Hashable = None
        self._mailbox: Mailbox | None = None
        self._reports_read = 0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._process = _launch(self._log)
        self._let_go = weakref.finalize(self, _let_go, self._process, self._log)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def submit(self, task: Callable[..., Any], *arguments: object) -> None:
        """Begin `task(*arguments, progress=...)`. The worker imports the function by its name."""
        self._mailbox, self._reports_read = Mailbox.create(), 0
        self._mailbox.put("task", (task, arguments))
        assert self._process.stdin is not None
        with suppress(OSError):  # it has died, which `answer` reports
            self._process.stdin.write(f"{json.dumps(str(self._mailbox.folder))}\n".encode())

    def poll(self, progress: Progress) -> bool:
        """Pass on the progress since the last call, and tell whether the task has ended in any way."""
        mailbox = self._mailbox
        assert mailbox is not None
        has_ended = not self.is_alive or mailbox.has("answer")
        reports = mailbox.reports(self._reports_read)
        self._reports_read += len(reports)
        for stage, fraction in reports:
            progress(stage, fraction)
        return has_ended

    def answer(self) -> Any:
        """What the ended task returned. If it raised, so does this."""
        mailbox, self._mailbox = self._mailbox, None
        assert mailbox is not None
        try:
            answer = mailbox.take("answer") if mailbox.has("answer") else self._death()
        finally:
            mailbox.remove()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        """End the process and its task now, and remove their files."""
        mailbox, self._mailbox = self._mailbox, None
        # PythonSlicer is only a launcher, whose child would outlive it. An idle child ends when its input closes, and
        # one that has not yet told its number ends when it finds its mailbox gone.
        if mailbox and self.is_alive and mailbox.has("pid"):
            with suppress(OSError):
                os.kill(mailbox.take("pid"), signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):  # Windows cannot remove files that are still open
                self._process.wait(_GRACE_S)
        self._let_go()
        if mailbox:
            mailbox.remove()

    def _death(self) -> WorkerError:
        error = WorkerError(
            f"The worker process ended before it had finished, with status {self._process.returncode}. "
            "The computer may have run out of memory or disk space."
        )
        self._log.seek(0)
        error.add_note(self._log.read().decode(errors="replace"))
        return error


def _launch(log: IO[bytes]) -> subprocess.Popen[bytes]:
    startup = None
    if sys.platform == "win32":  # or a console window would open
        startup = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
    return subprocess.Popen(
        [shutil.which("PythonSlicer") or sys.executable, "-m", __package__],
        bufsize=0,
        cwd=_MODULE_FOLDER,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},  # as on the command line
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=subprocess.STDOUT,
        startupinfo=startup,
    )


def _let_go(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    assert process.stdin is not None
    process.stdin.close()
    process.kill()
    process.wait()
    log.close()
