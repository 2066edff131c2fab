"""What a report is about."""

from dataclasses import dataclass

from ..core.criteria import Criteria
from ..core.labels import Region
from ..core.volume import Volume
from ..follow_up.pair import Comparison, compare_visits
from ..measure.change import growth_map
from ..measured_visit import MeasuredVisit
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from ..visit import Visit


@dataclass(frozen=True, eq=False)
class Report:
    visit: MeasuredVisit
    follow_up: Comparison | None = None
    reviewer: str = ""
    anonymous: bool = False

    @classmethod
    def of(
        cls,
        visit: Visit,
        previous: Visit | None = None,
        *,
        reviewer: str = "",
        anonymous: bool = False,
        same_patient: bool = False,
        criteria: Criteria | None = None,
    ) -> "Report":
        """
        Parameters
        ----------
        previous
            An earlier visit to compare with.
        reviewer
            Who checked the outline.
        anonymous
            Leave out the patient, the dates, and the names of files and series.
        same_patient
            Compare the visits even if their DICOM headers or their scans say that they are of two people.
        criteria
            How to assess the response since the earlier visit.

        Raises
        ------
        InputError
            If the visits are of two patients or in the wrong order, or have no region to compare.
        """
        if previous is None:
            present = MeasuredVisit.of(visit)
            return cls(present.anonymised() if anonymous else present, None, reviewer.strip(), anonymous)
        pair = compare_visits(previous, visit, criteria or Criteria(), same_patient=same_patient, anonymous=anonymous)
        return cls(pair.given[1], pair, reviewer.strip(), anonymous)

    def growth_map(self, region: Region) -> Volume:
        """`Growth` values on the present labels' grid."""
        if self.follow_up is None:
            raise ValueError("A growth map needs an earlier visit.")
        before, now = (each.tissues for each in self.follow_up.compared)
        if now is not self.visit.tissues:
            now = restore_tissues(now.array, Grid.of(now), self.visit.tissues)
        return growth_map(before, now, region, self.follow_up.alignment.transform)
