"""Collecting corrected cases, and training a site's own model on them."""

from pathlib import Path
from statistics import fmean, median

import ctk

from ...core.errors import InputError
from ...core.labels import ALL_REGIONS
from ..logic.job import Job
from ..logic.tables import Table
from ..logic.training import start_adding, start_training
from ..worker.site_training import Trained
from .action import Action
from .choices import Choices
from .downloads import offer_packages
from .review import Review
from .settings import Settings
from .widgets import Widget, add_fields, add_section, add_table, add_text, button, show_table
from .wording import sentence_case

_HOW = "Add each case once you have checked it. Train fits the chosen method to them all; you can go on working."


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
        self.use = button("Use this model")
        rows.addWidget(self.use)
        self.use.visible = False
        self.use.connect("clicked()", self._use)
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
        return start_adding(self._review.outline, self._chosen_folder())

    def _added(self, answer: tuple[Path, bool]) -> None:
        case, is_new = answer
        self.add.say(
            f"Added as {case.name}." if is_new else f"It was there as {case.name}, which now has these labels."
        )

    def _train(self) -> Job:
        method = self._settings.chosen_method
        offer_packages(method, training=True)
        return start_training(self._chosen_folder(), method.name)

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
