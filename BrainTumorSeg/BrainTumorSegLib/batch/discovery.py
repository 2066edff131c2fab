"""Finding the cases of a cohort: in folders of images or DICOM, or in a table. docs/cohorts.md lists the layouts."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..io.cases import LEFT_OUT, CaseFiles, cases_among, choose_files, find_case, four_dimensional_case, refuse_scanless
from ..io.descriptions import description_of, numbered_channel
from ..io.dicom.choice import holds_only_results, series_at
from ..io.dicom.series import Series
from ..io.folders import case_name, files_below, image_folders, is_dicom, subfolders
from ..io.names import ImageName, image_stem, sequence_named
from ..io.tables import CASE_COLUMN, read_case_table
from .output_folder import RECORDS

POST_OPERATIVE = "post_operative"

_BIDS_EXTRAS = ("derivatives", "sourcedata")
_FOLDER_COLUMNS = ("folder", "path", "directory")
_MASK_COLUMNS = ("brain_mask", "brain mask", "brain-mask")
_TRUTH_COLUMN = "truth"
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")
_PROTOCOL_WORDS = re.compile(
    r"(?<![^\W_])(?:ax|axial|tra|cor|coronal|sag|sagittal|[23]d|[tf]?se|tirm|space|cube|mprage|mpr|f?spgr|bravo|fs"
    r"|pre|post|contrast|gd|gad)(?![^\W_])|[\W_]"
)


@dataclass(frozen=True)
class Entry:
    """`find` runs on a worker, so that reading DICOM headers is shared out, and a refusal fails one case only."""

    name: str
    source: Path
    find: Callable[[], CaseFiles]
    truth: Path | None = None
    """Labels that do not lie with the scans."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Its row, if it comes from a table."""

    def is_marked(self, column: str) -> bool:
        """Whether a column such as "post_operative" says yes. Its words may be joined by a space or a hyphen too."""
        cell = next((cell for name, cell in self.cells.items() if re.sub("[ -]", "_", name) == column), "")
        if cell.casefold() not in (*_YES, *_NO):
            raise InputError(f"The column {column} says {cell!r} for {self.name}, and should say yes or no.")
        return cell.casefold() in _YES


@dataclass(frozen=True)
class Cohort:
    """`passed_over` are folders that lie among the cases, but seem to be none."""

    entries: Sequence[Entry]
    passed_over: Sequence[Path] = ()


def find_cohort(source: Path) -> Cohort:
    """From a folder, sorted by name, or from a table, in its order."""
    if source.is_file():
        return Cohort(_listed_cases(source))
    images = dict(image_folders(source))
    wanted = {folder: own for folder, own in images.items() if _is_wanted(folder, source)}
    above_scans = {
        folder.parent
        for folder, own in wanted.items()
        if any(one.sequence and one.path.parent == folder for one in own)
    }
    entries = [
        entry
        for folder, own in wanted.items()
        for entry in _image_cases(folder, own, is_root=folder == source, holds_cases=folder in above_scans)
    ]
    if not entries and _is_one_study(source):
        return Cohort([_whole_folder(source)])
    more = _other_cases(source, images, entries)
    entries += more.entries
    if not entries and any(map(is_dicom, source.iterdir())):
        return Cohort([_whole_folder(source)])
    if not entries:
        raise refuse_scanless(source)
    entries = sorted(_told_apart(entries, source), key=lambda entry: entry.name)
    return Cohort(_with_truth(entries, images), more.passed_over)


def _is_wanted(folder: Path, root: Path) -> bool:
    """Not by-products, nor the results of a batch."""
    parts = folder.relative_to(root).parts
    above = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    return not any(place.name in _BIDS_EXTRAS or (place / RECORDS).is_dir() for place in above)


def _image_cases(folder: Path, own: list[ImageName], *, is_root: bool, holds_cases: bool) -> Iterator[Entry]:
    described = folder.name.startswith(("images", "labels")) and description_of(own[0].path)
    if described and folder.name.startswith("labels"):
        return
    if described and not any(numbered_channel(image.path) for image in own):
        for image in own:
            yield Entry(image_stem(image.path), image.path, partial(four_dimensional_case, image.path))
        return
    cases, scans = cases_among(folder, own), [image for image in own if image.sequence]
    # A case's own folder may name its files in any way. Among cases, only the names show which scans belong together.
    lie_among_cases = holds_cases and all(image.path.parent != folder for image in scans)
    if len(cases) == 1 and scans and (lie_among_cases or (is_root and len({*map(_patient, scans)} - {""}) > 1)):
        keeps_prefix = not holds_cases and len({image.sequence for image in scans}) == 1
        yield from _by_patient(folder, own, keeps_prefix=keeps_prefix)
    else:
        for name, files in cases.items():
            if any(image.sequence for image in files):
                yield Entry(name, folder, partial(choose_files, name, files))


def _patient(image: ImageName) -> str:
    """What is left of a file's name without the words for the sequence and the protocol."""
    return _PROTOCOL_WORDS.sub("_", image.case.casefold()).strip("_")


def _by_patient(folder: Path, images: Sequence[ImageName], *, keeps_prefix: bool) -> Iterator[Entry]:
    """A scan in a folder of its own is named after that, unless `keeps_prefix`: then b_flair/b_flair.nii is b."""
    for patient, group in groupby(sorted(images, key=_patient), _patient):
        files = list(group)
        if scans := [image for image in files if image.sequence]:
            name = min((image.case for image in scans), key=len) if patient else case_name(folder)
            source = scans[0].path if len(scans) == 1 else folder
            if source.parent not in (folder, folder.parent) and patient and not keeps_prefix:
                source, name = source.parent, source.parent.name
            yield Entry(name, source, partial(choose_files, name, files))


def _with_truth(entries: Sequence[Entry], images: dict[Path, list[ImageName]]) -> list[Entry]:
    """From folders without scans: labelsTr/CASE.nii.gz, or CASE_seg.nii.gz in any."""
    apart = defaultdict(list)
    for folder, own in images.items():
        if folder.name.startswith("labels") or not any(image.sequence for image in own):
            for image in own:
                if image.is_labels or folder.name.startswith("labels"):
                    apart[image.case if image.is_labels else image_stem(image.path)].append(image.path)
    return [replace(one, truth=apart[one.name][0]) if len(apart[one.name]) == 1 else one for one in entries]


def _other_cases(root: Path, images: dict[Path, list[ImageName]], found: Sequence[Entry]) -> Cohort:
    """The folders beside those of the cases: DICOM, and cases that will fail but must not go missing unseen."""
    taken = {place for entry in found for place in (entry.source, *entry.source.parents)}
    taken |= {image.path.parent for folder, own in images.items() for image in own if image.path.parent != folder}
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
    in_dicom = {folder: _dicom_cases(folder) for folder in others}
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


def _dicom_cases(folder: Path) -> list[Entry]:
    """A case for each visit below a folder. Empty if it holds no DICOM."""
    return list(_visits(folder, folder.name, dicom_samples(folder)))


def _is_one_study(root: Path) -> bool:
    """Whether a folder is a case itself, with a series in each subfolder, rather than a folder of cases."""
    seen: list[Series] = []
    for folder in subfolders(root):
        found = [] if holds_only_results(folder) else series_at(folder)
        # With its number and description, since some anonymisers give all series one UID.
        repeats = any((one.uid, str(one)) == (other.uid, str(other)) for one in found for other in seen)
        if len(found) > 1 or repeats or any(one.study != other.study for one in found for other in seen):
            return False
        seen += found
    return len(seen) > 1


def dicom_samples(folder: Path) -> dict[Path, Series | None]:
    """Each folder that holds DICOM, with the series of its first image: one header a folder is enough."""
    samples: dict[Path, Series | None] = {}
    for parent, files in groupby(files_below(folder), lambda path: path.parent):
        for path in filter(is_dicom, files):
            from ..io.dicom.headers import find_series

            samples[parent] = next(iter(find_series([path])), samples.get(parent))
            if samples[parent]:
                break
    return samples


def _visits(folder: Path, name: str, samples: dict[Path, Series | None]) -> Iterator[Entry]:
    if not samples or (not any(samples.values()) and holds_only_results(folder)):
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


def _listed_cases(table: Path) -> list[Entry]:
    """From a table with a row for each case."""
    rows = read_case_table(table)
    header = next(iter(rows.values())).keys()
    scans = _scan_columns(table, header)
    folder = next((column for column in _FOLDER_COLUMNS if column in header), None if scans else CASE_COLUMN)
    return [_listed_case(name, row, folder, scans, table) for name, row in rows.items()]


def _scan_columns(table: Path, header: Collection[str]) -> dict[MriSequence, str]:
    columns = {}
    for sequence in ALL_SEQUENCES:
        found = [sequence.value] if sequence in header else [one for one in header if sequence_named(one) is sequence]
        if len(found) > 1:
            raise InputError(
                f"In {table}, both {found[0]!r} and {found[1]!r} could hold the {sequence.display_name}. "
                f"Name the right column {sequence.value!r}."
            )
        if found:
            columns[sequence] = found[0]
    return columns


def _listed_case(
    name: str, row: Mapping[str, str], folder_column: str | None, columns: Mapping[MriSequence, str], table: Path
) -> Entry:
    def place(cell: str) -> Path:
        return table.parent / Path(cell.replace("\\", "/"))

    def scan(cell: str) -> str | Path:
        if cell.lower() == LEFT_OUT or (folder and cell.isdecimal()):
            return cell.lower()
        return folder / cell if folder and not place(cell).exists() and (folder / cell).exists() else place(cell)

    folder = place(row[folder_column]) if folder_column and row[folder_column] else None
    scans = {sequence.value: scan(row[column]) for sequence, column in columns.items() if row[column]}
    source = folder or next((path.parent for path in scans.values() if isinstance(path, Path)), table)
    mask = next((scan(row[column]) for column in _MASK_COLUMNS if row.get(column)), None)
    find = partial(find_case, folder, **scans, brain_mask=None if mask == LEFT_OUT else mask)
    truth = scan(row[_TRUTH_COLUMN]) if row.get(_TRUTH_COLUMN) else None
    return Entry(name, source, find, truth if isinstance(truth, Path) else None, row)
