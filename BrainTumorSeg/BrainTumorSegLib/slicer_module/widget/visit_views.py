"""How the views show a follow-up: two visits side by side, the change map, the subtraction, or one visit alone."""

from contextlib import suppress

from ...core.errors import InputError
from ...core.sequences import REFERENCE_ORDER, MriSequence
from ..logic import SceneFollowUp, SceneVisit
from .action import after_pause
from .review import Review
from .widgets import Widget, add_box, add_row, button, combo, enable, logic, sentence_case

_SIDE_BY_SIDE = "The baseline beside the latest visit, registered and linked. Click a row below for another visit."
_LEGEND = "In the change map, orange has grown since the baseline, blue has shrunk, and grey is tumour at both visits."
_SUBTRACTION = "The latest visit less the baseline: white has become brighter, and black darker."


class VisitViews:
    def __init__(self, rows: Widget, review: Review) -> None:
        self._review = review
        self._followed: SceneFollowUp | None = None
        self._sequences: list[MriSequence] = []
        self._earlier: int | None = None  # the index of the visit on the left, while two are shown
        self._shows_map = self._shows_subtraction = False
        self._once_laid_out = after_pause(50, logic.side_by_side.go_to_tumour)  # a new view resets its slice
        self.pair, self.map = button("", self._toggle_pair), button("", self._toggle_map)
        self.sequence = combo()
        self.subtraction = button("", self._toggle_subtraction)
        self.row, box = add_box(rows)
        add_row(box, self.pair, self.sequence)
        add_row(box, self.map, self.subtraction)
        self.sequence.connect("activated(int)", self._change_sequence)
        review.on_other.append(self._forget)

    def take(self, followed: SceneFollowUp | None) -> None:
        self.close()
        self._followed = followed
        visits = followed.visits if followed else ()
        shared = [sequence for sequence in REFERENCE_ORDER if all(sequence in visit.scans for visit in visits)]
        self._sequences = shared if visits else []
        self.sequence.clear()
        self.sequence.addItems([sentence_case(sequence.display_name) for sequence in self._sequences])
        self._refresh()

    def show_side_by_side(self, earlier: int | None = None) -> None:
        """Show the visit of this index, by default the baseline, beside the latest."""
        followed = self._followed
        if followed is None or not self._sequences or not logic.side_by_side.has_views():
            return
        latest = len(followed.visits) - 1
        if self._review.node is not followed.visits[latest].outline:
            self._review.present_visit(followed.visits[latest])
        if self._earlier is None:
            self._once_laid_out.start()
        self._earlier = min(followed.found.baseline if earlier is None else earlier, latest - 1)
        self._shows_map = self._shows_subtraction = False
        logic.side_by_side.show(followed, self._earlier, self._sequences[self.sequence.currentIndex])
        self._refresh()

    def show_visit(self, visit: SceneVisit) -> None:
        self.close()
        self._review.present_visit(visit)

    def show_candidate(self, row: int) -> None:
        assert self._followed is not None
        visit = self._followed.visits[-1]
        if self._earlier is None and not self._shows_subtraction:
            self.show_visit(visit)
        logic.views.jump_to_candidate(self._followed.found.visits[-1].candidates[row].place, visit.reference)

    def close(self) -> None:
        """Go back to the outline under review, in the user's own layout."""
        was_changed = self._earlier is not None or self._shows_map or self._shows_subtraction
        self._forget()
        if was_changed and self._review.labels:
            with suppress(InputError):  # its scans may be leaving the scene
                logic.views.show_result(self._review.outline)

    def follow_scene(self) -> None:
        """The user may have chosen another layout or scan meanwhile, or loaded a segmentation."""
        if self._earlier is None:
            return
        if logic.side_by_side.is_intact():
            logic.side_by_side.keep_segmentations_out()
        else:
            self.close()

    def _forget(self) -> None:
        if self._earlier is not None:
            logic.side_by_side.close()
        self._earlier, self._shows_map, self._shows_subtraction = None, False, False
        self._refresh()

    def _toggle_pair(self) -> None:
        if self._earlier is None:
            self.show_side_by_side()
        else:
            self.close()

    def _toggle_map(self) -> None:
        followed, showed_map = self._followed, self._shows_map
        assert followed is not None
        self.show_visit(followed.visits[-1])
        if not showed_map:
            logic.views.hide_result(followed.visits[-1].outline)
            labelmap = followed.add_change_map(followed.found.baseline, len(followed.visits) - 1)
            logic.views.show_layers(self._review.outline.reference, label=labelmap)
            self._shows_map = True
        self._refresh()

    def _toggle_subtraction(self) -> None:
        if self._shows_subtraction:
            self.close()
        else:
            self._show_subtraction()

    def _show_subtraction(self) -> None:
        followed = self._followed
        assert followed is not None
        self.show_visit(followed.visits[-1])
        if self._can_subtract:
            sequence = self._sequences[self.sequence.currentIndex]
            logic.views.show_layers(followed.add_subtraction(followed.found.baseline, -1, sequence))
            self._shows_subtraction = True
        self._refresh()

    @property
    def _can_subtract(self) -> bool:
        if not (self._followed and self._sequences):
            return False
        found, sequence = self._followed.found, self._sequences[self.sequence.currentIndex]
        compared = found.visits[found.baseline], found.visits[-1]
        return compared[0] is not compared[1] and all(sequence in visit.scans for visit in compared)

    def _change_sequence(self) -> None:
        if self._shows_subtraction:
            self._show_subtraction()
        elif self._earlier is not None:
            self.show_side_by_side(self._earlier)
        self._refresh()

    def _refresh(self) -> None:
        followed = self._followed
        self.row.visible = followed is not None
        self.pair.text = "Side by side" if self._earlier is None else "One visit"
        enable(self.pair, "" if logic.side_by_side.has_views() else "It takes Slicer's main window.", _SIDE_BY_SIDE)
        self.subtraction.text = "Hide subtraction" if self._shows_subtraction else "Show subtraction"
        obstacle = "It takes a visit after the baseline, and the sequence that shows the enhancement or the edema."
        enable(self.subtraction, "" if self._can_subtract else obstacle, _SUBTRACTION)
        self.map.text = "Hide change map" if self._shows_map else "Show change map"
        has_later = followed and followed.found.baseline < len(followed.visits) - 1
        enable(self.map, "" if has_later else "It takes a followed visit after the baseline.", _LEGEND)
