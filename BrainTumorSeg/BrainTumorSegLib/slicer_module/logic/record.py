"""What a result's node remembers about how it was made. It is saved with the scene."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np

from ...core.labels import Region
from ...core.places import Place
from ...core.provenance import Provenance
from ...core.segmentation import Segmentation
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...io.provenance import Record
from ...measure.uncertainty import UncertainRegion
from .geometry import lasting_grid
from .inputs import Inputs
from .nodes import SEGMENTATION_CLASS, Node, set_reference
from .segments import our_segment_ids

_PREFIX = "BrainTumorSeg."
_PROVENANCE = f"{_PREFIX}Provenance"
_DETAILS = f"{_PREFIX}Details"
_PREPARED = (*ALL_SEQUENCES, "mask")


@dataclass(frozen=True)
class ResultImages:
    """Volume nodes. `extras` are the method's own, by name; `prepared` is by sequence, and has the brain's "mask"."""

    probabilities: Mapping[Region, Node] = field(default_factory=dict)
    extras: Mapping[str, Node] = field(default_factory=dict)
    prepared: Mapping[str, Node] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ResultRecord(ResultImages):
    """
    It has only the nodes that are still in the scene.

    Attributes
    ----------
    volumes_ml
        As segmented; later edits do not change them.
    inputs
        None if the scan on which the result lies has been removed.
    stored
        Its provenance record, with the positions in it where the scan lies now.
    """

    stored: Record
    volumes_ml: dict[Region, float]
    inputs: Inputs | None
    uncertain: tuple[UncertainRegion, ...]

    @property
    def provenance(self) -> Provenance:
        return self.stored.provenance

    @property
    def method(self) -> str:
        return self.provenance.method

    @property
    def places(self) -> tuple[Place, ...]:
        """What looked suspicious but was not outlined. `Logic.accept` adds one."""
        return self.stored.places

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
    node: Node, result: Segmentation, inputs: Inputs, images: ResultImages, *, uncertain: Sequence[UncertainRegion] = ()
) -> None:
    details = {
        "volumes_ml": result.volumes_ml,
        "model": inputs.model and str(inputs.model),
        "trust_sequences": inputs.trust_sequences,
        "post_operative": inputs.post_operative,
        "doubtful": list(map(astuple, uncertain)),
        "extras": list(images.extras),
        "grid": lasting_grid(inputs.reference).tolist(),
    }
    node.SetAttribute(_PROVENANCE, Record.of(result).to_json())
    node.SetAttribute(_DETAILS, json.dumps(details))
    references = {
        "Reference": inputs.reference,
        "BrainMask": inputs.brain_mask,
        **{name.capitalize(): image for name, image in images.extras.items()},
        **{f"Scan.{sequence}": inputs.scans.get(sequence) for sequence in ALL_SEQUENCES},
        **{f"Probability.{region}": images.probabilities.get(region) for region in Region},
        **{f"Prepared.{name}": images.prepared.get(name) for name in _PREPARED},
    }
    for role, target in references.items():
        set_reference(node, _PREFIX + role, target)


def copy_provenance(source: Node, target: Node) -> None:
    """Let a copy of a result tell how the original was made."""
    for name in (_PROVENANCE, _DETAILS):
        target.SetAttribute(name, source.GetAttribute(name))


def has_record(node: Node) -> bool:
    """Not if all of the result's segments have been deleted: whatever the node holds then is the user's."""
    has_labels = not node.IsA(SEGMENTATION_CLASS) or bool(our_segment_ids(node))
    return has_labels and node.GetAttribute(_PROVENANCE) is not None


def read_record(node: Node) -> ResultRecord | None:
    if not has_record(node):
        return None

    def referenced(role: Callable[[str], str], keys: Sequence[str]) -> dict:
        return {key: target for key in keys if (target := node.GetNodeReference(_PREFIX + role(key)))}

    details = json.loads(node.GetAttribute(_DETAILS))
    scans: dict[MriSequence, Node] = referenced("Scan.{}".format, ALL_SEQUENCES)
    mask, model = node.GetNodeReference(f"{_PREFIX}BrainMask"), details["model"] and Path(details["model"])
    reference = node.GetNodeReference(f"{_PREFIX}Reference")
    stored = Record.from_json(node.GetAttribute(_PROVENANCE))
    settings = details["trust_sequences"], details.get("post_operative", False)
    if reference is None or reference.GetImageData() is None:
        stored = replace(stored, places=())
    elif "grid" in details:  # scenes of release 0.1.0 have none, and no positions either
        stored = _moved(stored, lasting_grid(reference) @ np.linalg.inv(details["grid"]))
    return ResultRecord(
        referenced("Probability.{}".format, tuple(Region)),
        referenced(str.capitalize, details.get("extras", ["superpixels"])),  # older scenes list none
        referenced("Prepared.{}".format, _PREPARED),
        stored=stored,
        volumes_ml={Region(name): ml for name, ml in details["volumes_ml"].items()},
        inputs=Inputs(scans, mask, model, *settings) if reference else None,
        uncertain=tuple(UncertainRegion(tuple(at), Region(name), share) for at, name, share in details["doubtful"]),
    )


def _moved(stored: Record, transform: np.ndarray) -> Record:
    made = stored.provenance.made
    provenance = replace(stored.provenance, made=made and made.moved(transform))
    return replace(stored, provenance=provenance, places=tuple(place.moved(transform) for place in stored.places))
