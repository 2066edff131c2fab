"""Whether two visits are one patient's, by DICOM and by anatomy, and how their scans lie to each other."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..core.study import Identity
from ..core.volume import Volume
from ..preprocess.registration import register_pair

_OVERRIDE = "If they are one patient's, say so with --same-patient (same_patient=True)."
_NOT_ALIGNED = (
    "The visits were not aligned, as that takes the scans of both: the labels are taken to lie in one space. "
    "If they do not, the sizes hold, but the matching of lesions, the map and the response do not."
)
_POOR_AGREEMENT = (
    "The two visits' scans agree poorly after alignment. Check that they are of one person, and check the matching "
    "of lesions in the pictures, on which the response rests."
)


class DifferentPatientsError(InputError):
    """The visits seem to be of two people, and only `same_patient` would have them compared."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """`transform` is 4 x 4, from one scan's RAS to another's; `sure` if the scans then agree."""

    transform: np.ndarray
    sure: bool
    note: str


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


def align(scan: Volume | None, reference: Volume | None, *, same_patient: bool) -> Alignment:
    """Register a scan rigidly to another of the same head. Without both, nothing moves."""
    if scan is None or reference is None:
        return Alignment(np.eye(4), False, _NOT_ALIGNED)
    found = register_pair(scan, reference)
    if found is None or not found.same_head:
        if not same_patient:
            raise DifferentPatientsError(f"The scans of the two visits do not show the same head. {_OVERRIDE}")
        return Alignment(found.transform if found else np.eye(4), False, _POOR_AGREEMENT)
    return Alignment(found.transform, True, f"The scans were registered rigidly ({found.distance_mm:.1f} mm).")


def _identifiers(identity: Identity) -> tuple[object, ...]:
    name = "".join(filter(str.isalnum, identity.name.casefold()))
    return identity.patient_id.casefold(), name, identity.birth_date
