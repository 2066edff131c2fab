"""
Check an installation in desktop Slicer, end to end, on the generated sample. It prints each step and then quits Slicer.

  Slicer --no-splash --additional-module-paths /path/to/repository/BrainTumorSeg --python-script verify_in_slicer.py

The exit status is 0 if all steps pass. It runs in a Slicer of its own, and keeps nothing.
"""

import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np
import slicer

PATIENCE_S = 300


def require(holds, problem):
    if not holds:
        raise RuntimeError(problem)


def wait_for(is_done):
    deadline = time.monotonic() + PATIENCE_S
    while not is_done():
        require(time.monotonic() < deadline, f"Nothing happened for {PATIENCE_S} seconds.")
        slicer.app.processEvents()
        time.sleep(0.01)


def run(action):
    require(action.button.enabled, action.obstacle.text)
    action.button.click()
    wait_for(lambda: action.job is None)


def segment_mask(node, name, scan):
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, name, scan) > 0


def steps(folder):
    """Gives the name of each step that has passed."""
    from BrainTumorSegLib.phantom import make_phantom

    widget = slicer.util.getModuleWidget("BrainTumorSeg")
    panel, logic = widget.panel, widget.logic
    yield "the module loads and builds its panel"

    panel.scans.sample.click()
    require(len(panel.scans.chosen) == 4, f"Only {list(panel.scans.chosen)} were recognised.")
    scan = panel.scans.chosen["t1c"]
    yield "the sample fills the selectors"

    panel.segment.button.click()
    panel.segment.cancel.click()
    wait_for(lambda: panel.segment.job is None)
    require(panel.segment.status.text == "Cancelled." and panel.review.node is None, panel.segment.status.text)
    yield "a run can be cancelled"

    run(panel.segment)
    tumour = panel.review.node
    require(tumour is not None, panel.segment.status.text)
    found = np.any([segment_mask(tumour, each, scan) for each in tumour.GetSegmentation().GetSegmentIDs()], axis=0)
    truth = make_phantom().tissues.array > 0
    dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    require(dice > 0.7, f"The result overlaps the sample's tumour with a Dice of only {dice:.2f}.")
    yield f"the worker finds the tumour, with a Dice of {dice:.2f}"

    wait_for(lambda: panel.measurements.job is None)
    require(panel.measurements.table.rowCount > 0, panel.measurements.sums.text)
    yield "the lesions are measured"

    line = slicer.util.getNode("Whole 1 longest")
    start, end = slicer.util.arrayFromMarkupsControlPoints(line)
    line.SetNthControlPointPosition(1, *(end + 0.05 * (start - end)))
    require(logic.measure(tumour).lesions_by_region["whole"][0].diameters.by_user, "The line was drawn anew.")
    yield "a moved diameter is kept as the user's"

    panel.result.switch.click()
    shown = {view.GetBackgroundVolumeID() for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")}
    require(shown == {panel.scans.chosen["flair"].GetID()}, "The views do not show the FLAIR.")
    panel.settings.model.currentPath = str(folder / "model.npz")
    panel.settings.model.currentPath = ""
    require(not panel.settings.summary.text, panel.settings.summary.text)
    yield "the views switch to the FLAIR, and a cleared path is dropped"

    panel.corrections.paint.click()
    require(panel.corrections.editor.mrmlSegmentEditorNode().GetActiveEffectName() == "Paint", "There is no brush.")
    edema = segment_mask(tumour, "BrainTumorSeg_edema", scan)
    stroke = np.zeros(edema.shape, np.uint8)
    stroke.flat[np.flatnonzero(edema)[:20]] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(stroke, logic.strokes(tumour), "not_tumour", scan)
    run(panel.corrections.update)
    require(
        not segment_mask(tumour, "BrainTumorSeg_edema", scan)[stroke > 0].any(), panel.corrections.update.status.text
    )
    panel.corrections.undo.click()
    require(np.array_equal(segment_mask(tumour, "BrainTumorSeg_edema", scan), edema), "Undo did not restore it.")
    yield "a stroke is obeyed, and the update can be undone"

    panel.result.surface.click()
    require(tumour.GetSegmentation().ContainsRepresentation("Closed surface"), "There is no surface.")
    yield "the surface is made"

    panel.result.edit.click()
    editing = slicer.util.getModuleWidget("SegmentEditor").editor.mrmlSegmentEditorNode()
    require(editing.GetSegmentationNode() is tumour and editing.GetSourceVolumeNode() is scan, "It has other nodes.")
    yield "Segment Editor opens on the result"

    logic.export(tumour, folder / "tumour.seg.nrrd")
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(folder / "tumour.seg.nrrd"))
    require(np.array_equal(segment_mask(loaded, "BrainTumorSeg_edema", scan), edema), "The export differs.")
    logic.report(tumour, folder / "report.html")
    require("<img" in (folder / "report.html").read_text(encoding="utf-8"), "The report has no pictures.")
    yield "the export loads back equal, and the report is written"
    widget.cleanup()


def main():
    try:
        with tempfile.TemporaryDirectory() as folder:
            for step in steps(Path(folder)):
                print(f"ok: {step}", flush=True)
    except Exception:
        traceback.print_exc()
        print("BrainTumorSeg does NOT work in this Slicer.", flush=True)
        return 1
    print("BrainTumorSeg works in this Slicer.", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
