"""
Time a click on Segment in desktop Slicer, until the outline is drawn, beside the command on the same study.

  python benchmarks/desktop.py /path/to/Slicer STUDY_DIR...

A study is a folder of NIfTI files or of DICOM. Slicer's own share is what it takes to add and draw the same segments.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_CLICKS = 6


def compare(program: str, studies: list[str]) -> None:
    from timing import braintumorseg, cost, users_environment

    module = Path(__file__).resolve().parents[1] / "BrainTumorSeg"
    print("| study | command | first click | later clicks | times the command | Slicer's own share |")
    print("|---|---|---|---|---|---|")
    for study in studies:
        with tempfile.TemporaryDirectory() as folder:
            command = cost(braintumorseg("segment", study, "-o", Path(folder, "labels.nii.gz")), repeats=5).seconds
            times = Path(folder, "times.json")
            options = ["--no-splash", "--disable-settings", "--additional-module-paths", module]
            environment = users_environment() | {"STUDY": str(Path(study).resolve()), "TIMES": str(times)}
            script = ["--python-script", Path(__file__).resolve()]
            subprocess.run([program, *options, *script], env=environment, capture_output=True, check=True)
            (first, *later), own = json.loads(times.read_text())
        click = statistics.median(later)
        cells = f"{command:.2f} s | {first:.2f} s | {click:.2f} s | {click / command:.2f} | {own:.2f} s"
        print(f"| {Path(study).name} | {cells} |", flush=True)


def time_clicks() -> None:
    import slicer

    from BrainTumorSegLib import load_study
    from BrainTumorSegTests import window

    slicer.util.mainWindow().resize(1366, 768)
    slicer.util.selectModule("BrainTumorSeg")
    panel = slicer.util.getModuleWidget("BrainTumorSeg").panel
    for sequence, scan in load_study(os.environ["STUDY"]).scans.items():
        node = slicer.util.addVolumeFromArray(scan.array, scan.ijk_to_ras, str(sequence))
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    clicks = []
    for _ in range(_CLICKS):
        panel.pages.segment.open()
        window.wait_until(lambda: panel.measurements.job is None)
        window.pause()
        start = time.perf_counter()
        window.run(panel.segment)
        slicer.util.forceRenderAllViews()
        clicks.append(time.perf_counter() - start)
        assert panel.review.labels, panel.segment.status.text

    window.wait_until(lambda: panel.measurements.job is None)
    start = time.perf_counter()
    copy = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    copy.CreateDefaultDisplayNodes()
    segmentation = panel.review.node.GetSegmentation()
    for segment_id in segmentation.GetSegmentIDs():
        copy.GetSegmentation().CopySegmentFromSegmentation(segmentation, segment_id)
    slicer.app.processEvents()
    slicer.util.forceRenderAllViews()
    Path(os.environ["TIMES"]).write_text(json.dumps([clicks, time.perf_counter() - start]))


if __name__ == "__main__":
    if "slicer" not in sys.modules:
        compare(sys.argv[1], sys.argv[2:])
        sys.exit(0)
    try:
        time_clicks()
    finally:
        sys.exit(0)  # or Slicer would stay open; a failure shows as a missing file
