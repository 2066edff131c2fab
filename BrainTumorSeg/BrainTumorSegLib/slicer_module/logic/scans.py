"""From volume nodes, each under its own transforms, to a study in one frame."""

from collections.abc import Mapping
from itertools import combinations

import slicer

from ...core.errors import InputError
from ...core.sequences import ALL_SEQUENCES, REFERENCE_ORDER, MriSequence, in_words
from ...core.study import Study
from ...core.volume import Volume
from .geometry import grid_in_frame, ijk_to_frame, ijk_to_ras, on_grid_of
from .nodes import SCAN_CLASS, Node

Scans = Mapping[MriSequence, Node]


def given_scans(
    t1: Node | None = None, t1c: Node | None = None, t2: Node | None = None, flair: Node | None = None
) -> Scans:
    given = zip(ALL_SEQUENCES, (t1, t1c, t2, flair), strict=True)
    return {sequence: node for sequence, node in given if node is not None}


def check_scans(scans: Scans) -> None:
    if not scans:
        raise InputError("Choose at least one scan.")
    for sequence, node in scans.items():
        role = f"The {sequence.display_name}"
        if not isinstance(node, slicer.vtkMRMLNode):
            raise InputError(f"{role} must be a volume node, such as slicer.util.getNode(name) gives, not {node!r}.")
        # Labelmaps, colour images and diffusion volumes are all subclasses.
        if node.GetClassName() != SCAN_CLASS:
            raise InputError(f"{role}, {node.GetName()}, is a {node.GetClassName()}, not a grey-scale volume.")
        if node.GetScene() is None:
            raise InputError(f"{role}, {node.GetName()}, is no longer in the scene.")
        image = node.GetImageData()
        if image is None or image.GetPointData().GetScalars() is None:
            raise InputError(f"{role}, {node.GetName()}, holds no image.")
        if image.GetNumberOfScalarComponents() != 1:
            raise InputError(f"{role}, {node.GetName()}, has several values a voxel; it is not a grey-scale volume.")
    for first, second in combinations(scans, 2):
        if scans[first] is scans[second]:
            raise InputError(f"{scans[first].GetName()} is given as both {in_words((first, second))}.")


def reference_of(scans: Scans) -> Node:
    """The scan on which results lie."""
    return next(scans[sequence] for sequence in REFERENCE_ORDER if sequence in scans)


def read_study(scans: Scans) -> Study:
    """
    The scans, placed relative to each other as the views show them. They share their voxels with the nodes.

    The reference's voxels are never resampled, so that a result on its grid lies exactly on it.
    """
    reference = reference_of(scans)
    return Study({sequence: _read_volume(node, reference) for sequence, node in scans.items()})


def _read_volume(node: Node, reference: Node) -> Volume:
    if (matrix := ijk_to_frame(node, reference)) is not None:
        return Volume(slicer.util.arrayFromVolume(node), matrix, node.GetName())
    voxels = on_grid_of(reference, node.GetImageData(), ijk_to_ras(node), node, smooth=True)
    return Volume(voxels, grid_in_frame(reference), node.GetName())
