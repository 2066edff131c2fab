"""Slicer's entry. It is loaded at every start, so whatever is slow to import waits until it is used."""

from collections.abc import Callable
from typing import Any

from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from BrainTumorSegLib.slicer_module.logic import Job, Logic


class BrainTumorSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.parent.title = "Brain Tumour Segmentation"
        self.parent.categories = ["Segmentation"]
        self.parent.dependencies = []
        self.parent.contributors = ["The BrainTumorSeg contributors"]
        self.parent.helpText = (
            "Outlines a glioma in MRI, on this computer. Choose the scans and click Segment; "
            "to try it without scans, click Load sample data first. "
            "It is for research, not a medical device: check every result."
        )
        self.parent.acknowledgementText = (
            "Three of the methods follow Usman and Rajpoot (2017), Zhao et al. (2019) and Wu et al. (2019). "
            "The model card credits the training data."
        )


class BrainTumorSegLogic(ScriptedLoadableModuleLogic, Logic):
    """
    In the Python console::

        from BrainTumorSeg import BrainTumorSegLogic
        tumour = BrainTumorSegLogic().segment(t1=t1, t1c=t1c, t2=t2, flair=flair)
    """

    def start_segment(self, *, on_done: Callable[[Job], object] = Job.wait, **arguments: Any) -> Job:
        """
        `segment` without waiting, and without its `progress`: the job has `stage`, `fraction`, `done` and `cancel()`.

        When it ends, `on_done` is called with it, and `job.wait()` at once gives the node or raises the error.
        By default an error is printed in the console.
        """
        from BrainTumorSegLib.slicer_module.widget.action import keep_polling

        job = Logic.start_segment(self, **arguments)
        keep_polling(job, on_done)
        return job


class BrainTumorSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from BrainTumorSegLib.slicer_module.widget.panel import Panel

        super().setup()
        self.logic = BrainTumorSegLogic()
        self.panel = Panel()
        self.layout.addWidget(self.panel.widget, 1)

    def enter(self) -> None:
        self.panel.pages.set_module_open(True)

    def exit(self) -> None:
        self.panel.pages.set_module_open(False)

    def cleanup(self) -> None:
        self.panel.cleanup()


class BrainTumorSegTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from BrainTumorSegTests import run_all

        outcome = run_all()
        failed = [test.id() for test, _ in (*outcome.failures, *outcome.errors)]
        assert not failed, f"These tests failed, and the Python console says why: {', '.join(failed)}"
