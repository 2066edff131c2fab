"""
Time the module in Slicer's libraries: its loading, the Logic against the command line, and an update in the panel.

  PYTHONPATH=Testing python benchmarks/logic.py CASE_DIR [--repeats N]

Each time is taken in a new process, with the scans already in the scene; the worker's start is included.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import Cost, braintumorseg, cost


def module_load(repeats: int = 1) -> Cost:
    """What the module adds to every start of Slicer."""
    return _cost_of("load", Path(), repeats)


def logic_segment(case: Path, repeats: int = 1, method: str = "cascade") -> Cost:
    """`BrainTumorSegLogic().segment`, until the segmentation node is in the scene."""
    return _cost_of("logic", case, repeats, method)


def panel_segment(case: Path, repeats: int = 1) -> Cost:
    """From the first click on Segment until the result and its volumes are shown."""
    return _cost_of("panel", case, repeats)


def panel_update(case: Path, repeats: int = 1) -> Cost:
    """From the first click on Update, after one stroke where the model was least sure, until that is shown."""
    return _cost_of("update", case, repeats)


def _cost_of(step: str, case: Path, repeats: int, method: str = "cascade") -> Cost:
    return cost([sys.executable, __file__, case, "--step", step, "--method", method], repeats, times_itself=True)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _time_step(step: str, case: Path, method: str) -> float:
    import importlib

    import pytest
    import slicer

    from support import desktop, mrml

    mrml.start_slicer()
    desktop.start_desktop(pytest.MonkeyPatch())
    if step == "load":
        for name in [name for name in sys.modules if name.startswith("BrainTumorSeg")]:
            del sys.modules[name]
        return _seconds(lambda: importlib.import_module("BrainTumorSeg"))

    from BrainTumorSeg import BrainTumorSegLogic
    from BrainTumorSegLib import load_study

    scans = {
        sequence: slicer.util.addVolumeFromArray(scan.array, scan.ijk_to_ras, str(sequence))
        for sequence, scan in load_study(case).scans.items()
    }
    if step == "logic":
        return _seconds(lambda: BrainTumorSegLogic().segment(**scans, method=method))

    def run(action) -> None:
        desktop.click(action.button)
        desktop.wait_until(lambda: action.job is None)
        assert not action.status.text, action.status.text

    widget = desktop.module_widget()
    seconds = _seconds(lambda: run(widget.panel.segment))
    if step == "update":
        _paint_stroke(widget)
        seconds = _seconds(lambda: run(widget.panel.corrections.update))
    widget.cleanup()
    return seconds


def _paint_stroke(widget) -> None:
    """It has a radius of 4 mm, and says the opposite of the result."""
    import numpy as np

    from support import desktop, mrml

    review, corrections = widget.panel.review, widget.panel.corrections
    tissues, uncertain = review.labels.tissues, widget.logic.record(review.node).uncertain
    k, j, i = uncertain[0].voxel[::-1] if uncertain else np.argwhere(tissues.array)[0]
    rows, columns = np.indices(tissues.array.shape[1:])
    stroke = np.zeros(tissues.array.shape, bool)
    stroke[k] = np.hypot((rows - j) * tissues.spacing[1], (columns - i) * tissues.spacing[2]) <= 4
    desktop.click(corrections.paint)
    corrections.editor.setCurrentSegmentID("not_tumour" if tissues.array[k, j, i] else "edema")
    mrml.brush(corrections.editor.mrmlSegmentEditorNode(), stroke)
    desktop.settle()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", metavar="CASE_DIR", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the median is given")
    parser.add_argument("--method", default="cascade", help="for the command line and the Logic")
    parser.add_argument("--step", choices=("load", "logic", "panel", "update"), help="time only this, in this process")
    arguments = parser.parse_args()
    case, repeats, method = arguments.case, arguments.repeats, arguments.method
    if arguments.step:
        print(_time_step(arguments.step, case, method))
        return
    with tempfile.TemporaryDirectory() as folder:
        command = cost(braintumorseg("segment", case, "--method", method, "-o", Path(folder, "labels.nii.gz")), repeats)
    logic, first, update = (
        logic_segment(case, repeats, method),
        panel_segment(case, repeats),
        panel_update(case, repeats),
    )
    print(f"loading the module: {module_load(repeats).seconds:.3f} s")
    print(f"command line: {command.seconds:.2f} s")
    print(f"Logic with its worker: {logic.seconds:.2f} s, {logic.seconds / command.seconds:.2f} of the command's")
    print(f"first segmentation in the panel: {first.seconds:.2f} s")
    print(f"update in the panel: {update.seconds:.2f} s, {update.seconds / first.seconds:.2f} of that")


if __name__ == "__main__":
    main()
