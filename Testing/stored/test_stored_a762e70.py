"""
What users stored with commit a762e70 (release 0.2.0) opens whole. make_a762e70.py tells how the files were written.

These tests use only what the manual shows, so they hold however the inner types change.
"""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

from BrainTumorSegLib import CaseMemory, Volume, read_labels, refine, segment
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.corrections.corrector import Corrector
from BrainTumorSegLib.phantom import make_phantom
from BrainTumorSegLib.pipeline import load_model
from BrainTumorSegLib.preprocess import preparation, sharpness
from support.cohorts import summary
from support.dicom_seg_reader import read_segments

STORED = Path(__file__).with_name("a762e70")
VOXEL_ML = 0.008
PAPERS = ("voxel-forest", "wavelet-forest", "superpixel-svm")
MODELS = ("ensemble", "unet", "cascade", *PAPERS, *(f"{method}-published" for method in PAPERS))
FOLLOW_UP = ("follow-up", "scans/march", "scans/june", "--dates", "2024-03-01", "2024-06-03", "-o", "follow-up")
DICOM_FORMATS = ("seg", "rtstruct", "sr")
BATCH = ("batch", "scans/dicom", "-o", "batch", "--workers", 1, *(f"--format={name}" for name in DICOM_FORMATS))


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The working directory holds scans/, results/, follow-up/ and batch/."""
    shutil.unpack_archive(STORED / "folders.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def json_of(capsys):
    """A function that runs a command, and gives its JSON."""

    def run_for_json(*arguments):
        capsys.readouterr()
        assert run(*arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return run_for_json


@pytest.fixture(scope="module")
def study():
    return make_phantom(3).study


def run(*arguments):
    return main(list(map(str, arguments)))


def expected(name):
    return json.loads((STORED / "expected" / f"{name}.json").read_text())


def volume_in(path):
    image = nibabel.load(path)
    return Volume(np.asarray(image.dataobj).T, image.affine)


def volumes_ml_in(path):
    labels = volume_in(path).array
    values = {"whole": (1, 2, 3), "core": (1, 3), "enhancing": (3,)}
    return {region: pytest.approx(np.isin(labels, values[region]).sum() * VOXEL_ML) for region in values}


def erase_edema(path):
    image = nibabel.load(path)
    labels = np.asarray(image.dataobj)
    nibabel.save(nibabel.Nifti1Image(labels * (labels != 2), image.affine, image.header), path)


@pytest.mark.parametrize("name", MODELS)
def test_a_sites_model_gives_what_it_gave(name, study, monkeypatch):
    """Every number is read as it was stored, and gives the same probabilities from scans that are prepared alike."""
    path = STORED / "models" / f"{name}.npz"
    model = load_model(None, path)
    with np.load(path) as file:
        header = json.loads(file["header"].tobytes())
        for entry in set(file) - {"header"}:
            owner, _, key = entry.partition("/")
            arrays = model.locator if owner == "locator" else model.fitted.arrays
            np.testing.assert_array_equal(arrays[key], file[entry])

    result = segment(study, model=path, as_published=name.endswith("-published"))
    assert result.method == name.removesuffix("-published")
    assert result.provenance.model == header["training"]
    # That release's bias correction dimmed the tumour, so its models now draw a little more.
    assert result.volumes_ml["whole"] == pytest.approx(expected("models")[name]["whole"], rel=0.1)

    monkeypatch.setattr(preparation, "correct_bias_field", lambda image, _, *, values, **__: (image, values))
    monkeypatch.setattr(sharpness, "_SHARPNESS", 0.247)
    maps = segment(study, model=path, probabilities=True).probabilities
    sums_ml = {region: maps[region].array.sum() / 1000 for region in maps}
    assert sums_ml == pytest.approx(expected("probabilities")[name], rel=0.01)


@pytest.mark.usefixtures("folders")
class TestProvenance:
    """The results have a place, notes, a warning and a proposed cavity."""

    @pytest.mark.parametrize("name", ["unedited", "edited"])
    def test_the_report_says_what_it_said(self, name, json_of):
        report, before = json_of("report", f"results/{name}.nii.gz"), expected(name)
        assert report["edited"] is (name == "edited")
        assert report["volumes_ml"] == volumes_ml_in(f"results/{name}.nii.gz")
        [cavity] = report["user_segments"]
        assert (cavity["name"], cavity["proposed"]) == ("resection cavity", True)
        assert cavity["volume_ml"] == pytest.approx(5.544)
        assert report["lesions"][0]["volume_ml"] == pytest.approx(before["lesions"][0]["volume_ml"])
        for field in ("program", "method", "model", "inputs", "preparation", "notes", "doubts", "confidence", "places"):
            assert report["provenance"][field] == before["provenance"][field], field

    def test_the_page_shows_the_warning_the_place_and_the_proposal(self):
        assert run("report", "results/unedited.nii.gz", "--images", "scans/march", "-o", "report.html") == 0
        page = Path("report.html").read_text(encoding="utf-8")
        assert "The two models disagree on the whole tumour" in page
        assert "0.5 mL, left, enhancing" in page
        assert "The resection cavity is a proposal" in page

    @pytest.mark.parametrize("name", ["unedited", "edited"])
    def test_a_converted_copy_keeps_the_record(self, name, json_of):
        assert run("convert", f"results/{name}.nii.gz", "-o", "copy.seg.nrrd") == 0
        report, before = json_of("report", "copy.seg.nrrd"), expected(name)
        assert report["edited"] is (name == "edited")
        assert report["user_segments"][0]["proposed"]
        for field in ("method", "notes", "doubts", "places"):
            assert report["provenance"][field] == before["provenance"][field], field

    def test_an_edit_made_today_shows(self, json_of):
        erase_edema("results/unedited.nii.gz")
        assert json_of("report", "results/unedited.nii.gz")["edited"] is True

    def test_the_unedited_result_is_replaced(self):
        assert run("segment", "scans/march", "-o", "results/unedited.nii.gz") == 0
        assert 4 not in volume_in("results/unedited.nii.gz").array

    def test_the_edited_result_is_kept(self, capsys):
        labels = Path("results/edited.nii.gz")
        before = labels.read_bytes()
        assert run("segment", "scans/march", "-o", labels) == 2
        assert "--overwrite" in capsys.readouterr().err
        assert labels.read_bytes() == before


@pytest.mark.usefixtures("folders")
class TestFollowUpFolder:
    """March's outline was edited after the run."""

    def test_a_rerun_measures_the_edit_and_renews_the_rest(self, json_of):
        edit, page = Path("follow-up/march.nii.gz").read_bytes(), Path("follow-up/follow-up.html").read_bytes()
        march, june = json_of(*FOLLOW_UP)["visits"]
        assert (march["date"], june["date"]) == ("2024-03-01", "2024-06-03")
        assert (march["outline"], june["outline"]) == ("reviewed", "automatic")
        assert Path("follow-up/march.nii.gz").read_bytes() == edit
        assert march["volumes_ml"] == volumes_ml_in("follow-up/march.nii.gz")
        assert june["volumes_ml"] == volumes_ml_in("follow-up/june.nii.gz")
        assert Path("follow-up/follow-up.html").read_bytes() != page
        with Path("follow-up/follow-up.csv").open(encoding="utf-8-sig", newline="") as file:
            assert float(next(csv.DictReader(file))["whole_ml"]) == pytest.approx(march["volumes_ml"]["whole"])

    def test_a_table_that_the_user_wrote_in_is_kept(self):
        table = Path("follow-up/follow-up.csv")
        table.write_bytes(table.read_bytes() + b"my note\n")
        assert run(*FOLLOW_UP) == 2
        assert table.read_bytes().endswith(b"my note\n")


@pytest.mark.usefixtures("folders")
class TestBatchFolder:
    """Case b was edited. Each case has a SEG, a structure set and a structured report."""

    def test_a_rerun_keeps_the_edit_and_takes_a_new_case(self):
        before, edit = summary(Path("batch")), Path("batch/b.nii.gz").read_bytes()
        shutil.copytree("scans/dicom/a", "scans/dicom/c")
        for path in Path("scans/dicom/c").glob("*/*"):
            image = pydicom.dcmread(path)
            image.PatientID = "c"
            image.save_as(path)

        assert run(*BATCH) == 0
        rows = summary(Path("batch"))
        assert {case: row["status"] for case, row in rows.items()} == {"a": "done", "b": "edited", "c": "done"}
        assert Path("batch/b.nii.gz").read_bytes() == edit
        for column in ("whole_ml", "core_ml", "enhancing_ml", "confidence", "method", "study_date", "sequences"):
            assert rows["b"][column] == before["b"][column], column
        assert float(rows["a"]["whole_ml"]) == pytest.approx(float(before["a"]["whole_ml"]), rel=0.05)
        assert sorted(path.name for path in Path("batch").glob("*.csv")) == ["summary.csv"]
        for name in DICOM_FORMATS:
            assert "automatic" in pydicom.dcmread(f"batch/a.{name}.dcm").SeriesDescription
            assert "edited" in pydicom.dcmread(f"batch/b.{name}.dcm").SeriesDescription

    def test_an_edit_made_today_renews_the_dicom_files(self):
        erase_edema("batch/a.nii.gz")
        assert run(*BATCH) == 0
        assert summary(Path("batch"))["a"]["status"] == "edited"
        assert read_labels("batch/a.seg.dcm").volumes_ml == volumes_ml_in("batch/a.nii.gz")
        for name in DICOM_FORMATS:
            assert "edited" in pydicom.dcmread(f"batch/a.{name}.dcm").SeriesDescription

    def test_a_summary_that_the_user_wrote_in_is_kept(self):
        table = Path("batch/summary.csv")
        table.write_bytes(table.read_bytes() + b"my note\n")
        assert run(*BATCH) == 2
        assert table.read_bytes().endswith(b"my note\n")

    @pytest.mark.parametrize("name", ["seg", "rtstruct"])
    @pytest.mark.parametrize("case", "ab")
    def test_an_export_reads_as_its_labels(self, case, name, json_of):
        report = json_of("report", f"batch/{case}.{name}.dcm", "--images", f"scans/dicom/{case}")
        assert report["volumes_ml"] == volumes_ml_in(f"batch/{case}.nii.gz")
        assert report["edited"] is (case == "b")
        assert report["provenance"]["method"] == "ensemble"


@pytest.mark.usefixtures("folders")
class TestSeg:
    """It was converted from the unedited result, with its proposed cavity."""

    def test_it_comes_back_voxel_for_voxel(self):
        labels = volume_in("results/unedited.nii.gz")
        assert np.array_equal(read_segments(pydicom.dcmread("results/outline.dcm"), labels) > 0, labels.array > 0)
        assert read_labels("results/outline.dcm").volumes_ml == volumes_ml_in("results/unedited.nii.gz")
        assert run("convert", "results/outline.dcm", "--images", "scans/dicom/a", "-o", "back.nii.gz") == 0
        assert np.array_equal(volume_in("back.nii.gz").array, labels.array)

    def test_it_keeps_its_record(self, json_of):
        report, before = json_of("report", "results/outline.dcm"), expected("unedited")
        assert report["edited"] is False
        assert report["user_segments"][0]["proposed"]
        for field in ("method", "notes", "doubts", "confidence"):
            assert report["provenance"][field] == before["provenance"][field], field

    def test_it_may_be_replaced(self):
        assert run("convert", "batch/a.nii.gz", "--images", "scans/dicom/a", "-o", "results/outline.dcm") == 0
        assert read_labels("results/outline.dcm").volumes_ml == volumes_ml_in("batch/a.nii.gz")


@pytest.mark.usefixtures("folders")
def test_a_saved_memory_carries_a_stroke_as_it_did():
    """The upper half of the tumour is missing, and with that release's corrector one stroke brings much of it back."""
    before, labels = expected("memory"), volume_in("scans/memory-labels.nii")
    k, j, i = before["middle"]
    missed = labels.array.copy()
    missed[k:] = 0
    strokes = np.zeros_like(missed)
    strokes[k + 4, j - 2 : j + 2, i - 2 : i + 2] = 2

    memory, corrector = CaseMemory.load("scans/memory.npz"), Corrector.load(STORED / "corrector.npz")
    refined = refine(memory, replace(labels, array=missed), replace(labels, array=strokes), corrector)
    assert np.count_nonzero(missed) == before["before"]
    assert np.count_nonzero(refined.array) == pytest.approx(before["after"], rel=0.02)
    memory.save("scans/memory.npz")
    with np.load("scans/memory.npz") as file:
        assert np.array_equal(file["belief"], memory.probabilities)
