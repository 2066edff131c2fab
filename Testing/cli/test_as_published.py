"""The two forms of a paper's method are never taken for each other, by any command or in anything that it writes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from BrainTumorSegLib import VisitInput, follow_patient, load_study, read_labels
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.methods.model_file import SHIPPED_MODELS
from BrainTumorSegLib.phantom import make_phantom
from support.cohorts import summary

METHOD = "superpixel-svm"
FORMS = {"hybrid": [], "as published": ["--as-published"]}
CREDITS = {"hybrid": "Wu et al. (2019), helped by BrainTumorSeg", "as published": "Wu et al. (2019), as published"}


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A case, and its result by each form."""
    root = tmp_path_factory.mktemp("forms")
    write_volume(make_phantom().study.scans["flair"], root / "cases" / "a" / "flair.nii")
    for form, flags in FORMS.items():
        assert run("segment", root / "cases" / "a", "--method", METHOD, *flags, "-o", root / f"{form}.nii.gz") == 0
    return root


@pytest.fixture(autouse=True)
def among_the_files(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_the_provenance_and_the_report_say_whose_work_it_is(form):
    record = json.loads(Path(f"{form}.nii.gz.provenance.json").read_text())
    assert (record["method"], record["as_published"]) == (METHOD, form == "as published")
    assert CREDITS[form] in record["credit"]
    assert run("report", f"{form}.nii.gz", "-o", "report.html") == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert f"automatic ({METHOD} {form})" in page
    assert CREDITS[form] in page


def test_a_record_without_a_form_is_of_the_hybrid():
    stored = Path(__file__).parents[1] / "stored" / "6ba9d5f" / "models" / f"{METHOD}.nii.gz"
    assert read_labels(stored).provenance.method_title == f"{METHOD} hybrid"


def test_a_model_file_names_its_own_form():
    assert run("segment", "cases/a", "--model", SHIPPED_MODELS / f"{METHOD}-published.npz", "-o", "own.nii.gz") == 0
    assert Path("own.nii.gz").read_bytes() == Path("as published.nii.gz").read_bytes()
    assert Path("own.nii.gz").read_bytes() != Path("hybrid.nii.gz").read_bytes()


@pytest.mark.parametrize("command", ["segment cases/a", "batch cases", "follow-up cases/a"])
@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ([], "ensemble has no published form"),
        (["--model", SHIPPED_MODELS / "cascade.npz"], "cascade has no published form"),
        (["--model", SHIPPED_MODELS / f"{METHOD}.npz"], f"for {METHOD} hybrid, not for {METHOD} as published"),
    ],
)
def test_what_is_not_as_published_is_refused(command, choice, message, capsys):
    assert run(*command.split(), *choice, "--as-published", "-o", "out.nii.gz") == 2
    assert message in capsys.readouterr().err
    assert not Path("out.nii.gz").exists()


def test_a_batch_does_not_keep_results_of_the_other_form(capsys):
    command = "batch", "cases", "-o", "out", "--method", METHOD, "--workers", 1
    for form, flags in FORMS.items():
        assert run(*command, *flags) == 0
        assert summary(Path("out"))["a"]["form"] == form
        assert Path("out/a.nii.gz").read_bytes() == Path(f"{form}.nii.gz").read_bytes()
    tissues = read_labels("out/a.nii.gz").labels()
    write_volume(replace(tissues, array=tissues.array[::-1]), Path("out/a.nii.gz"))
    assert run(*command) == 1
    assert "was edited, and its scans, model or options have changed" in capsys.readouterr().err


def test_visits_of_the_two_forms_are_not_compared_as_they_are(capsys):
    assert run("report", "hybrid.nii.gz", "--previous", "as published.nii.gz") == 0
    assert f"different methods ({METHOD} as published, {METHOD} hybrid)" in capsys.readouterr().out


@pytest.mark.parametrize("form", FORMS)
def test_a_follow_up_takes_over_only_a_result_of_its_own_form(form):
    visit = VisitInput("a", load_study("cases/a"), outline=Path(f"{form}.nii.gz"))
    (followed,) = follow_patient([visit], method=METHOD, as_published=True, pictures=False).visits
    assert (followed.is_as_given, followed.result.provenance.as_published) == (form == "as published", True)
