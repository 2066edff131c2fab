"""The user's strokes, which are a small segmentation beside a result; updates from them; and undoing those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.labels import NOT_TUMOUR, TISSUE_COLOURS, tissue_names
from ...core.volume import Volume
from ...methods.registry import DEFAULT_METHOD
from ..worker import tasks
from .geometry import grid_in_frame, read_labelmap, read_segments
from .job import Job
from .nodes import SEGMENTATION_CLASS, Node, add_by_product, file_beside, set_reference
from .outline import Outline
from .record import read_record
from .segments import can_update_in_place, place_on, update_segments

_ROLE = "BrainTumorSeg.Strokes"
_VALUES = {"necrosis": 1, "edema": 2, "enhancing": 3, "not_tumour": NOT_TUMOUR}
"""By segment ID."""


def strokes_of(result: Node) -> Node | None:
    return result.GetNodeReference(_ROLE)


def ensure_strokes(outline: Outline) -> Node:
    """The node to paint in, with a segment for each thing that a stroke can say. It is added if there is none yet."""
    if node := strokes_of(outline.node):
        node.SetDisplayVisibility(True)
        return node
    names = tissue_names(outline.read().regions)
    node = add_by_product(SEGMENTATION_CLASS, f"{outline.node.GetName()} strokes")
    place_on(node, outline.reference)
    file_beside(node, outline.reference)
    node.GetSegmentation().AddEmptySegment("not_tumour", "This is not tumour", (0.25, 0.55, 1.0))
    for label, name in names.items():
        node.GetSegmentation().AddEmptySegment(label.name.lower(), f"This is {name}", TISSUE_COLOURS[label])
    node.GetDisplayNode().SetOpacity2DFill(1)
    set_reference(outline.node, _ROLE, node)
    return node


def clear_strokes(node: Node) -> None:
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        node.GetSegmentation().ClearSegment(segment_id)


@dataclass(frozen=True)
class _Update:
    """Only the voxels that changed. So doing or undoing it spares whatever has been edited by hand meanwhile."""

    shape: tuple[int, ...]
    places: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def apply(self, outline: Outline) -> None:
        labels = outline.read()
        if labels.tissues.array.shape != self.shape:
            raise InputError(f"{outline.reference.GetName()} has been resampled, so the update no longer fits it.")
        if not can_update_in_place(outline.node, outline.reference):
            raise InputError(f"{outline.node.GetName()} has been moved or resampled, so the update no longer fits it.")
        voxels = labels.tissues.array.reshape(-1)
        untouched = voxels[self.places] == self.before
        voxels[self.places[untouched]] = self.after[untouched]
        update_segments(outline.node, labels, outline.reference)


_updates: dict[Node, list[_Update]] = {}


def start_preparing(outline: Outline) -> Job:
    """Let the worker compute the case's features and probabilities now, so that the first update is quick."""
    return _start_on_case(outline, tasks.study_case, then=lambda _: None)


def start_update(outline: Outline, strokes: Node | None = None) -> Job:
    """The job's result is the node that holds the corrected segmentation; see `Outline.as_result`."""
    strokes = strokes or strokes_of(outline.node)
    painted = _read_strokes(strokes, outline.reference) if strokes else None
    if painted is None or not painted.array.any():
        raise InputError("Paint a stroke first.")
    labels = outline.read()
    before = labels.labels()  # as segments hold them

    def finish(refined: Volume) -> Node:
        places = np.flatnonzero(refined.array != before.array)
        update = _Update(before.array.shape, places, before.array.take(places), refined.array.take(places))
        result = outline.as_result()
        update.apply(result)
        _history(result.node).append(update)
        return result.node

    return _start_on_case(outline, tasks.refine, replace(labels, tissues=before), painted, then=finish)


def start_afresh(node: Node) -> None:
    """The updates and strokes of what a node held before do not apply to a new result in it."""
    _updates.pop(node, None)
    if strokes := strokes_of(node):  # they stay in the scene, hidden
        strokes.SetDisplayVisibility(False)
        set_reference(node, _ROLE, None)


def can_undo(node: Node) -> bool:
    return bool(_history(node))


def undo_update(outline: Outline) -> None:
    if not can_undo(outline.node):
        raise InputError(f"{outline.node.GetName()} has no update to undo.")
    last = _history(outline.node)[-1]
    replace(last, before=last.after, after=last.before).apply(outline)
    _history(outline.node).pop()


def _history(node: Node) -> list[_Update]:
    for gone in [each for each in _updates if each.GetScene() is None]:
        del _updates[gone]
    return _updates.setdefault(node, [])


def _start_on_case(outline: Outline, task: Callable[..., Any], *arguments: object, then: Callable[[Any], Any]) -> Job:
    """The scans are sent only to a worker that does not remember them."""
    inputs, record = outline.inputs, read_record(outline.node)
    if record and record.method != DEFAULT_METHOD:  # corrections always build on the default method's probabilities
        inputs = replace(inputs, model=None)
    job, signature = Job(outline.nodes), inputs.signature()
    case = None if job.worker.remembers == signature else (inputs.read(), inputs.model, inputs.trust_sequences)
    job.worker.remembers = None

    def finish(answer: Any) -> Any:
        job.worker.remembers = signature
        return then(answer)

    return job.start(task, case, *arguments, then=finish)


def _read_strokes(node: Node, reference: Node) -> Volume:
    """0 is untouched, 1 to 3 are the output labels, and 255 is not tumour."""
    if not node.IsA(SEGMENTATION_CLASS):
        values = read_labelmap(node, reference)
    elif any(map(node.GetSegmentation().GetSegment, _VALUES)):
        values = read_segments(node, reference, _VALUES)
    else:
        raise InputError(f"{node.GetName()} holds no strokes. Paint them in the node that `strokes` gives.")
    return Volume(values, grid_in_frame(reference), node.GetName())
