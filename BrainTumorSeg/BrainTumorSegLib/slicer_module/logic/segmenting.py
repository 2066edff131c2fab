"""A run of a method, from the nodes that it is given to the node that it fills, whole or not at all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError, WouldReplaceError
from ...core.segmentation import Segmentation
from ...measure.uncertainty import UncertainRegion
from ...methods.registry import DEFAULT_METHOD, method_named
from ..worker import tasks
from .choices import has_choices
from .corrections import start_afresh
from .inputs import Inputs, given_scans
from .job import Job
from .nodes import (
    LABELMAP_CLASS,
    OUTPUT_CLASSES,
    OUTPUT_KIND,
    SEGMENTATION_CLASS,
    Node,
    check_node,
    is_by_product,
    removed_on_failure,
)
from .outline import Outline
from .packages import require_packages
from .record import has_record, read_record, write_record
from .segments import add_segmentation, check_segmentation, fill_segmentation, has_changed, mark_unedited
from .visits import REVIEWED
from .volumes import add_images, fill_labelmap

_PIPELINE_OPTIONS = ("as_published", "probabilities", "superpixels", "prepared", "trust_sequences", "post_operative")


@dataclass(frozen=True, kw_only=True)
class Request:
    """`Logic.segment` explains the fields."""

    t1: Node | None = None
    t1c: Node | None = None
    t2: Node | None = None
    flair: Node | None = None
    method: str | None = None
    as_published: bool | None = None
    model: str | Path | None = None
    output: Node | None = None
    overwrite: bool = False
    brain_mask: Node | None = None
    trust_sequences: bool = False
    post_operative: bool = False
    probabilities: bool = False
    superpixels: bool = False
    prepared: bool = False

    @property
    def inputs(self) -> Inputs:
        model = Path(self.model).absolute() if self.model else None  # the worker has another working folder
        scans = given_scans(self.t1, self.t1c, self.t2, self.flair)
        return Inputs(scans, self.brain_mask, model, self.trust_sequences, self.post_operative)

    @property
    def method_name(self) -> str | None:
        """None if the model file is to name it."""
        return self.method or (None if self.model else DEFAULT_METHOD)

    def check(self) -> None:
        """Raise the `InputError` that the run would, as far as that can be told without looking at the scans."""
        inputs = self.inputs
        inputs.check()
        if self.method_name:
            method = method_named(self.method_name)
            method.check_form(self.as_published)
            method.sequences_to_use(tuple(inputs.scans))
        if self.output is not None:
            _check_output(self.output, inputs, self.overwrite)

    def start(self) -> Job:
        """The job's result is the node that holds the segmentation."""
        self.check()
        if self.method_name:
            require_packages(self.method_name)
        inputs = self.inputs
        job = Job([*inputs.nodes, *([self.output] if self.output else [])])  # it starts up while the scans are copied
        voxels, signature = _voxels_of(inputs.reference), inputs.signature()
        job.worker.remembers = None

        def finish(answer: Any) -> Node:
            self.check()  # the user may have painted on the output meanwhile
            if _voxels_of(inputs.reference) != voxels:
                raise InputError(f"{inputs.reference.GetName()} was changed during the run. Segment it again.")
            job.worker.remembers = signature if answer[2] else None
            return write_result(answer[0], answer[1], inputs, self.output)

        options = {name: getattr(self, name) for name in _PIPELINE_OPTIONS}
        return job.start(tasks.segment, inputs.read(), self.method_name, inputs.model, options, then=finish)


def _voxels_of(scan: Node) -> tuple[object, ...]:
    image = scan.GetImageData()
    return image.GetExtent(), image.GetPointData().GetScalars().GetMTime()


def _check_output(output: Node, inputs: Inputs, overwrite: bool) -> None:
    check_node(output, "The output", OUTPUT_CLASSES, OUTPUT_KIND)
    if is_by_product(output):
        raise InputError(f"{output.GetName()} belongs to another result. Choose another output.")
    if output.IsA(SEGMENTATION_CLASS):
        check_segmentation(output, inputs.reference)
    if output in inputs.nodes:
        raise InputError(f"{output.GetName()} is given as both the brain mask and the output.")
    if not overwrite and (_holds_edits(output) or has_choices(output) or output.GetAttribute(REVIEWED)):
        state = (
            "has been edited or checked"
            if has_record(output) or output.IsA(SEGMENTATION_CLASS)
            else "holds other labels"
        )
        raise WouldReplaceError(
            f"{output.GetName()} {state}. Choose another output, or replace it with overwrite=True."
        )


def _holds_edits(output: Node) -> bool:
    """The user's own segments stay when a node is filled, so only the tumour's count here."""
    if has_changed(output):
        return True
    with suppress(InputError):
        return has_record(output) and Outline.of(output).read().has_edited_tissues
    return False


def write_result(
    result: Segmentation,
    uncertain: Sequence[UncertainRegion],
    inputs: Inputs,
    output: Node | None,
    *,
    kind: str = "tumour",
) -> Node:
    """Fill `output`, or a new segmentation whose name ends in `kind`, and give that node."""
    reference = inputs.reference
    name = f"{reference.GetName()} {result.provenance.method_title}"
    with removed_on_failure():
        images = add_images(result, reference, name)
        # Last, because added nodes can be removed again but a filled one cannot be restored.
        if output is None:
            output = add_segmentation(result, reference, f"{name} {kind}")
        elif output.IsA(LABELMAP_CLASS):
            fill_labelmap(output, result, reference)
        else:
            fill_segmentation(output, result, reference, _holds_proposed_cavity(output))
        write_record(output, result, inputs, images, uncertain=uncertain)
        mark_unedited(output)
    start_afresh(output)
    output.RemoveAttribute(REVIEWED)
    return output


def _holds_proposed_cavity(node: Node) -> bool:
    record = read_record(node)
    with suppress(InputError):
        if record and record.stored.is_cavity_proposed:
            cavity = Outline.of(node).read().cavity
            return bool(cavity and cavity.is_proposed)
    return False
