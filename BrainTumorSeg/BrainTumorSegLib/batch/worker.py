"""A worker process. It reads a pickled function and then items from standard input, and writes back each result."""

import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import Any


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not mix with the replies
    function = pickle.load(sys.stdin.buffer)
    items: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_receive, args=(items,), daemon=True).start()
    while True:
        replies.write(pickle.dumps(function(items.get())))
        replies.flush()


def _receive(items: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, so no worker outlives it, not even in the middle of a case."""
    try:
        while True:
            items.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
