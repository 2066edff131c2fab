"""What a label or a segment can stand for, and how a user declares that: ``1=edema,2=enhancing`` or ``GTV=whole``."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from .errors import InputError
from .labels import NOT_TUMOUR, Convention, Tissue


class Meaning(StrEnum):
    """
    A tissue, a region, or something that is not tumour.

    `OTHER` is kept as a segment of the user's own. `IGNORE` is kept too, and its voxels are left out of scores.
    `HEALTHY` erases the tumour under it.
    """

    WHOLE = "whole"
    EDEMA = "edema"
    CORE = "core"
    NECROSIS = "necrosis"
    NON_ENHANCING = "non-enhancing"
    ENHANCING = "enhancing"
    CAVITY = "cavity"
    OTHER = "other"
    IGNORE = "ignore"
    HEALTHY = "healthy"

    @property
    def is_tumour(self) -> bool:
        return self in _TISSUES

    @property
    def stroke_value(self) -> int | None:
        """The output label that it paints. `HEALTHY` paints `NOT_TUMOUR`, and the user's own segments paint none."""
        return NOT_TUMOUR if self is Meaning.HEALTHY else _TISSUES.get(self)


_TISSUES = {
    Meaning.WHOLE: Tissue.EDEMA,
    Meaning.EDEMA: Tissue.EDEMA,
    Meaning.CORE: Tissue.NECROSIS,
    Meaning.NECROSIS: Tissue.NECROSIS,
    Meaning.NON_ENHANCING: Tissue.NECROSIS,
    Meaning.ENHANCING: Tissue.ENHANCING,
}
_SPELLINGS = {"oedema": Meaning.EDEMA, "necrotic": Meaning.NECROSIS, "background": Meaning.OTHER}
_PAIR = re.compile(r"(.+?)=([^=,]+)(?:,|$)")  # a segment's name may hold commas
_CHOICES = "whole, edema, core, necrosis, enhancing, cavity, other or ignore"

Declaration = Convention | Mapping[str, Meaning]
"""A convention, or the meaning of each label by its number or its segment's name."""

Declared = Convention | str | Mapping[Any, str] | None
"""A `Declaration` as a user gives it. None leaves the labels to what their file declares."""


class UndeclaredLabelsError(InputError):
    """
    The labels can mean several things. The message shows the option that says which.

    Attributes
    ----------
    suggestion
        By each label's number or name, its likely meaning, or None where nothing suggests one.
    """

    def __init__(self, cause: str, suggestion: Mapping[str, Meaning | None], option: str = "--labels") -> None:
        super().__init__(cause, dict(suggestion), option)
        self.cause, self.suggestion, self.option = cause, dict(suggestion), option

    def __str__(self) -> str:
        pairs = ",".join(f"{label}={meaning or '?'}" for label, meaning in self.suggestion.items())
        return (
            f"{self.cause} Say what the labels mean: {self.option} {shlex.quote(pairs)} (in Python, convention=). "
            f"Each is one of {_CHOICES}."
        )


@contextmanager
def declared_by(option: str) -> Iterator[None]:
    """Let a refusal in the block name this option, where a command has several."""
    try:
        yield
    except UndeclaredLabelsError as error:
        raise UndeclaredLabelsError(error.cause, error.suggestion, option) from None


def parse_declaration(declared: Declared) -> Declaration | None:
    """Read a convention's name, a text such as "1=edema,2=enhancing", or a mapping such as {1: "edema"}."""
    if declared is None:
        return None
    if isinstance(declared, Mapping):
        return _meanings([(str(label), meaning) for label, meaning in declared.items()])
    if "=" not in declared:
        return parse_convention(declared)
    if _PAIR.sub("", declared).strip():
        raise InputError(f"{declared!r} is not a list such as 1=edema,2=enhancing.")
    return _meanings(_PAIR.findall(declared))


def parse_convention(name: str) -> Convention:
    try:
        return Convention(name)
    except ValueError:
        raise InputError(
            f"{name!r} is not a convention ({', '.join(Convention)}), nor a list such as 1=edema,2=enhancing."
        ) from None


def _meanings(pairs: list[tuple[str, str]]) -> dict[str, Meaning]:
    meanings: dict[str, Meaning] = {}
    for label, text in pairs:
        word = str(text).strip().lower()
        if word not in (*Meaning, *_SPELLINGS):
            raise InputError(f"{label.strip()} is said to be {text!r}, but a label is one of {_CHOICES}.")
        if label.strip() in meanings:
            raise InputError(f"The meaning of {label.strip()} is given twice.")
        meanings[label.strip()] = _SPELLINGS.get(word) or Meaning(word)
    return meanings
