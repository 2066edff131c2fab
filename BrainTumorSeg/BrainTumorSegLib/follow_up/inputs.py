"""The visits as they are given: finding them, reading their outlines, and putting them in order."""

import datetime
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count, groupby
from pathlib import Path

from ..core.criteria import read_clinical_status, read_steroid_dose
from ..core.errors import InputError
from ..core.labels import Region
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import SHOWN_BY, Identity
from ..io.case_lists import CLINICAL_STATUS, POST_OPERATIVE, STEROID_DOSE
from ..io.folders import files_below, is_dicom
from ..io.visit_order import FoundVisit
from ..io.visits import Listed, search_visits
from ..visit import Visit
from .packing import PackedLabels
from .same_patient import check_visits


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
    def available_regions(self) -> set[Region]:
        """The regions that its own sequences can show, and that a reviewed outline tells."""
        sequences = self.given.sequences
        regions = {region for region in Region if not sequences or sequences.intersection(SHOWN_BY[region])}
        if self.outline and (self.is_reviewed or not sequences):
            regions &= set(self.outline.record.regions)
        return regions

    @property
    def shows_cavity(self) -> bool:
        return bool(self.is_reviewed and self.outline and self.outline.record.cavity)


def find_visits(*folders: str | Path) -> list[Visit]:
    """
    Find one patient's visits, each with its date and its label file if it has them.

    A folder is one visit's, or a patient's with several, or a DICOM export. A list of cases may stand in its place.
    What is skipped is named in a warning.
    """
    return find_listed_visits(folders, warnings.warn)[0]


def find_listed_visits(
    places: Sequence[str | Path], tell: Callable[[str], object], dates: Sequence[datetime.date] = ()
) -> tuple[list[Visit], Listed]:
    """
    Find the visits as `find_visits` does, and what a list says of the patient.

    Parameters
    ----------
    places
        The folders or lists.
    tell
        Called with the lines that name what is skipped, if anything is.
    dates
        One for each visit, in place of those that are found.
    """
    patient = search_visits([Path(place) for place in places], dates)
    if patient.notes:
        tell("\n".join(patient.notes))
    sent_outlines = _sent_outlines(patient.visits)
    visits = []
    for visit in patient.visits:
        studies = [series.study for series in visit.files.series.values()]
        sent = next(filter(None, map(sent_outlines.get, studies)), None)
        visits.append(replace(visit_from(visit), outline=visit.files.labels or sent))
    return named_apart(visits), patient.listed


def visit_from(visit: FoundVisit) -> Visit:
    """Give a visit that was found as one to follow, without an outline."""
    date = visit.moment.date() if visit.moment else None
    return Visit(
        visit.name,
        visit.files,
        date,
        post_operative=visit.entry.is_marked(POST_OPERATIVE),
        steroid_dose=read_steroid_dose(visit.entry.cells.get(STEROID_DOSE)),
        clinical_status=read_clinical_status(visit.entry.cells.get(CLINICAL_STATUS)),
    )


def _sent_outlines(visits: Sequence[FoundVisit]) -> dict[str, Path]:
    """Give the checked outlines that were sent to PACS and exported with the scans, by their study's UID."""
    folders = {visit.entry.source for visit in visits if visit.files.series and visit.entry.source.is_dir()}
    if not folders:
        return {}
    from ..io.dicom.label_objects import reviewed_by_study  # pydicom is slow to import

    scans = {file for visit in visits for file in visit.files.scan_files}
    files = {file for folder in folders for file in files_below(folder)}
    return reviewed_by_study(filter(is_dicom, files - scans))


def given_visits(visits: Sequence[Visit | str | Path] | str | Path) -> tuple[list[Visit], Listed]:
    """Give the visits that a caller means by visits, folders or one folder, and what a list says of them."""
    if isinstance(visits, str | Path):
        visits = [visits]
    all_visits: list[Visit] = []
    listed = Listed()
    # Folders are searched together, since one's date may show how another's is to be read.
    for _, run in groupby(visits, lambda visit: isinstance(visit, Visit)):
        items = list(run)
        all_visits += [item for item in items if isinstance(item, Visit)]
        if places := [item for item in items if not isinstance(item, Visit)]:
            visits_there, listed_there = find_listed_visits(places, warnings.warn)
            all_visits += visits_there
            listed = listed_there if listed == Listed() else listed
    return all_visits, listed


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


def first_after_surgery(visits: Sequence[CheckedVisit]) -> list[bool]:
    """Tell which visits are the first after an operation: as declared, or by the first cavity in reviewed outlines."""
    marks, was_operated = [], False
    for before, visit in zip([None, *visits], visits, strict=False):
        is_first_cavity = bool(before and before.is_reviewed and visit.shows_cavity and not was_operated)
        continues = bool(before and before.given.post_operative)
        marks.append((visit.given.post_operative or is_first_cavity) and not continues)
        was_operated = was_operated or visit.given.post_operative or visit.shows_cavity
    return marks


def days_of(
    dates: Sequence[datetime.date | None], radiotherapy_end: datetime.date | None
) -> tuple[list[int | None], int | None]:
    """Count the visits' dates and the end of radiotherapy from the first visit. Unless all have a date, none has."""
    known = [date for date in dates if date]
    if len(known) < len(dates):
        if radiotherapy_end:
            raise InputError("The end of radiotherapy needs a date for every visit.")
        return [None] * len(dates), None
    return [(date - known[0]).days for date in known], (radiotherapy_end - known[0]).days if radiotherapy_end else None


def order_of(visits: Sequence[Visit]) -> list[int]:
    """Give the visits' positions in the order in which they are followed."""
    return [visit.source for visit in _sorted(visits)]


def _sorted(visits: Sequence[Visit]) -> list[CheckedVisit]:
    checked = [CheckedVisit(visit, source, visit.identity()) for source, visit in enumerate(visits)]
    if all(visit.identity.date for visit in checked):
        checked.sort(key=lambda visit: visit.identity.moment)
    return checked


def read_outline(visit: Visit) -> Segmentation | None:
    """Read an outline to follow. A bare mask beside scans that show only enhancement is of the enhancing tumour."""
    outline = visit.segmentation()
    if outline is None or isinstance(visit.outline, Segmentation):
        return outline
    is_declared = visit.region or visit.convention or outline.provenance.made
    shows_only_enhancement = MriSequence.T1C in visit.sequences and visit.sequences.isdisjoint(SHOWN_BY[Region.WHOLE])
    if outline.regions == (Region.WHOLE,) and not is_declared and shows_only_enhancement:
        return replace(visit, region=Region.ENHANCING).segmentation()
    return outline


def _with_outline(visit: CheckedVisit) -> CheckedVisit:
    given = visit.given
    outline = read_outline(given)
    if outline is None:
        return visit
    reading = "" if isinstance(given.outline, Segmentation) else f"{outline.tissues.name}, read as {outline.reading}"
    return replace(visit, outline=PackedLabels.of(outline), is_reviewed=given.is_reviewed(outline), reading=reading)
