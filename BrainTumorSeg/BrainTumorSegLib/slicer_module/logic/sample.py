"""The generated brain, as sample data."""

import slicer

from ...core.sequences import MriSequence
from ...phantom import make_phantom
from .nodes import SCAN_CLASS, Node, add_node, removed_on_failure


def add_sample() -> dict[MriSequence, Node]:
    """The phantom's scans as volume nodes, by sequence."""
    nodes = {}
    with removed_on_failure():
        for sequence, scan in make_phantom().study.scans.items():
            node = nodes[sequence] = add_node(SCAN_CLASS, f"Sample {sequence.upper()}")
            node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(scan.ijk_to_ras))
            slicer.util.updateVolumeFromArray(node, scan.array)
            node.CreateDefaultDisplayNodes()
    return nodes
