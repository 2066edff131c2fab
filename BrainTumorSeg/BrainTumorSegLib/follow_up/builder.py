"""Making a `FollowUp` from outlined visits, one at a time, so that only one is in memory whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.criteria import Criteria, read_clinical_status, read_steroid_dose
from ..core.labels import Region
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.study import SHOWN_BY, Study
from ..core.volume import Volume
from ..measure.change import track_lesions
from ..measure.field_of_view import FieldOfView
from ..measure.grids import cropped, moved, nearest_values, points_of
from ..measure.location import find_template_transform
from ..measure.measurements import Lesion, Measurements
from ..measure.nodules import holds_nodule
from ..measured_visit import MeasuredVisit
from .course import PARTS, FollowUp
from .followed_visit import FollowedVisit
from .inputs import CheckedVisit, days_of, first_after_surgery
from .packing import PackedLabels, PackedVolume
from .same_patient import Alignment, align
from .subtraction import Candidate, Clue, find_candidates, in_bytes

_SAME_CANDIDATE_MM = 12


class WorkStore:
    """
    Where a batch keeps the costly steps for its next run. This one keeps nothing.

    A step is known by its name and by the names of the visits that decide it.
    """

    def labels(self, step: str, visits: Sequence[str], make: Callable[[], Segmentation]) -> Segmentation:
        return make()

    def alignment(self, step: str, visits: Sequence[str], make: Callable[[], Alignment]) -> Alignment:
        return make()


class FollowUpBuilder:
    """Call `register` and then `add` for each of the visits in turn, and `finish` at the end."""

    def __init__(
        self, visits: Sequence[CheckedVisit], criteria: Criteria, *, is_one_patient: bool, store: WorkStore
    ) -> None:
        self._visits, self._criteria, self._is_one_patient, self._store = visits, criteria, is_one_patient, store
        self.days, self.radiotherapy_end_day = days_of(
            [visit.identity.date for visit in visits], criteria.radiotherapy_end
        )
        self.follows_surgery = first_after_surgery(visits)
        self._doses = [read_steroid_dose(visit.given.steroid_dose) for visit in visits]
        self._statuses = [read_clinical_status(visit.given.clinical_status) for visit in visits]
        self._done: list[FollowedVisit] = []
        self._last_scan: Volume | None = None
        self._last_sequence: MriSequence | None = None
        self._alignment = Alignment(np.eye(4), True, "")
        self._to_first = np.eye(4)
        self._template: np.ndarray | None = None

    def register(self, study: Study | None) -> None:
        """Register the next visit to the one before, each by the scan that its outline lies on."""
        scan, sequence = (study.reference, study.reference_sequence) if study else (None, None)
        if self._done:
            self._alignment = self._store.alignment(
                f"{sequence} registered to {self._last_sequence}",
                [self._visits[len(self._done)].given.name, self._done[-1].name],
                lambda: align(scan, self._last_scan, same_patient=self._is_one_patient),
            )
            self._to_first = self._to_first @ self._alignment.transform
        self._last_scan, self._last_sequence = scan, sequence

    def place_of_cavity(self) -> Volume | None:
        """In the next visit's space: the tumour's core before an operation, and the last cavity that a visit showed."""
        for index, visit in reversed(list(enumerate(self._done))):
            cavity, precedes_surgery = visit.labels.record.cavity, self.follows_surgery[index + 1]
            if not (cavity or precedes_surgery):
                continue
            tissues, to_next = visit.labels.tissues.unpacked(), np.linalg.solve(self._to_first, visit.to_first)
            if cavity and not precedes_surgery:
                return moved(replace(cropped(tissues, cavity.box), array=cavity.voxels), to_next)
            core = Region.CORE.mask(tissues.array)
            removed = core if core.any() else tissues.array != 0
            if cavity:
                removed |= cavity.mask(removed.shape)
            return moved(replace(tissues, array=removed), to_next) if removed.any() else None
        return None

    def add(
        self, outlined: MeasuredVisit, measurements: Measurements, *, is_as_given: bool, prepared: Study | None = None
    ) -> None:
        """
        Keep what the follow-up needs of the next visit.

        Parameters
        ----------
        outlined, measurements
            Its outline and scans, and the sizes of the regions that are compared.
        is_as_given
            Whether the outline came with the visit.
        prepared
            Its prepared scans, for the pictures, the locations and the subtraction.
        """
        index = len(self._done)
        visit, result, study = self._visits[index], outlined.segmentation, outlined.study
        scans = _scans_to_show(prepared, measurements) if prepared else {}
        if prepared and study and not index:
            self._template = find_template_transform(study.reference)

        unmeasured = [region.display_name for region in Region if region not in measurements.volumes_ml]
        doubts: list[str | None] = [doubt for doubt in result.doubts if doubt.values.get("region") not in unmeasured]
        if visit.is_reviewed:
            doubts = [outlined.mismatch]
        if not self._alignment.sure:
            doubts.append(self._alignment.note)

        followed = FollowedVisit(
            name=visit.given.name,
            date=visit.identity.date,
            day=self.days[index],
            source=visit.source,
            is_reviewed=visit.is_reviewed,
            is_as_given=is_as_given,
            follows_surgery=self.follows_surgery[index],
            steroid_dose=self._doses[index],
            clinical_status=self._statuses[index],
            sequences=frozenset(visit.given.sequences),
            available_regions=frozenset(visit.available_regions.union(measurements.volumes_ml)),
            labels=PackedLabels.of(result),
            measurements=measurements,
            fields_of_view=_fields_of_view(outlined, measurements),
            beyond_core=_beyond_core(result, measurements),
            alignment=self._alignment,
            to_first=self._to_first,
            doubts=tuple(filter(None, doubts)),
            reading=visit.reading if is_as_given else "",
            candidates=self._candidates(result, scans, is_reviewed=visit.is_reviewed),
            scans={sequence: PackedVolume.of(scan) for sequence, scan in scans.items()},
            scan_digest=study.digest(study.reference_sequence) if study and not visit.is_reviewed else "",
        )
        self._done.append(followed)

    def finish(self, sequences: Sequence[MriSequence], regions: Sequence[Region], baseline: int | None) -> FollowUp:
        """
        Track the lesions through all visits.

        Parameters
        ----------
        sequences, regions
            Those that the visits share, and those that they are compared on.
        baseline
            Its index, if the user has chosen one.
        """
        transforms = [visit.to_first for visit in self._done]
        history = {}
        for region in [part for part in PARTS if part in regions] or [Region.CORE]:
            lesions = [visit.measurements.lesions_by_region.get(region, ()) for visit in self._done]
            history[region] = list(track_lesions(lesions, transforms))
        return FollowUp(
            tuple(self._done),
            tuple(sequences),
            tuple(regions),
            history,
            self._criteria,
            baseline,
            self.radiotherapy_end_day,
            self._visits[-1].identity,
            self._template,
        )

    def _candidates(
        self, result: Segmentation, scans: Mapping[MriSequence, Volume], *, is_reviewed: bool
    ) -> tuple[Candidate, ...]:
        """Give those that the visit before points to, and the model's own, each place once."""
        candidates: list[Candidate] = []
        if self._done and self._alignment.sure:
            before, to_present = self._done[-1], np.linalg.inv(self._alignment.transform)
            for region in PARTS:
                sequence = next((each for each in SHOWN_BY[region] if each in scans and each in before.scans), None)
                if sequence and region in result.regions:
                    scan, tissues = before.scans[sequence].unpacked(), before.labels.tissues.unpacked()
                    earlier = moved(scan, to_present), moved(tissues, to_present)
                    candidates += find_candidates(region, (scans[sequence], result.tissues), earlier)
        for place in () if is_reviewed else result.open_places:
            candidates.append(Candidate(place, Region.ENHANCING if place.enhances else Region.WHOLE, Clue.MODEL))

        apart: list[Candidate] = []
        for candidate in candidates:
            distances = [np.linalg.norm(np.subtract(candidate.place.position, other.place.position)) for other in apart]
            if min(distances, default=np.inf) > _SAME_CANDIDATE_MM:
                apart.append(candidate)
        return tuple(apart)


def _scans_to_show(prepared: Study, measurements: Measurements) -> dict[MriSequence, Volume]:
    assert prepared.brain_mask is not None
    sequences = set(filter(None, map(prepared.best_for, measurements.volumes_ml))) or {prepared.reference_sequence}
    return {sequence: in_bytes(prepared.scans[sequence], prepared.brain_mask.array) for sequence in sequences}


def _fields_of_view(outlined: MeasuredVisit, measurements: Measurements) -> dict[Region, tuple[FieldOfView, ...]]:
    """An outline ends where the scan that shows its region does, and where the scan that it lies on does."""
    study = outlined.study
    if study is None:
        return dict.fromkeys(measurements.lesions_by_region, (FieldOfView.of_labels(outlined.tissues),))
    fields = {}
    for region in measurements.lesions_by_region:
        sequences = {study.reference_sequence, study.best_for(region) or study.reference_sequence}
        fields[region] = tuple(FieldOfView.of(study.scans[sequence]) for sequence in sequences)
    return fields


def _beyond_core(result: Segmentation, measurements: Measurements) -> tuple[Lesion, ...]:
    lesions = []
    for lesion in measurements.lesions_by_region.get(Region.WHOLE, ()):
        if lesion.diameters.measurable:
            tissues = nearest_values(result.tissues, points_of(lesion.mask, np.argwhere(lesion.mask.array)))
            outside = np.zeros_like(lesion.mask.array)
            outside[lesion.mask.array] = ~Region.CORE.mask(tissues)
            if holds_nodule(replace(lesion.mask, array=outside)):
                lesions.append(lesion)
    return tuple(lesions)
