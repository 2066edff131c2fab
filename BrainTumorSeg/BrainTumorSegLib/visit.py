"""One examination of a patient: its scans, its outline, and what the user has said of it."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .core.criteria import ClinicalStatus, as_date
from .core.errors import InputError
from .core.labels import Region
from .core.meanings import Declared
from .core.provenance import Status
from .core.segmentation import Segmentation
from .core.sequences import MriSequence
from .core.study import Identity, Study

if TYPE_CHECKING:
    from .io.cases import CaseFiles
    from .measure.measurements import LesionChoice


@dataclass(frozen=True, eq=False)
class Visit:
    """
    A visit to report on or to follow. Files are read only when they are needed.

    Attributes
    ----------
    scans
        From `load_study`, or from `find_case`. A report can do without them.
    date
        By default the DICOM study's.
    outline
        Labels that were drawn on these scans, or their file.
    reviewed
        Whether a person has checked the outline. By default yes, unless it is a result of ours that nobody edited.
        In a follow-up, such a result spares a segmentation if it was made as the other visits' are.
    post_operative
        True for the first scan after an operation. It may be true for those that follow too.
    choices
        The user's lines and targets on the outline. The baseline's targets are those of all visits.
    convention, region
        How to read an outline's file, as for `read_labels`.
    steroid_dose, clinical_status
        For the overall response: mg a day, of one steroid at all visits; and "better", "stable" or "worse".
    """

    name: str
    scans: "Study | CaseFiles | None"
    date: datetime.date | None = None
    outline: Segmentation | str | Path | None = None
    reviewed: bool | None = None
    post_operative: bool = False
    choices: tuple["LesionChoice", ...] = ()
    convention: Declared = None
    region: Region | None = None
    steroid_dose: float | None = None
    clinical_status: ClinicalStatus | str | None = None

    @property
    def sequences(self) -> set[MriSequence]:
        return set(self.scans.scans) if self.scans else set()

    def identity(self) -> Identity:
        """Give the patient and the date, as far as the scans and the user tell them."""
        from .io.cases import CaseFiles, identity_of  # Slicer loads this file at every start

        identity = identity_of(self.scans) if isinstance(self.scans, CaseFiles) else self.scans and self.scans.identity
        identity = identity or Identity()
        return replace(identity, date=as_date(self.date, f"The date of {self.name}") or identity.date)

    def study(self) -> Study:
        """Read the scans."""
        from .io.cases import read_study

        if self.scans is None:
            raise InputError(f"The visit {self.name} has no scans.")
        return self.scans if isinstance(self.scans, Study) else read_study(self.scans)

    def segmentation(self) -> Segmentation | None:
        """Read the outline, if the visit has one."""
        from .io.label_files import read_labels

        if self.outline is None or isinstance(self.outline, Segmentation):
            return self.outline
        case = None if isinstance(self.scans, Study) else self.scans
        return read_labels(self.outline, case, self.convention, region=self.region, after_surgery=self.post_operative)

    def is_reviewed(self, outline: Segmentation) -> bool:
        """Tell whether a person stands behind this visit's outline."""
        return outline.status is not Status.AUTOMATIC if self.reviewed is None else self.reviewed


VisitInput = Visit
"""Its name in release 0.2.0."""
