"""Ending as tidily on a request from the system as on Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REQUESTS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # no system has all three
_TIDYING_S = 10


class Terminated(BaseException):
    """Not a KeyboardInterrupt, which some libraries catch to return a half-trained model."""


@contextmanager
def termination_as_exception() -> Iterator[None]:
    """Meanwhile, a request to end raises `Terminated`, so that temporary scans and partial files are removed."""
    deaf_until = 0.0

    def terminate(*_: object) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:  # `timeout` sends two, and the second must not interrupt the tidying
            deaf_until = time.monotonic() + _TIDYING_S
            raise Terminated

    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in _REQUESTS if is_main and hasattr(signal, name)]
    numbers = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]  # nohup ignores SIGHUP
    for number in numbers:
        signal.signal(number, terminate)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
