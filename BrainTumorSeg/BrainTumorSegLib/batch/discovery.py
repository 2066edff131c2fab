"""Finding the cases of a data set that needs no labels. docs/cohorts.md lists the layouts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..io.cases import cases_among, choose_files, find_case, four_dimensional_case, refuse_scanless
from ..io.descriptions import description_of, numbered_channel
from ..io.dicom.files import is_dicom
from ..io.folders import case_name, image_folders, subfolders
from ..io.names import ImageName, image_stem
from .case_list import listed_cases
from .dicom_folders import dicom_cases, is_one_study
from .entry import Entry
from .records import RECORDS

_BIDS_EXTRAS = ("derivatives", "sourcedata")


@dataclass(frozen=True)
class Cohort:
    """`passed_over` are folders that lie among the cases, but seem to be none."""

    entries: Sequence[Entry]
    passed_over: Sequence[Path] = ()


def find_cohort(source: Path) -> Cohort:
    """From a folder, sorted by name, or from a table, in its order."""
    if source.is_file():
        return Cohort(listed_cases(source))
    images = dict(image_folders(source))
    entries = [entry for folder in images if _is_wanted(folder, source) for entry in _image_cases(folder, images)]
    entries = _one_scan_each(images[source]) if _is_of_one_sequence(source, images, entries) else entries
    if not entries and is_one_study(source):
        return Cohort([_whole_folder(source)])
    more = _other_cases(source, images, entries)
    entries += more.entries
    if not entries and any(map(is_dicom, source.iterdir())):
        return Cohort([_whole_folder(source)])
    if not entries:
        raise refuse_scanless(source)
    return Cohort(sorted(_told_apart(entries, source), key=lambda entry: entry.name), more.passed_over)


def _is_wanted(folder: Path, root: Path) -> bool:
    """Not by-products, nor the results of a batch."""
    parts = folder.relative_to(root).parts
    above = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    return not any(place.name in _BIDS_EXTRAS or (place / RECORDS).is_dir() for place in above)


def _image_cases(folder: Path, images: dict[Path, list[ImageName]]) -> Iterator[Entry]:
    own = images[folder]
    described = folder.name.startswith(("images", "labels")) and description_of(own[0].path)
    if described and folder.name.startswith("labels"):
        return
    if described and not any(numbered_channel(image.path) for image in own):
        for image in own:
            yield Entry(image_stem(image.path), image.path, partial(four_dimensional_case, image.path))
        return
    for name, files in cases_among(folder, own).items():
        if any(image.sequence for image in files):
            yield Entry(name, folder, partial(choose_files, name, files))


def _is_of_one_sequence(root: Path, images: dict[Path, list[ImageName]], entries: Sequence[Entry]) -> bool:
    """As in a_flair.nii.gz and b_flair.nii.gz, which anywhere else would be two candidates for one case."""
    scans = [image for image in images.get(root, []) if image.sequence]
    is_one_each = len({image.case for image in scans if image.case}) == len(scans) > 1
    return is_one_each and len({image.sequence for image in scans}) == 1 and len(entries) == 1


def _one_scan_each(images: Sequence[ImageName]) -> list[Entry]:
    return [Entry(one.case, one.path, partial(choose_files, one.case, [one])) for one in images if one.sequence]


def _other_cases(root: Path, images: dict[Path, list[ImageName]], found: Sequence[Entry]) -> Cohort:
    """The folders beside those of the cases: DICOM, and cases that will fail but must not go missing unseen."""
    taken = {place for entry in found for place in (entry.source, *entry.source.parents)}
    homes = {entry.source.parent if entry.source.name == "anat" else entry.source for entry in found}
    parents = {root} | {home.parent for home in homes if home != root}
    parents |= {parent.parent for parent in parents if parent.name.startswith("sub-") and parent != root}
    others = sorted(
        folder
        for parent in parents
        if parent.is_relative_to(root)
        for folder in subfolders(parent)
        if folder not in taken and _is_wanted(folder, root)
    )
    in_dicom = {folder: dicom_cases(folder) for folder in others}
    entries = [entry for folder in others for entry in in_dicom[folder]]
    names = {entry.name for entry in (*found, *entries)}
    patterns = {_pattern(folder) for folder in (*taken, *filter(in_dicom.get, others)) if folder.parent in parents}
    passed_over = []
    for folder in (folder for folder in others if not in_dicom[folder]):
        inside = [image for place in images if place.is_relative_to(folder) for image in images[place]]
        unknown = [image for image in inside if not image.is_labels and image_stem(image.path) not in names]
        if not folder.name.startswith("labels") and (unknown or _pattern(folder) in patterns):
            entries.append(_whole_folder(folder))
        elif not inside:
            passed_over.append(folder)
    return Cohort(entries, passed_over)


def _pattern(folder: Path) -> str:
    return re.sub(r"\d+", "0", folder.name)


def _whole_folder(folder: Path) -> Entry:
    return Entry(case_name(folder), folder, partial(find_case, folder))


def _told_apart(entries: Sequence[Entry], root: Path) -> Iterator[Entry]:
    """Cases of one name, as in P1/baseline and P2/baseline, get the names of the folders above them too."""
    counts = Counter(entry.name for entry in entries)
    for entry in entries:
        above = [part for part in entry.source.relative_to(root).parts if image_stem(Path(part)) != entry.name]
        yield entry if counts[entry.name] == 1 else replace(entry, name="_".join([*above, entry.name]))
