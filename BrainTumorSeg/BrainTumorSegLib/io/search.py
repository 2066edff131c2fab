"""
The one search for the cases below a folder. docs/files.md lists the layouts.

One case, a labelled data set, a cohort and a patient's visits are all found by it, and differ in what they then demand.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..core.errors import InputError
from .case_files import CaseFiles, choose_files, four_dimensional_case, unused_images
from .descriptions import DESCRIPTION_FILE, description_of, numbered_channel
from .dicom.choice import series_at
from .dicom.series import Series
from .dicom.studies import is_one_study, study_folders
from .folders import case_name, files_below, image_folders, is_dicom, subfolders
from .names import ImageName, image_stem, patient_in_name

_BIDS_EXTRAS = ("derivatives", "sourcedata")
BATCH_RECORDS = ".batch"


@dataclass(frozen=True)
class FoundCase:
    """
    A case as the search sees it, before any of its files is read.

    Attributes
    ----------
    source
        Its folder, or its only file.
    images
        The images that belong to it. A case of DICOM has none.
    is_four_dimensional
        Whether `source` is one file that holds all the sequences.
    """

    name: str
    source: Path
    images: Sequence[ImageName] = ()
    is_four_dimensional: bool = False

    @property
    def scans(self) -> list[ImageName]:
        return [image for image in self.images if image.sequence]

    @property
    def label_files(self) -> list[ImageName]:
        return [image for image in self.images if image.is_labels]

    def files(self) -> CaseFiles:
        """Choose an image for each sequence, and name the others as unused."""
        if self.is_four_dimensional:
            return four_dimensional_case(self.source)
        case = choose_files(self.name, self.images)
        holds_all = all(self.source in image.path.parents for image in self.images)
        folder = self.source if holds_all else self.scans[0].path.parent.parent
        return replace(case, unused=unused_images(self.images, [*case.scans.values(), case.labels], folder))


@dataclass(frozen=True)
class OtherFolders:
    """
    The folders that lie among the cases, and hold no image that is named as a scan.

    Attributes
    ----------
    dicom
        A case for each DICOM study that has a folder to itself.
    unclear
        Folders that look like cases, and so must not go missing unseen.
    passed_over
        Folders that seem to be no cases.
    """

    dicom: Sequence[FoundCase] = ()
    unclear: Sequence[FoundCase] = ()
    passed_over: Sequence[Path] = ()


class Search:
    """
    What lies below a folder. The images are listed at once, and DICOM headers are read only when they are asked for.

    Parameters
    ----------
    root
        The folder to search.
    is_one_case
        Whether the user gave the folder as one case's. Its files may then be named in any way, and if it holds scans
        itself, its subfolders hold by-products.
    """

    def __init__(self, root: Path, *, is_one_case: bool = False) -> None:
        self.root = root
        self._is_one_case = is_one_case
        self.images = self._list_images()

    @property
    def all_images(self) -> list[ImageName]:
        """The images of all folders, but for the results of a batch."""
        return [image for folder, images in self.images.items() if not self._is_output(folder) for image in images]

    @cached_property
    def image_cases(self) -> list[FoundCase]:
        """The cases whose scans are image files. By-products serve only if there is no other scan."""
        folders = {folder: images for folder, images in self.images.items() if not self._is_output(folder)}
        originals = {
            folder: [_unless_prepared(image) for image in images]
            for folder, images in folders.items()
            if not self._is_bids_extra(folder)
        }
        cases = self._cases_in(originals)
        if cases or originals == folders or self.first_dicom_file:
            return cases
        return self._cases_in(folders)

    @cached_property
    def first_dicom_file(self) -> Path | None:
        return next(filter(is_dicom, files_below(self.root)), None)

    @cached_property
    def series(self) -> list[Series]:
        """Every DICOM series below the root."""
        return series_at(self.root)

    @cached_property
    def other_folders(self) -> OtherFolders:
        root_as_study = OtherFolders([FoundCase(case_name(self.root), self.root)])
        if not self.image_cases and is_one_study(self.root):
            return root_as_study
        others = self._classify(self._folders_among_cases())
        if not (self.image_cases or others.dicom or others.unclear) and any(map(is_dicom, self.root.iterdir())):
            return root_as_study
        return others

    @cached_property
    def labels_apart(self) -> list[ImageName]:
        """The images that may be labels, and are not among any case's scans. Each is named after the case it fits."""
        taken = {image.path for case in self.image_cases for image in (*case.scans, *case.label_files)}
        taken |= {case.source for case in self.image_cases}
        apart = []
        for folder, images in self.images.items():
            is_label_folder = _is_described(folder, images, "labels")
            for image in images:
                if is_label_folder:
                    apart.append(ImageName(image.path, image_stem(image.path), is_labels=True))
                elif image.path not in taken and not image.sequence:
                    apart.append(replace(image, case=image.case or case_name(folder)))
        return apart

    def no_scan_error(self) -> InputError:
        """Give the error for a folder in which no scan was recognised."""
        images = next(iter(self.images.values()), [])
        if any(numbered_channel(image.path) for image in images):
            return InputError(
                f"The scans in {self.root} are numbered, and no {DESCRIPTION_FILE} says what the numbers mean."
            )
        seen = f" It holds {', '.join(image.path.name for image in images[:5])}." if images else ""
        return InputError(
            f"{self.root} holds no image whose name ends in t1, t1c, t2 or flair, as in case_t1c.nii.gz, "
            f"and no DICOM.{seen}"
        )

    def _list_images(self) -> dict[Path, list[ImageName]]:
        images: dict[Path, list[ImageName]] = {}
        try:
            for folder, inside in image_folders(self.root):
                images[folder] = inside
        except InputError:
            has_scans = any(image.sequence for image in images.get(self.root, []))
            if not (self._is_one_case and has_scans):  # a case needs none of its by-products
                raise
        return images

    def _is_output(self, folder: Path) -> bool:
        return any((place / BATCH_RECORDS).is_dir() for place in self._way_to(folder))

    def _is_bids_extra(self, folder: Path) -> bool:
        return any(place.name in _BIDS_EXTRAS for place in self._way_to(folder))

    def _way_to(self, folder: Path) -> list[Path]:
        """List a folder and those above it, as far as they lie below the root."""
        depth = len(folder.relative_to(self.root).parts)
        return [folder, *folder.parents][:depth]

    def _cases_in(self, folders: dict[Path, list[ImageName]]) -> list[FoundCase]:
        above_scans = {
            folder.parent
            for folder, images in folders.items()
            if any(image.sequence and image.path.parent == folder for image in images)
        }
        cases: list[FoundCase] = []
        for folder, images in folders.items():
            if self._is_one_case:
                cases += _by_case_name(folder, images)
            else:
                cases += _cases_of_folder(
                    folder, images, is_root=folder == self.root, holds_cases=folder in above_scans
                )
            if self._is_one_case and cases and folder == self.root:
                break
        return cases

    @cached_property
    def _case_folders(self) -> set[Path]:
        """The folders that hold a case of images, at any depth, or one of its files."""
        folders = {place for case in self.image_cases for place in (case.source, *case.source.parents)}
        for folder, images in self.images.items():
            folders |= {image.path.parent for image in images if image.path.parent != folder}
        return folders

    @cached_property
    def _case_parents(self) -> set[Path]:
        """The folders whose subfolders may be cases."""
        homes = {case.source.parent if case.source.name == "anat" else case.source for case in self.image_cases}
        parents = {self.root} | {home.parent for home in homes if home != self.root}
        parents |= {parent.parent for parent in parents if parent.name.startswith("sub-") and parent != self.root}
        return {parent for parent in parents if parent.is_relative_to(self.root)}

    def _folders_among_cases(self) -> list[Path]:
        folders = {folder for parent in self._case_parents for folder in subfolders(parent)} - self._case_folders
        return sorted(folder for folder in folders if not self._is_output(folder) and not self._is_bids_extra(folder))

    def _classify(self, folders: Sequence[Path]) -> OtherFolders:
        studies = {folder: study_folders(folder) for folder in folders}
        dicom = [FoundCase(name, source) for folder in folders for name, source in studies[folder]]
        case_names = {case.name for case in (*self.image_cases, *dicom)}
        case_folders = [*self._case_folders, *filter(studies.get, folders)]
        case_patterns = {_pattern(folder) for folder in case_folders if folder.parent in self._case_parents}

        unclear, passed_over = [], []
        for folder in folders:
            if studies[folder]:
                continue
            inside = [
                image for place, images in self.images.items() if place.is_relative_to(folder) for image in images
            ]
            unknown = [image for image in inside if not image.is_labels and image_stem(image.path) not in case_names]
            if not folder.name.startswith("labels") and (unknown or _pattern(folder) in case_patterns):
                unclear.append(FoundCase(case_name(folder), folder))
            elif not inside:
                passed_over.append(folder)
        return OtherFolders(dicom, unclear, passed_over)


def _cases_of_folder(folder: Path, images: list[ImageName], *, is_root: bool, holds_cases: bool) -> list[FoundCase]:
    """
    Divide the images of one folder of a data set into cases.

    Parameters
    ----------
    folder, images
        The folder and its images.
    is_root
        Whether it is the folder that is searched.
    holds_cases
        Whether any of its subfolders holds scans.
    """
    if _is_described(folder, images, "labels"):
        return []
    if _is_described(folder, images, "images") and not any(numbered_channel(image.path) for image in images):
        return [FoundCase(image_stem(image.path), image.path, is_four_dimensional=True) for image in images]

    cases = _by_case_name(folder, images)
    scans = [image for image in images if image.sequence]
    if len(cases) != 1 or not scans:
        return cases
    # A case's own folder may name its files in any way. Among cases, only the names show which scans belong together.
    lie_among_cases = holds_cases and all(image.path.parent != folder for image in scans)
    if not lie_among_cases and not (is_root and _are_of_several_patients(images)):
        return cases
    keeps_prefix = not holds_cases and len({image.sequence for image in scans}) == 1
    return list(_by_patient(folder, images, keeps_prefix=keeps_prefix))


def _are_of_several_patients(images: Sequence[ImageName]) -> bool:
    """Tell whether the scans' names show several patients. A label file that names none shows a case's own folder."""
    scans = [image for image in images if image.sequence]
    patients = {patient_in_name(image) for image in scans} - {""}
    has_bare_labels = any(image.is_labels and not image.case for image in images)
    repeats_a_sequence = len({image.sequence for image in scans}) < len(scans)
    return len(patients) > 1 and (repeats_a_sequence or not has_bare_labels)


def _by_case_name(folder: Path, images: Sequence[ImageName]) -> list[FoundCase]:
    """Take a folder's images as one case, unless their names fall into several sets."""
    images = [_with_channel_named(image) for image in images]
    named = [image for image in images if image.sequence or image.is_labels]
    sizes = Counter(image.case for image in named)
    in_sets = [image for image in named if sizes[image.case] > 1]
    repeats = Counter(image.sequence for image in in_sets if image.sequence and not image.is_copy)
    has_several_sets = len({image.case for image in in_sets}) > 1 and max(repeats.values(), default=0) > 1

    by_case = defaultdict(list)
    if has_several_sets or any(numbered_channel(image.path) for image in named):
        for image in named:
            by_case[image.case].append(image)
    else:
        by_case[case_name(folder)] = list(images)
    cases = [FoundCase(name, folder, files) for name, files in by_case.items()]
    return [case for case in cases if case.scans]


def _by_patient(folder: Path, images: Sequence[ImageName], *, keeps_prefix: bool) -> Iterator[FoundCase]:
    """
    Make a case of the images of each patient that the names show.

    Parameters
    ----------
    folder, images
        The folder and its images.
    keeps_prefix
        Whether b_flair/b_flair.nii is called b. Otherwise a scan in a folder of its own is named after that.
    """
    by_patient = defaultdict(list)
    for image in images:
        by_patient[patient_in_name(image)].append(image)
    for patient, files in sorted(by_patient.items()):
        scans = [image for image in files if image.sequence]
        if not scans:
            continue
        name = min((image.case for image in scans), key=len) if patient else case_name(folder)
        source = scans[0].path if len(scans) == 1 else folder
        if source.parent not in (folder, folder.parent) and patient and not keeps_prefix:
            source, name = source.parent, source.parent.name
        yield FoundCase(name, source, files)


def _is_described(folder: Path, images: Sequence[ImageName], prefix: str) -> bool:
    """Tell whether a folder is one of nnU-Net's or the Decathlon's, such as imagesTr."""
    return folder.name.startswith(prefix) and description_of(images[0].path) is not None


def _with_channel_named(image: ImageName) -> ImageName:
    numbered = numbered_channel(image.path)
    description = description_of(image.path) if numbered else None
    if not (numbered and description):
        return image
    case, channel = numbered
    sequences = {number: sequence for sequence, number in description.channels.items()}
    return ImageName(image.path, case, sequences.get(channel))


def _unless_prepared(image: ImageName) -> ImageName:
    return replace(image, sequence=None) if image.is_prepared else image


def _pattern(folder: Path) -> str:
    return re.sub(r"\d+", "0", folder.name)
