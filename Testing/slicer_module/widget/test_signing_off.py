"""Choosing lines and targets, and saving, through the panel's widgets."""

import importlib.metadata

import numpy as np
import pydicom
import SimpleITK as sitk

from BrainTumorSegLib.core.volume import Volume
from support import pythonqt
from support.desktop import click, rows_of, run, settle
from support.mrml import add_dicom_scan, add_scan, add_segment, affine, drag, paint, tissues, two_nodules

VOLUME = Volume(tissues().astype(np.int16), affine(scale=(-1, -1, 3)))


def test_dragged_lines_and_chosen_targets_reach_the_table(panel):
    scan = add_scan("t1c", two_nodules(), affine(scale=(1, 1, 2)))
    settle()
    run(panel.segment)
    section = panel.measurements
    before = rows_of(section.table)
    drag("Enhancing 2 longest", 21.5)
    settle()
    pythonqt.real(section.table).cellClicked.emit(0, 0)
    click(section.target)
    paint(panel.review.node, "BrainTumorSeg_edema", scan)
    settle()
    first, second = rows_of(section.table)[:2]
    assert (first[-1], section.target.text) == ("yes*", "Make it a target")
    assert (second[2][:6], second[2][-1], second[-1]) == ("21.5 x", "*", "target")
    assert f"enhancing tumour: {second[3]} mm²" in section.sums.text
    for row in (0, 1):
        pythonqt.real(section.table).cellClicked.emit(row, 0)
        click(section.reset)
        settle()
    assert rows_of(section.table) == before


def test_export_adds_the_ending_and_asks_before_replacing(panel, result, desktop, tmp_path):
    section, path = panel.export, tmp_path / "tumour.nrrd"
    section.format.currentText, section.convention.currentIndex = "Labelmap (.nrrd)", 1
    run(section.export)
    assert section.export.status.text == ""  # the dialog was cancelled
    path.write_bytes(b"precious")
    for desktop.file_name in (tmp_path / "tumour", path):
        desktop.answer = False
        run(section.export)
        assert path.read_bytes() == b"precious"
    desktop.answer = True
    run(section.export)
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), np.choose(tissues(), [0, 1, 2, 4]))
    run(section.export)
    assert len(desktop.questions) == 3  # none about our own unedited output


def test_dicom_is_offered_only_for_a_scan_from_dicom(panel, result):
    panel.export.format.currentText = "DICOM-SEG, for PACS"
    assert "t1c was not loaded from DICOM" in panel.export.export.obstacle.text
    assert not panel.export.convention.enabled


def test_a_checked_outline_is_saved_as_dicom_and_as_a_report(panel, desktop, tmp_path, monkeypatch):
    scan = add_dicom_scan(tmp_path / "9", monkeypatch, VOLUME, PatientID="P-4711")
    settle()
    run(panel.segment)
    add_segment(panel.review.node, "resection cavity", scan, np.s_[7:, 2:])
    settle()
    assert "Resection cavity: 0.9 mL" in panel.result.volumes.text  # 300 voxels of 3 cubic millimetres
    section, desktop.file_name = panel.export, tmp_path / "out"
    section.format.currentText = "DICOM RTSTRUCT, for radiotherapy"
    run(section.export)
    assert pydicom.dcmread(tmp_path / "out.dcm").StructureSetROISequence[-1].ROIName == "resection cavity"
    section.reviewer.text = "Dr Example"
    for section.anonymous.checked in (False, True):
        run(section.report)
        page = (tmp_path / "out.html").read_text(encoding="utf-8")
        assert ("P-4711" in page) != section.anonymous.checked
        assert "Dr Example" in page or section.anonymous.checked
    section.report_format.currentText = "PDF"
    run(section.report)
    assert desktop.opened[-1].endswith("out.pdf"), section.report.status.text

    with monkeypatch.context() as patch:
        patch.setattr(importlib.metadata, "version", lambda name: "2.4.4")  # Slicer 5.10's pydicom
        run(section.export)
    assert "takes Slicer 5.12" in section.export.status.text
