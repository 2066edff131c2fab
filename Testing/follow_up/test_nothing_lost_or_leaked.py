"""A follow-up's folder, run into again: edits are used, and nothing gains or shows an identity unasked."""

import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pypdfium2
import pytest

import BrainTumorSegLib
from BrainTumorSegLib import Segmentation, follow_patient, load_study, read_labels, save_follow_up, save_labels
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.report.course.folder import sole_writer
from support.dicom_writer import write_study
from support.patients import patient
from support.volumes import reordered

NAME = "Mustermann"


def follow_up(*arguments):
    return main(["follow-up", *map(str, arguments), "-o", "out", "--method", "cascade", "--json"])


def text_of(folder):
    """The names and the contents of all its files."""
    texts = []
    for path in Path(folder).iterdir():
        if path.suffix == ".pdf":
            texts += [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path.read_bytes())]
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        texts += [path.name, content.decode("latin-1")]
    return " ".join(texts)


def edit(path):
    labels = read_labels(path).tissues
    labels.array[np.nonzero(labels.array)[0].min()] = 0
    write_volume(labels, Path(path))
    return Path(path).read_bytes()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    write_study(patient().study.only(["t1c"]), folder / f"{NAME}_march", PatientName=f"{NAME}^Erika")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert follow_up(f"{NAME}_march") == 0
    return folder


@pytest.fixture
def visit(first_run, tmp_path, monkeypatch):
    """A DICOM visit that is named after its patient, and has been followed into `out`."""
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path(f"{NAME}_march")


def test_an_anonymous_folder_has_the_name_nowhere_and_stays_so_until_asked(visit, capsys):
    assert NAME in text_of("out")
    for options in (["--pdf", "--anonymous"], []):
        assert follow_up(visit, *options) == 0
        assert NAME not in text_of("out") + "".join(capsys.readouterr())
        Path("out/follow-up.csv").unlink()
    assert [path.name for path in Path("out").glob("*.nii.gz")] == ["visit 1.nii.gz"]

    edit("out/visit 1.nii.gz")
    assert follow_up(visit, "--no-anonymous") == 0
    assert json.loads(capsys.readouterr().out)["visits"][0]["outline"] == "reviewed"
    assert NAME in pypdfium2.PdfDocument(Path("out/follow-up.pdf").read_bytes())[0].get_textpage().get_text_range()


def test_an_anonymous_follow_up_does_not_name_an_imported_structure(visit, capsys):
    made = read_labels(f"out/{visit}.nii.gz")
    margin = UserSegment.of(f"PTV_{NAME}_20240603", made.tissues.array > 0)
    save_labels(Segmentation(made.tissues, made.regions, user_segments=(margin,)), f"{NAME}.seg.nrrd")
    assert follow_up(visit, "--outlines", f"{NAME}.seg.nrrd", "--anonymous", "--pdf") == 0
    assert NAME not in text_of("out") + "".join(capsys.readouterr())


@pytest.mark.parametrize("change", ["renamed", "header", "both"])
def test_an_edit_follows_its_scans(visit, capsys, change):
    edited = edit(f"out/{visit}.nii.gz")
    for path in visit.rglob("*") if change != "renamed" else ():
        if path.is_file():
            file = pydicom.dcmread(path)
            file.InstitutionName = "Another export"
            file.save_as(path)
    assert follow_up(visit if change == "header" else visit.rename("spring")) == 0

    [followed] = json.loads(capsys.readouterr().out)["visits"]
    assert followed["outline"] == "reviewed"
    assert followed["volumes_ml"] == pytest.approx(read_labels(f"out/{visit}.nii.gz").volumes_ml)
    assert Path(f"out/{visit}.nii.gz").read_bytes() == edited


def test_a_shifted_outline_is_an_edit_that_segment_does_not_replace(visit, capsys):
    path = Path(f"out/{visit}.nii.gz")
    labels = read_labels(path).tissues
    write_volume(replace(labels, array=np.roll(labels.array, 6, axis=2)), path)
    assert main(["report", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["edited"] is True
    assert main(["segment", str(visit), "-o", str(path)]) == 2


def test_the_refusal_of_a_copied_folder_names_all_that_would_be_lost(visit, capsys):
    edit(f"out/{visit}.nii.gz")
    for hidden in Path("out").glob(".*"):
        hidden.unlink()
    assert follow_up(visit) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in ("follow-up.html", "follow-up.csv", f"{visit}.nii.gz", "--outlines"))


def test_a_second_run_into_the_folder_is_refused(visit):
    words = [sys.executable, "-m", "BrainTumorSegLib", "follow-up", visit.absolute(), "-o", Path("out").absolute()]
    with sole_writer(Path("out")):
        second = subprocess.run(
            words, cwd=Path(BrainTumorSegLib.__file__).parents[1], capture_output=True, text=True, check=False
        )
    assert (second.returncode, "Another follow-up is writing" in second.stderr) == (2, True)


def test_python_leaves_no_name_in_a_folder_that_it_makes_anonymous(visit):
    save_follow_up(follow_patient(visit, method="cascade"), "out", anonymous=True)
    assert NAME not in text_of("out")


@pytest.mark.parametrize("is_same_scan", [True, False])
def test_an_edit_is_used_in_another_voxel_order_and_named_on_other_scans(visit, capsys, is_same_scan):
    edit(f"out/{visit}.nii.gz")
    scan = reordered(load_study(visit).reference, (2, 0, 1), (0,))
    write_volume(replace(scan, array=scan.array * np.float32(1 if is_same_scan else 2)), Path("spring/t1c.nii"))
    assert follow_up("spring") == 0
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["visits"][0]["outline"] == "reviewed") == is_same_scan
    assert ("is an edit on other scans" in printed.err) == (not is_same_scan)


@pytest.mark.parametrize("is_told", [True, False])
def test_python_picks_up_an_edit_as_the_command_does(visit, is_told):
    edited = edit(f"out/{visit}.nii.gz")
    save_follow_up(follow_patient(visit, method="cascade", folder="out" if is_told else None), "out")
    assert ",reviewed," in Path("out/follow-up.csv").read_text(encoding="utf-8-sig")
    assert Path(f"out/{visit}.nii.gz").read_bytes() == edited


def test_saving_again_picks_up_an_edit_that_was_made_in_between(visit):
    followed = follow_patient(visit, method="cascade", folder="out")
    edit(f"out/{visit}.nii.gz")
    save_follow_up(followed, "out")
    assert ",reviewed," in Path("out/follow-up.csv").read_text(encoding="utf-8-sig")
