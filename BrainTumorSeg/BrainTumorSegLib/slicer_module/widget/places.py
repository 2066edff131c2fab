"""Places that looked suspicious but were not outlined: going to one, and adding it to the tumour."""

from ...core.errors import InputError
from ...core.places import Place
from ..logic import Table
from .action import Action
from .review import Review
from .tables import add_table, show_table
from .widgets import Widget, add_text, button, logic, show_text

_COLUMNS = ("Side", "Size (mL)", "Enhances", "R, A, S (mm)")
_HOW = "Suspicious, but not outlined. Click a row to look at it."


class PlacesSection:
    def __init__(self, rows: Widget, review: Review) -> None:
        self._review = review
        self._places: list[Place] = []
        self.heading, self.table = add_text(rows, warning=True), add_table(rows)
        self.undo = button("Undo adding", self._undo, "Edits by hand stay.")
        self.accept = Action(rows, "Add to the tumour", start=self._accept, beside=(self.undo,))
        self.table.connect("cellClicked(int,int)", self._jump)
        review.on_other.append(self.accept.reset)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        labels = self._review.labels
        places = list(labels.open_places) if labels else []
        if places != self._places:
            self._places = places
            show_table(self.table, Table(_COLUMNS, list(map(_row, places))))
            self.table.setCurrentCell(0, 0)
        show_text(self.heading, _HOW if places else "")
        can_undo = labels is not None and logic.updates.last_cause(self._review.node) == logic.updates.PLACE
        self.accept.button.visible, self.undo.visible = bool(places), can_undo
        self.accept.row.visible = bool(places) or can_undo

    def _jump(self, row: int) -> None:
        logic.views.jump_to_candidate(self._places[row], self._review.outline.reference)

    def _accept(self) -> None:
        if (row := self.table.currentRow()) < 0:
            raise InputError("Click the place's row first.")
        place = self._places[row]
        self._review.show_changed(logic.accept(self._review.outline, place))
        logic.views.jump_to_point(place.position, self._review.outline.reference)

    def _undo(self) -> None:
        with self.accept.explaining():
            logic.undo_refine(self._review.outline)
        self._review.refresh()


def _row(place: Place) -> tuple[str, ...]:
    position = ", ".join(str(round(mm)) for mm in place.position)
    return place.side, f"{place.volume_ml:.1f}", "yes" if place.enhances else "", position
