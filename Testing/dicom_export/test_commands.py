"""DICOM labels through the commands: ours, and those that other programs write."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pydicom
import pytest

from BrainTumorSegLib import (
    InputError,
    Volume,
    find_case,
    read_labels,
    read_study,
    save_dicom,
    save_labels,
)
from BrainTumorSegLib.batch.discovery import find_cohort
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS, Convention, Region
from BrainTumorSegLib.core.provenance import Fingerprint
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.follow_up import find_visits
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.phantom import make_phantom
from support.dicom_writer import write_series, write_study
from support.results import result_of
from support.volumes import OBLIQUE, reordered

highdicom = pytest.importorskip("highdicom")

LABELS = np.zeros((9, 20, 24), np.uint8)
LABELS[2:7, 3:17, 4:20], LABELS[3:6, 6:14, 8:16], LABELS[3:6, 8:12, 10:14], LABELS[4] = 2, 3, 1, 0
VOLUME = Volume(LABELS, OBLIQUE)
CAVITY = np.zeros(LABELS.shape, bool)
CAVITY[4, 5:9, 5:9] = True


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(VOLUME, tmp_path / "truth.nii.gz")
    return write_series(VOLUME, tmp_path / "scans")


def foreign_seg(scans, kind, names):
    code = pydicom.sr.codedict.codes.SCT.Tissue
    pixels = LABELS if kind != "FRACTIONAL" else np.stack([n == LABELS for n in (1, 2, 3)], -1) * 0.6 + 0.2
    highdicom.seg.Segmentation(
        list(map(pydicom.dcmread, scans)),
        pixels,
        kind,
        [highdicom.seg.SegmentDescription(n, name, code, code, "MANUAL") for n, name in enumerate(names, 1)],
        *(highdicom.UID(), 1, highdicom.UID(), 1, "Other", "Other", "1", "1"),
    ).save_as("other.dcm")


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_another_programs_segmentation_is_read(scans, kind, capsys):
    foreign_seg(scans, kind, ["Necrosis", "Peritumoral edema", "Enhancing Lesion"])
    np.testing.assert_array_equal(read_labels("other.dcm", find_case("scans")).tissues.array, LABELS)
    assert read_labels("other.dcm").volumes_ml["core"] == pytest.approx(128 * VOLUME.voxel_mm3 / 1000, rel=1e-3)
    for pair in (("other.dcm", "truth.nii.gz"), ("truth.nii.gz", "other.dcm")):
        assert run("evaluate", *pair, "--json") == 0
        assert [scores["dice"] for scores in json.loads(capsys.readouterr().out).values()] == [1, 1, 1]


def test_another_programs_structure_set_is_read_with_its_holes_and_organs(scans, capsys):
    save_dicom(result_of(VOLUME, ALL_REGIONS, "cascade"), find_case("scans"), "ours.dcm", "rtstruct")
    file = pydicom.dcmread("ours.dcm")
    file.remove_private_tags()

    def square(first, last):
        corners = [(first, first, 4, 1), (last, first, 4, 1), (last, last, 4, 1), (first, last, 4, 1)]
        contour = pydicom.Dataset()
        contour.ContourGeometricType = "CLOSED_PLANAR"
        contour.ContourData = ((corners @ OBLIQUE.T)[:, :3] * (-1, -1, 1)).round(2).ravel().tolist()
        return contour

    shapes = {"Whole brain": [square(-3, 40)], "GTV_1": [square(2.6, 12.4), square(5.6, 8.4)], "PTV": []}
    for roi, outline, name in zip(file.StructureSetROISequence, file.ROIContourSequence, shapes, strict=True):
        roi.ROIName, outline.ContourSequence = name, shapes[name]
    file.save_as("other.dcm")
    expected = np.zeros_like(LABELS)
    expected[4, 3:13, 3:13], expected[4, 6:9, 6:9] = 2, 0
    result = read_labels("other.dcm", find_case("scans"))
    np.testing.assert_array_equal(result.tissues.array, expected)
    assert [(own.name, own.voxels.sum()) for own in result.user_segments] == [("Whole brain", 480), ("PTV", 0)]
    assert run("convert", "other.dcm", "--images", "scans", "--region", "enhancing", "-o", "out.seg.nrrd") == 0
    assert read_labels("out.seg.nrrd").volumes_ml.keys() == {"enhancing"}
    assert run("convert", "other.dcm", "-o", "out.nii.gz") == 2
    assert "needs the scans that it was drawn on" in capsys.readouterr().err


def foreign_file(scans, format, **masks):
    """other.dcm, with segments of these names on the series in the folder `scans`."""
    case = find_case(scans)
    grid = read_study(case).reference
    own = tuple(UserSegment.of(name, mask) for name, mask in masks.items())
    nothing = result_of(replace(grid, array=np.zeros(grid.array.shape, np.uint8)), ALL_REGIONS[:1], "cascade")
    save_dicom(replace(nothing, user_segments=own), case, "other.dcm", format, overwrite=True)
    file = pydicom.dcmread("other.dcm")
    file.remove_private_tags()
    del (file.SegmentSequence if format == "seg" else file.StructureSetROISequence)[0]
    file.save_as("other.dcm")


@pytest.mark.parametrize("fate", ["kept", "erased"])
def test_an_erased_proposal_of_a_cavity_stays_an_edit_through_every_format(scans, fate, capsys):
    proposal = replace(UserSegment.of("resection cavity", CAVITY), is_proposed=True)
    tissues = replace(VOLUME, array=Convention.BRATS_2023.to_tissues(LABELS))
    save_labels(result_of(tissues, ALL_REGIONS, "ensemble", user_segments=(proposal,)), "made.nii.gz")
    if fate == "erased":
        write_volume(VOLUME, Path("made.nii.gz"))
    assert run("convert", "made.nii.gz", "-o", "copy.seg.nrrd") == 0
    for labels in ("made.nii.gz", "copy.seg.nrrd"):
        assert run("convert", labels, "--images", "scans", "-o", f"{labels}.dcm") == 0
        description = pydicom.dcmread(f"{labels}.dcm").SeriesDescription
        assert description == f"BrainTumorSeg ensemble, {'edited' if fate == 'erased' else 'automatic'}"
        capsys.readouterr()
        assert run("report", labels, "--json") == 0
        assert json.loads(capsys.readouterr().out)["edited"] == (fate == "erased")


@pytest.mark.parametrize(("as_published", "form"), [(False, "hybrid"), (True, "as published")])
def test_the_algorithm_is_named_with_its_form(scans, as_published, form):
    save_labels(result_of(VOLUME, ALL_REGIONS, "superpixel-svm", as_published=as_published), "made.nii.gz")
    assert run("convert", "made.nii.gz", "--images", "scans", "-o", "made.dcm") == 0
    file = pydicom.dcmread("made.dcm")
    assert file.SeriesDescription == f"BrainTumorSeg superpixel-svm {form}, automatic"
    assert file.SegmentSequence[0].SegmentAlgorithmName == f"BrainTumorSeg superpixel-svm {form}"
    assert read_labels("made.dcm").provenance.as_published == as_published


def test_a_cavity_or_an_organ_is_never_taken_for_the_tumour(scans):
    foreign_file("scans", "rtstruct", GTV=(LABELS > 0) | CAVITY, Cavity=CAVITY)
    np.testing.assert_array_equal(read_labels("other.dcm", find_case("scans")).tissues.array > 0, LABELS > 0)
    foreign_file("scans", "seg", Cavity=CAVITY)
    alone = read_labels("other.dcm")
    assert (alone.volumes_ml["whole"], alone.cavity.voxels.sum()) == (0, CAVITY.sum())
    foreign_file("scans", "seg", PTV=CAVITY)
    with pytest.raises(InputError, match=r"'PTV=\?'"):
        read_labels("other.dcm")


@pytest.mark.parametrize("format", ["seg", "rtstruct"])
def test_labels_of_thick_slices_are_not_put_on_every_third_thin_one(tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    thick = np.ones((3, 20, 24), np.uint8)
    write_series(VOLUME, tmp_path / "study" / "thin")
    write_series(Volume(thick, OBLIQUE @ np.diag([1, 1, 3, 1])), tmp_path / "study" / "thick", "flair")
    foreign_file("study/thick", format, tumour=thick)
    volume = read_labels("other.dcm", find_case("study")).volumes_ml["whole"]
    assert volume == pytest.approx(thick.size * 3 * VOLUME.voxel_mm3 / 1000, rel=1e-3)


@pytest.mark.parametrize("regions", [["enhancing"], ["core"], ["whole", "enhancing"]], ids="+".join)
@pytest.mark.parametrize("name", ["out.dcm", "out.seg.nrrd", "out.nii.gz"])
def test_a_result_tells_no_more_regions_than_its_model_did(scans, regions, name):
    labels = {"enhancing": LABELS * (LABELS == 3), "core": LABELS * (LABELS == 1), "whole": LABELS * (LABELS > 1)}
    save_labels(result_of(Volume(labels[regions[0]], OBLIQUE), tuple(map(Region, regions)), "cascade"), "a.nii")
    assert run("convert", "a.nii", "--images", "scans", "-o", name) == 0
    assert list(read_labels(name).regions) == regions
    assert run("convert", "truth.nii.gz", "--images", "scans", "-o", name) == 0  # unedited, so it may be replaced


def test_results_in_the_studys_folder_disturb_nothing(scans, tmp_path):
    write_volume(reordered(VOLUME, flips=(1,)), tmp_path / "flipped.nii.gz")  # as dcm2niix stores the rows
    before = find_case("scans")
    for format in ("seg", "rtstruct", "sr"):
        output = f"scans/{format}.dcm"
        assert run("convert", "flipped.nii.gz", "--images", "scans", "--format", format, "-o", output) == 0
    assert find_case("scans").scan_files == before.scan_files
    np.testing.assert_array_equal(read_labels("scans/seg.dcm").tissues.array, LABELS)


@pytest.mark.parametrize("format", ["seg", "rtstruct"])
def test_results_in_a_data_set_are_no_cases(tmp_path, format):
    for folder, date in (("all/p1/a", "20240101"), ("all/p1/b", "20240201"), ("all/p2", "20240101")):
        write_series(VOLUME, tmp_path / folder, StudyDate=date)
    for folder in ("p1", "p2"):
        write_series(VOLUME, tmp_path / "labelled" / folder)
        write_volume(VOLUME, tmp_path / "labelled" / folder / "seg.nii")
    for sequence in ("t1c", "flair"):
        write_series(VOLUME, tmp_path / "study" / sequence, sequence)
    result, case = result_of(VOLUME, ALL_REGIONS, "cascade"), find_case(tmp_path / "all" / "p2")
    save_dicom(result, case, tmp_path / "out.dcm", format)
    for folder in ("all/p1", "all/outlines", "labelled/outlines", "study/outlines"):
        (tmp_path / folder).mkdir(exist_ok=True)
        shutil.copy(tmp_path / "out.dcm", tmp_path / folder)
    assert [entry.name for entry in find_cohort(tmp_path / "all").entries] == ["p1_a", "p1_b", "p2"]
    assert [entry.name for entry in find_cohort(tmp_path / "study").entries] == ["study"]
    assert [case.name for case in find_labelled_cases(tmp_path / "labelled")] == ["p1", "p2"]


def test_follow_up_takes_the_newest_checked_outline_from_an_export(tmp_path):
    automatic = result_of(VOLUME, ALL_REGIONS, "cascade")
    for month in (1, 2):
        write_series(VOLUME, tmp_path / str(month), StudyDate=f"20240{month}01", StudyInstanceUID=f"1.2.{month}")
        save_dicom(automatic, find_case(tmp_path / str(month)), tmp_path / f"automatic{month}.dcm")
    edited, case = automatic.with_provenance(made=Fingerprint("of other labels")), find_case(tmp_path / "1")
    for name, format in (("b", "seg"), ("a", "rtstruct"), ("c", "sr")):
        save_dicom(edited, case, tmp_path / f"{name}.dcm", format)
    earlier = pydicom.dcmread(tmp_path / "b.dcm")
    earlier.InstanceCreationDate = "20240102"
    earlier.save_as(tmp_path / "b.dcm")
    assert [visit.outline for visit in find_visits(tmp_path)] == [tmp_path / "a.dcm", None]


def test_no_warning_quotes_the_patients_name(tmp_path, recwarn):
    write_series(VOLUME, tmp_path / "scans", PatientName="Mononym")
    save_dicom(result_of(VOLUME, ALL_REGIONS, "cascade"), find_case(tmp_path / "scans"), tmp_path / "out.dcm")
    assert not [each for each in recwarn if "Mononym" in str(each.message)]


def test_folders_of_dicom_labels_are_evaluated(scans, tmp_path, capsys):
    result, case = result_of(VOLUME, ALL_REGIONS, "cascade"), find_case("scans")
    for name in ("p1.seg", "p1.rtstruct", "p1.sr", "p2.rtstruct", "p3.sr"):
        save_dicom(result, case, f"dicom/{name}.dcm", name.split(".")[1])
    for name in ("p1", "p2", "p3"):
        write_volume(VOLUME, tmp_path / "images" / f"{name}.nii.gz")
    for folders, missing in ((("dicom", "images"), ["p3"]), (("images", "dicom"), [])):
        assert run("evaluate", *folders, "--json") == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["missing"], [found["cases"][name]["core"]["dice"] for name in ("p1", "p2")]) == (missing, [1, 1])


def test_labels_of_another_patient_or_day_and_damaged_ones_are_refused(scans, tmp_path):
    foreign_seg(scans, "BINARY", ["necrosis", "edema", "enhancing"])
    write_series(VOLUME, tmp_path / "stranger", PatientID="0002")
    write_series(VOLUME, tmp_path / "later", StudyDate="20240601")
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "other.dcm").read_bytes()[:-40])
    for file, folder, cause in [
        ("other.dcm", "stranger", "another patient"),
        ("other.dcm", "later", "another day"),
        ("cut.dcm", "scans", "truncated"),
        (scans[0], "scans", "neither a Segmentation"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_labels(file, find_case(folder))


def test_the_users_segments_and_the_edit_survive_every_format(scans, capsys):
    result = result_of(VOLUME, ALL_REGIONS, "cascade", user_segments=(UserSegment.of("Höhle: 1", CAVITY),))
    save_labels(result.with_provenance(made=Fingerprint("of other labels")), "a.seg.nrrd")
    steps = ["a.seg.nrrd", "b.dcm", "c.nii.gz", "d.dcm", "e.seg.nrrd"]
    for source, target in pairwise(steps):
        options = ["--images", "scans", *(["--format", "rtstruct"] if target == "d.dcm" else [])]
        assert run("convert", source, "-o", target, *options) == run("convert", source, "-o", target, *options) == 0
        back = read_labels(target)
        np.testing.assert_array_equal(back.tissues.array, LABELS)
        np.testing.assert_array_equal(back.user_segments[0].mask(LABELS.shape), CAVITY)
        assert (back.user_segments[0].name, back.method) == ("Höhle: 1", "cascade")
        assert run("convert", "truth.nii.gz", "--images", "scans", "-o", target) == 2
    assert pydicom.dcmread("d.dcm").SeriesDescription.endswith("edited")


def test_a_label_image_refuses_segments_that_overlap(tmp_path):
    own = (UserSegment.of("margin", LABELS > 0), UserSegment.of("wider", LABELS >= 0))
    result = result_of(VOLUME, ALL_REGIONS, "cascade", user_segments=own)
    with pytest.raises(InputError, match="'margin' overlaps"):
        save_labels(result, tmp_path / "out.nii.gz")
    assert not list(tmp_path.iterdir())
    save_labels(result, tmp_path / "out.seg.nrrd")
    sizes = [each.voxels.sum() for each in read_labels(tmp_path / "out.seg.nrrd").user_segments]
    assert sizes == [np.count_nonzero(LABELS), LABELS.size]


def test_a_study_goes_through_batch_refine_and_report_as_dicom(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_study(make_phantom().study.only(["t1c", "flair"]), tmp_path / "cases" / "p1")
    batch = ("batch", "cases", "-o", "results", "--method", "cascade", "--workers", "1")
    assert run(*batch, "--format", "seg", "--format", "rtstruct", "--format", "sr") == 0
    labels = read_volume(tmp_path / "results" / "p1.nii.gz")
    np.testing.assert_array_equal(read_labels("results/p1.rtstruct.dcm").tissues.array, labels.array)
    strokes = np.zeros_like(labels.array)
    strokes.flat[np.flatnonzero(labels.array)[:20]] = 255
    write_volume(replace(labels, array=strokes), tmp_path / "strokes.nii.gz")
    refine = ("refine", "cases/p1", "--segmentation", "results/p1.seg.dcm", "--strokes", "strokes.nii.gz")
    assert run(*refine, "-o", "refined.dcm", "--format", "rtstruct") == 0
    refined = read_labels("refined.dcm")
    assert not refined.tissues.array[strokes > 0].any()
    capsys.readouterr()
    assert run("report", "refined.dcm", "--images", "cases/p1", "--json") == 0
    assert json.loads(capsys.readouterr().out)["edited"] is True
    write_volume(refined.tissues, tmp_path / "results" / "p1.nii.gz")  # as an editor would
    assert run(*batch) == 0
    np.testing.assert_array_equal(read_labels("results/p1.seg.dcm").tissues.array, refined.tissues.array)
    assert pydicom.dcmread("results/p1.sr.dcm").SeriesDescription.endswith("edited")


def test_a_cavity_drawn_by_hand_is_an_edit_in_dicom_as_in_the_report(scans, capsys):
    save_labels(result_of(VOLUME), "made.nii.gz")
    write_volume(replace(VOLUME, array=np.where(CAVITY, np.uint8(4), LABELS)), Path("made.nii.gz"))
    assert run("convert", "made.nii.gz", "--input-labels", "brats2024", "--images", "scans", "-o", "a.dcm") == 0
    assert pydicom.dcmread("a.dcm").SeriesDescription.endswith("edited")
    capsys.readouterr()
    assert run("report", "made.nii.gz", "--labels", "brats2024", "--json") == 0
    assert json.loads(capsys.readouterr().out)["edited"] is True


@pytest.mark.parametrize("words", [("report", "-o", "a.html"), ("convert", "--images", "scans", "-o", "a.dcm")])
def test_a_full_disk_is_named_with_the_file(scans, capsys, words):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        status = run(words[0], "truth.nii.gz", *words[1:])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert f"braintumorseg: {words[-1]} could not be written. Is the disk full?" in capsys.readouterr().err
    assert not Path(words[-1]).exists()
