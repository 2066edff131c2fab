"""The cases of a cohort or of a patient, each with a name of its own, whose files are chosen later."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from .case_files import CaseFiles
from .cases import find_case
from .names import image_stem
from .search import FoundCase, Search
from .tables import plain_text

_YES = ("yes", "y", "true", "1", "1.0", "x")
_NO = ("no", "n", "false", "0", "0.0", "")


@dataclass(frozen=True)
class Entry:
    """
    One case of a folder or of a list.

    Attributes
    ----------
    find
        Chooses its files. It runs on a worker, so that reading DICOM headers is shared out, and a refusal fails one
        case only.
    truth
        Labels that do not lie with the scans.
    cells
        Its row, if it comes from a list. The columns that are understood have their standard names.
    listed_dates
        All dates of that list, which may show whether the day or the month comes first.
    """

    name: str
    source: Path
    find: Callable[[], CaseFiles]
    truth: Path | None = None
    cells: Mapping[str, str] = field(default_factory=dict)
    listed_dates: frozenset[str] = frozenset()

    def is_marked(self, column: str) -> bool:
        """Tell whether a column such as "post_operative" says yes."""
        cell = self.cells.get(column, "")
        answer = plain_text(cell).casefold()
        if answer not in (*_YES, *_NO):
            raise InputError(f"The column {column} says {cell!r} for {self.name}, and should say yes or no.")
        return answer in _YES


@dataclass(frozen=True)
class Cohort:
    """
    The cases of a folder or of a list.

    Attributes
    ----------
    passed_over
        The folders that lie among the cases, but seem to be none.
    unused
        Lines about the columns, cells and images that are not used.
    """

    entries: Sequence[Entry]
    passed_over: Sequence[Path] = ()
    unused: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        """Lines that tell the user of all that was skipped."""
        folders = [f"Passed over {folder}: it holds no scan." for folder in self.passed_over]
        return [*folders, *self.unused]


def cohort_of(search: Search) -> Cohort:
    """Make an entry of every case that a search has found, and of every folder that may be one, sorted by name."""
    others = search.other_folders
    whole_folders = [*others.dicom, *others.unclear]
    entries = [Entry(case.name, case.source, case.files) for case in search.image_cases]
    entries += [Entry(case.name, case.source, partial(find_case, case.source)) for case in whole_folders]
    if not entries:
        raise search.no_scan_error()

    entries = _with_truth(_told_apart(entries, search.root), search)
    entries.sort(key=lambda entry: entry.name)
    truths = {entry.truth for entry in entries if entry.truth}
    return Cohort(entries, others.passed_over, _unused_lines(search, truths, whole_folders))


def _told_apart(entries: Sequence[Entry], root: Path) -> list[Entry]:
    """Give cases of one name, as in P1/baseline and P2/baseline, the names of the folders above them too."""
    counts = Counter(entry.name for entry in entries)
    renamed = []
    for entry in entries:
        above = [part for part in entry.source.relative_to(root).parts if image_stem(Path(part)) != entry.name]
        name = entry.name if counts[entry.name] == 1 else "_".join([*above, entry.name])
        renamed.append(replace(entry, name=name))
    return renamed


def _with_truth(entries: Sequence[Entry], search: Search) -> list[Entry]:
    """Add the labels that lie apart, as labelsTr/CASE.nii.gz or as CASE_seg.nii.gz in a folder without scans."""
    by_case = defaultdict(list)
    for image in search.labels_apart:
        folder = image.path.parent
        is_among_scans = any(neighbour.sequence for neighbour in search.images.get(folder, ()))
        if folder.name.startswith("labels") or (image.is_labels and not is_among_scans):
            by_case[image.case].append(image.path)
    truths = {name: paths[0] for name, paths in by_case.items() if len(paths) == 1}
    return [replace(entry, truth=truths.get(entry.name)) for entry in entries]


def _unused_lines(search: Search, truths: set[Path], whole_folders: Sequence[FoundCase]) -> list[str]:
    """
    Name the images that no case uses, in a line for each folder.

    Parameters
    ----------
    search
        The search that has seen the images.
    truths
        The label files that are used although they lie apart.
    whole_folders
        The cases whose files are chosen later. They then name their unused images themselves.
    """
    used: set[Path | None] = set(truths)
    for case in search.image_cases:
        with suppress(InputError):  # which is raised again when the case's turn comes
            files = case.files()
            used.update([*files.scans.values(), files.labels])

    searched_later = {case.source for case in whole_folders}
    by_folder = defaultdict(list)
    for image in search.all_images:
        if image.path not in used and searched_later.isdisjoint(image.path.parents):
            by_folder[image.path.parent].append(image.path.name)
    return [f"Not used in {folder}: {', '.join(names)}" for folder, names in by_folder.items()]
