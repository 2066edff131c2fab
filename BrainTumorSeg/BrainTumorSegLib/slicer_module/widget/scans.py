"""The four scan selectors, which fill themselves from one visit."""

from collections.abc import Callable
from functools import partial

import slicer

from ...core.sequences import ALL_SEQUENCES, MriSequence
from ..logic.nodes import SCAN_CLASS, Node
from ..logic.sample import add_sample
from ..logic.scans import Scans, reference_of
from ..logic.suggestion import (
    are_of_two_visits,
    is_of_another_visit,
    newest_recognised,
    of_one_visit,
    scene_scans,
    suggest,
)
from ..logic.views import show_scan
from .choices import Choices
from .widgets import Widget, add_fields, add_section, add_text, as_lines, button, on_other_node, show_text
from .wording import sentence_case

_BY_HAND = "ScansChosenByHand"
_TWO_VISITS = "These scans seem to be of different patients or visits. Check them before you segment."


class ScanSection:
    """
    Attributes
    ----------
    on_change, on_other_visit
        Called when any scan changes, and before that if the scans are now of another visit.
    """

    def __init__(self, layout: Widget, choices: Choices) -> None:
        self._choices = choices
        self.on_change: list[Callable[[], None]] = []
        self.on_other_visit: list[Callable[[], None]] = []
        self._visit: Node | None = None
        self._newest: Node | None = None
        _, rows = add_section(layout, "Scans", collapsed=False)
        self.selectors = {}
        for sequence in ALL_SEQUENCES:
            selector = self.selectors[sequence] = choices.selector(f"Scan.{sequence}", [SCAN_CLASS], "None")
            on_other_node(selector, partial(self._on_chosen, sequence))
        add_fields(rows, {f"{sentence_case(each.display_name)}:": box for each, box in self.selectors.items()})
        self.hint = add_text(rows)
        self.warning = add_text(rows, warning=True)
        self.sample = button("Load sample data", "Generate a brain with a tumour. Nothing is downloaded.")
        self.sample.connect("clicked()", self._load_sample)
        rows.addWidget(self.sample)

    @property
    def chosen(self) -> Scans:
        nodes = {sequence: selector.currentNode() for sequence, selector in self.selectors.items()}
        return {sequence: node for sequence, node in nodes.items() if node is not None}

    def fill(self) -> None:
        """From the visit of the scan last chosen by hand, or else of the newest one. The user's choices stay."""
        anchor = self._anchor()
        by_hand = self._by_hand
        if self._visit and anchor and not (self._visit.GetScene() and of_one_visit(self._visit, anchor)):
            by_hand = [sequence for sequence in by_hand if sequence in self.chosen]  # what that visit lacked
            self._choices.remember(_BY_HAND, by_hand)
            for listener in self.on_other_visit:
                listener()
        suggestion, hints = suggest(anchor), []
        taken = [node for sequence, node in self.chosen.items() if sequence in by_hand]
        for sequence, selector in self.selectors.items():
            found, scan = suggestion.candidates[sequence], suggestion.scan(sequence)
            selector.toolTip = f"The {sequence.display_name}. All scans must be of one patient and one visit."
            if sequence in by_hand:
                continue
            with self._choices.automatically():
                selector.setCurrentNode(None if scan in taken else scan)
            if len(found) > 1:
                hints.append(f"Choose the {sequence.display_name}: {' or '.join(node.GetName() for node, _ in found)}.")
            elif scan and scan not in taken:
                selector.toolTip = f"Recognised as the {sequence.display_name} {found[0][1]}."
        if scene_scans() and not self.chosen and not hints:
            hints.append("No scan was recognised. Choose each one in its row, and leave out those that you lack.")
        self._visit = anchor
        show_text(self.hint, as_lines(hints))

    def adopt(self) -> None:
        """Take the scans as a scene has brought them."""
        self._visit, self._newest = next(iter(self.chosen.values()), None), newest_recognised()
        show_text(self.hint, "")
        self._describe()

    def _anchor(self) -> Node | None:
        """Loading another visit ends the choices by hand, or one of them would stay on among that visit's scans."""
        before, self._newest = self._newest, newest_recognised()
        by_hand = [self.chosen[each] for each in self._by_hand if each in self.chosen]
        if by_hand and self._newest not in (None, before) and is_of_another_visit(self._newest, self.chosen.values()):
            self._choices.remember(_BY_HAND, [])
            return self._newest
        return by_hand[-1] if by_hand else self._newest

    def _describe(self) -> None:
        show_text(self.warning, _TWO_VISITS if are_of_two_visits(self.chosen.values()) else "")
        self.sample.visible = not self.chosen

    @property
    def _by_hand(self) -> list[MriSequence]:
        return [MriSequence(name) for name in self._choices.recall(_BY_HAND) or ()]

    def _on_chosen(self, sequence: MriSequence) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            others = [each for each in self._by_hand if each is not sequence]
            if self._choices.is_by_hand:
                self._choices.remember(_BY_HAND, [*others, sequence])
                self.fill()
            elif sequence not in self.chosen:  # it was removed from the scene
                self._choices.remember(_BY_HAND, others)
            self._describe()
        for listener in self.on_change:
            listener()

    def _load_sample(self) -> None:
        with slicer.util.tryWithErrorDisplay("The sample could not be made.", waitCursor=True):
            scans = add_sample()
        self._choices.remember(_BY_HAND, [])
        self.fill()
        show_scan(reference_of(scans))
