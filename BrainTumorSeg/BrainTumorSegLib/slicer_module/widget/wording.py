"""What the panel says about methods and results."""

import re
from collections.abc import Mapping

from ...core.labels import Region
from ...methods.registry import MethodInfo
from ..logic.packages import missing_packages
from ..logic.record import Record
from .widgets import as_lines

TRUST = "Trust my choice of sequences"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def for_the_panel(message: str) -> str:
    """A refusal names the command line's option."""
    return re.sub(r"add --trust-sequences \(.*?\)", f'tick "{TRUST}" under Advanced', message)


def describe_method(method: MethodInfo) -> str:
    missing = " and ".join(missing_packages(method))
    return f"{method.description} Its first use downloads {missing}." if missing else method.description


def describe_volumes(volumes_ml: Mapping[Region, float]) -> str:
    return as_lines(f"{sentence_case(region.display_name)}: {ml:.1f} ml" for region, ml in volumes_ml.items())


def describe_doubts(record: Record | None) -> str:
    return as_lines(["Check this result with care.", *record.doubts]) if record and record.doubts else ""
