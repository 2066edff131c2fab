"""
Time the module in Slicer's libraries, with the scans already in the scene. The workers' start is included.

  PYTHONPATH=Testing python benchmarks/logic.py load|segment|panel|features FOLDER

FOLDER is one of those of inputs.py. `load` is what the module adds to every start of Slicer; `panel` is from a click on
Segment, and then on Update, until the result is shown. Each step imports what it needs, so that `load` finds nothing.
"""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, unquote

import numpy as np
import pytest
import slicer

from layout import Input
from support import desktop, mrml
from timing import print_seconds, seconds_of


def time_load(_: Input) -> None:
    for name in [name for name in sys.modules if name.startswith("BrainTumorSeg")]:
        del sys.modules[name]
    print(seconds_of(lambda: importlib.import_module("BrainTumorSeg")))


def time_segment(files: Input) -> None:
    from BrainTumorSeg import BrainTumorSegLogic

    scans = _add_scans(files.scans)
    print(seconds_of(lambda: BrainTumorSegLogic().segment(**scans)))


def time_panel(files: Input) -> None:
    def run(action) -> None:
        desktop.click(action.button)
        desktop.wait_until(lambda: action.job is None)
        assert not action.status.text, action.status.text

    _add_scans(files.scans)
    widget = desktop.module_widget()
    print_seconds({"Segment": lambda: run(widget.panel.segment)})
    _paint_stroke(widget)
    print_seconds({"Update": lambda: run(widget.panel.corrections.update)})
    widget.cleanup()


def time_features(files: Input) -> None:
    from BrainTumorSeg import BrainTumorSegLogic
    from BrainTumorSegLib.io.images import read_volume

    logic, scans, made = BrainTumorSegLogic(), _add_scans(files.scans), []
    truth, strokes = (
        slicer.util.addVolumeFromArray(volume.array, volume.ijk_to_ras, volume.name, "vtkMRMLLabelMapVolumeNode")
        for volume in map(read_volume, map(files.file, ("truth", "strokes")))
    )
    exports = {"convert": ("labels.seg.nrrd", None)}
    exports |= {kind.upper(): (f"{kind}.dcm", kind) for kind in ("seg", "rtstruct", "sr") if files.is_dicom}
    print_seconds(
        {
            "segment": lambda: made.append(logic.segment(**scans)),
            "measure": lambda: logic.measure(made[0]),
            "report": lambda: logic.report(made[0], files.output("report.html")),
            "PDF": lambda: logic.report(made[0], files.output("report.pdf")),
            "evaluate": lambda: logic.compare(made[:1], truth),
            **{
                feature: lambda name=name, kind=kind: logic.export(made[0], files.output(name), format=kind)
                for feature, (name, kind) in exports.items()
            },
            "refine": lambda: logic.refine(made[0], strokes),
        }
    )
    later = _add_scans(files.later)
    print_seconds(
        {
            "post-operative": lambda: made.append(logic.segment(**later, post_operative=True)),
            "follow-up": lambda: logic.follow_up_page(logic.follow_patient(made), files.output("follow-up.html")),
        }
    )


def _add_scans(folder: Path) -> dict:
    """DICOM series come as from the DICOM module, with a database that knows their files."""
    from BrainTumorSegLib import find_case, read_study

    case, nodes = find_case(folder), {}
    for sequence, scan in read_study(case).scans.items():
        nodes[sequence] = slicer.util.addVolumeFromArray(scan.array, scan.ijk_to_ras, str(sequence))
        if series := case.series.get(sequence):
            nodes[sequence].SetAttribute("DICOM.instanceUIDs", " ".join(quote(str(file)) for file in series.files))
            slicer.dicomDatabase = SimpleNamespace(fileForInstance=unquote)
    return nodes


def _paint_stroke(widget) -> None:
    """It has a radius of 4 mm, and says the opposite of the result."""
    review, corrections = widget.panel.review, widget.panel.corrections
    tissues, uncertain = review.labels.tissues, widget.logic.record(review.node).uncertain
    k, j, i = uncertain[0].voxel[::-1] if uncertain else np.argwhere(tissues.array)[0]
    rows, columns = np.indices(tissues.array.shape[1:])
    stroke = np.zeros(tissues.array.shape, bool)
    stroke[k] = np.hypot((rows - j) * tissues.spacing[1], (columns - i) * tissues.spacing[2]) <= 4
    desktop.click(corrections.paint)
    corrections.brush.editor.setCurrentSegmentID("not_tumour" if tissues.array[k, j, i] else "edema")
    mrml.brush(corrections.brush.editor.mrmlSegmentEditorNode(), stroke)
    desktop.settle()


if __name__ == "__main__":
    mrml.start_slicer()
    desktop.start_desktop(pytest.MonkeyPatch())
    steps = {"load": time_load, "segment": time_segment, "panel": time_panel, "features": time_features}
    steps[sys.argv[1]](Input(Path(sys.argv[2])))
