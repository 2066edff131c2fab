"""A run of a method, from the nodes that it is given to the node that it fills."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...methods.registry import DEFAULT_METHOD, method_named
from ..worker import tasks
from .correcting import start_afresh
from .inputs import Inputs
from .job import Job
from .nodes import Node
from .outputs import check_output, write_result
from .packages import require_packages
from .scans import given_scans


@dataclass(frozen=True, kw_only=True)
class Request:
    """`Logic.segment` explains the fields."""

    t1: Node | None = None
    t1c: Node | None = None
    t2: Node | None = None
    flair: Node | None = None
    method: str | None = None
    model: str | Path | None = None
    output: Node | None = None
    overwrite: bool = False
    brain_mask: Node | None = None
    trust_sequences: bool = False
    probabilities: bool = False
    superpixels: bool = False
    prepared: bool = False

    @property
    def inputs(self) -> Inputs:
        model = Path(self.model).absolute() if self.model else None  # the worker has another working folder
        return Inputs(given_scans(self.t1, self.t1c, self.t2, self.flair), self.brain_mask, model, self.trust_sequences)

    @property
    def method_name(self) -> str | None:
        """None if the model file is to name it."""
        return self.method or (None if self.model else DEFAULT_METHOD)

    def check(self) -> None:
        """Raise the `InputError` that the run would, as far as that can be told without looking at the scans."""
        inputs = self.inputs
        inputs.check()
        if self.method_name:
            method_named(self.method_name).sequences_to_use(tuple(inputs.scans))
        if self.output is not None:
            check_output(self.output, inputs.reference, self.overwrite)
            if self.output in inputs.nodes:
                raise InputError(f"{self.output.GetName()} is given as both the brain mask and the output.")

    def start(self) -> Job:
        """The job's result is the node that holds the segmentation."""
        self.check()
        if self.method_name:
            require_packages(method_named(self.method_name))
        inputs = self.inputs
        job = Job([*inputs.nodes, *([self.output] if self.output else [])])  # it starts up while the scans are copied
        voxels = _voxels_of(inputs.reference)

        def finish(answer: Any) -> Node:
            self.check()  # the user may have painted on the output meanwhile
            if _voxels_of(inputs.reference) != voxels:
                raise InputError(f"{inputs.reference.GetName()} was changed during the run. Segment it again.")
            node = write_result(answer[0], answer[1], inputs, self.output)
            start_afresh(node)
            return node

        options = {
            name: getattr(self, name) for name in ("probabilities", "superpixels", "prepared", "trust_sequences")
        }
        return job.start(tasks.segment, inputs.read(), self.method_name, inputs.model, options, then=finish)


def _voxels_of(scan: Node) -> tuple[object, ...]:
    image = scan.GetImageData()
    return image.GetExtent(), image.GetPointData().GetScalars().GetMTime()
