"""What users stored with commit 6ba9d5f opens whole. make_6ba9d5f.py tells how the files were written."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

from BrainTumorSegLib import load_study, segment
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.provenance import read_record
from BrainTumorSegLib.phantom import make_phantom
from BrainTumorSegLib.pipeline import load_model
from BrainTumorSegLib.preprocess import preparation
from support.cohorts import summary

STORED = Path(__file__).with_name("6ba9d5f")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3)


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj).T


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.mark.parametrize("method", ["cascade", "voxel-forest", "wavelet-forest", "superpixel-svm"])
def test_a_sites_model_gives_what_it_gave(method, phantom, monkeypatch):
    """Every number is read as it was stored, and gives the same regions from scans that are prepared as they were."""
    model, file = load_model(None, STORED / "models" / f"{method}.npz"), np.load(STORED / "models" / f"{method}.npz")
    for name in set(file) - {"header"}:
        owner, _, entry = name.partition("/")
        np.testing.assert_array_equal((model.locator if owner == "locator" else model.fitted.arrays)[entry], file[name])
    result = segment(phantom.study, model=model)
    before = json.loads((STORED / "models" / f"{method}.nii.gz.provenance.json").read_text())
    assert (result.method, list(result.regions), result.provenance.model) == (
        method,
        before["regions"],
        before["model"],
    )
    now, then = result.labels().array, voxels(STORED / "models" / f"{method}.nii.gz")
    assert dice(now > 0, then > 0) > 0.9
    # That release left the bias field of a stripped scan in.
    monkeypatch.setattr(preparation, "correct_bias_field", lambda image, _, *, values, **__: (image, values))
    now = segment(phantom.study, model=model).labels().array
    for region in result.regions:
        assert dice(region.mask(now), region.mask(then)) > 0.9


@pytest.mark.parametrize("case", "ab")
def test_a_provenance_record_keeps_every_field(case):
    labels = STORED / "batch" / f"{case}.nii.gz"
    fields = json.loads(labels.with_name(f"{labels.name}.provenance.json").read_text())
    assert {name: read_record(labels).to_data()[name] for name in fields} == fields


@pytest.mark.parametrize(("case", "is_edited"), [("a", False), ("b", True)])
def test_a_result_is_replaced_unless_it_was_edited(stored, case, is_edited):
    labels = stored / "batch" / f"{case}.nii.gz"
    status = run("segment", stored / "cases" / "b", "--method", "cascade", "-o", labels)
    is_kept = labels.read_bytes() == (STORED / "batch" / labels.name).read_bytes()
    assert (status, is_kept) == ((2, True) if is_edited else (0, False))


def test_a_batch_resumes_and_keeps_the_edit(stored):
    shutil.copytree(stored / "cases" / "b", stored / "cases" / "c")
    output, before = stored / "batch", STORED / "batch"
    (output / "summary.csv").write_text("case,my note\n")
    assert run("batch", stored / "cases", "-o", output, "--workers", 1) == 0
    rows = summary(output)
    assert {case: row["status"] for case, row in rows.items()} == {"a": "done", "b": "edited", "c": "done"}
    assert (output / "b.nii.gz").read_bytes() == (before / "b.nii.gz").read_bytes()
    assert float(rows["b"]["whole_ml"]) == pytest.approx(np.count_nonzero(voxels(before / "b.nii.gz")) * 0.008)
    assert dice(voxels(output / "a.nii.gz") > 0, voxels(before / "a.nii.gz") > 0) > 0.85
    assert (output / "summary-earlier.csv").read_text() == "case,my note\n"
    # One cohort, one method, whatever the default has become.
    assert len({read_record(output / f"{case}.nii.gz").provenance.method for case in "ac"}) == 1


@pytest.mark.parametrize("change", ["numbering", "scan"])
def test_an_edit_in_a_batch_is_not_measured_against_what_it_does_not_fit(stored, change):
    shutil.rmtree(stored / "cases" / "a")
    if change == "scan":
        scan = nibabel.load(STORED / "cases" / "b" / "flair.nii.gz")
        nibabel.save(scan.slicer[1:], stored / "cases" / "b" / "flair.nii.gz")
    options = ["--labels", "decathlon"] if change == "numbering" else []
    assert run("batch", stored / "cases", "-o", stored / "batch", *options) == 1
    assert "was edited" in summary(stored / "batch")["b"]["cause"]


def test_a_training_set_is_read_with_its_labels(stored):
    [case] = (stored / "training-set").iterdir()
    assert load_study(case).sequences == ("t1c", "flair")
    (stored / "results").mkdir()
    shutil.copy(stored / "batch" / "a.nii.gz", stored / "results" / f"{case.name}.nii.gz")  # from the same scans
    assert run("evaluate", stored / "results", stored / "training-set", "-o", stored / "scores") == 0
    with (stored / "scores" / "scores.csv").open(encoding="utf-8-sig") as file:
        row = dict(zip(*(line.strip().split(",") for line in file), strict=True))
    assert [float(row[f"{region}_dice"]) for region in ("whole", "core", "enhancing")] == [1, 1, 1]
