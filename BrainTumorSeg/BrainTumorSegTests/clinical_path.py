"""From the DICOM module to PACS, and on to the next patient."""

import os
import unittest
from pathlib import Path

import numpy as np
import pydicom
import slicer
from DICOMLib import DICOMUtils

from . import studies
from .case import WindowTest, masks, outlined
from .window import Node, click, coloured_share, pause, run, saving_as, wait_until

STUDY = "BRAINTUMORSEG_TEST_STUDY"
"""The environment variable that names a real DICOM study, to take the place of the generated one."""

_NAME = "Müller^Jörg=山田^太郎"
_needs_dicom = unittest.skipIf(pydicom.__version__.startswith("2."), "Writing DICOM takes Slicer 5.12.")


class ClinicalPath(WindowTest):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(DICOMUtils.TemporaryDICOMDatabase(str(self.folder / "database")))

    def load_dicom(self, folder: Path, modality: str = "MR") -> list[Node]:
        """Import a folder, and load its series of this modality, as the DICOM module does."""
        before = set(DICOMUtils.allSeriesUIDsInDatabase())
        DICOMUtils.importDicom(str(folder))
        database = slicer.dicomDatabase
        new = [uid for uid in DICOMUtils.allSeriesUIDsInDatabase() if uid not in before]
        chosen = [uid for uid in new if database.fileValue(database.filesForSeries(uid)[0], "0008,0060") == modality]
        nodes = list(map(slicer.mrmlScene.GetNodeByID, DICOMUtils.loadSeriesByUID(chosen)))
        pause()
        return nodes

    def export(self, format: str, path: Path) -> pydicom.Dataset:
        section = self.panel.export
        section.format.currentText = format
        with saving_as(path):
            run(section.export)
        assert path.is_file(), section.export.status.text
        return pydicom.dcmread(path)

    @_needs_dicom
    def test_a_study_goes_from_dicom_to_a_seg_and_the_next_patient_follows(self) -> None:
        study = Path(os.environ.get(STUDY) or studies.write_dicom(self.folder / "first", _NAME))
        self.load_dicom(study)
        result, panel = self.segment(), self.panel
        scan = panel.review.outline.reference
        assert coloured_share() > 0.005, "The views show no outline."

        stroke = self.paint_stroke()
        assert outlined(result, scan)[stroke].any(), "The stroke has missed the tumour."
        run(panel.corrections.update)
        assert not outlined(result, scan)[stroke].any(), panel.corrections.update.status.text
        corrected = {name: mask for name, mask in masks(result, scan).items() if mask.any()}

        exports, patient = self.folder / "exports", pydicom.dcmread(_first_file(scan)).PatientName
        exports.mkdir()
        formats = {"seg": "DICOM-SEG, for PACS", "sr": "DICOM structured report of the measurements"}
        if not self.logic.missing_packages("rtstruct"):
            formats["rtstruct"] = "DICOM RTSTRUCT, for radiotherapy"
        for name, format in formats.items():
            assert self.export(format, exports / f"{name}.dcm").PatientName == patient
        self.load_dicom(exports, "SEG")
        loaded = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[-1]
        assert loaded not in (result, self.logic.strokes(result)), "Slicer has not loaded the SEG."
        self.assert_same({name: mask for name, mask in masks(loaded, scan).items() if mask.any()}, corrected)

        panel.export.reviewer.text = "A reviewer"
        self.save_and_reopen()
        result, scan = panel.review.node, panel.review.outline.reference
        self.assert_same({name: mask for name, mask in masks(result, scan).items() if mask.any()}, corrected)
        assert coloured_share() > 0.005, "The reopened scene shows no outline."
        assert panel.export.reviewer.text == "A reviewer"

        second = self.load_dicom(studies.write_dicom(self.folder / "second", "Second^Patient", seed=1))
        assert (panel.review.node, panel.export.reviewer.text) == (None, "")
        assert coloured_share() < 0.001, "The first patient's outline lies over the second one's scan."
        assert set(panel.scans.chosen.values()) == set(second)
        found = outlined(self.segment(), panel.review.outline.reference)
        truth = studies.small_study(1)["truth"].array > 0
        assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.7
        shown = [node for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if node.GetDisplayVisibility()]
        assert shown == [panel.review.node], "An outline of the first patient is still shown."

    @_needs_dicom
    def test_dicom_that_is_loaded_as_plain_files_is_one_visit(self) -> None:
        for seed in (0, 1):
            folder = studies.write_dicom(self.folder / str(seed), "Plain^Files", seed)
            scans = {slicer.util.loadVolume(str(series / "000.dcm")) for series in sorted(folder.iterdir())}
            pause()
            assert set(self.panel.scans.chosen.values()) == scans
            assert len(self.logic.visits()) == seed + 1
        # Slicer logs this whenever Add Data reads a series, as it tries its reader for tensors first.
        assert all("There is more than one file" in error for error in self.log.new_errors())

    def test_the_sample_is_segmented_after_a_cancelled_run_and_reported(self) -> None:
        panel = self.panel
        click(panel.scans.sample)
        click(panel.segment.button)
        assert panel.segment.progress.maximum > 0, "A busy bar's repainting would slow the worker."
        click(panel.segment.cancel)
        wait_until(lambda: panel.segment.job is None)
        assert (panel.segment.status.text, panel.review.node) == ("Cancelled.", None)
        result, scan = self.segment(), panel.scans.chosen["t1c"]
        click(panel.result.surface)
        self.take_picture("result")

        path = self.logic.export(result, self.folder / "tumour.seg.nrrd")
        self.assert_same(masks(slicer.util.loadSegmentation(str(path)), scan), masks(result, scan))
        page = self.logic.report(result, self.folder / "report.html").read_text(encoding="utf-8")
        assert f"{outlined(result, scan).sum() / 1000:.1f}" in page

        click(panel.result.edit)
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        assert (editor.segmentationNode(), editor.sourceVolumeNode()) == (result, scan)

    def assert_same(self, found: dict[str, np.ndarray], expected: dict[str, np.ndarray]) -> None:
        assert found.keys() == expected.keys()
        for name, mask in expected.items():
            assert np.array_equal(found[name], mask), f"{np.sum(found[name] != mask)} voxels of {name} differ."


def _first_file(scan: Node) -> str:
    return slicer.dicomDatabase.fileForInstance(scan.GetAttribute("DICOM.instanceUIDs").split()[0])
