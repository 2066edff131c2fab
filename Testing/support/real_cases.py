"""The real cases, which lie packed beside the project, if at all."""

import subprocess
import sys
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def unpacked(cache, name):
    """The folder of a prepared case, or of a head with skull."""
    is_prepared = name in (SHARED_DATA / "cases.tsv").read_text(encoding="utf-8").split()
    if not any(cache.rglob(name)):
        script = SHARED_DATA / ("unpack.py" if is_prepared else "unpack_heads.py")
        subprocess.run([sys.executable, script, cache, name], check=True, capture_output=True)
    return next(cache.rglob(name))
