"""Collecting checked cases, and making a site's own model from them."""

from pathlib import Path

import ctk

from ...core.errors import InputError
from ...methods.registry import DEFAULT_METHOD, DEFAULT_TRAINING_METHOD
from ..logic import Job, Table
from ..worker.site_training import Trained
from .action import Action, offer_packages
from .inputs import Settings
from .review import Review
from .tables import add_table, show_table
from .widgets import Choices, Widget, add_fields, add_section, add_text, button, logic, show_text

_NETWORKS = ("ensemble", "unet")
_HOW = "Add each case once you have checked it. From about ten, Fine-tune adapts the model to your outlines."


class TrainingSection:
    def __init__(self, layout: Widget, choices: Choices, review: Review, settings: Settings) -> None:
        self._review, self._settings = review, settings
        self._trained: Trained | None = None
        self.section, rows = add_section(layout, "Your own model")
        add_text(rows, _HOW)
        self.folder = choices.path("TrainingSet", ctk.ctkPathLineEdit.Dirs, "It will hold patients' scans.")
        add_fields(rows, {"Training set:": self.folder})
        self.add = Action(rows, "Add to training set", "adding", check=self._can_add, start=self._add, done=self._added)
        self.fine_tune = Action(
            rows, "Fine-tune", "fine-tuning", check=self._chosen_folder, start=self._fine_tune, done=self._show
        )
        self.train = Action(
            rows, "Train from scratch", "training", check=self._chosen_folder, start=self._train, done=self._show
        )
        self.add.is_quiet = self.train.is_quiet = True  # they mostly have the same obstacle
        self.scores, self.verdict = add_table(rows), add_text(rows)
        self.use = button("Use the new model", self._use)
        rows.addWidget(self.use)
        self.use.visible = False
        choices.on_path_changed(self.folder, self._refresh)
        review.on_change.append(self._refresh)

    def _refresh(self) -> None:
        if self.add.job is None:
            self.add.reset()
        self.fine_tune.refresh()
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

    def _fine_tune(self) -> Job:
        """Always from the shipped model: one of the site's own may have seen the cases that are held back."""
        method = self._settings.method.currentText
        method = method if method in (*_NETWORKS, "cascade") else DEFAULT_METHOD
        offer_packages(method, training=True)
        return logic.start_train(self._chosen_folder(), method, start_from="shipped")

    def _train(self) -> Job:
        """Not a U-Net, which would take days without a GPU."""
        method = self._settings.method.currentText
        method = DEFAULT_TRAINING_METHOD if method in _NETWORKS else method
        offer_packages(method, training=True)
        return logic.start_train(self._chosen_folder(), method, as_published=bool(self._settings.as_published))

    def _show(self, trained: Trained) -> None:
        self._trained, self.use.visible = trained, True
        self.use.text = "Use the new model" if trained.is_better else "Use the new model all the same"
        rows = [
            (region.display_name.capitalize(), *(f"{each[region]:.3f}" for each in trained.dice.values()))
            for region in next(iter(trained.dice.values()))
        ]
        show_table(self.scores, Table(("Mean Dice", *map(str.capitalize, trained.dice)), rows))
        show_text(self.verdict, f"{trained.verdict} The new one is saved as {trained.model.name}.")

    def _use(self) -> None:
        assert self._trained is not None
        self._settings.method.currentText = self._trained.method
        self._settings.published.checked = self._trained.as_published
        self._settings.model.currentPath = str(self._trained.model)
