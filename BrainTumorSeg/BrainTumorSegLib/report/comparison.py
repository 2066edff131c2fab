"""What every comparison of visits needs: that they are one patient's, in order, registered, and alike."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import InputError
from ..core.labels import Region
from ..core.provenance import Status
from ..core.sequences import ALL_SEQUENCES, MriSequence, in_words
from ..core.study import SHOWN_BY, Identity
from ..core.volume import Volume
from ..measure.change import Change, compare
from ..measure.grids import moved
from .measured_visit import MeasuredVisit
from .wording import NOT_ALIGNED, POOR_AGREEMENT

_OVERRIDE = "If they are one patient's, say so with --same-patient (same_patient=True)."


class DifferentPatientsError(InputError):
    """The visits seem to be of two people, and only `same_patient` would have them compared."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """`transform` is 4 x 4, from the earlier visit's RAS to the present one's; `sure` if their scans then agree."""

    transform: np.ndarray
    sure: bool
    note: str


@dataclass(frozen=True, eq=False)
class Comparison:
    """
    Attributes
    ----------
    previous
        The earlier visit as it was given.
    compared
        The earlier and the present visit as `change` takes them: segmented again, where that makes them alike.
    notes
        What was done to compare like with like.
    """

    previous: MeasuredVisit
    compared: tuple[MeasuredVisit, MeasuredVisit]
    alignment: Alignment
    change: Change
    notes: tuple[str, ...]


def check_visits(earlier: Identity, later: Identity, *, same_patient: bool = False) -> bool:
    """Refuse two patients, and dates in the wrong order. True if the visits are known to be one patient's."""
    verdicts = [
        first == second if first and second else None
        for first, second in zip(_identifiers(earlier), _identifiers(later), strict=True)
    ]
    same_id, same_name, same_birth = verdicts
    # Another hospital gives another ID, and a name alone may be an anonymiser's.
    known = same_birth is not False and (same_id or (same_name and same_birth))
    if False in verdicts and not (known or same_patient):
        fields = [name for name, same in zip(("ID", "name", "birth date"), verdicts, strict=True) if same is False]
        raise DifferentPatientsError(
            f"The two visits are of different patients, by their {' and '.join(fields)}. {_OVERRIDE}"
        )
    if earlier.date and later.date and earlier.date > later.date:
        raise InputError(f"The earlier visit, of {earlier.date}, is later than the other, of {later.date}. Swap them.")
    return bool(same_patient or (known and same_name is not False))


def compare_visits(previous: MeasuredVisit, visit: MeasuredVisit, *, same_patient: bool = False) -> Comparison:
    """Unless they are known to be of the `same_patient`, scans that show two different heads are refused."""
    alignment = align(previous.scan, visit.scan, same_patient=same_patient)
    before, now, regions, notes = _like_with_like(previous, visit)
    if set(before.regions).intersection(now.regions, regions) == {Region.CORE}:  # alone, the core has lesions
        before, now = map(_core_alone, (before, now))
    change = compare(before.measurements, now.measurements, alignment.transform, regions)
    if not change.lesions:
        told = (" and ".join(region.display_name for region in each.regions) for each in (previous, visit))
        raise InputError(
            " ".join(["The visits have no region to compare: they tell {}, and {}.".format(*told), *notes])
        )
    return Comparison(previous, (before, now), alignment, change, tuple(notes))


def align(scan: Volume | None, reference: Volume | None, *, same_patient: bool) -> Alignment:
    """Register a scan rigidly to another of the same head. Without both, nothing moves."""
    from ..preprocess.registration import register_pair

    if scan is None or reference is None:
        return Alignment(np.eye(4), False, NOT_ALIGNED)
    found = register_pair(scan, reference)
    if found is None or not found.same_head:
        if not same_patient:
            raise DifferentPatientsError(f"The scans of the two visits do not show the same head. {_OVERRIDE}")
        return Alignment(found.transform if found else np.eye(4), False, POOR_AGREEMENT)
    return Alignment(found.transform, True, f"The scans were registered rigidly ({found.distance_mm:.1f} mm).")


def comparable_regions(sequences: Sequence[Collection[MriSequence]], *, any_automatic: bool) -> list[Region]:
    """Those that the visits' shared sequences can tell. People may have outlined more than the scans given show."""
    shared = shared_sequences(sequences)
    if not any_automatic and all(len(own) == len(shared) for own in sequences):
        return list(Region)
    return [region for region in Region if set(shared).intersection(SHOWN_BY[region])]


def shared_sequences(sequences: Sequence[Collection[MriSequence]]) -> tuple[MriSequence, ...]:
    return tuple(sequence for sequence in ALL_SEQUENCES if all(sequence in own for own in sequences))


def not_compared(regions: Collection[Region]) -> list[str]:
    """A sentence that names the other regions, if there are any."""
    untold = [region.display_name for region in Region if region not in regions]
    return [f"Not compared: {', '.join(untold)}."] if untold else []


def to_labels(visit: MeasuredVisit, sequence: MriSequence) -> np.ndarray:
    """The 4 x 4 transform from the RAS of one of a visit's scans to that of its labels."""
    assert visit.study is not None
    scan = visit.study.scans[sequence]
    return (visit.registered(sequence) or scan).ijk_to_ras @ np.linalg.inv(scan.ijk_to_ras)


def _identifiers(identity: Identity) -> tuple[object, ...]:
    name = "".join(filter(str.isalnum, identity.name.casefold()))
    return identity.patient_id.casefold(), name, identity.birth_date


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
    from ..pipeline import segment

    assert visit.study is not None
    study = visit.study.only(sequences)
    result = segment(study, trust_sequences=True)
    transform = to_labels(visit, study.reference_sequence)
    study = replace(study, scans={sequence: moved(scan, transform) for sequence, scan in study.scans.items()})
    result = replace(result, tissues=replace(result.tissues, name=visit.tissues.name))
    return MeasuredVisit(result.moved(transform), study, visit.choices)
