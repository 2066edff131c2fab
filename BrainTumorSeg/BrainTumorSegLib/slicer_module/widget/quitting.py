"""Asking before Slicer quits in the middle of work that would be lost."""

from collections.abc import Sequence

import qt
import slicer

from .action import Action
from .widgets import Widget


class QuitGuard(qt.QObject):
    def __init__(self, actions: Sequence[Action]) -> None:
        super().__init__()
        self._actions = actions
        self._window = slicer.util.mainWindow()
        if self._window:
            self._window.installEventFilter(self)

    def remove(self) -> None:
        if self._window:
            self._window.removeEventFilter(self)

    def eventFilter(self, window: Widget, event: Widget) -> bool:
        """Qt calls this before the window gets the event, which True keeps from it."""
        if event.type() != qt.QEvent.Close:
            return False
        unfinished = " and ".join(action.work for action in self._actions if action.job)
        question = f"BrainTumorSeg has not finished {unfinished}. Quit, and lose that work?"
        if unfinished and not slicer.util.confirmOkCancelDisplay(question):
            event.ignore()
            return True
        return False
