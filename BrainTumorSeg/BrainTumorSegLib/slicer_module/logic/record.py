"""What a result's node remembers about how it was made. It is saved with the scene."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from ...core.labels import Region
from ...core.segmentation import Segmentation
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...io.provenance import Provenance
from ...measure.uncertainty import UncertainRegion
from .inputs import Inputs
from .nodes import SEGMENTATION_CLASS, Node, set_reference
from .segments import our_segment_ids

_PREFIX = "BrainTumorSeg."
_PROVENANCE = f"{_PREFIX}Provenance"
_DETAILS = f"{_PREFIX}Details"
_PREPARED = (*ALL_SEQUENCES, "mask")


@dataclass(frozen=True)
class Extras:
    """The volume nodes that were made with a result. `prepared` is by sequence, and has the brain's "mask"."""

    probabilities: Mapping[Region, Node] = field(default_factory=dict)
    superpixels: Node | None = None
    prepared: Mapping[str, Node] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Record(Extras):
    """
    It has only the nodes that are still in the scene.

    Attributes
    ----------
    volumes_ml
        As segmented; later edits do not change them.
    inputs
        None if the scan on which the result lies has been removed.
    """

    provenance: Provenance
    volumes_ml: dict[Region, float]
    inputs: Inputs | None
    doubtful: tuple[UncertainRegion, ...]

    @property
    def method(self) -> str:
        return self.provenance.method

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.provenance.notes)

    @property
    def doubts(self) -> tuple[str, ...]:
        return tuple(self.provenance.doubts)

    @property
    def preparation(self) -> tuple[str, ...]:
        return tuple(self.provenance.preparation)


def write_record(
    node: Node, result: Segmentation, inputs: Inputs, extras: Extras, doubtful: Sequence[UncertainRegion] = ()
) -> None:
    details = {
        "volumes_ml": result.volumes_ml,
        "model": inputs.model and str(inputs.model),
        "trust_sequences": inputs.trust_sequences,
        "doubtful": list(map(astuple, doubtful)),
    }
    node.SetAttribute(_PROVENANCE, Provenance.of(result).to_json())
    node.SetAttribute(_DETAILS, json.dumps(details))
    references = {
        "Reference": inputs.reference,
        "BrainMask": inputs.brain_mask,
        "Superpixels": extras.superpixels,
        **{f"Scan.{sequence}": inputs.scans.get(sequence) for sequence in ALL_SEQUENCES},
        **{f"Probability.{region}": extras.probabilities.get(region) for region in Region},
        **{f"Prepared.{name}": extras.prepared.get(name) for name in _PREPARED},
    }
    for role, target in references.items():
        set_reference(node, _PREFIX + role, target)


def copy_making(source: Node, target: Node) -> None:
    """Let a copy of a result tell how the original was made."""
    for name in (_PROVENANCE, _DETAILS):
        target.SetAttribute(name, source.GetAttribute(name))


def has_record(node: Node) -> bool:
    """Not if all of the result's segments have been deleted: whatever the node holds then is the user's."""
    has_labels = not node.IsA(SEGMENTATION_CLASS) or bool(our_segment_ids(node))
    return has_labels and node.GetAttribute(_PROVENANCE) is not None


def read_record(node: Node) -> Record | None:
    if not has_record(node):
        return None

    def referenced(kind: str, keys: Sequence[str]) -> dict:
        return {key: target for key in keys if (target := node.GetNodeReference(f"{_PREFIX}{kind}.{key}"))}

    details = json.loads(node.GetAttribute(_DETAILS))
    scans: dict[MriSequence, Node] = referenced("Scan", ALL_SEQUENCES)
    mask, model = node.GetNodeReference(f"{_PREFIX}BrainMask"), details["model"] and Path(details["model"])
    has_reference = node.GetNodeReference(f"{_PREFIX}Reference") is not None
    return Record(
        referenced("Probability", tuple(Region)),
        node.GetNodeReference(f"{_PREFIX}Superpixels"),
        referenced("Prepared", _PREPARED),
        provenance=Provenance.from_json(node.GetAttribute(_PROVENANCE)),
        volumes_ml={Region(name): ml for name, ml in details["volumes_ml"].items()},
        inputs=Inputs(scans, mask, model, details["trust_sequences"]) if has_reference else None,
        doubtful=tuple(UncertainRegion(tuple(at), Region(name), doubt) for at, name, doubt in details["doubtful"]),
    )
