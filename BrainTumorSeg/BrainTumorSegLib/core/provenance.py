"""How a segmentation came about, and the fingerprint by which a later edit shows."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from . import boxes
from .labels import Convention, Region
from .meanings import Meaning
from .notices import Code, Notice
from .papers import credit_of, title_of
from .sequences import MriSequence
from .study import Identity
from .version import VERSION
from .volume import Volume

IMPORTED, CORRECTED, CHECKED = "imported", "corrections", "checked in Slicer"
"""What stands in a method's place for labels from elsewhere: as they came, after strokes, and in a training set."""
ANONYMISED = "(left out)"


class Status(StrEnum):
    """Who is behind a segmentation as it stands."""

    AUTOMATIC = "automatic"
    EDITED = "edited"
    IMPORTED = "imported"


class Evidence(StrEnum):
    """What showed the meaning of a file's labels."""

    OPTION = "the option"
    REGION = "--region"
    HEADER = "its header"
    PROVENANCE = "its provenance"
    NAME = "its name"
    DESCRIPTION = "its dataset.json"
    TABLE = "its table of labels"
    SEGMENT_NAMES = "its segments' names"
    VALUES = "its values"
    SHAPE = "its shape"
    ONE_LABEL = "its one label, which is taken for the whole tumour"


@dataclass(frozen=True)
class Reading:
    """
    How the labels of a file or a node were understood.

    Attributes
    ----------
    convention
        None unless their numbers follow one.
    meanings
        Each label's number or name with its meaning, unless they follow a convention.
    identity
        The patient and the date, which only DICOM labels name.
    """

    evidence: Evidence
    convention: Convention | None = None
    meanings: tuple[tuple[str, Meaning], ...] = ()
    identity: Identity | None = None

    def describe(self, regions: tuple[Region, ...]) -> str:
        """Give the words that follow "read as", for labels that outline these regions."""
        if self.evidence is Evidence.REGION:
            return f"a mask of the {regions[0].display_name}"
        counted = [f"{label} = {meaning}" for label, meaning in self.meanings if meaning.is_tumour]
        others = [label for label, meaning in self.meanings if not meaning.is_tumour]
        unavailable = [region.display_name for region in Region if region not in regions]
        parts = [f"{self.convention or ', '.join(counted) or 'no tumour'}, by {self.evidence}"]
        if others:
            parts.append(f"not counted: {', '.join(others)}")
        if unavailable:
            parts.append(f"it does not tell {' or '.join(unavailable)}")
        return "; ".join(parts)


@dataclass(frozen=True)
class Fingerprint:
    """
    Tissue labels at one moment. Another format, convention, voxel order or empty margin gives the same fingerprint.

    Attributes
    ----------
    digest
        The SHA-256 of the box that holds the labels.
    centre
        The middle of that box, in RAS millimetres. Records of releases up to 0.2.0 have none.
    """

    digest: str
    centre: tuple[float, ...] | None = None

    @classmethod
    def of(cls, tissues: Volume) -> "Fingerprint":
        box = boxes.around(tissues.array != 0)
        if box is None:
            return cls(_digest(replace(tissues, array=tissues.array[boxes.whole((0, 0, 0))])))
        middle = [(part.start + part.stop - 1) / 2 for part in box[::-1]]
        centre = (tissues.ijk_to_ras @ (*middle, 1))[:3].round(3)
        return cls(_digest(replace(tissues, array=tissues.array[box])), tuple(centre.tolist()))

    def fits(self, tissues: Volume) -> bool:
        """Tell whether these are the same labels, in the same place to within half a voxel."""
        present = Fingerprint.of(tissues)
        if present.digest != self.digest:
            return False
        if self.centre is None or present.centre is None:
            return True
        shift_in_voxels = np.linalg.solve(tissues.ijk_to_ras[:3, :3], np.subtract(present.centre, self.centre))
        return bool(np.abs(shift_in_voxels).max() < 0.5)

    def moved(self, transform: np.ndarray) -> "Fingerprint":
        """Follow the labels into another space. `transform` is 4 x 4, from RAS to RAS."""
        if self.centre is None:
            return self
        return replace(self, centre=tuple((transform @ (*self.centre, 1))[:3].tolist()))


@dataclass(frozen=True)
class Provenance:
    """
    How a segmentation was made. It stays as it is when the labels are edited; `Segmentation.status` tells that.

    Attributes
    ----------
    method, as_published
        The method's name, and whether a paper's method ran in its published form rather than as our hybrid.
    program
        The version of BrainTumorSeg.
    model, inputs
        What the model says of its training, and the names of the scans that were used.
    preparation
        Sentences that say what was done to the scans before the method saw them.
    notes, doubts
        What the method had to tell, and its warnings.
    confidence
        The method's own estimate of its mean Dice on this case, if it makes one.
    made, refined
        The tissues as they were made, and as `refine` last left them. `made` is None for labels without a record.
    had_proposed_cavity
        Whether the program proposed a cavity, whatever has become of that.
    reading
        How the labels were understood, if they were read from a file or a node. This alone is never stored.
    """

    method: str = IMPORTED
    as_published: bool = False
    program: str = VERSION
    model: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[MriSequence, str] = field(default_factory=dict)
    preparation: tuple[str, ...] = ()
    notes: tuple[Notice, ...] = ()
    doubts: tuple[Notice, ...] = ()
    confidence: float | None = None
    made: Fingerprint | None = None
    refined: Fingerprint | None = None
    had_proposed_cavity: bool = False
    reading: Reading | None = None

    @property
    def is_of_a_method(self) -> bool:
        """Whether a method made the labels in the first place, rather than a person or another program."""
        return self.method not in (IMPORTED, CORRECTED, CHECKED)

    @property
    def method_title(self) -> str:
        """The method with its form, as in "voxel-forest hybrid"."""
        return title_of(self.method, self.as_published)

    @property
    def credit(self) -> str:
        """For a paper's method, a sentence that says whose work this form of it is."""
        return credit_of(self.method, self.as_published)

    def anonymised(self) -> "Provenance":
        """Leave out the names of scans and segments, and the sentences that may hold them."""
        reading = self.reading
        if reading:
            numbered = tuple((str(number), meaning) for number, (_, meaning) in enumerate(reading.meanings, 1))
            is_named = not all(label.isdecimal() for label, _ in reading.meanings)
            reading = replace(reading, meanings=numbered if is_named else reading.meanings, identity=None)
        names = sorted(filter(None, self.inputs.values()), key=len, reverse=True)
        return replace(
            self,
            inputs=dict.fromkeys(self.inputs, ANONYMISED),
            preparation=(ANONYMISED,) if self.preparation else (),
            notes=tuple(_without_names(note, names) for note in self.notes),
            doubts=tuple(_without_names(doubt, names) for doubt in self.doubts),
            reading=reading,
        )


def _without_names(notice: Notice, names: list[str]) -> Notice:
    """Only a notice of an earlier release, which is plain text, can hold a scan's name."""
    if notice.code is not Code.TEXT or not names:
        return notice
    pattern = "|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names)
    return Notice(Code.TEXT, text=re.sub(pattern, ANONYMISED, notice))


def _digest(cropped: Volume) -> str:
    """Hash the labels in the voxel order that is nearest to RAS."""
    directions = cropped.ijk_to_ras[:3, 2::-1] / cropped.spacing
    nearest = np.abs(directions).round(3).argmax(axis=0)
    backwards = np.flatnonzero(directions[nearest, range(3)] < 0)
    labels = np.flip(cropped.array, tuple(backwards)).transpose(np.argsort(-nearest, kind="stable"))
    voxels = Convention.BRATS_2023.from_tissues(labels).tobytes()
    return hashlib.sha256(repr(labels.shape).encode() + voxels).hexdigest()
