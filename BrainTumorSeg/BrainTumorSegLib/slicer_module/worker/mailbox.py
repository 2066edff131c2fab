"""The folder through which one task and its answer pass."""

import json
import pickle
import shutil
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import packing


@dataclass(frozen=True)
class Mailbox:
    """Only this user can open the folder and only this program writes to it, so its letters can be pickles."""

    folder: Path

    @classmethod
    def create(cls) -> "Mailbox":
        mailbox = cls(Path(tempfile.mkdtemp(prefix="braintumorseg-")))
        weakref.finalize(mailbox, shutil.rmtree, mailbox.folder, ignore_errors=True)  # if Slicer quits in mid-task
        return mailbox

    def put(self, name: str, letter: object) -> None:
        partial = self.folder / f"{name}.partial"
        with partial.open("wb") as file:
            packing.dump(letter, file)
        partial.replace(self.folder / name)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def take(self, name: str) -> Any:
        with (self.folder / name).open("rb") as file:
            letter = pickle.load(file)
        (self.folder / name).unlink()
        return letter

    def report(self, stage: str, fraction: float) -> None:
        with (self.folder / "progress").open("a", encoding="utf-8") as file:
            file.write(json.dumps([stage, float(fraction)]) + "\n")

    def reports(self, start: int) -> list[tuple[str, float]]:
        """From the one with this number on, and without one that is still being written."""
        with suppress(FileNotFoundError):
            lines = (self.folder / "progress").read_text(encoding="utf-8").split("\n")
            return [tuple(json.loads(line)) for line in lines[start:-1]]
        return []

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
