"""Telling a tree of DICOM folders into studies, from one header a folder."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from ..io.cases import find_case
from ..io.dicom.choice import series_at
from ..io.dicom.files import is_dicom
from ..io.dicom.series import Series
from ..io.folders import files_below, subfolders
from .entry import Entry


def dicom_cases(folder: Path) -> list[Entry]:
    """A case for each visit below a folder. Empty if it holds no DICOM."""
    return list(_visits(folder, folder.name, _samples(folder)))


def is_one_study(root: Path) -> bool:
    """Whether a folder is a case itself, with a series in each subfolder, rather than a folder of cases."""
    seen: list[Series] = []
    for folder in subfolders(root):
        found = series_at(folder)
        if len(found) > 1 or any(one.uid == other.uid or one.study != other.study for one in found for other in seen):
            return False
        seen += found
    return len(seen) > 1


def _samples(folder: Path) -> dict[Path, Series | None]:
    """Each folder that holds DICOM, with the series of its first image."""
    samples: dict[Path, Series | None] = {}
    for parent, files in groupby(files_below(folder), lambda path: path.parent):
        for path in filter(is_dicom, files):
            from ..io.dicom.headers import find_series

            samples[parent] = next(iter(find_series([path])), samples.get(parent))
            if samples[parent]:
                break
    return samples


def _visits(folder: Path, name: str, samples: dict[Path, Series | None]) -> Iterator[Entry]:
    if not samples:
        return
    # By the date, since some anonymisers give every series a study of its own.
    visits = {(series.patient, series.date or series.study) for series in samples.values() if series}
    if len(visits) < 2 or samples.get(folder):
        yield Entry(name, folder, partial(find_case, folder))
        return
    is_patient = len({patient for patient, _ in visits}) == 1
    for below in subfolders(folder):
        own = {place: series for place, series in samples.items() if place.is_relative_to(below)}
        yield from _visits(below, f"{name}_{below.name}" if is_patient else below.name, own)
