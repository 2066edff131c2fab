"""Where the files of one timed study lie."""

import shutil
from dataclasses import dataclass
from pathlib import Path

DATES = ("2024-01-02", "2024-04-02")
"""Of the two visits."""


@dataclass(frozen=True)
class Input:
    """The files of one study: its scans and a later visit's, its true labels, a stroke, and where results go."""

    folder: Path

    @property
    def scans(self) -> Path:
        return self.folder / "scans"

    @property
    def later(self) -> Path:
        return self.folder / "later"

    @property
    def is_dicom(self) -> bool:
        return not any(self.scans.glob("*.nii.gz"))

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.nii.gz"

    def output(self, name: str = "labels.nii.gz") -> Path:
        return self.folder / "outputs" / name

    def clear_outputs(self) -> None:
        shutil.rmtree(self.output().parent, ignore_errors=True)
