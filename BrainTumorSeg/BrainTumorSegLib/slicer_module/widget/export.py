"""Saving the labels, DICOM and the report."""

import re
from collections.abc import Callable
from pathlib import Path

import qt
import slicer

from ...core.errors import WouldReplaceError
from ...core.labels import Convention
from ...io.outputs import overwrite_conflict
from ..logic import Job, Node
from .action import Action, offer_packages
from .follow_up import FollowUpSection
from .review import Review
from .widgets import Choices, Widget, add_fields, logic

_FORMATS = {
    "Labelmap (.nii.gz)": (".nii.gz", None),
    "Labelmap (.nrrd)": (".nrrd", None),
    "Labelmap (.mha)": (".mha", None),
    "Named segments (.seg.nrrd)": (".seg.nrrd", None),
    "DICOM-SEG, for PACS": (".dcm", "seg"),
    "DICOM RTSTRUCT, for radiotherapy": (".dcm", "rtstruct"),
    "DICOM structured report of the measurements": (".dcm", "sr"),
}
"""By the text that scenes store: the file's ending, and which DICOM object it is."""
_CONVENTIONS = {
    f"{each}: core {each.values[1]}, edema {each.values[2]}, enhancing {each.values[3]}": each
    for each in Convention
    if each is not Convention.BRATS_2024
}
_REPORT_FORMATS = {"Web page (.html)": ".html", "PDF": ".pdf"}


class ExportSection:
    def __init__(self, rows: Widget, review: Review, choices: Choices, follow_up: FollowUpSection) -> None:
        self._review, self._follow_up = review, follow_up
        self.format, self.convention = choices.combo("Format", _FORMATS), choices.combo("Convention", _CONVENTIONS)
        add_fields(rows, {"Format:": self.format, "Labels:": self.convention})
        self.export = Action(rows, "Export...", "the export", check=self._check, start=self._export, done=self._saved)
        self.report_format = choices.combo("ReportFormat", _REPORT_FORMATS)
        self.reviewer = choices.text("Reviewer", "Your name, if you have checked the outline")
        add_fields(rows, {"Report as:": self.report_format, "Reviewed by:": self.reviewer})
        self.anonymous = choices.checkbox("Anonymous", "Anonymous", "Leave the patient's identity out of the report.")
        rows.addWidget(self.anonymous)
        self.report = Action(rows, "Report...", "the report", start=self._report, done=self._open)
        self.page = Action(rows, "Follow-up report...", "that report", start=self._follow_up_page, done=self._open)
        follow_up.on_change.append(self._refresh)
        self.format.connect("currentIndexChanged(int)", self._refresh)
        review.on_change.append(self._refresh)
        review.on_other.append(self._forget_reviewer)
        self._reviewed: Node | None = None

    def _forget_reviewer(self) -> None:
        """The name vouches for one outline. It stays only where a scene has brought the two together."""
        if self._reviewed is not None:
            self.reviewer.text = ""
        self._reviewed = self._review.node

    def _refresh(self) -> None:
        self.convention.enabled = _FORMATS[self.format.currentText][1] is None
        self.page.row.visible = self._follow_up.followed is not None
        for action in (self.export, self.report, self.page):
            if action.job is None:  # one that is under way is finished
                action.reset()

    def _check(self) -> None:
        outline = self._review.outline
        if _FORMATS[self.format.currentText][1]:
            logic.check_dicom_export(outline)

    def _export(self) -> Job | None:
        outline, convention = self._review.outline, _CONVENTIONS[self.convention.currentText]
        labels = None if convention is Convention.BRATS_2023 else convention  # with a cavity, that is brats2024
        ending, dicom = _FORMATS[self.format.currentText]
        if dicom:
            offer_packages(dicom)
        name = " ".join(filter(None, (logic.scene.name_of(outline.node), dicom)))
        return self._save(
            name, ending, lambda path, overwrite: logic.start_export(outline, path, labels, dicom, overwrite=overwrite)
        )

    def _report(self) -> Job | None:
        outline, anonymous = self._review.outline, self.anonymous.checked
        options = {"reviewer": self.reviewer.text, "anonymous": anonymous}
        return self._save(
            "Tumour report" if anonymous else logic.scene.name_of(outline.node),  # a node may be named after a patient
            self._page_ending(),
            lambda path, overwrite: logic.start_report(outline, path, overwrite=overwrite, **options),
        )

    def _follow_up_page(self) -> Job | None:
        followed, anonymous = self._follow_up.followed, self.anonymous.checked
        assert followed is not None
        return self._save(
            "Follow-up",
            self._page_ending(),
            lambda path, overwrite: logic.start_follow_up_page(
                followed, path, anonymous=anonymous, overwrite=overwrite
            ),
        )

    def _page_ending(self) -> str:
        if (ending := _REPORT_FORMATS[self.report_format.currentText]) == ".pdf":
            offer_packages("pdf")
        return ending

    def _saved(self, path: Path) -> None:
        self.export.say(f"Saved as {path}.")

    def _open(self, path: Path) -> None:
        self.report.say(f"Saved as {path}.")
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

    def _save(self, name: str, ending: str, start: Callable[[Path, bool], Job]) -> Job | None:
        """Ask for the file's name, and again before replacing a file that holds someone's work."""
        scan = self._review.outline.scan_file
        offered = (scan.parent if scan else Path.home()) / (re.sub(r"[^\w-]+", " ", name).strip() + ending)
        if not (chosen := qt.QFileDialog.getSaveFileName(self.format, "Save as", str(offered), f"*{ending}")):
            return None
        path = Path(chosen if chosen.lower().endswith(ending) else chosen + ending)
        if path.name == Path(chosen).name or not path.exists():  # else the dialog has not asked about this name
            try:
                return start(path, False)
            except WouldReplaceError:
                pass
        reason = overwrite_conflict(path) or f"{path} exists"
        is_agreed = slicer.util.confirmOkCancelDisplay(f"{reason}. Replace it?")
        return start(path, True) if is_agreed else None
