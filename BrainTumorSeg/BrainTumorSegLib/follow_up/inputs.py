"""The visits as they are given: finding them, reading their outlines, and putting them in order."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from pathlib import Path

from ..core.errors import InputError
from ..core.labels import Convention, Region
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import SHOWN_BY, Identity, Study
from ..io.cases import CaseFiles, find_cases, identity_of, read_study
from ..io.folders import files_below, is_dicom
from ..io.label_files import read_labels_of
from ..io.provenance import Provenance
from ..measure.measurements import LesionChoice
from ..report.comparison import check_visits
from .packing import PackedLabels


@dataclass(frozen=True, eq=False)
class VisitInput:
    """
    One visit to follow.

    Attributes
    ----------
    scans
        From `load_study`, or from `find_case`. The latter are read one visit at a time.
    date
        By default the DICOM study's.
    outline
        Labels that were drawn on these scans, or their file.
    reviewed
        Whether a person has checked the outline. By default yes, unless it is a result of ours that nobody edited.
        Such a result spares a segmentation if it was made as the other visits' are.
    post_operative
        True for the first scan after an operation. It may be true for those that follow too.
    choices
        The user's lines and targets on the outline. The baseline's targets are those of all visits.
    convention, region
        How to read an outline's file: its numbering, and what it outlines if it has one label.
    """

    name: str
    scans: Study | CaseFiles
    date: datetime.date | None = None
    outline: Segmentation | Path | None = None
    reviewed: bool | None = None
    post_operative: bool = False
    choices: tuple[LesionChoice, ...] = ()
    convention: Convention | None = None
    region: Region | None = None

    @property
    def sequences(self) -> set[MriSequence]:
        return set(self.scans.scans)

    def identity(self) -> Identity:
        found = (self.scans.identity if isinstance(self.scans, Study) else identity_of(self.scans)) or Identity()
        return replace(found, date=self.date or found.date)

    def study(self) -> Study:
        return self.scans if isinstance(self.scans, Study) else read_study(self.scans)


@dataclass(frozen=True, eq=False)
class CheckedVisit:
    """A visit with its outline read. `source` is its position as given, and `reading` how its file was understood."""

    given: VisitInput
    source: int
    identity: Identity
    outline: PackedLabels | None = None
    is_reviewed: bool = False
    reading: str = ""

    @property
    def shows_cavity(self) -> bool:
        return bool(self.is_reviewed and self.outline and self.outline.record.cavity)


def find_visits(*folders: str | Path) -> list[VisitInput]:
    """A visit for each folder, with its label file if it has one. A DICOM export gives one for each of its studies."""
    return named_apart([visit for folder in folders for visit in _visits_at(Path(folder))])


def _visits_at(place: Path) -> Iterator[VisitInput]:
    """An export from PACS holds the checked outlines that were sent there."""
    cases, reviewed = find_cases(place), {}
    if place.is_dir() and any(case.series for case in cases):
        from ..io.dicom.label_objects import reviewed_by_study  # pydicom is slow to import

        scans = {file for case in cases for file in case.scan_files}
        reviewed = reviewed_by_study(file for file in files_below(place) if file not in scans and is_dicom(file))
    for case in cases:
        sent = (reviewed[series.study] for series in case.series.values() if series.study in reviewed)
        yield VisitInput(case.name, case, outline=case.labels or next(sent, None))


def named_apart(visits: Sequence[VisitInput]) -> list[VisitInput]:
    """Names become those of files, so one that comes again gets a number."""
    named, taken = [], set()
    for visit in visits:
        names = (visit.name if number == 1 else f"{visit.name}-{number}" for number in count(1))
        named.append(replace(visit, name=next(name for name in names if name.casefold() not in taken)))
        taken.add(named[-1].name.casefold())
    return named


def visit_called(name: str, visits: Sequence[tuple[str, datetime.date | None]]) -> int:
    """Which of these names and dates the user means by a name, a folder, or a date."""
    for found in (
        [index for index, (own, _) in enumerate(visits) if own in (name, Path(name).name)],
        [index for index, (_, date) in enumerate(visits) if date and str(date) == name],
    ):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"{name} is not the name or the date of one visit. They are {', '.join(own for own, _ in visits)}."
    )


def in_order(visits: Sequence[VisitInput], *, same_patient: bool) -> tuple[list[CheckedVisit], bool]:
    """By date if all have one, and else as given; and whether they are known to be one patient's."""
    if not visits:
        raise InputError("No visit was given.")
    checked = [CheckedVisit(visit, source, visit.identity()) for source, visit in enumerate(named_apart(visits))]
    if all(visit.identity.date for visit in checked):
        checked.sort(key=lambda visit: visit.identity.moment)
    pairs = combinations([visit.identity for visit in checked], 2)
    verdicts = [check_visits(*pair, same_patient=same_patient) for pair in pairs]
    return [_with_outline(visit) for visit in checked], all(verdicts)


def _with_outline(visit: CheckedVisit) -> CheckedVisit:
    given, reading = visit.given, ""
    if given.outline is None:
        return visit
    if isinstance(outline := given.outline, Segmentation):
        result = outline
    else:
        case = given.scans if isinstance(given.scans, CaseFiles) else None
        file = read_labels_of(Path(outline), case, given.convention, given.region)
        is_bare_mask = file.regions == (Region.WHOLE,) and not (given.region or file.provenance)
        if is_bare_mask and MriSequence.T1C in given.sequences and given.sequences.isdisjoint(SHOWN_BY[Region.WHOLE]):
            file = read_labels_of(Path(outline), case, given.convention, Region.ENHANCING)  # no scan shows edema
        result, reading = file.result, f"{Path(outline).name}, read as {file.reading}"
    reviewed = given.reviewed
    if reviewed is None:
        made = Provenance.of(result)
        reviewed = not made.is_of_a_method or made.was_edited(result.tissues) or result.has_edited_segments
    return replace(visit, outline=PackedLabels.of(result), is_reviewed=reviewed, reading=reading)
