"""The user's strokes, which are a small segmentation beside a result; updates from them; and undoing those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import InputError
from ...core.labels import CAVITY_LABEL, NOT_TUMOUR, tissue_names
from ...core.segmentation import CAVITY
from ...core.sequences import MriSequence
from ...core.volume import Volume
from ...methods.registry import DEFAULT_METHOD
from ..worker import tasks
from .choices import copy_choices
from .geometry import grid_in_frame, read_labelmap, read_segments
from .inputs import read_volume
from .job import Job
from .nodes import SEGMENTATION_CLASS, Node, add_by_product, file_beside, set_reference
from .outline import Outline
from .record import read_record
from .scene import editor_node
from .segments import place_on
from .updates import STROKES, forget_updates, update

_ROLE = "BrainTumorSeg.Strokes"
_DIAMETER = "BrushAbsoluteDiameter"
_FIRST_DIAMETER_MM = 4
_VALUES = {"necrosis": 1, "edema": 2, "enhancing": 3, "cavity": CAVITY_LABEL, "not_tumour": NOT_TUMOUR}
"""By segment ID."""
_COLOURS = {
    NOT_TUMOUR: (0.1, 0.3, 1.0),
    1: (1.0, 0.2, 1.0),
    2: (0.0, 1.0, 1.0),
    3: (1.0, 0.45, 0.0),
    4: (1.0, 1.0, 1.0),
}
"""None is a segment's own colour, in which a stroke would be lost."""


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
    node.GetSegmentation().AddEmptySegment("not_tumour", "This is not tumour", _COLOURS[NOT_TUMOUR])
    for label, name in names.items():
        node.GetSegmentation().AddEmptySegment(label.name.lower(), f"This is {name}", _COLOURS[label])
    node.GetSegmentation().AddEmptySegment("cavity", f"This is {CAVITY}", _COLOURS[CAVITY_LABEL])
    node.GetDisplayNode().SetOpacity2DFill(1)
    set_reference(outline.node, _ROLE, node)
    return node


def clear_strokes(node: Node) -> None:
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        node.GetSegmentation().ClearSegment(segment_id)


def start_preparing(outline: Outline) -> Job:
    """Let the worker compute the case's features and probabilities now, so that the first update is quick."""
    return _start_on_case(outline, tasks.prepare_case, then=lambda _: None)


def start_update(outline: Outline, strokes: Node | None = None) -> Job:
    """The job's result is the node that holds the corrected segmentation; see `Outline.as_result`."""
    strokes = strokes or strokes_of(outline.node)
    painted = _read_strokes(strokes, outline.reference) if strokes else None
    if painted is None or not painted.array.any():
        raise InputError("Paint a stroke first.")
    labels = outline.read()
    before = labels.labels()  # as segments hold them

    arguments = replace(labels, tissues=replace(labels, user_segments=()).labels()), painted
    return _start_on_case(outline, tasks.refine, *arguments, then=lambda after: update(outline, before, after, STROKES))


def start_afresh(node: Node) -> None:
    """The updates, strokes and choices of what a node held before do not apply to a new result in it."""
    forget_updates(node)
    copy_choices(None, node)
    if strokes := strokes_of(node):  # they stay in the scene, hidden
        strokes.SetDisplayVisibility(False)
        set_reference(node, _ROLE, None)


def _start_on_case(outline: Outline, task: Callable[..., Any], *arguments: object, then: Callable[[Any], Any]) -> Job:
    """The scans are sent only to a worker that does not remember them, with the probabilities if the scene has them."""
    inputs, record = outline.inputs, read_record(outline.node)
    kept = record.probabilities if record and record.inputs == inputs else {}
    if record and record.method != DEFAULT_METHOD:  # corrections always build on the default method's probabilities
        inputs, kept = replace(inputs, model=None), {}
    job, signature, case = Job(outline.nodes), inputs.signature(), None
    if job.worker.remembers != signature:
        is_complete = record is not None and set(kept) == set(record.volumes_ml)
        probabilities = {region: read_volume(node, inputs.reference) for region, node in kept.items() if is_complete}
        case = inputs.read(), inputs.model, inputs.trust_sequences, probabilities
    job.worker.remembers = None

    def finish(answer: Any) -> Any:
        job.worker.remembers = signature
        return then(answer)

    return job.start(task, case, *arguments, then=finish)


def _read_strokes(node: Node, reference: Node) -> Volume:
    """0 is untouched, 1 to 4 are the output labels, and 255 is not tumour."""
    if not node.IsA(SEGMENTATION_CLASS):
        values = read_labelmap(node, reference)
    elif any(map(node.GetSegmentation().GetSegment, _VALUES)):
        values = read_segments(node, reference, _VALUES)
    else:
        raise InputError(f"{node.GetName()} holds no strokes. Paint them in the node that `strokes` gives.")
    return Volume(values, grid_in_frame(reference), node.GetName())


@dataclass(frozen=True)
class BrushState:
    effect: str
    segment_id: str
    diameter_mm: float


def set_up_brush(strokes: Node, scan: Node) -> None:
    """Point the editor at the strokes. Its own brush is a share of the view, which is about 18 mm."""
    editor = editor_node()
    editor.SetAndObserveSegmentationNode(strokes)
    editor.SetAndObserveSourceVolumeNode(scan)
    if editor.GetAttribute("BrushDiameterIsRelative") != "0":
        editor.SetAttribute("BrushDiameterIsRelative", "0")
        resize_brush(_FIRST_DIAMETER_MM)


def resize_brush(diameter_mm: float) -> None:
    editor_node().SetAttribute(_DIAMETER, str(diameter_mm))


def brush_state() -> BrushState:
    editor = editor_node()
    diameter_mm = float(editor.GetAttribute(_DIAMETER) or _FIRST_DIAMETER_MM)
    return BrushState(editor.GetActiveEffectName() or "", editor.GetSelectedSegmentID() or "", diameter_mm)


def scan_for_stroke(outline: Outline) -> Node | None:
    """The scan that shows what the brush is set to paint. None for "not tumour", which any scan may show."""
    says, scans = editor_node().GetSelectedSegmentID(), outline.inputs.scans
    if says == "edema":
        return scans.get(MriSequence.FLAIR) or scans.get(MriSequence.T2)
    return scans.get(MriSequence.T1C) if says in ("necrosis", "enhancing", "cavity") else None
