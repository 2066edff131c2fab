"""Updates of a result from strokes, and taking them back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.volume import Volume
from ...methods.registry import DEFAULT_METHOD
from ..worker import tasks
from .geometry import grid_in_frame
from .job import Job
from .masks import read_labelmap
from .nodes import SEGMENTATION_CLASS, Node
from .outline import Outline
from .record import read_record
from .segments import can_update_in_place, update_segments
from .strokes import read_strokes, set_strokes_aside, strokes_of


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


def start_studying(outline: Outline) -> Job:
    """Let the worker find out now what updates need to know of the case."""
    return _start_on_case(outline, tasks.study_case, then=lambda _: None)


def start_update(outline: Outline, strokes: Node | None = None) -> Job:
    """The job's result is the node that holds the corrected segmentation; see `Outline.as_result`."""
    strokes = strokes or strokes_of(outline.node)
    painted = _read(strokes, outline) if strokes else None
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
    set_strokes_aside(node)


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
    if record and record.method != DEFAULT_METHOD:  # corrections always build on the default method's view of the case
        inputs = replace(inputs, model=None)
    job, signature = Job(outline.nodes), inputs.signature()
    case = None if job.worker.remembers == signature else (inputs.read(), inputs.model, inputs.trust_sequences)
    job.worker.remembers = None

    def finish(answer: Any) -> Any:
        job.worker.remembers = signature
        return then(answer)

    return job.start(task, case, *arguments, then=finish)


def _read(strokes: Node, outline: Outline) -> Volume:
    if strokes.IsA(SEGMENTATION_CLASS):
        return read_strokes(strokes, outline.reference)
    return Volume(read_labelmap(strokes, outline.reference), grid_in_frame(outline.reference), strokes.GetName())
