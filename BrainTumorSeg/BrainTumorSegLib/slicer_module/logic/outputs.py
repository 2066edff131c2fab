"""Putting a result into the scene, whole or not at all."""

from collections.abc import Sequence

import slicer

from ...core.errors import InputError
from ...core.segmentation import Segmentation
from ...measure.uncertainty import UncertainRegion
from .edits import has_edits, mark_unedited
from .inputs import Inputs
from .nodes import LABELMAP_CLASS, OUTPUT_CLASSES, SEGMENTATION_CLASS, Node, is_by_product, removed_on_failure
from .record import Extras, write_record
from .segments import add_segmentation, check_segmentation, fill_segmentation
from .volumes import add_prepared, add_probability, add_superpixels, fill_labelmap


def check_output(output: Node, reference: Node, overwrite: bool) -> None:
    if not isinstance(output, slicer.vtkMRMLNode) or output.GetClassName() not in OUTPUT_CLASSES:
        raise InputError("The output must be a segmentation node or a labelmap volume node.")
    if output.GetScene() is None:
        raise InputError(f"The output, {output.GetName()}, is no longer in the scene.")
    if is_by_product(output):
        raise InputError(f"{output.GetName()} belongs to another result. Choose another output.")
    if output.IsA(SEGMENTATION_CLASS):
        check_segmentation(output, reference)
    if not overwrite and has_edits(output):
        raise InputError(
            f"{output.GetName()} has been edited, so it is left as it is. "
            "Choose another output, or in Python give overwrite=True."
        )


def write_result(
    result: Segmentation, doubtful: Sequence[UncertainRegion], inputs: Inputs, output: Node | None
) -> Node:
    reference = inputs.reference
    name = f"{reference.GetName()} {result.method}"
    with removed_on_failure():
        extras = _add_extras(result, reference, name)
        # Last, because added nodes can be removed again but a filled one cannot be restored.
        if output is None:
            output = add_segmentation(result, reference, f"{name} tumour")
        elif output.IsA(LABELMAP_CLASS):
            fill_labelmap(output, result, reference)
        else:
            fill_segmentation(output, result, reference)
        write_record(output, result, inputs, extras, doubtful)
        mark_unedited(output)
    return output


def _add_extras(result: Segmentation, reference: Node, name: str) -> Extras:
    probabilities = {
        region: add_probability(volume, reference, f"{name} {region.display_name} probability")
        for region, volume in result.probabilities.items()
    }
    superpixels = result.superpixels and add_superpixels(result.superpixels, reference, f"{name} superpixels")
    prepared: dict[str, Node] = {}
    if study := result.prepared:
        for sequence, scan in study.scans.items():
            prepared[sequence] = add_prepared(scan, reference, f"{name} prepared {sequence.display_name}")
        assert study.brain_mask is not None
        prepared["mask"] = add_prepared(study.brain_mask, reference, f"{name} brain mask")
    return Extras(probabilities, superpixels, prepared)
