"""An outline against other outlines of its study, or against that of an earlier study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import slicer

from ...core.errors import InputError
from ...core.sequences import MriSequence
from ...core.volume import Volume
from ..worker import tasks
from .job import Job
from .nodes import OUTPUT_CLASSES, Node, Table, keep_table, module_node, remove_with_display, set_reference
from .outline import Outline
from .recognition import sequence_of
from .record import read_record
from .volumes import add_map

if TYPE_CHECKING:
    from ...measure.change import Change, Trend

_COLUMNS = ("Result", "Against", "Region", "Dice", "HD95\n(mm)")
_MAP_ROLE = "ChangeMap"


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


@dataclass(frozen=True)
class FollowUpResult:
    """`response` is by imaging, `findings` are sentences for the user, and `map` is a labelmap node of the change."""

    response: str
    change: "Change"
    table: Table
    findings: list[str]
    map: Node


def earlier_outline(node: Node, scan: Node | None) -> Outline:
    """A result knows its own scans. Registration needs only one, of any sequence."""
    record = scan and read_record(node)
    if scan is None or (record and record.inputs and scan in record.inputs.scans.values()):
        return Outline.of(node)
    return Outline.of(node, {sequence_of(scan) or MriSequence.T1C: scan})


def start_follow_up(outline: Outline, earlier: Outline, **options: Any) -> Job:
    """The job's result is a `FollowUpResult`, whose table and map replace those of the one before in the scene."""
    if earlier.node is outline.node:
        raise InputError(f"{outline.node.GetName()} is given as both the present and the earlier segmentation.")
    name = outline.node.GetName()

    def finish(answer: Any) -> FollowUpResult:
        response, change, growth, findings = answer
        table = _table(change)
        keep_table(table, "Change", f"{name} change")
        return FollowUpResult(response, change, table, findings, keep_change_map(growth, outline))

    visits = outline.visit(), earlier.visit()
    return Job([*outline.nodes, *earlier.nodes]).start(tasks.follow_up, *visits, options, then=finish)


def keep_change_map(growth: Volume, outline: Outline) -> Node:
    """The scene has one, which this replaces."""
    from ...report.pictures import GROWTH_LEGEND

    if older := module_node().GetNodeReference(_MAP_ROLE):
        remove_with_display(older)
    node = add_map(growth, GROWTH_LEGEND, outline.reference, f"{outline.node.GetName()} change map")
    set_reference(module_node(), _MAP_ROLE, node)
    return node


def _table(change: "Change") -> Table:
    from ...report.wording import in_per_cent

    def row(name: str, trend: "Trend", decimals: int) -> tuple[str, ...]:
        return name, f"{trend.before:.{decimals}f}", f"{trend.now:.{decimals}f}", in_per_cent(trend)

    rows = [row(f"{region.display_name.capitalize()} (mL)", trend, 2) for region, trend in change.volumes_ml.items()]
    lesions = change.lesions[change.region]
    rows.append(row("Targets' products (mm²)", lesions.targets.product_mm2, 0))
    for match in lesions.matches:
        numbers = " and ".join(str(lesion.number) for lesion in match.now)
        name = f"{change.region.capitalize()} {numbers or 'lesion'}, {match.course} (mL)"
        rows.append(row(name, match.volume_ml, 2))
    return Table(("Size", "Before", "Now", "Change"), rows)
