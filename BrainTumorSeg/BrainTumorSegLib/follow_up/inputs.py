"""The visits as they are given: finding them, reading their outlines, and putting them in order."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from pathlib import Path

from ..core.errors import InputError
from ..core.labels import Region
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import SHOWN_BY, Identity
from ..io.cases import find_cases
from ..io.folders import files_below, is_dicom
from ..report.comparison import check_visits
from ..visit import Visit
from .packing import PackedLabels


@dataclass(frozen=True, eq=False)
class CheckedVisit:
    """A visit with its outline read. `source` is its position as given, and `reading` how its file was understood."""

    given: Visit
    source: int
    identity: Identity
    outline: PackedLabels | None = None
    is_reviewed: bool = False
    reading: str = ""

    @property
    def shows_cavity(self) -> bool:
        return bool(self.is_reviewed and self.outline and self.outline.record.cavity)


def find_visits(*folders: str | Path) -> list[Visit]:
    """A visit for each folder, with its label file if it has one. A DICOM export gives one for each of its studies."""
    return named_apart([visit for folder in folders for visit in _visits_at(Path(folder))])


def _visits_at(place: Path) -> Iterator[Visit]:
    """An export from PACS holds the checked outlines that were sent there."""
    cases, reviewed = find_cases(place), {}
    if place.is_dir() and any(case.series for case in cases):
        from ..io.dicom.label_objects import reviewed_by_study  # pydicom is slow to import

        scans = {file for case in cases for file in case.scan_files}
        reviewed = reviewed_by_study(file for file in files_below(place) if file not in scans and is_dicom(file))
    for case in cases:
        sent = (reviewed[series.study] for series in case.series.values() if series.study in reviewed)
        yield Visit(case.name, case, outline=case.labels or next(sent, None))


def named_apart(visits: Sequence[Visit]) -> list[Visit]:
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


def in_order(visits: Sequence[Visit], *, same_patient: bool) -> tuple[list[CheckedVisit], bool]:
    """By date if all have one, and else as given; and whether they are known to be one patient's."""
    if not visits:
        raise InputError("No visit was given.")
    checked = _sorted(named_apart(visits))
    pairs = combinations([visit.identity for visit in checked], 2)
    verdicts = [check_visits(*pair, same_patient=same_patient) for pair in pairs]
    return [_with_outline(visit) for visit in checked], all(verdicts)


def order_of(visits: Sequence[Visit]) -> list[int]:
    """Give the visits' positions in the order in which they are followed."""
    return [visit.source for visit in _sorted(visits)]


def _sorted(visits: Sequence[Visit]) -> list[CheckedVisit]:
    checked = [CheckedVisit(visit, source, visit.identity()) for source, visit in enumerate(visits)]
    if all(visit.identity.date for visit in checked):
        checked.sort(key=lambda visit: visit.identity.moment)
    return checked


def _with_outline(visit: CheckedVisit) -> CheckedVisit:
    given = visit.given
    outline = given.segmentation()
    if outline is None:
        return visit
    is_file = not isinstance(given.outline, Segmentation)
    is_bare_mask = outline.regions == (Region.WHOLE,) and not (
        given.region or given.convention or outline.provenance.made
    )
    shows_only_enhancement = MriSequence.T1C in given.sequences and given.sequences.isdisjoint(SHOWN_BY[Region.WHOLE])
    if is_file and is_bare_mask and shows_only_enhancement:
        outline = replace(given, region=Region.ENHANCING).segmentation() or outline
    reading = f"{outline.tissues.name}, read as {outline.reading}" if is_file else ""
    return replace(visit, outline=PackedLabels.of(outline), is_reviewed=given.is_reviewed(outline), reading=reading)
