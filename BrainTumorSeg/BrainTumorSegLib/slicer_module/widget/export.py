"""Saving the labels and the report; collecting checked cases, and training a site's own model on them."""

import re
from pathlib import Path
from statistics import fmean, median

import ctk
import qt
import slicer

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS, Convention
from ..logic import Job, Table
from ..worker.site_training import Trained
from .action import Action, offer_packages
from .comparison import FollowUpSection
from .inputs import Settings
from .review import Review
from .widgets import (
    Choices,
    Widget,
    add_fields,
    add_section,
    add_table,
    add_text,
    button,
    logic,
    sentence_case,
    show_table,
)

_FORMATS = {
    "Labelmap (.nii.gz)": ".nii.gz",
    "Labelmap (.nrrd)": ".nrrd",
    "Labelmap (.mha)": ".mha",
    "Named segments (.seg.nrrd)": ".seg.nrrd",
}
_CONVENTIONS = {
    f"{each}: core {each.values[1]}, edema {each.values[2]}, enhancing {each.values[3]}": each for each in Convention
}
_HOW = "Add each case once you have checked it. Train fits the chosen method to them all; you can go on working."


class ExportSection:
    def __init__(self, review: Review, choices: Choices, follow_up: FollowUpSection) -> None:
        self._review, self._follow_up = review, follow_up
        self.section, rows = review.add_section("Export and report")
        self.format = choices.combo("Format", _FORMATS)
        self.convention = choices.combo("Convention", _CONVENTIONS)
        add_fields(rows, {"Format:": self.format, "Labels:": self.convention})
        self.export = Action(rows, "Export...", check=lambda: review.outline, start=self._export)
        self.report = Action(rows, "Report...", check=lambda: review.outline, start=self._report, done=self._open)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        for action in (self.export, self.report):
            if action.job is None:  # a report that is under way is finished
                action.reset()

    def _export(self) -> None:
        if path := self._ask("Export the segmentation", _FORMATS[self.format.currentText]):
            logic.export(self._review.outline, path, _CONVENTIONS[self.convention.currentText])
            self.export.say(f"Saved as {path}.")

    def _report(self) -> Job | None:
        earlier = self._follow_up.earlier
        path = self._ask("Save the report", ".html")
        return logic.start_report(self._review.outline, path, earlier) if path else None

    def _open(self, path: Path) -> None:
        self.report.say(f"Saved as {path}. For a PDF, print it from the browser.")
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

    def _ask(self, caption: str, ending: str) -> Path | None:
        outline = self._review.outline
        scan = outline.scan_file
        name = re.sub(r"[^\w-]+", " ", logic.scene.name_of(outline.node)).strip() + ending
        offered = (scan.parent if scan else Path.home()) / name
        chosen = qt.QFileDialog.getSaveFileName(self.section, caption, str(offered), f"*{ending}")
        if not chosen or chosen.lower().endswith(ending):
            return Path(chosen) if chosen else None
        path = Path(chosen + ending)  # the dialog has not asked about this name
        return None if path.exists() and not slicer.util.confirmOkCancelDisplay(f"Replace {path}?") else path


class TrainingSection:
    def __init__(self, layout: Widget, choices: Choices, review: Review, settings: Settings) -> None:
        self._review, self._settings = review, settings
        self._trained: Trained | None = None
        self.section, rows = add_section(layout, "Your own model")
        add_text(rows, _HOW)
        self.folder = choices.path("TrainingSet", ctk.ctkPathLineEdit.Dirs, "It will hold patients' scans.")
        add_fields(rows, {"Training set:": self.folder})
        self.add = Action(rows, "Add to training set", check=self._can_add, start=self._add, done=self._added)
        self.train = Action(rows, "Train", check=self._chosen_folder, start=self._train, done=self._show)
        self.scores = add_table(rows)
        self.use = button("Use this model", self._use)
        rows.addWidget(self.use)
        self.use.visible = False
        self.folder.connect("currentPathChanged(QString)", self._refresh)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        if self.add.job is None:
            self.add.reset()
        self.train.refresh()

    def _chosen_folder(self) -> Path:
        if not self.folder.currentPath:
            raise InputError("Choose a folder for the training set.")
        return Path(self.folder.currentPath)

    def _can_add(self) -> object:
        return self._review.outline, self._chosen_folder()

    def _add(self) -> Job:
        return logic.start_add_to_training_set(self._review.outline, self._chosen_folder())

    def _added(self, answer: tuple[Path, bool]) -> None:
        case, is_new = answer
        self.add.say(
            f"Added as {case.name}." if is_new else f"It was there as {case.name}, which now has these labels."
        )

    def _train(self) -> Job:
        method = self._settings.method.currentText
        offer_packages(method, training=True)
        return logic.start_train(self._chosen_folder(), method)

    def _show(self, trained: Trained) -> None:
        self._trained, self.use.visible = trained, True
        rows: list[tuple[str, ...]] = []
        for region in ALL_REGIONS:
            if dice := [float(row[f"{region}_dice"]) for row in trained.scores if f"{region}_dice" in row]:
                rows.append((sentence_case(region.display_name), f"{fmean(dice):.3f}", f"{median(dice):.3f}"))
        show_table(self.scores, Table(("Region", "Mean Dice", "Median Dice"), rows))
        self.train.say(
            f"Saved as {trained.model.name}. Each of the {len(trained.scores)} cases was scored by a model "
            "that had not seen it:"
        )

    def _use(self) -> None:
        assert self._trained is not None
        self._settings.method.currentText = self._trained.method
        self._settings.model.currentPath = str(self._trained.model)
