"""Saving the labels and the report."""

import re
from pathlib import Path

import qt
import slicer

from ...core.labels import Convention
from ..logic.exporting import export_labels, start_report
from ..logic.job import Job
from ..logic.nodes import file_of
from .action import Action
from .choices import Choices
from .follow_up import FollowUpSection
from .review import Review
from .widgets import add_fields, add_section

_FORMATS = {
    "Labelmap (.nii.gz)": ".nii.gz",
    "Labelmap (.nrrd)": ".nrrd",
    "Labelmap (.mha)": ".mha",
    "Named segments (.seg.nrrd)": ".seg.nrrd",
}
_CONVENTIONS = {
    f"{each}: core {each.values[1]}, edema {each.values[2]}, enhancing {each.values[3]}": each for each in Convention
}


class ExportSection:
    def __init__(self, review: Review, choices: Choices, follow_up: FollowUpSection) -> None:
        self._review, self._follow_up = review, follow_up
        self.section, rows = add_section(review.rows, "Export and report")
        self.format = choices.combo("Format", _FORMATS)
        self.convention = choices.combo("Convention", _CONVENTIONS)
        add_fields(rows, {"Format:": self.format, "Labels:": self.convention})
        self.export = Action(rows, "Export...", check=lambda: review.outline, start=self._export)
        self.report = Action(rows, "Report...", check=lambda: review.outline, start=self._report, done=self._open)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        self.section.visible = self._review.labels is not None
        for action in (self.export, self.report):
            if action.job is None:  # a report that is under way is finished
                action.reset()

    def _export(self) -> None:
        if path := self._ask("Export the segmentation", _FORMATS[self.format.currentText]):
            export_labels(self._review.outline, path, _CONVENTIONS[self.convention.currentText])
            self.export.say(f"Saved as {path}.")

    def _report(self) -> Job | None:
        earlier = self._follow_up.earlier
        path = self._ask("Save the report", ".html")
        return start_report(self._review.outline, path, earlier) if path else None

    def _open(self, path: Path) -> None:
        self.report.say(f"Saved as {path}. For a PDF, print it from the browser.")
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

    def _ask(self, caption: str, ending: str) -> Path | None:
        outline = self._review.outline
        scan = file_of(outline.reference)
        name = re.sub(r"[^\w-]+", " ", outline.node.GetName()).strip() + ending
        offered = (scan.parent if scan else Path.home()) / name
        chosen = qt.QFileDialog.getSaveFileName(self.section, caption, str(offered), f"*{ending}")
        if not chosen or chosen.lower().endswith(ending):
            return Path(chosen) if chosen else None
        path = Path(chosen + ending)  # the dialog has not asked about this name
        return None if path.exists() and not slicer.util.confirmOkCancelDisplay(f"Replace {path}?") else path
