"""
A segmentation's provenance as JSON: beside a label file, in a DICOM object, or in a node of a scene.

NIfTI's header has no room for it, and editors drop the fields that they do not know just when an edit should show.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.labels import Convention, Region
from ..core.notices import Code, Notice
from ..core.places import Place
from ..core.provenance import Fingerprint, Provenance
from ..core.segmentation import Segmentation
from ..core.sequences import MriSequence
from ..core.volume import Volume

_CODES_BEFORE_0_3 = (Code.NO_TUMOUR, Code.ONLY_CANDIDATES, Code.CAVITY_PROPOSED, Code.CAVITY_NOT_FOUND, Code.STEADIED)


@dataclass(frozen=True)
class Record:
    """
    What is stored with labels: their provenance, and what their voxels cannot hold.

    Attributes
    ----------
    segment_names
        The names of the user's own segments, which a label image numbers from 5.
    segment_digests, is_cavity_proposed
        Those segments and the cavity as they were written, and whether the cavity was then still as proposed.
    convention, numbering
        How a label image was numbered, by a convention or as the user asked. Editors drop the header that says so.
    """

    provenance: Provenance
    regions: tuple[Region, ...]
    places: tuple[Place, ...] = ()
    segment_names: tuple[str, ...] = ()
    segment_digests: tuple[str, ...] = ()
    is_cavity_proposed: bool = False
    convention: Convention | None = None
    numbering: str = ""

    @classmethod
    def of(cls, result: Segmentation, convention: Convention | None = None) -> "Record":
        """Labels that have no record yet are taken as they stand."""
        cavity = result.cavity
        return cls(
            result.provenance if result.provenance.made else result.as_made().provenance,
            result.regions,
            result.places,
            segment_names=tuple(segment.name for segment in result.user_segments if segment is not cavity),
            segment_digests=segment_digests(result),
            is_cavity_proposed=bool(cavity and cavity.is_proposed),
            convention=convention,
        )

    def attach_to(self, labels: Segmentation) -> Segmentation:
        """Give labels that were just read their provenance, and mark their cavity as proposed unless it was changed."""
        segments = labels.user_segments
        if self.is_cavity_proposed and segment_digests(labels) == self.segment_digests:
            segments = tuple(replace(segment, is_proposed=segment is labels.cavity) for segment in segments)
        provenance = replace(self.provenance, reading=labels.provenance.reading)
        return replace(labels, provenance=provenance, places=self.places, user_segments=segments)

    def to_data(self) -> dict[str, Any]:
        """The keys are those of stored files."""
        provenance, made, refined = self.provenance, self.provenance.made, self.provenance.refined
        assert made is not None
        return {
            "program": provenance.program,
            "method": provenance.method,
            "regions": list(map(str, self.regions)),
            "model": dict(provenance.model),
            "inputs": {str(sequence): name for sequence, name in provenance.inputs.items()},
            "preparation": list(provenance.preparation),
            "notes": list(map(str, provenance.notes)),
            "doubts": list(map(str, provenance.doubts)),
            "notices": {
                str(notice): [notice.code, notice.values] for notice in (*provenance.notes, *provenance.doubts)
            },
            "confidence": provenance.confidence,
            "digest": made.digest,
            "centre": made.centre,
            "refined_digest": refined and refined.digest,
            "refined_centre": refined and refined.centre,
            "places": list(map(asdict, self.places)),
            "user_segments": list(self.segment_names),
            "segment_digests": list(self.segment_digests),
            "is_cavity_proposed": self.is_cavity_proposed,
            "convention": self.convention,
            "numbering": self.numbering,
            "had_proposed_cavity": provenance.had_proposed_cavity,
            "as_published": provenance.as_published,
            "credit": provenance.credit,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_data(), indent=2)

    @classmethod
    def from_json(cls, text: str) -> "Record":
        """Read the record of any release. Raises ValueError if the text is none."""
        try:
            return _record(json.loads(text))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("A field is missing, or of the wrong kind.") from error


def provenance_path(labels: Path) -> Path:
    return labels.with_name(labels.name + ".provenance.json")


def read_record(labels: Path) -> Record | None:
    """Read the record beside a label file. None if it has none."""
    path = provenance_path(labels)
    try:
        return Record.from_json(path.read_text(encoding="utf-8-sig")) if path.exists() else None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a record of a segmentation. Without it, all else works.") from error


def segment_digests(result: Segmentation) -> tuple[str, ...]:
    """Give a digest of each of the user's segments that is not empty, whatever their order."""
    masks = (segment.voxels.astype(np.uint8) for segment in result.user_segments if segment.voxels.any())
    return tuple(sorted(Fingerprint.of(Volume(mask, result.tissues.ijk_to_ras)).digest for mask in masks))


def _record(stored: Mapping[str, Any]) -> Record:
    places = tuple(map(Place.from_dict, stored.get("places", ())))
    notices = _notices(stored, places)
    is_cavity_proposed = bool(stored.get("is_cavity_proposed"))
    provenance = Provenance(
        method=str(stored["method"]),
        as_published=bool(stored.get("as_published")),
        program=str(stored["program"]),
        model=dict(stored["model"].items()),
        inputs={MriSequence(sequence): str(name) for sequence, name in stored["inputs"].items()},
        preparation=_texts(stored["preparation"]),
        notes=tuple(notices.get(text) or Notice(Code.TEXT, text=text) for text in _texts(stored["notes"])),
        doubts=tuple(notices.get(text) or Notice(Code.TEXT, text=text) for text in _texts(stored["doubts"])),
        confidence=None if stored["confidence"] is None else float(stored["confidence"]),
        made=_fingerprint(str(stored["digest"]), stored.get("centre")),
        refined=_fingerprint(stored.get("refined_digest"), stored.get("refined_centre")),
        had_proposed_cavity=bool(stored.get("had_proposed_cavity")) or is_cavity_proposed,
    )
    return Record(
        provenance,
        tuple(map(Region, _texts(stored["regions"]))),
        places,
        segment_names=_texts(stored.get("user_segments", [])),
        segment_digests=_texts(stored.get("segment_digests", [])),
        is_cavity_proposed=is_cavity_proposed,
        convention=Convention(stored["convention"]) if stored.get("convention") else None,
        numbering=str(stored.get("numbering", "")),
    )


def _notices(stored: Mapping[str, Any], places: tuple[Place, ...]) -> dict[str, Notice]:
    """Give the notices by their stored sentences. Releases up to 0.2.0 stored no codes, so their sentences tell."""
    if "notices" in stored:
        return {text: Notice(Code(code), **values) for text, (code, values) in stored["notices"].items()}
    known = [*map(Notice, _CODES_BEFORE_0_3), *(place.notice for place in places)]
    return {str(notice): notice for notice in known}


def _fingerprint(digest: str | None, centre: list[float] | None) -> Fingerprint | None:
    if digest is None:
        return None
    return Fingerprint(digest, None if centre is None else tuple(np.reshape(centre, 3).astype(float).tolist()))


def _texts(stored: list[Any]) -> tuple[str, ...]:
    if not isinstance(stored, list):
        raise TypeError("It is no list.")
    return tuple(map(str, stored))
