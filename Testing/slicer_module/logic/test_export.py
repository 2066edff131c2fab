"""Labels, DICOM and reports from the scene. The files are read back with other libraries than wrote them."""

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.io.provenance import read_record
from BrainTumorSegLib.slicer_module.logic import Logic
from support.dicom_writer import write_series
from support.mrml import (
    OBLIQUE,
    SHAPE,
    add_dicom_scan,
    add_linear,
    add_scan,
    add_segment,
    affine,
    labels_in,
    load_volume,
    mask_of,
    masks,
    paint,
    tissues,
)

logic = Logic()
EDEMA, CAVITY = "BrainTumorSeg_edema", np.s_[7:, 8:, :3]
SCAN = Volume(tissues().astype(np.int16), affine((10, -5, 8), (-1, -1, 3), (11, -7, 23)))


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def seg_masks(path):
    """Each frame goes to the slice of `SCAN` that its position names."""
    file = pydicom.dcmread(path)
    found = {each.SegmentNumber: (each.SegmentLabel, np.zeros(SHAPE, bool)) for each in file.SegmentSequence}
    for frame, groups in zip(file.pixel_array, file.PerFrameFunctionalGroupsSequence, strict=True):
        ras = np.multiply(groups.PlanePositionSequence[0].ImagePositionPatient, (-1, -1, 1))
        k = round(np.linalg.solve(SCAN.ijk_to_ras, (*ras, 1))[2])
        found[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber][1][k] = frame
    return dict(found.values())


@pytest.fixture
def dicom_scan(scene, tmp_path, monkeypatch):
    return add_dicom_scan(tmp_path / "9", monkeypatch, SCAN, PatientName="Roe^Jane", PatientID="P-4711")


def test_an_export_lies_on_the_scans_file_in_the_chosen_convention(segment, tmp_path):
    scan = add_scan("scan", transform=add_linear(affine((0, 0, 20), shift=(30, 0, 0))))
    node = segment(t2=scan)
    logic.export(node, tmp_path / "out.nii.gz", "brats2021")
    assert np.array_equal(voxels(tmp_path / "out.nii.gz"), np.choose(tissues(), [0, 1, 2, 4]))
    assert np.allclose(nibabel.load(tmp_path / "out.nii.gz").affine, OBLIQUE, atol=1e-4)
    logic.export(node, tmp_path / "out.seg.nrrd")
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "out.seg.nrrd"))
    assert np.array_equal(labels_in(loaded, add_scan("file")), tissues())


def test_an_export_carries_both_forms_of_the_scans_nifti_file(segment, tmp_path):
    image = nibabel.Nifti1Image(SCAN.array.T, None)
    image.set_qform(SCAN.ijk_to_ras, 1)
    image.set_sform(affine(shift=(15, 0, 0)) @ SCAN.ijk_to_ras, 2)
    nibabel.save(image, tmp_path / "t2.nii.gz")
    written = nibabel.load(logic.export(segment(t2=load_volume(tmp_path / "t2.nii.gz")), tmp_path / "out.nii.gz"))
    assert np.allclose(written.get_qform(), image.get_qform(), atol=1e-3)
    assert np.allclose(written.get_sform(), image.get_sform(), atol=1e-3)


@pytest.mark.parametrize("edited", [False, True])
def test_an_export_tells_its_warnings_and_whether_it_was_edited(segment, segmenter, tmp_path, edited):
    segmenter.changes = {"doubts": ("A warning.",)}
    scan, path = add_scan("scan", transform=add_linear(affine((0, 0, 90)))), tmp_path / "out.nii.gz"
    node = segment(t2=scan)
    if edited:
        paint(node, EDEMA, scan)
    logic.export(node, path)
    made = read_record(path)
    assert (made.provenance.doubts, read_label_file(path).is_edited) == (("A warning.",), edited)


def test_an_export_never_replaces_a_scans_file(segment, tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(tissues()), tmp_path / "t2.nrrd")
    with pytest.raises(InputError, match="one of the inputs"):
        logic.export(segment(t2=load_volume(tmp_path / "t2.nrrd")), tmp_path / "t2.nrrd", overwrite=True)


@pytest.mark.parametrize("name", ["out.nii.gz", "out.dcm", "out.html"])
def test_only_our_own_output_is_replaced_unasked(segment, dicom_scan, tmp_path, name):
    node, path = segment(t1c=dicom_scan), tmp_path / name
    write = logic.report if name.endswith("html") else logic.export
    path.write_bytes(b"an expert's work")
    with pytest.raises(InputError, match="overwrite=True"):
        write(node, path)
    assert path.read_bytes() == b"an expert's work"
    write(node, path, overwrite=True)
    assert write(node, path).stat().st_size > 100


def test_the_users_segments_go_into_label_files_and_come_back(segment, tmp_path):
    scan = add_scan("scan", ijk_to_ras=SCAN.ijk_to_ras)
    node = segment(t2=scan)
    add_segment(node, "resection cavity", scan, CAVITY)
    add_segment(node, "clip", scan, np.s_[0, 0, :2])
    expected = tissues() + 4 * mask_of(CAVITY) + 5 * mask_of(np.s_[0, 0, :2])
    assert np.array_equal(voxels(logic.export(node, tmp_path / "out.nii.gz")), expected)
    reloaded = slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "out.nii.gz"), "labels", 1)
    assert dict(logic.measure(reloaded, t2=scan).user_segments_ml) == pytest.approx(
        {"resection cavity": 0.072, "clip": 0.006}
    )
    add_segment(node, "biopsy", scan, np.s_[3, 4:6])  # within the tumour
    logic.export(node, tmp_path / "out.seg.nrrd")
    loaded = masks(slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "out.seg.nrrd")), scan)
    assert all(np.array_equal(loaded[name], mask) for name, mask in masks(node, scan).items())


def test_a_corrected_copy_of_an_outline_from_elsewhere_keeps_its_other_segments(scene, segmenter):
    scan, theirs = add_scan("scan"), scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    theirs.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    add_segment(theirs, "whole tumour", scan, tissues() > 0)
    add_segment(theirs, "resection cavity", scan, CAVITY)
    paint(logic.strokes(theirs, t2=scan), "not_tumour", scan, (-1, 0, -1))
    copy = masks(logic.refine(theirs, t2=scan), scan)
    assert np.array_equal(copy["resection cavity"], mask_of(CAVITY))
    assert copy["whole tumour"].sum() == np.count_nonzero(tissues()) - 1


def test_an_edited_result_goes_to_its_series_as_dicom(segment, dicom_scan, tmp_path):
    dicom_scan.SetAndObserveTransformNodeID(add_linear(affine((0, 20, 0), shift=(9, 0, 0))).GetID())
    node = segment(t1c=dicom_scan)
    assert "automatic" in pydicom.dcmread(logic.export(node, tmp_path / "first.dcm")).SeriesDescription
    paint(node, EDEMA, dicom_scan)
    add_segment(node, "resection cavity", dicom_scan, CAVITY)
    written = {kind: logic.export(node, tmp_path / f"{kind}.dcm", format=kind) for kind in ("seg", "rtstruct", "sr")}
    expected, found = masks(node, dicom_scan), seg_masks(written["seg"])
    assert list(found) == list(expected)
    assert all(np.array_equal(found[name], mask) for name, mask in expected.items())
    source, files = pydicom.dcmread(next((tmp_path / "9").iterdir())), list(map(pydicom.dcmread, written.values()))
    assert [file.Modality for file in files] == ["SEG", "RTSTRUCT", "SR"]
    for file in files:
        assert (file.PatientID, file.StudyInstanceUID) == ("P-4711", source.StudyInstanceUID)
        assert "edited" in file.SeriesDescription
        assert "resection cavity" in str(file)


def test_a_series_that_came_through_add_data_can_be_exported_to(segment, tmp_path):
    files = [file.rename(file.with_name(f"{n}.dcm")) for n, file in enumerate(write_series(SCAN, tmp_path / "9"))]
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(files[0]), "scan", 0)
    found = seg_masks(logic.export(segment(t1c=scan), tmp_path / "out.dcm"))
    assert np.array_equal(found["edema"], tissues() == 2)


def test_dicom_needs_the_scans_own_files(segment, dicom_scan, tmp_path):
    with pytest.raises(InputError, match="plain was not loaded from DICOM"):
        logic.export(segment(t2=add_scan("plain")), tmp_path / "out.dcm")
    dicom_scan.SetOrigin(50, 0, 0)  # as hardening a registration does
    with pytest.raises(InputError, match="does not lie on the grid"):
        logic.export(segment(t1c=dicom_scan), tmp_path / "out.dcm")
    assert not (tmp_path / "out.dcm").exists()


def test_a_report_names_the_patient_unless_it_is_anonymous(segment, dicom_scan, tmp_path):
    dicom_scan.SetName("Roe T1")
    node = segment(t1c=dicom_scan)
    add_segment(node, "resection cavity", dicom_scan, CAVITY)
    page = logic.report(node, tmp_path / "named.html", reviewer="Dr <i>A").read_text(encoding="utf-8")
    assert all(text in page for text in ("Roe, Jane", "P-4711", "Dr &lt;i&gt;A", "resection cavity"))
    page = logic.report(node, tmp_path / "anonymous.html", anonymous=True).read_text(encoding="utf-8")
    assert not any(text in page for text in ("Roe,", "Roe T1", "P-4711"))
    assert logic.report(node, tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
