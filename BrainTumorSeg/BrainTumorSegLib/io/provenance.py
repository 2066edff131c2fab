"""
How a label file was made, kept beside it as JSON.

NIfTI's header has no room for it, and editors drop the fields that they do not know just when an edit should show.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import boxes
from ..core.errors import InputError
from ..core.labels import Convention
from ..core.places import Place
from ..core.segmentation import Segmentation
from ..core.version import VERSION
from ..core.volume import Volume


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
            _digest(result.tissues),
            places=result.places,
        )

    @classmethod
    def from_json(cls, text: str) -> "Provenance":
        """Raises ValueError or TypeError unless the text is as `to_json` gives it."""
        record = cls(**json.loads(text))
        lists = (record.regions, record.preparation, record.notes, record.doubts)
        if not (
            all(isinstance(each, dict) for each in (record.model, record.inputs))
            and all(isinstance(each, list) for each in lists)
            and isinstance(record.confidence, float | int | None)
        ):
            raise TypeError("A field is of the wrong kind.")
        return replace(record, places=tuple(map(Place.from_dict, record.places)))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def was_edited(self, tissues: Volume) -> bool:
        """Saving in another format, convention or voxel order, or with another empty margin, is no edit."""
        return _digest(tissues) != self.digest

    def refined_to(self, tissues: Volume) -> "Provenance":
        return replace(self, refined_digest=_digest(tissues))

    def is_as_refined(self, tissues: Volume) -> bool:
        return _digest(tissues) == self.refined_digest


def provenance_path(labels: Path) -> Path:
    return labels.with_name(labels.name + ".provenance.json")


def read_provenance(labels: Path) -> Provenance | None:
    """None if the label file has no record beside it."""
    path = provenance_path(labels)
    try:
        return Provenance.from_json(path.read_text(encoding="utf-8-sig")) if path.exists() else None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a record of a segmentation. Without it, all else works.") from error


def _digest(tissues: Volume) -> str:
    labels = tissues.array[boxes.around(tissues.array != 0) or boxes.whole((0, 0, 0))]
    directions = tissues.ijk_to_ras[:3, 2::-1] / tissues.spacing
    nearest = np.abs(directions).round(3).argmax(axis=0)
    backwards = np.flatnonzero(directions[nearest, range(3)] < 0)
    labels = np.flip(labels, tuple(backwards)).transpose(np.argsort(-nearest, kind="stable"))
    return hashlib.sha256(
        repr(labels.shape).encode() + Convention.BRATS_2023.from_tissues(labels).tobytes()
    ).hexdigest()
