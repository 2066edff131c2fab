"""Progress on standard error: a bar on a terminal, a line a stage in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}% |{bar}| {elapsed} < {remaining}"
    on_terminal = sys.stderr.isatty()
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=not on_terminal) as bar:
        current = None

        def report(stage: str, fraction: float) -> None:
            nonlocal current
            if stage != current:
                current = stage
                if on_terminal:
                    bar.set_description_str(stage, refresh=False)
                    bar.reset()
                else:
                    print(stage, file=sys.stderr)
            bar.update(fraction - bar.n)

        yield report
