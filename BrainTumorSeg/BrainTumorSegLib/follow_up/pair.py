"""Following two outlines as they stand, with their scans or without: what ``report --previous`` does."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.criteria import Criteria
from ..core.errors import InputError
from ..core.labels import Region
from ..core.provenance import Status
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words
from ..core.study import SHOWN_BY
from ..measure.change import Change
from ..measure.grids import moved
from ..measure.measurements import Measurements
from ..measured_visit import MeasuredVisit
from ..pipeline import segment
from ..visit import Visit
from .builder import FollowUpBuilder, WorkStore
from .course import FollowUp
from .inputs import CheckedVisit
from .likeness import comparable_regions, shared_sequences
from .packing import PackedLabels
from .same_patient import Alignment, check_visits


@dataclass(frozen=True, eq=False)
class Comparison:
    """
    Attributes
    ----------
    given
        The earlier and the present visit as they were given.
    compared
        The two as `followed` takes them: segmented again, where that makes them alike.
    notes
        What was done to compare like with like.
    """

    given: tuple[MeasuredVisit, MeasuredVisit]
    compared: tuple[MeasuredVisit, MeasuredVisit]
    followed: FollowUp
    notes: tuple[str, ...]

    @property
    def previous(self) -> MeasuredVisit:
        return self.given[0]

    @property
    def alignment(self) -> Alignment:
        """From the earlier visit to the present one."""
        return replace(self.followed.visits[1].alignment, transform=self.followed.transform(0, 1))

    @cached_property
    def change(self) -> Change:
        return self.followed.change(0, 1)


def compare_visits(
    previous: Visit, visit: Visit, criteria: Criteria, *, same_patient: bool = False, anonymous: bool = False
) -> Comparison:
    """
    Follow two visits that have outlines.

    Parameters
    ----------
    previous, visit, criteria
        The earlier and the present visit, and how to assess them.
    same_patient
        Compare them even if their DICOM headers or their scans say that they are of two people.
    anonymous
        Leave out the patient, the dates, and the names of files and series.
    """
    before, now = MeasuredVisit.of(previous), MeasuredVisit.of(visit)
    checked = [_checked(previous, before, 0), _checked(visit, now, 1)]
    is_one_patient = check_visits(checked[0].identity, checked[1].identity, same_patient=same_patient)
    builder = FollowUpBuilder(checked, criteria, is_one_patient=is_one_patient, store=WorkStore())
    given = (before.anonymised(), now.anonymised()) if anonymous else (before, now)

    before, now, comparable, notes = _like_with_like(*given)
    regions = [region for region in comparable if region in before.regions and region in now.regions]
    if not regions:
        told = (" and ".join(region.display_name for region in each.regions) for each in given)
        raise InputError(
            " ".join(["The visits have no region to compare: they tell {}, and {}.".format(*told), *notes])
        )
    if regions == [Region.CORE]:  # alone, the core has lesions
        before, now = map(_core_alone, (before, now))

    for outlined in (before, now):
        builder.register(outlined.study)
        builder.add(outlined, _of_regions(outlined.measurements, regions), is_as_given=True)
    followed = builder.finish(shared_sequences([each.given.sequences for each in checked]), regions, None)
    return Comparison(given, (before, now), followed.anonymised() if anonymous else followed, tuple(notes))


def not_compared(regions: Collection[Region]) -> list[str]:
    """A sentence that names the other regions, if there are any."""
    untold = [region.display_name for region in Region if region not in regions]
    return [f"Not compared: {', '.join(untold)}."] if untold else []


def _checked(visit: Visit, measured: MeasuredVisit, source: int) -> CheckedVisit:
    outline = measured.segmentation
    identity = replace(measured.identity, date=(visit.date and visit.identity().date) or measured.identity.date)
    named = replace(visit, name=visit.name or outline.tissues.name)
    return CheckedVisit(named, source, identity, PackedLabels.of(outline), visit.is_reviewed(outline))


def _of_regions(measurements: Measurements, regions: Collection[Region]) -> Measurements:
    return replace(
        measurements,
        volumes_ml={region: ml for region, ml in measurements.volumes_ml.items() if region in regions},
        lesions_by_region={
            region: lesions for region, lesions in measurements.lesions_by_region.items() if region in regions
        },
    )


def _core_alone(visit: MeasuredVisit) -> MeasuredVisit:
    return replace(visit, segmentation=replace(visit.segmentation, regions=(Region.CORE,)))


def _like_with_like(
    previous: MeasuredVisit, visit: MeasuredVisit
) -> tuple[MeasuredVisit, MeasuredVisit, list[Region], list[str]]:
    """The two visits to compare, the regions to compare them on, and what to tell the user."""
    visits = previous, visit
    first, second = map(_sequences_behind, visits)
    if not (first and second):
        return previous, visit, list(Region), []
    shared = shared_sequences([first, second])
    automatic = [each.segmentation.status is Status.AUTOMATIC for each in visits]
    methods = {each.method for each in visits if each.method}
    regions = comparable_regions([first, second], any_automatic=any(automatic))
    if first != second:
        notes = [f"The earlier visit has {in_words(first)}, and the present one {in_words(second)}."]
    elif all(automatic) and len(methods) > 1:
        notes = [f"The visits were segmented by different methods ({', '.join(sorted(methods))})."]
    elif all(automatic) and len({json.dumps(each.segmentation.provenance.model) for each in visits}) > 1:
        notes = ["The visits were segmented by different models."]
    else:
        return previous, visit, regions, not_compared(regions)
    if regions and all(automatic) and all(each.study and set(shared) <= set(each.study.scans) for each in visits):
        previous, visit = (_segmented_again(each, shared) for each in visits)
        notes.append(f"To compare them, both were segmented again from {in_words(shared)}.")
    elif all(automatic):
        regions = [region for region in regions if not (first ^ second).intersection(SHOWN_BY[region])]
        notes.append("Give the scans of both visits to have them segmented alike.")
    return previous, visit, regions, notes + not_compared(regions)


def _sequences_behind(visit: MeasuredVisit) -> set[MriSequence]:
    """Those that the labels were made from; for labels without a record, those given with them."""
    names = visit.segmentation.provenance.inputs if visit.method else visit.study.scans if visit.study else ()
    return {sequence for sequence in ALL_SEQUENCES if sequence in names}


def _segmented_again(visit: MeasuredVisit, sequences: Sequence[MriSequence]) -> MeasuredVisit:
    """By the default method, and placed in the space of the visit's own labels."""
    assert visit.study is not None
    study = visit.study.only(sequences)
    result = segment(study, trust_sequences=True)
    registered = visit.registered(study.reference_sequence) or study.reference
    transform = registered.ijk_to_ras @ np.linalg.inv(study.reference.ijk_to_ras)
    study = replace(study, scans={sequence: moved(scan, transform) for sequence, scan in study.scans.items()})
    result = replace(result, tissues=replace(result.tissues, name=visit.tissues.name))
    return MeasuredVisit(result.moved(transform), study, visit.choices)
