"""Which folders of a tree are DICOM studies, judged from as few headers as will tell."""

from collections.abc import Iterator, Mapping
from itertools import groupby, product
from pathlib import Path

from ..folders import files_below, is_dicom, subfolders
from .choice import holds_only_results, series_at
from .series import Series


def study_folders(folder: Path) -> list[tuple[str, Path]]:
    """Give a name and a folder for each visit below a folder. The list is empty if it holds no DICOM scan."""
    return list(_visits(folder, folder.name, dicom_samples(folder)))


def is_one_study(root: Path) -> bool:
    """Tell whether a folder is a case itself, with a series in each subfolder, rather than a folder of cases."""
    seen: list[Series] = []
    for folder in subfolders(root):
        inside = [] if holds_only_results(folder) else series_at(folder)
        if len(inside) > 1:
            return False
        for series, other in product(inside, seen):
            # With its number and description, since some anonymisers give all series one UID.
            is_repeated = (series.uid, str(series)) == (other.uid, str(other))
            if is_repeated or series.study != other.study:
                return False
        seen += inside
    return len(seen) > 1


def dicom_samples(folder: Path) -> dict[Path, Series | None]:
    """Give each folder that holds DICOM, with the series of its first image: one header a folder is enough."""
    samples: dict[Path, Series | None] = {}
    for parent, files in groupby(files_below(folder), lambda path: path.parent):
        for path in filter(is_dicom, files):
            from .headers import find_series  # pydicom is slow to import

            samples[parent] = next(iter(find_series([path])), samples.get(parent))
            if samples[parent]:
                break
    return samples


def _visits(folder: Path, name: str, samples: Mapping[Path, Series | None]) -> Iterator[tuple[str, Path]]:
    if not samples or (not any(samples.values()) and holds_only_results(folder)):
        return
    # By the date, since some anonymisers give every series a study of its own.
    visits = {(series.patient, series.date or series.study) for series in samples.values() if series}
    if len(visits) < 2 or samples.get(folder):
        yield name, folder
        return

    is_one_patient = len({patient for patient, _ in visits}) == 1
    for subfolder in subfolders(folder):
        samples_inside = {place: series for place, series in samples.items() if place.is_relative_to(subfolder)}
        subfolder_name = f"{name}_{subfolder.name}" if is_one_patient else subfolder.name
        yield from _visits(subfolder, subfolder_name, samples_inside)
