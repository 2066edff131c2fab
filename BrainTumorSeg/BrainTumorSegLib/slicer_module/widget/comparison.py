"""Several results of one study in a table: their agreement, or their scores against a reference."""

from ...core.errors import InputError
from ..logic import OUTPUT_CLASSES, Job, Table
from .action import Action
from .review import Review
from .tables import add_table, show_table
from .widgets import Choices, Widget, add_fields, add_section, logic, on_other_node


class ComparisonSection:
    def __init__(self, layout: Widget, review: Review, choices: Choices) -> None:
        self._review = review
        self.section, rows = add_section(layout, "Compare results")
        self.reference = choices.selector("Truth", OUTPUT_CLASSES, "None: compare them with each other")
        add_fields(rows, {"Reference:": self.reference})
        self.compare = Action(rows, "Compare", "comparing", check=self._check, start=self._start, done=self._show)
        self.table = add_table(rows)
        on_other_node(self.reference, self._forget)
        review.on_change.append(self._forget)

    def _forget(self) -> None:
        show_table(self.table, None)
        self.compare.reset()

    def _check(self) -> None:
        if len(logic.comparison.results_beside(self._review.outline)) < 2 and self.reference.currentNode() is None:
            raise InputError("Segment with another method too, or choose a reference.")

    def _start(self) -> Job:
        return logic.start_compare(logic.comparison.results_beside(self._review.outline), self.reference.currentNode())

    def _show(self, table: Table) -> None:
        show_table(self.table, _by_pair(table))


def _by_pair(table: Table) -> Table:
    """Give each pair of results one row, with a column for each region."""
    regions = list(dict.fromkeys(row[2] for row in table.rows))
    pairs: list[tuple[str, dict[str, str]]] = []
    for first, second, region, dice, hd95 in table.rows:
        name = f"{first} against {second}"
        if not pairs or pairs[-1][0] != name or region in pairs[-1][1]:  # two results may have one name
            pairs.append((name, {}))
        pairs[-1][1][region] = f"{dice}\n{hd95} mm"
    rows = [(name, *(scores.get(region, "") for region in regions)) for name, scores in pairs]
    return Table(("Dice and HD95", *map(str.capitalize, regions)), rows)
