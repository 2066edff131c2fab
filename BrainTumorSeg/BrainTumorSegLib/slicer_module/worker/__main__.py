"""The worker: each line on its standard input names a mailbox that holds a task. It ends when Slicer does."""

import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

from ...core.errors import InputError
from .mailbox import Mailbox
from .process import WorkerError


def serve() -> None:
    mailbox = None
    try:
        for line in sys.stdin:
            mailbox = Mailbox(Path(json.loads(line)))
            mailbox.put("pid", os.getpid())
            tempfile.tempdir = str(mailbox.folder)  # what a killed task leaves behind goes with its mailbox
            mailbox.put("answer", _answer(mailbox))
    finally:
        if mailbox:  # still there if Slicer has crashed
            mailbox.remove()


def _answer(mailbox: Mailbox) -> object:
    try:
        task, arguments = mailbox.take("task")
        return task(*arguments, progress=mailbox.report)
    except (InputError, ModuleNotFoundError) as error:
        return error
    except Exception as error:  # not every exception can be pickled
        fault = WorkerError(f"{type(error).__name__}: {error}")
        fault.add_note(traceback.format_exc())
        return fault


if __name__ == "__main__":
    serve()
