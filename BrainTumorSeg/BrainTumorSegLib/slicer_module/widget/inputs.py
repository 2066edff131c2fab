"""What to segment, and how: the scan selectors, which fill themselves from one visit, and the settings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from ...core.errors import InputError
from ...core.papers import PAPERS, credit_of, title_of
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ...methods.registry import DEFAULT_METHOD, METHODS
from ..logic import MASK_CLASSES, OUTPUT_CLASSES, SCAN_CLASS, Node, ScanNodes
from .widgets import (
    TRUST,
    Choices,
    Widget,
    add_fields,
    add_section,
    add_text,
    as_lines,
    button,
    logic,
    on_other_node,
    sentence_case,
    show_text,
)

_KEEP = {
    "prepared": ("Keep the prepared scans and brain mask", "What the method saw."),
    "probabilities": ("Keep the probabilities", "A volume for each region."),
    "superpixels": ("Keep the superpixels", "If the method works with them."),
}
_PUBLISHED_TIP = "The paper's own features and classifier decide. Untick it for our hybrid, which our locator helps."
_BY_HAND = "ScansChosenByHand"
_TWO_VISITS = "These scans seem to be of different patients or visits. Check them before you segment."


class ScanSection:
    """
    Attributes
    ----------
    on_change, on_other_visit
        Called when any scan changes, and before that, with one of its scans, if they are now of another visit.
    """

    def __init__(self, rows: Widget, choices: Choices) -> None:
        self._choices = choices
        self.on_change: list[Callable[[], None]] = []
        self.on_other_visit: list[Callable[[Node], None]] = []
        self._visit: Node | None = None
        self._newest: Node | None = None
        self.selectors = {}
        for sequence in ALL_SEQUENCES:
            selector = self.selectors[sequence] = choices.selector(f"Scan.{sequence}", [SCAN_CLASS], "None")
            on_other_node(selector, partial(self._on_chosen, sequence))
        add_fields(rows, {f"{sentence_case(each.display_name)}:": box for each, box in self.selectors.items()})
        self.hint = add_text(rows)
        self.warning = add_text(rows, warning=True)
        self.sample = button(
            "Load sample data", self._load_sample, "Generate a brain with a tumour. Nothing is downloaded."
        )
        rows.addWidget(self.sample)

    @property
    def chosen(self) -> ScanNodes:
        nodes = {sequence: selector.currentNode() for sequence, selector in self.selectors.items()}
        return {sequence: node for sequence, node in nodes.items() if node is not None}

    def fill(self) -> None:
        """From the visit of the scan last chosen by hand, or else of the newest one. The user's choices stay."""
        anchor = self._anchor()
        by_hand = self._by_hand
        if (
            self._visit
            and anchor
            and not (logic.scene.holds(self._visit) and logic.recognition.of_one_visit(self._visit, anchor))
        ):
            by_hand = [sequence for sequence in by_hand if sequence in self.chosen]  # what that visit lacked
            logic.scene.remember(_BY_HAND, by_hand)
            for listener in self.on_other_visit:
                listener(anchor)
        candidates, hints = logic.recognition.candidates(anchor), []
        taken = [node for sequence, node in self.chosen.items() if sequence in by_hand]
        for sequence, selector in self.selectors.items():
            found = candidates[sequence]
            scan = found[0][0] if len(found) == 1 else None
            selector.toolTip = f"The {sequence.display_name}. All scans must be of one patient and one visit."
            if sequence in by_hand:
                continue
            with self._choices.automatically():
                selector.setCurrentNode(None if scan in taken else scan)
            if len(found) > 1:
                names = " or ".join(logic.scene.name_of(node) for node, _ in found)
                hints.append(f"Choose the {sequence.display_name}: {names}.")
            elif scan and scan not in taken:
                selector.toolTip = f"Recognised as the {sequence.display_name} {found[0][1]}."
        if logic.recognition.scene_scans() and not self.chosen and not hints:
            hints.append("No scan was recognised. Choose each one in its row, and leave out those that you lack.")
        self._visit = anchor
        show_text(self.hint, as_lines(hints))

    def adopt(self) -> None:
        """Take the scans as a scene has brought them."""
        self._visit, self._newest = next(iter(self.chosen.values()), None), logic.recognition.newest_recognised()
        show_text(self.hint, "")
        self._describe()

    def _anchor(self) -> Node | None:
        """Loading another visit ends the choices by hand, or one of them would stay on among that visit's scans."""
        before, self._newest = self._newest, logic.recognition.newest_recognised()
        by_hand = [self.chosen[each] for each in self._by_hand if each in self.chosen]
        if (
            by_hand
            and self._newest not in (None, before)
            and logic.recognition.is_of_another_visit(self._newest, self.chosen.values())
        ):
            logic.scene.remember(_BY_HAND, [])
            return self._newest
        return by_hand[-1] if by_hand else self._newest

    def _describe(self) -> None:
        show_text(self.warning, _TWO_VISITS if logic.recognition.are_of_two_visits(self.chosen.values()) else "")
        self.sample.visible = not self.chosen

    @property
    def _by_hand(self) -> list[MriSequence]:
        return [MriSequence(name) for name in logic.scene.recall(_BY_HAND) or ()]

    def _on_chosen(self, sequence: MriSequence) -> None:
        if not logic.scene.is_busy():
            others = [each for each in self._by_hand if each is not sequence]
            if self._choices.is_by_hand:
                logic.scene.remember(_BY_HAND, [*others, sequence])
                self.fill()
            elif sequence not in self.chosen:  # it was removed from the scene
                logic.scene.remember(_BY_HAND, others)
            self._describe()
        for listener in self.on_change:
            listener()

    def _load_sample(self) -> None:
        with slicer.util.tryWithErrorDisplay("The sample could not be made.", waitCursor=True):
            scans = logic.load_sample()
        logic.scene.remember(_BY_HAND, [])
        self.fill()
        logic.views.show_scan(scans[MriSequence.T1C])


class Settings:
    """`start_rows` is the layout for the Segment button, which comes before the advanced settings."""

    def __init__(self, layout: Widget, choices: Choices) -> None:
        self.method = choices.combo("Method", sorted(METHODS, key=lambda name: name != DEFAULT_METHOD))
        self.surgery = choices.checkbox("PostOperative", "After surgery", "Propose a resection cavity.")
        layout.addWidget(self.surgery)
        self.summary, self.start_rows = add_text(layout), qt.QVBoxLayout()
        layout.addLayout(self.start_rows)
        self.advanced, rows = add_section(layout, "Advanced")
        add_fields(rows, {"Method:": self.method})
        self.published = choices.checkbox("AsPublished", "As published", _PUBLISHED_TIP)
        rows.addWidget(self.published)
        self.description = add_text(rows)
        self.output = choices.selector("Output", OUTPUT_CLASSES, "A new segmentation", can_add=True)
        self.output.toolTip = "A segmentation keeps its other segments. A labelmap is replaced, if you agree."
        self.model = choices.path("Model", ctk.ctkPathLineEdit.Files, "Your own model. Empty means the shipped one.")
        self.model.nameFilters = ["Model (*.npz)"]
        self.brain_mask = choices.selector("BrainMask", MASK_CLASSES, "Find the brain automatically")
        add_fields(rows, {"Output:": self.output, "Model file:": self.model, "Brain mask:": self.brain_mask})
        self.trust = choices.checkbox("Trust", TRUST, "Segment even if a scan looks like another sequence.")
        self.keep = {name: choices.checkbox(name.capitalize(), *words) for name, words in _KEEP.items()}
        for box in (self.trust, *self.keep.values()):
            rows.addWidget(box)

    def on_change(self, listener: Callable[[], None]) -> None:
        self.method.connect("currentIndexChanged(int)", listener)
        Choices.on_path_changed(self.model, listener)
        for box in (self.published, self.trust, self.surgery):
            box.connect("toggled(bool)", listener)
        for selector in (self.output, self.brain_mask):
            on_other_node(selector, listener)

    @property
    def as_published(self) -> bool | None:
        """None for a method that has only one form, whatever the hidden box holds."""
        return self.published.checked if self.method.currentText in PAPERS else None

    @property
    def arguments(self) -> dict[str, Any]:
        """For the Logic's `segment`."""
        method, model = self.method.currentText, self.model.currentPath or None
        return {
            "method": None if model and method == DEFAULT_METHOD else method,  # a model file names its own
            "as_published": self.as_published,
            "model": model,
            "output": self.output.currentNode(),
            "brain_mask": self.brain_mask.currentNode(),
            "trust_sequences": self.trust.checked,
            "post_operative": self.surgery.checked,
            **{name: box.checked for name, box in self.keep.items()},
        }

    def refresh(self) -> None:
        """Folded settings that change the result are named in the open."""
        model, mask = self.model.currentPath, self.brain_mask.currentNode()
        method, as_published = self.method.currentText, bool(self.as_published)
        self.published.visible = method in PAPERS
        description = METHODS[method].description + _needs(method)
        show_text(self.description, as_lines([description, credit_of(method, as_published)]))
        lines = [
            "" if method == DEFAULT_METHOD else f"With the method {title_of(method, as_published)}.",
            model and f"With your model {Path(model).name}, whose accuracy is its own.",
            mask and f"With your brain mask {logic.scene.name_of(mask)}.",
            "After surgery: a resection cavity is proposed." if self.surgery.checked else "",
            "The sequences are not checked against the scans' content." if self.trust.checked else "",
        ]
        show_text(self.summary, as_lines(lines))

    def forget_visit(self) -> None:
        """What was chosen for one visit must not apply to the next."""
        self.trust.checked = self.surgery.checked = False
        for selector in (self.output, self.brain_mask):
            selector.setCurrentNode(None)


def _needs(method: str) -> str:
    try:
        missing = logic.missing_packages(method)
    except InputError as error:
        return f" {error}"
    return f" Its first use downloads {' and '.join(missing)}." if missing else ""
