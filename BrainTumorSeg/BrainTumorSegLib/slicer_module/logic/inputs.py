"""All that a segmentation is made from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import slicer

from ...core.errors import InputError
from ...core.study import Study
from ...core.volume import Volume
from .geometry import grid_in_frame, world_of
from .masks import read_mask
from .nodes import OUTPUT_CLASSES, SCAN_CLASS, SEGMENTATION_CLASS, Node
from .scans import Scans, check_scans, read_study, reference_of


@dataclass(frozen=True)
class Inputs:
    scans: Scans
    brain_mask: Node | None = None
    model: Path | None = None
    trust_sequences: bool = False

    @property
    def reference(self) -> Node:
        return reference_of(self.scans)

    @property
    def nodes(self) -> list[Node]:
        return [*self.scans.values(), *([self.brain_mask] if self.brain_mask else [])]

    def check(self) -> None:
        check_scans(self.scans)
        mask = self.brain_mask
        if mask is None:
            return
        if not isinstance(mask, slicer.vtkMRMLNode) or mask.GetClassName() not in (*OUTPUT_CLASSES, SCAN_CLASS):
            raise InputError("The brain mask must be a segmentation node or a volume node.")
        if mask.GetScene() is None:
            raise InputError(f"The brain mask, {mask.GetName()}, is no longer in the scene.")

    def read(self) -> Study:
        study, reference = read_study(self.scans), self.reference
        if self.brain_mask is None:
            return study
        mask = Volume(read_mask(self.brain_mask, reference), grid_in_frame(reference), self.brain_mask.GetName())
        return replace(study, brain_mask=mask)

    def signature(self) -> Hashable:
        """Equal only while `read` would give the same study. VTK never gives two changes one time stamp."""
        corners = ((0, 0, 0), (99, 0, 0), (0, 99, 0), (0, 0, 99))
        scans = tuple(
            (sequence, node.GetImageData().GetMTime(), *(tuple(world_of(corner, node)) for corner in corners))
            for sequence, node in self.scans.items()
        )
        mask = self.brain_mask and (self.brain_mask.GetTransformNodeID(), *_stamps(self.brain_mask))
        return scans, mask, self.model, self.trust_sequences


def _stamps(mask: Node) -> list[int]:
    if not mask.IsA(SEGMENTATION_CLASS):
        return [mask.GetImageData().GetMTime()] if mask.GetImageData() else []
    segments = mask.GetSegmentation()
    return [segments.GetLayerDataObject(layer).GetMTime() for layer in range(segments.GetNumberOfLayers())]
