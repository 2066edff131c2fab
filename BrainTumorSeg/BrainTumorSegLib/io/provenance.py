"""
How a label file was made, kept beside it as JSON.

NIfTI's header has no room for it, and editors drop the fields that they do not know just when an edit should show.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import Convention
from ..core.papers import credit_of, title_of
from ..core.places import Place
from ..core.segmentation import Segmentation
from ..core.sequences import ALL_SEQUENCES
from ..core.version import VERSION
from ..core.volume import Volume

IMPORTED = "imported"
"""The method of labels from elsewhere."""


@dataclass(frozen=True)
class Provenance:
    """What `Segmentation` says of its making, the program's version, and a digest of the labels as they were made."""

    program: str
    method: str
    regions: list[str]
    model: dict[str, Any]
    inputs: dict[str, str]
    preparation: list[str]
    notes: list[str]
    doubts: list[str]
    confidence: float | None
    digest: str
    refined_digest: str | None = None
    """Of the labels as `braintumorseg refine` last wrote them."""
    places: tuple[Place, ...] = ()
    user_segments: list[str] = field(default_factory=list)
    """The names of the user's own segments, which a label image numbers from 5."""
    segment_digests: list[str] = field(default_factory=list)
    """Of those segments and the cavity, as they were written."""
    is_cavity_proposed: bool = False
    convention: str | None = None
    """How a label image was numbered, since editors drop the header that says so."""
    had_proposed_cavity: bool = False
    """Unlike `is_cavity_proposed`, it stays when the proposal is changed or erased."""
    as_published: bool = False
    credit: str = field(init=False)
    """For a paper's method, whose work this form of it is."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "had_proposed_cavity", self.had_proposed_cavity or self.is_cavity_proposed)
        object.__setattr__(self, "credit", credit_of(self.method, self.as_published))

    @classmethod
    def of(cls, result: Segmentation) -> "Provenance":
        return cls(
            VERSION,
            result.method,
            list(map(str, result.regions)),
            dict(result.model),
            {str(sequence): name for sequence, name in result.inputs.items()},
            list(result.preparation),
            list(result.notes),
            list(result.doubts),
            result.confidence,
            result.original_digest or digest(result.tissues),
            places=result.places,
            had_proposed_cavity=result.had_proposed_cavity,
            as_published=result.as_published,
        )

    @classmethod
    def from_json(cls, text: str) -> "Provenance":
        """Raises ValueError or TypeError unless the text is as `to_json` gives it."""
        stored = dict(json.loads(text))
        stored.pop("credit", None)
        record = cls(**stored)
        lists = (
            record.regions,
            record.preparation,
            record.notes,
            record.doubts,
            record.user_segments,
            record.segment_digests,
        )
        if not (
            all(isinstance(each, dict) for each in (record.model, record.inputs))
            and all(isinstance(each, list) for each in lists)
            and isinstance(record.confidence, float | int | None)
            and record.convention in (None, *Convention)
        ):
            raise TypeError("A field is of the wrong kind.")
        return replace(record, places=tuple(map(Place.from_dict, stored.get("places", ()))))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @property
    def method_title(self) -> str:
        return title_of(self.method, self.as_published)

    @property
    def is_of_a_method(self) -> bool:
        """Whether a method made the labels in the first place, rather than a person or another program."""
        return self.method not in (IMPORTED, "corrections", "checked in Slicer")

    def beside(self, result: Segmentation) -> "Provenance":
        """This record, for a file of these labels as they now stand."""
        return replace(
            self,
            regions=list(map(str, result.regions)),
            user_segments=[own.name for own in result.user_segments if own is not result.cavity],
            segment_digests=segment_digests(result),
            is_cavity_proposed=bool(result.cavity and result.cavity.is_proposed),
        )

    def with_origin(self, result: Segmentation) -> Segmentation:
        """The labels with this record's method, and with their cavity marked as proposed unless it was changed."""
        if self.is_cavity_proposed and segment_digests(result) == self.segment_digests:
            own = (replace(each, is_proposed=each is result.cavity) for each in result.user_segments)
            result = replace(result, user_segments=tuple(own))
        return replace(
            result, method=self.method, as_published=self.as_published, had_proposed_cavity=self.had_proposed_cavity
        )

    def restored_to(self, result: Segmentation) -> Segmentation:
        """Labels from a file, with all that this record says of their making."""
        inputs = {sequence: self.inputs[sequence] for sequence in ALL_SEQUENCES if sequence in self.inputs}
        made = replace(self.with_origin(result), model=self.model, inputs=inputs, original_digest=self.digest)
        said = replace(made, notes=tuple(self.notes), doubts=tuple(self.doubts), confidence=self.confidence)
        return replace(said, preparation=tuple(self.preparation), places=self.places)

    def was_edited(self, tissues: Volume) -> bool:
        """Saving in another format, convention or voxel order, or with another empty margin, is no edit."""
        return digest(tissues) != self.digest

    def refined_to(self, tissues: Volume) -> "Provenance":
        """For the corrected labels, without the places that they now outline."""
        settled = [place for place in self.places if place.is_outlined_in(tissues)]
        return replace(
            self,
            refined_digest=digest(tissues),
            places=tuple(place for place in self.places if place not in settled),
            notes=[note for note in self.notes if not any(place.description in note for place in settled)],
        )

    def is_as_refined(self, tissues: Volume) -> bool:
        return digest(tissues) == self.refined_digest


def provenance_path(labels: Path) -> Path:
    return labels.with_name(labels.name + ".provenance.json")


def read_provenance(labels: Path) -> Provenance | None:
    """None if the label file has no record beside it."""
    path = provenance_path(labels)
    try:
        return Provenance.from_json(path.read_text(encoding="utf-8-sig")) if path.exists() else None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a record of a segmentation. Without it, all else works.") from error


def segment_digests(result: Segmentation) -> list[str]:
    """Of the user's segments that are not empty, in any order."""
    grid = result.tissues.ijk_to_ras
    return sorted(digest(Volume(own.voxels.astype(np.uint8), grid)) for own in result.user_segments if own.voxels.any())


def digest(tissues: Volume) -> str:
    labels = tissues.array[boxes.around(tissues.array != 0) or boxes.whole((0, 0, 0))]
    directions = tissues.ijk_to_ras[:3, 2::-1] / tissues.spacing
    nearest = np.abs(directions).round(3).argmax(axis=0)
    backwards = np.flatnonzero(directions[nearest, range(3)] < 0)
    labels = np.flip(labels, tuple(backwards)).transpose(np.argsort(-nearest, kind="stable"))
    return hashlib.sha256(
        repr(labels.shape).encode() + Convention.BRATS_2023.from_tissues(labels).tobytes()
    ).hexdigest()
