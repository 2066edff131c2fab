"""The method, and the advanced settings."""

from collections.abc import Callable
from pathlib import Path

import ctk

from ...methods.registry import DEFAULT_METHOD, METHODS, MethodInfo
from ..logic.nodes import OUTPUT_CLASSES, SCAN_CLASS
from ..logic.scans import Scans
from ..logic.segmenting import Request
from .choices import Choices
from .widgets import Widget, add_fields, add_section, add_text, as_lines, on_other_node, show_text
from .wording import TRUST, describe_method


class Settings:
    def __init__(self, layout: Widget, choices: Choices) -> None:
        self.method = choices.combo("Method", sorted(METHODS, key=lambda name: name != DEFAULT_METHOD))
        add_fields(layout, {"Method:": self.method})
        self.summary = add_text(layout)
        self.advanced, rows = add_section(layout, "Advanced")
        self.output = choices.selector("Output", OUTPUT_CLASSES, "A new segmentation", can_add=True)
        self.output.toolTip = "A segmentation keeps its other segments. A labelmap volume is replaced whole."
        self.model = choices.path("Model", ctk.ctkPathLineEdit.Files, "Your own model. Empty means the shipped one.")
        self.model.nameFilters = ["Model (*.npz)"]
        self.brain_mask = choices.selector("BrainMask", (*OUTPUT_CLASSES, SCAN_CLASS), "Find the brain automatically")
        add_fields(rows, {"Output:": self.output, "Model file:": self.model, "Brain mask:": self.brain_mask})
        self.trust = choices.checkbox("Trust", TRUST, "Segment even if a scan looks like another sequence.")
        self.prepared = choices.checkbox("Prepared", "Keep the prepared scans and brain mask", "What the method saw.")
        self.probabilities = choices.checkbox("Probabilities", "Keep the probabilities", "A volume for each region.")
        self.superpixels = choices.checkbox("Superpixels", "Keep the superpixels", "If the method works with them.")
        for box in (self.trust, self.prepared, self.probabilities, self.superpixels):
            rows.addWidget(box)

    @property
    def chosen_method(self) -> MethodInfo:
        return METHODS[self.method.currentText]

    def on_change(self, listener: Callable[[], None]) -> None:
        self.method.connect("currentIndexChanged(int)", listener)
        self.model.connect("currentPathChanged(QString)", listener)
        self.trust.connect("toggled(bool)", listener)
        for selector in (self.output, self.brain_mask):
            on_other_node(selector, listener)

    def request(self, scans: Scans, overwrite: bool) -> Request:
        return Request(
            **{sequence.value: node for sequence, node in scans.items()},
            method=self.chosen_method.name,
            model=self.model.currentPath or None,
            output=self.output.currentNode(),
            overwrite=overwrite,
            brain_mask=self.brain_mask.currentNode(),
            trust_sequences=self.trust.checked,
            probabilities=self.probabilities.checked,
            superpixels=self.superpixels.checked,
            prepared=self.prepared.checked,
        )

    def refresh(self) -> None:
        """Folded settings that change the result are named in the open."""
        model, mask = self.model.currentPath, self.brain_mask.currentNode()
        lines = [
            describe_method(self.chosen_method),
            model and f"With your model {Path(model).name}, whose accuracy is its own.",
            mask and f"With your brain mask {mask.GetName()}.",
            "The sequences are not checked against the scans' content." if self.trust.checked else "",
        ]
        show_text(self.summary, as_lines(lines))

    def forget_visit(self) -> None:
        """What was chosen for one visit must not apply to the next."""
        self.trust.checked = False
        for selector in (self.output, self.brain_mask):
            selector.setCurrentNode(None)
