"""A whole review of the sample, with the shipped models and only the packages that Slicer bundles."""

import datetime
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy import ndimage

from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.phantom import make_phantom
from BrainTumorSegLib.slicer_module.logic.logic import Logic
from BrainTumorSegLib.slicer_module.worker import pool, site_training
from support import pythonqt
from support.desktop import click, rows_of, run, settle
from support.mrml import add_scan, affine, brush, labels_in, segmentations
from support.segmenter import train_with_the_shipped_model

UNBUNDLED = "sklearn skimage pywt optuna matplotlib tqdm filelock psutil nibabel"


@pytest.fixture
def bundled_only(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({UNBUNDLED.split()}))")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    pool.dismiss_idle()
    yield
    pool.dismiss_idle()


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def stroke_inside(mistake):
    """Of 4 mm radius, in one axial slice, where the mistake is deepest."""
    depths = ndimage.distance_transform_cdt(mistake)
    k, j, i = np.unravel_index(depths.argmax(), depths.shape)
    stroke = np.zeros_like(mistake)
    stroke[k] = np.hypot(*(np.indices(mistake.shape[1:]) - np.array([j, i])[:, None, None])) <= 4
    return stroke & mistake


def test_the_whole_story(bundled_only, open_panel, desktop, tmp_path):
    panel, phantom = open_panel().panel, make_phantom()
    truth, grid = phantom.tissues.array, phantom.tissues.ijk_to_ras

    # The first use is two clicks.
    click(panel.scans.sample)
    run(panel.segment)
    [result], scan = segmentations(), panel.scans.chosen["t1c"]
    labels = labels_in(result, scan)
    assert len(panel.scans.chosen) == 4
    assert dice(labels > 0, truth > 0) > 0.7
    assert f"Whole tumour: {np.count_nonzero(labels) / 1000:.1f} mL" in panel.result.volumes.text
    click(panel.result.surface)

    # A piece of the edema is erased, and one stroke brings most of it back.
    rows = np.flatnonzero((labels == 2).any(axis=(0, 2)))
    erased = (labels == 2) & (np.arange(labels.shape[1]) < rows[len(rows) // 3])[:, None]
    kept = ((labels == 2) & ~erased).astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(kept, result, "BrainTumorSeg_edema", scan)
    result.CreateClosedSurfaceRepresentation()
    click(panel.corrections.paint)
    settle()
    stroke = stroke_inside(erased)
    panel.corrections.brush.editor.setCurrentSegmentID("edema")
    brush(panel.corrections.brush.editor.mrmlSegmentEditorNode(), stroke)
    run(panel.corrections.update)
    corrected = labels_in(result, scan)
    assert (corrected[stroke] == 2).all(), panel.corrections.update.status.text
    assert np.count_nonzero(corrected[erased]) > 5 * np.count_nonzero(stroke)
    click(panel.corrections.clear)

    panel.pages.measure.open()
    pythonqt.real(panel.measurements.table).cellClicked.emit(0, 0)
    first = rows_of(panel.measurements.table)[0]
    assert (first[0], first[-1]) == ("Enhancing 1\nright parietal", "target")
    assert "by an atlas's estimate" in panel.measurements.details.text
    assert first[2].startswith(f"{slicer.util.getNode('Enhancing 1 longest').GetLineLengthWorld():.1f} x")

    desktop.file_name = tmp_path / "report.html"
    run(panel.export.report)
    assert list(map(Path, desktop.opened)) == [desktop.file_name], panel.export.report.status.text
    page = desktop.file_name.read_text(encoding="utf-8")
    assert all(text in page for text in ("ensemble", f"{np.count_nonzero(corrected) / 1000:.1f}"))

    # At an earlier visit the head lay otherwise, and the tumour was smaller. At a later one it has not changed.
    moved = affine((4, -3, 6), shift=(5, -8, 3)) @ grid
    smaller = truth * np.where(truth == 2, True, ndimage.binary_erosion(np.isin(truth, (1, 3)), iterations=2))
    earlier = slicer.util.addVolumeFromArray(smaller, moved, "Earlier tumour", "vtkMRMLLabelMapVolumeNode")
    for name, place in (("Earlier", moved), ("Later", affine((-3, 2, 0), shift=(0, 4, -6)) @ grid)):
        for sequence in ("t1c", "flair"):
            add_scan(f"{name} {sequence.upper()}", phantom.study.scans[sequence].array, place)
    section, logic = panel.follow_up, Logic()
    for visit, date in zip(logic.visits(), ("2024-04-02", "2024-01-09", "2024-07-01"), strict=True):
        logic.describe_visit(visit, date=datetime.date.fromisoformat(date))
    logic.describe_visit(logic.visits()[0], outline=earlier)
    panel.pages.follow_up.open()
    settle()
    run(section.follow)
    assert section.followed, section.follow.status.text
    *sizes, last = section.followed.found.volumes_ml("enhancing")
    assert sizes == pytest.approx([np.count_nonzero(each == 3) / 1000 for each in (smaller, corrected)])
    assert last == pytest.approx(sizes[1], rel=0.1)
    assert "progressive disease (PD) by imaging" in section.headline.text
    later = panel.review.outline
    assert (later.reference.GetName(), later.read().volumes_ml["enhancing"]) == ("Later T1C", pytest.approx(last))
    click(section.views.map)
    assert section.followed, section.follow.status.text
    desktop.file_name = tmp_path / "follow-up.html"
    run(panel.export.page)
    assert "2024-01-09" in desktop.file_name.read_text(encoding="utf-8")

    two = logic.follow_up(result, earlier, slicer.util.getNode("Earlier T1C"))
    assert ("Enhancing tumour (mL)", *(f"{ml:.2f}" for ml in sizes)) in [row[:3] for row in two.table.rows]


def test_checked_cases_become_a_model_that_can_be_chosen(bundled_only, open_panel, desktop, monkeypatch, tmp_path):
    """Fitting alone is left out, since it takes minutes."""
    monkeypatch.setattr(site_training, "train", train_with_the_shipped_model)
    panel, phantom = open_panel().panel, make_phantom()
    section = panel.training
    assert section.fine_tune.obstacle.text == "Choose a folder for the training set."
    section.folder.currentPath = str(tmp_path / "site")
    for start in range(3):
        grid, slices = phantom.tissues.ijk_to_ras @ np.diag([1, 1, 3, 1]), np.s_[start::3]
        add_scan(f"case{start}_flair", phantom.study.scans["flair"].array[slices], grid)
        settle()
        labels = slicer.util.addVolumeFromArray(phantom.tissues.array[slices], grid, "seg", "vtkMRMLLabelMapVolumeNode")
        panel.review.selector.setCurrentNode(labels)
        run(section.add)
        assert section.add.status.text.startswith("Added as case")
    run(section.train)
    assert "on 3 held-back cases" in section.verdict.text, section.train.status.text
    assert [row[0] for row in rows_of(section.scores)] == ["Whole tumour"]  # there is no contrast T1
    assert float(rows_of(section.scores)[0][1]) > 0.5
    click(section.use)
    assert Model.load(Path(panel.settings.model.currentPath)).training == {"cases": 3, "start": False}
    assert "With your model cascade-" in panel.settings.summary.text

    # Fine-tuning asks for its download first. Here it changes nothing, so the shipped model is the one to keep.
    panel.settings.method.currentText, desktop.answer = "ensemble", False
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(METHODS, "ensemble", replace(METHODS["ensemble"], training_packages={"no_torch": "torch"}))
    (tmp_path / "PyTorchUtils.py").write_text(
        "import pathlib\nclass PyTorchUtilsLogic:\n"
        "    def installTorch(self, **versions): pathlib.Path(__file__).with_name('no_torch.py').touch()"
    )
    run(section.fine_tune)
    assert "This needs torch" in desktop.questions[0]
    assert "Nothing was installed" in section.fine_tune.status.text
    desktop.answer = True
    run(section.fine_tune)
    assert section.verdict.text.startswith("Keep the start model: on 1 held-back case"), section.fine_tune.status.text
    [[_, new, shipped]] = rows_of(section.scores)
    assert (new, section.use.text) == (shipped, "Use the new model all the same")
    click(section.use)
    assert Model.load(Path(panel.settings.model.currentPath)).training == {"cases": 2, "start": True}
