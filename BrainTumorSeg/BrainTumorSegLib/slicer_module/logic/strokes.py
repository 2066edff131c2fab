"""The user's strokes: a small segmentation beside a result, with a segment for each thing that a stroke can say."""

from ...core.errors import InputError
from ...core.labels import NOT_TUMOUR, TISSUE_COLOURS, Region, Tissue, tissue_names
from ...core.volume import Volume
from .geometry import grid_in_frame
from .masks import read_segments
from .nodes import SEGMENTATION_CLASS, Node, add_by_product, file_beside, set_reference
from .segments import place_on

_ROLE = "BrainTumorSeg.Strokes"
_VALUES = {
    "necrosis": int(Tissue.NECROSIS),
    "edema": int(Tissue.EDEMA),
    "enhancing": int(Tissue.ENHANCING),
    "not_tumour": NOT_TUMOUR,
}
"""By segment ID."""


def strokes_of(result: Node) -> Node | None:
    return result.GetNodeReference(_ROLE)


def add_strokes(result: Node, regions: tuple[Region, ...], reference: Node) -> Node:
    node = add_by_product(SEGMENTATION_CLASS, f"{result.GetName()} strokes")
    place_on(node, reference)
    file_beside(node, reference)
    brushes = {NOT_TUMOUR: ("not tumour", (0.25, 0.55, 1.0))}
    brushes |= {int(label): (name, TISSUE_COLOURS[label]) for label, name in tissue_names(regions).items()}
    ids = {value: segment_id for segment_id, value in _VALUES.items()}
    for value, (name, colour) in brushes.items():
        node.GetSegmentation().AddEmptySegment(ids[value], f"This is {name}", colour)
    node.GetDisplayNode().SetOpacity2DFill(1)
    set_reference(result, _ROLE, node)
    return node


def set_strokes_aside(result: Node) -> None:
    """They stay in the scene, hidden."""
    if strokes := strokes_of(result):
        strokes.SetDisplayVisibility(False)
        set_reference(result, _ROLE, None)


def read_strokes(node: Node, reference: Node) -> Volume:
    """0 is untouched, 1 to 3 are the output labels, and 255 is not tumour."""
    if not any(map(node.GetSegmentation().GetSegment, _VALUES)):
        raise InputError(f"{node.GetName()} holds no strokes. Paint them in the node that `strokes` gives.")
    return Volume(read_segments(node, reference, _VALUES), grid_in_frame(reference), node.GetName())


def clear_strokes(node: Node) -> None:
    for segment_id in node.GetSegmentation().GetSegmentIDs():
        node.GetSegmentation().ClearSegment(segment_id)
