"""Several outlines of one study, against each other or against a reference segmentation."""

from collections.abc import Sequence
from typing import Any

import slicer

from ...core.errors import InputError
from ..worker import tasks
from .job import Job
from .nodes import OUTPUT_CLASSES, Node
from .outline import Outline
from .record import read_record
from .tables import Table, keep_table

_COLUMNS = ("Result", "Against", "Region", "Dice", "HD95\n(mm)")


def results_beside(outline: Outline) -> list[Outline]:
    """The outline, and every other result that was made from one of its scans."""
    outlines, scans = [outline], set(outline.inputs.scans.values())
    for node in (node for kind in OUTPUT_CLASSES for node in slicer.util.getNodesByClass(kind)):
        record = read_record(node)
        if node is not outline.node and record and record.inputs and scans & set(record.inputs.scans.values()):
            outlines.append(Outline(node, record.inputs))
    return outlines


def start_comparing(outlines: Sequence[Outline], truth: Node | None = None) -> Job:
    """The job's result is a `Table`, which the scene keeps too. All are read on the grid of the first."""
    results = [outline for outline in outlines if outline.node is not truth]
    if len(results) < (1 if truth else 2):
        raise InputError("There is nothing to compare: segment with another method, or choose a reference.")
    grid = results[0].reference
    true = Outline.of(truth, results[0].inputs.scans).read(grid) if truth else None

    def finish(pairs: Any) -> Table:
        rows: list[tuple[str, ...]] = [
            (first, second, str(region), f"{each['dice']:.3f}", f"{each['hd95']:.1f}")
            for first, second, scores in pairs
            for region, each in scores.items()
        ]
        table = Table(_COLUMNS, rows)
        keep_table(table, "Comparison", "Tumour scores" if truth else "Tumour agreement")
        return table

    job = Job([grid, *(outline.node for outline in results)])
    return job.start(tasks.score_pairs, [outline.read(grid) for outline in results], true, then=finish)
