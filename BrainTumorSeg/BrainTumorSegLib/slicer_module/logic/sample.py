"""The generated brain, as sample data and for the self-test."""

from collections.abc import Callable

import numpy as np
import slicer

from ...core.labels import Region
from ...core.sequences import MriSequence
from ...measure.overlap import dice
from ...phantom import Phantom, make_phantom
from .inputs import reference_of
from .nodes import SCAN_CLASS, Node, add_node, removed_on_failure


def add_sample(phantom: Phantom | None = None) -> dict[MriSequence, Node]:
    """The phantom's scans as volume nodes, by sequence."""
    nodes = {}
    with removed_on_failure():
        for sequence, scan in (phantom or make_phantom()).study.scans.items():
            node = nodes[sequence] = add_node(SCAN_CLASS, f"Sample {sequence.upper()}")
            node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(scan.ijk_to_ras))
            slicer.util.updateVolumeFromArray(node, scan.array)
            node.CreateDefaultDisplayNodes()
    return nodes


def dice_on_sample(segment: Callable[..., Node]) -> float:
    """Segment the sample in the scene, and score the segments, read back from there, against its whole tumour."""
    phantom = make_phantom()
    scans = add_sample(phantom)
    node, reference = segment(**scans), reference_of(scans)
    ids = node.GetSegmentation().GetSegmentIDs()
    found = np.any([slicer.util.arrayFromSegmentBinaryLabelmap(node, each, reference) for each in ids], axis=0)
    return dice(found, Region.WHOLE.mask(phantom.tissues.array))
