"""Changes that the program makes to a result at the user's word, and undoing them. They are saved with the scene."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import InputError
from ...core.places import Place
from ...core.volume import Volume
from .geometry import in_lasting_order
from .nodes import Node
from .outline import Outline
from .segments import can_update_in_place, read_memberships, update_segments

STROKES, PLACE = "strokes", "place"

_HISTORY = "BrainTumorSeg.Updates"
_ALONE = np.array([0, 1 << 1, 1 << 2, 1 << 3, 1 << 4])
"""By label, the membership of a voxel in no other segment."""
_INNERMOST = np.array([next((label for label in (4, 3, 1, 2) if held >> label & 1), 0) for held in range(32)])
"""By membership, the label that counts."""


@dataclass(frozen=True)
class _Update:
    """
    Only the voxels that changed. So doing or undoing it spares whatever has been edited by hand meanwhile.

    `changes` is (3, count): flat indices, and the `read_memberships` values before and after.
    """

    cause: str
    shape: list[int]
    changes: np.ndarray

    def apply(self, outline: Outline, memberships: np.ndarray) -> None:
        node, reference = outline.node, outline.reference
        if not can_update_in_place(node, reference):
            raise InputError(f"{node.GetName()} has been moved or resampled, so the update no longer fits it.")
        voxels, (at, before, after) = memberships.flat, self.changes
        untouched = voxels[at] == before
        voxels[at[untouched]] = after[untouched]
        update_segments(node, outline.without_voxels(), in_lasting_order(memberships, reference), reference)

    def to_json(self) -> list:
        steps = np.diff(self.changes, prepend=0).astype("<i4")  # mostly 0 and 1, which compress well
        return [self.cause, self.shape, b64encode(zlib.compress(steps.tobytes())).decode()]

    @classmethod
    def from_json(cls, cause: str, shape: list[int], text: str) -> "_Update":
        return cls(cause, shape, np.frombuffer(zlib.decompress(b64decode(text)), "<i4").reshape(3, -1).cumsum(axis=1))


def update(outline: Outline, before: Volume, after: Volume, cause: str) -> Node:
    """
    Relabel the voxels in which two versions of `labels()` differ, unless they were edited since `before` was read.

    Gives the node that holds the changed segmentation; see `Outline.as_result`.
    """
    result = outline.as_result()
    held = _memberships(result, before.array.shape)
    old, new = (in_lasting_order(each.array, result.reference) for each in (before, after))
    at = np.flatnonzero(old != new)
    at = at[_INNERMOST[held.flat[at]] == old.flat[at]]
    change = _Update(cause, list(old.shape), np.array([at, held.flat[at], _ALONE[new.flat[at]]]))
    change.apply(result, held)
    result.node.SetAttribute(_HISTORY, json.dumps([*_history(result.node), change.to_json()]))
    return result.node


def accept_place(outline: Outline, place: Place) -> Node:
    before = outline.read().labels()
    after = place.added_to(before)
    if np.array_equal(before.array, after.array):
        raise InputError(f"That place is outlined already, or lies outside {outline.reference.GetName()}.")
    return update(outline, before, after, PLACE)


def last_cause(node: Node) -> str | None:
    """Of the update that `undo` would take back: `STROKES` or `PLACE`."""
    return history[-1][0] if (history := _history(node)) else None


def undo(outline: Outline) -> None:
    if not (history := _history(outline.node)):
        raise InputError(f"{outline.node.GetName()} has no update to undo.")
    last = _Update.from_json(*history.pop())
    replace(last, changes=last.changes[[0, 2, 1]]).apply(outline, _memberships(outline, last.shape))
    outline.node.SetAttribute(_HISTORY, json.dumps(history))


def forget_updates(node: Node) -> None:
    node.RemoveAttribute(_HISTORY)


def _history(node: Node) -> list[list]:
    return json.loads(node.GetAttribute(_HISTORY) or "[]")


def _memberships(outline: Outline, shape: Sequence[int]) -> np.ndarray:
    held = read_memberships(outline.node, outline.without_voxels(), outline.reference)
    if held.shape != tuple(shape):
        raise InputError(f"{outline.reference.GetName()} has been resampled, so the update no longer fits it.")
    return in_lasting_order(held, outline.reference)
