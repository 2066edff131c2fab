"""Folders of labelled cases, of label files, and of predictions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from .case_files import CaseFiles, best_candidates
from .cases import find_case
from .descriptions import description_of
from .folders import case_name, files_below, is_dicom
from .names import ImageName, image_stem, parse_name
from .search import FoundCase, Search

Cases = list[tuple[CaseFiles, list[ImageName]]]
"""Each case with the label files that lie among its scans."""


def find_labelled_cases(folder: Path, without_tumour: Collection[Path] = ()) -> list[CaseFiles]:
    """Find a folder's cases, by name. Refuses two of one name, and one without labels outside `without_tumour`."""
    search = Search(folder)
    cases, apart = _training_part(search)
    for study in search.other_folders.dicom:
        inside = [image for image in apart if image.is_labels and image.path.is_relative_to(study.source)]
        if inside or not search.image_cases:  # beside images, unlabelled DICOM is what they were converted from
            cases.append((replace(find_case(study.source), name=study.name), inside))
            apart = [image for image in apart if image not in inside]
    if not cases:
        raise search.no_scan_error()
    return _labelled(cases, apart, without_tumour)


def find_label_files(folder: Path) -> dict[str, Path]:
    """Find the label file of each case, sorted by name, in a data set or in a folder of label files alone."""
    search = Search(folder)
    labelled_names = {image.case for image in search.labels_apart}
    if any(_has_true_scans(case, labelled_names) for case in search.image_cases):
        return {case.name: case.labels for case in _labelled(*_training_part(search)) if case.labels}

    by_case = defaultdict(list)
    for place, images in search.images.items():
        for image in images:
            by_case[_case_of_labels(image, place)].append(image)
    if not by_case:
        for file in _dicom_label_files(folder):
            by_case[_dicom_stem(file) or case_name(file.parent)].append(_as_image_name(file))
    if not by_case:
        raise InputError(f"{folder} holds no label file.")
    return {name: _only_labels(name, images) for name, images in sorted(by_case.items())}


def find_predictions(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """The file of each of these cases that has one: its name starts with the case's, or its folder is the case's."""
    found: dict[str, list[ImageName]] = defaultdict(list)
    for place, images in Search(folder).images.items():
        for image in images:
            stem = image_stem(image.path)
            name = _case_named(stem, place, names)
            if name is not None and not parse_name(Path(stem.removeprefix(name))).sequence:
                found[name].append(image)
    exact = {name: [image for image in images if image_stem(image.path) == name] for name, images in found.items()}
    chosen = {name: _only_labels(name, exact[name] or images) for name, images in found.items()}
    as_dicom = defaultdict(list)
    for file in _dicom_label_files(folder) if len(chosen) < len(names) else ():
        if (name := _case_named(file.stem, file.parent, names)) is not None and name not in chosen:
            as_dicom[name].append(_as_image_name(file))
    return chosen | {name: _only_labels(name, files) for name, files in as_dicom.items()}


def _case_named(stem: str, folder: Path, names: Collection[str]) -> str | None:
    beginnings = [stem, *(stem[: gap.start()] for gap in reversed(list(re.finditer(r"[-_ .]\D", stem))))]
    return next((name for name in (*beginnings, case_name(folder)) if name in names), None)


def _dicom_label_files(folder: Path) -> Iterator[Path]:
    for path in filter(is_dicom, files_below(folder)):
        from .dicom.headers import LABEL_MODALITIES, modality_of  # pydicom is slow to import

        if modality_of(path) in (*LABEL_MODALITIES, ""):  # a damaged one is refused when it is read
            yield path


def _dicom_stem(path: Path) -> str:
    return re.sub(r"(?:(?:^|[-_ .])(?:seg|rtstruct))?\.dcm$", "", path.name, flags=re.IGNORECASE)


def _as_image_name(path: Path) -> ImageName:
    """A structure set stands back, since batch writes it beside the Segmentation."""
    return ImageName(path, _dicom_stem(path), is_labels=True, is_copy="rtstruct" in path.name.lower())


def _training_part(search: Search) -> tuple[Cases, list[ImageName]]:
    """Give the cases of images and the labels that lie apart, without nnU-Net's and the Decathlon's test cases."""
    cases: Cases = []
    for case in search.image_cases:
        if not _is_for_testing(case.scans[0].path if case.scans else case.source):
            cases.append((case.files(), case.label_files))
    return cases, [image for image in search.labels_apart if not _is_for_testing(image.path)]


def _is_for_testing(image: Path) -> bool:
    return image.parent.name in ("imagesTs", "labelsTs") and description_of(image) is not None


def _labelled(cases: Cases, others: Sequence[ImageName], without_tumour: Collection[Path] = ()) -> list[CaseFiles]:
    elsewhere = defaultdict(list)
    for image in others:
        if image.is_labels or image.case == image_stem(image.path):
            elsewhere[image.case].append(image)
    named: dict[str, CaseFiles] = {}
    for case, labels in cases:
        if case.name in named:
            first, second = (next(iter(one.scans.values())) for one in (named[case.name], case))
            raise InputError(f"Two cases are named {case.name}: those of {first} and {second}.")
        candidates = labels or elsewhere.get(case.name)
        named[case.name] = replace(case, labels=_only_labels(case.name, candidates) if candidates else None)
    free = {name for name, case in named.items() if any(map(case.scan_files[0].is_relative_to, without_tumour))}
    if unlabelled := [name for name, case in named.items() if case.labels is None and name not in free]:
        raise InputError(
            f"{len(unlabelled)} of {len(named)} cases have no label file, such as {', '.join(unlabelled[:3])}. "
            "Add one named like CASE_seg.nii.gz to each, or move them away. "
            "To train on cases that have no tumour, name their folder with --no-tumour."
        )
    if orphans := [image.path for image in others if image.is_labels and image.case not in named]:
        raise InputError(f"No scans were found for the labels {orphans[0]}. Add them, or move the file away.")
    return [named[name] for name in sorted(named)]


def _has_true_scans(case: FoundCase, labelled_names: set[str]) -> bool:
    """Tell a case's scans from the label files of cases whose names hold a word such as T1."""
    if case.is_four_dimensional or len({image.sequence for image in case.scans}) > 2:
        return True
    names = {case.name, *(image.case for image in case.scans)}
    return not names.isdisjoint(labelled_names) or any(image.case in names for image in case.label_files)


def _case_of_labels(image: ImageName, folder: Path) -> str:
    return image_stem(image.path) if image.sequence else image.case or case_name(folder)


def _only_labels(name: str, images: Sequence[ImageName]) -> Path:
    first, *more = best_candidates(images)
    if more:
        raise InputError(f"{name} has more than one label file: {first} and {more[0]}. Move one away.")
    return first
