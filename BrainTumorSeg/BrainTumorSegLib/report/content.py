"""What a report is about."""

from dataclasses import dataclass

from ..core.labels import Region
from ..core.volume import Volume
from ..measure.change import growth_map
from ..preprocess.grid import Grid
from ..preprocess.restore import restore_tissues
from ..visit import Visit
from .comparison import Comparison, check_visits, compare_visits
from .measured_visit import MeasuredVisit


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

        Raises
        ------
        InputError
            If the visits are of two patients or in the wrong order, or have no region to compare.
        """
        present = MeasuredVisit.of(visit)
        earlier = MeasuredVisit.of(previous) if previous else None
        if earlier:
            same_patient = check_visits(earlier.identity, present.identity, same_patient=same_patient)
        if anonymous:
            present, earlier = present.anonymised(), earlier.anonymised() if earlier else None
        follow_up = compare_visits(earlier, present, same_patient=same_patient) if earlier else None
        return cls(present, follow_up, reviewer.strip(), anonymous)

    def growth_map(self, region: Region) -> Volume:
        """`Growth` values on the present labels' grid."""
        if self.follow_up is None:
            raise ValueError("A growth map needs an earlier visit.")
        before, now = (each.tissues for each in self.follow_up.compared)
        if now is not self.visit.tissues:
            now = restore_tissues(now.array, Grid.of(now), self.visit.tissues)
        return growth_map(before, now, region, self.follow_up.alignment.transform)
