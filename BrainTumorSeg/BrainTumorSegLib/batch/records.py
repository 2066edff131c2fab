"""What a batch remembers of each case, so that it can resume."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..core.labels import Region

RECORDS = ".batch"
"""The folder within the output folder that holds the records."""

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class Record:
    """
    Attributes
    ----------
    recipe
        A digest of all that decides the result: the scans, the model, the options and the program's version.
    written, described
        Digests of the label file as it was made, and as `measurements` and `picture` show it. An edit parts them.
    making, measurements
        The case's cells in the summary.
    picture
        A JPEG in Base64.
    """

    recipe: str
    written: str
    described: str
    regions: list[Region]
    making: Row
    measurements: Row
    picture: str

    @classmethod
    def of(cls, labels: Path) -> "Record | None":
        """None if it is missing or damaged."""
        try:
            return cls(**json.loads(record_path(labels).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="ascii")


def record_path(labels: Path) -> Path:
    return labels.parent / RECORDS / f"{labels.name}.json"


def file_digest(path: Path) -> str | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
