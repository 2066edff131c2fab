"""The errors that users are meant to see."""

import errno
import mmap

OUT_OF_MEMORY = "Memory ran out. Close other programs, or allow this one more."

_SPARE_BYTES = 1 << 28


class InputError(ValueError):
    """The input was refused. The message names the input and the cause, and is fit to show as it is."""


class WouldReplaceError(InputError):
    """The output exists, and only `overwrite` would replace it."""


def is_out_of_memory(error: BaseException, needed_bytes: int = 0) -> bool:
    """
    Whether an error came from a lack of memory, of which `needed_bytes` were asked for.

    ITK, threads and the loading of libraries each report that as another error, so for those some is asked for here.
    """
    if isinstance(error, RuntimeError | ImportError | SystemError):
        try:
            mmap.mmap(-1, needed_bytes or _SPARE_BYTES).close()
        except OSError:
            return True
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
