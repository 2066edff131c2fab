"""The nodes that a segmentation is made from, and reading them as a study in one frame."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import slicer

from ...core.errors import InputError
from ...core.sequences import ALL_SEQUENCES, REFERENCE_ORDER, MriSequence, in_words
from ...core.study import Study
from ...core.volume import Volume
from .dicom import identity_of
from .geometry import grid_in_frame, ijk_to_frame, ijk_to_ras, on_grid_of, read_mask, world_of
from .nodes import OUTPUT_CLASSES, SCAN_CLASS, SEGMENTATION_CLASS, Node, check_node

ScanNodes = Mapping[MriSequence, Node]

MASK_CLASSES = (*OUTPUT_CLASSES, SCAN_CLASS)


@dataclass(frozen=True)
class Inputs:
    scans: ScanNodes
    brain_mask: Node | None = None
    model: Path | None = None
    trust_sequences: bool = False
    post_operative: bool = False

    @property
    def reference(self) -> Node:
        return reference_of(self.scans)

    @property
    def nodes(self) -> list[Node]:
        return [*self.scans.values(), *([self.brain_mask] if self.brain_mask else [])]

    def check(self) -> None:
        _check_scans(self.scans)
        if self.brain_mask is not None:
            check_node(self.brain_mask, "The brain mask", MASK_CLASSES, "a segmentation node or a volume node")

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
        mask = self.brain_mask and (self.brain_mask.GetTransformNodeID(), *stamps(self.brain_mask))
        return scans, mask, self.model, self.trust_sequences


def stamps(mask: Node) -> list[int]:
    """When the voxels of a segmentation or a volume last changed."""
    if not mask.IsA(SEGMENTATION_CLASS):
        return [mask.GetImageData().GetMTime()] if mask.GetImageData() else []
    segments = mask.GetSegmentation()
    return [segments.GetLayerDataObject(layer).GetMTime() for layer in range(segments.GetNumberOfLayers())]


def given_scans(
    t1: Node | None = None, t1c: Node | None = None, t2: Node | None = None, flair: Node | None = None
) -> ScanNodes:
    given = zip(ALL_SEQUENCES, (t1, t1c, t2, flair), strict=True)
    return {sequence: node for sequence, node in given if node is not None}


def _check_scans(scans: ScanNodes) -> None:
    if not scans:
        raise InputError("Choose at least one scan.")
    for sequence, node in scans.items():
        role = f"The {sequence.display_name}"
        check_node(node, role, (SCAN_CLASS,), "a grey-scale volume")  # labelmaps and colour images are subclasses
        image = node.GetImageData()
        if image is None or image.GetPointData().GetScalars() is None:
            raise InputError(f"{role}, {node.GetName()}, holds no image.")
        if image.GetNumberOfScalarComponents() != 1:
            raise InputError(f"{role}, {node.GetName()}, has several values a voxel; it is not a grey-scale volume.")
    for first, second in combinations(scans, 2):
        if scans[first] is scans[second]:
            raise InputError(f"{scans[first].GetName()} is given as both {in_words((first, second))}.")


def reference_of(scans: ScanNodes) -> Node:
    """The scan on which results lie."""
    return next(scans[sequence] for sequence in REFERENCE_ORDER if sequence in scans)


def read_study(scans: ScanNodes) -> Study:
    """
    The scans, placed relative to each other as the views show them. They share their voxels with the nodes.

    The reference's voxels are never resampled, so that a result on its grid lies exactly on it.
    """
    reference = reference_of(scans)
    return Study({sequence: read_volume(node, reference) for sequence, node in scans.items()})


def identified_study(scans: ScanNodes) -> Study:
    """Do as `read_study`, and add the patient and the date."""
    return replace(read_study(scans), identity=identity_of(scans))


def read_volume(node: Node, reference: Node) -> Volume:
    if (matrix := ijk_to_frame(node, reference)) is not None:
        return Volume(slicer.util.arrayFromVolume(node), matrix, node.GetName())
    voxels = on_grid_of(reference, node.GetImageData(), ijk_to_ras(node), node, smooth=True)
    return Volume(voxels, grid_in_frame(reference), node.GetName())
