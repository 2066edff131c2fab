"""How long work reports what it is doing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current stage and how much of that stage is done, from 0 to 1."""


def silent(stage: str, fraction: float) -> None:
    """Report nothing."""


def prefixed(progress: Progress, prefix: str) -> Progress:
    """Report stages as parts of a larger one."""
    return lambda stage, fraction: progress(f"{prefix}: {stage}", fraction)
