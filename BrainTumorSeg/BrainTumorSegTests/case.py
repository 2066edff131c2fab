"""What every test starts from, and the check that it leaves no error in Slicer's log."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from . import studies
from .window import Node, click, drag, pause, run, slice_widget, wait_until

PICTURES = "BRAINTUMORSEG_TEST_PICTURES"
"""The environment variable that names a folder for the manual's pictures."""

_LAPTOP = 1366, 768
_ERROR = re.compile(r"^\[(?:ERROR|CRITICAL|FATAL)\].*", re.MULTILINE)


class Log:
    """Slicer's log file. It also gets VTK's and Qt's errors, and Python's tracebacks."""

    def __init__(self) -> None:
        self._path = Path(slicer.app.errorLogModel().filePath)
        self._read = self._path.stat().st_size

    def new_errors(self) -> list[str]:
        pause()
        text = self._path.read_bytes()[self._read :]
        self._read += len(text)
        return _ERROR.findall(text.decode(errors="replace"))


class WindowTest(unittest.TestCase):
    """Each test starts with an empty scene, and with the module open in a laptop's window."""

    def setUp(self) -> None:
        self.log = Log()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        window = slicer.util.mainWindow()
        window.showNormal()
        window.resize(*_LAPTOP)
        slicer.util.setPythonConsoleVisible(False)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.util.selectModule("BrainTumorSeg")
        self.close_scene()
        settings = self.panel.settings
        settings.method.currentIndex, settings.model.currentPath = 0, ""

    def tearDown(self) -> None:
        self.close_scene()
        errors = self.log.new_errors()
        assert not errors, "Slicer's log has errors:\n" + "\n".join(errors[:20])

    @property
    def panel(self) -> Any:
        return slicer.util.getModuleWidget("BrainTumorSeg").panel

    @property
    def logic(self) -> Any:
        return slicer.util.getModuleWidget("BrainTumorSeg").logic

    def close_scene(self) -> None:
        slicer.mrmlScene.Clear()
        pause()

    def settle(self) -> None:
        """Wait until the panel has followed the scene, and has measured the outline."""
        pause()
        wait_until(lambda: self.panel.measurements.job is None)
        pause()

    def segment(self) -> Node:
        pause()
        run(self.panel.segment)
        assert self.panel.review.node is not None, self.panel.segment.status.text
        self.settle()
        return self.panel.review.node

    def segment_generated(self, name: str = "A") -> tuple[Node, Node]:
        """Give a result on the generated brain, and its scan."""
        scan = studies.add_scans(name)["t1c"]
        return self.segment(), scan

    def paint_stroke(self, says: str = "This is not tumour") -> np.ndarray:
        """Paint 6 mm through the middle of the red view, and give the stroke's voxels."""
        corrections = self.panel.corrections
        click(corrections.paint)
        corrections.brush.says.currentText = says
        corrections.brush.says.activated(corrections.brush.says.currentIndex)
        to_ras = slicer.util.arrayFromVTKMatrix(slice_widget().mrmlSliceNode().GetSliceToRAS())[:3]
        drag(to_ras @ (-3, 0, 0, 1), to_ras @ (3, 0, 0, 1))
        return outlined(corrections.brush.strokes, self.panel.review.outline.reference)

    def save_and_reopen(self) -> None:
        path = str(self.folder / "scene.mrb")
        assert slicer.util.saveScene(path)
        self.close_scene()
        slicer.util.loadScene(path)
        self.settle()

    def take_picture(self, name: str) -> None:
        if folder := os.environ.get(PICTURES):
            self.settle()
            slicer.util.forceRenderAllViews()
            window = slicer.util.mainWindow()
            slicer.util.findChild(window, "DataProbeCollapsibleWidget").text = "Data Probe"  # without a scene's path
            window.grab().save(str(Path(folder, f"slicer-{name}.png")))


def masks(node: Node, scan: Node) -> dict[str, np.ndarray]:
    """Give each segment's voxels by its name, as Slicer itself reads them."""
    segmentation = node.GetSegmentation()
    return {
        segmentation.GetSegment(each).GetName(): slicer.util.arrayFromSegmentBinaryLabelmap(node, each, scan) > 0
        for each in segmentation.GetSegmentIDs()
    }


def outlined(node: Node, scan: Node) -> np.ndarray:
    return np.any(list(masks(node, scan).values()), axis=0)
