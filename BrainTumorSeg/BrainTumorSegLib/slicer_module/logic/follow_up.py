"""An outline against that of an earlier study."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.errors import InputError
from ...core.sequences import MriSequence
from ..worker import tasks
from .job import Job
from .nodes import Node, module_node, remove_with_display, set_reference
from .outline import Outline
from .record import read_record
from .tables import Table, keep_table
from .volumes import add_map

if TYPE_CHECKING:
    from ...measure.change import Change, Trend

_MAP_ROLE = "ChangeMap"


@dataclass(frozen=True)
class FollowUp:
    """`findings` are sentences for the user, and `map` is a labelmap node of what has grown and shrunk."""

    change: "Change"
    table: Table
    findings: list[str]
    map: Node


def earlier_outline(node: Node, scan: Node | None) -> Outline:
    """A result knows its own scans. Aligning needs only one, of any sequence."""
    record = read_record(node)
    if scan is None or (record and record.inputs and scan in record.inputs.scans.values()):
        return Outline.of(node)
    from .suggestion import sequence_of

    return Outline.of(node, {sequence_of(scan) or MriSequence.T1C: scan})


def start_follow_up(outline: Outline, earlier: Outline) -> Job:
    """The job's result is a `FollowUp`, whose table and map replace those of the one before in the scene."""
    if earlier.node is outline.node:
        raise InputError(f"{outline.node.GetName()} is given as both the present and the earlier segmentation.")
    name = outline.node.GetName()

    def finish(answer: Any) -> FollowUp:
        from ...report.pictures import GROWTH_LEGEND
        from ...report.wording import NO_VERDICT, findings

        alignment, change, growth = answer
        table = _table(change)
        keep_table(table, "Change", f"{name} change")
        if older := change_map():
            remove_with_display(older)
        node = add_map(growth, GROWTH_LEGEND, outline.reference, f"{name} change map")
        set_reference(module_node(), _MAP_ROLE, node)
        said = [f"{change.region.display_name.capitalize()}:", *findings(change.lesions[change.region])]
        return FollowUp(change, table, [" ".join(said), alignment.note, NO_VERDICT], node)

    visits = outline.visit(all_scans=False), earlier.visit(all_scans=False)
    return Job([*outline.nodes, *earlier.nodes]).start(tasks.follow_up, *visits, then=finish)


def change_map() -> Node | None:
    return module_node().GetNodeReference(_MAP_ROLE)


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
