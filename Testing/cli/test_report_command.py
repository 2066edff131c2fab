import csv
import json
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pypdfium2
import pytest

from BrainTumorSegLib import write_report
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.io import cases
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_output import save_labels
from support.clinical import rigid
from support.dicom_writer import write_series
from support.patients import patient
from support.results import result_of
from support.shapes import balls, grid, with_ellipsoid


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    now = with_ellipsoid(grid((0.8, 1, 2), side_mm=100), 60, tissue=Tissue.EDEMA)
    now = with_ellipsoid(with_ellipsoid(now, (40, 24, 30), degrees=(0, 0, 35)), 12, (0, 35, 20))
    save_labels(result_of(now, ALL_REGIONS, "cascade"), "=now.nii.gz")
    save_labels(result_of(balls((20, (0, 0, 0))), ALL_REGIONS, "cascade"), "before.nrrd")


def reported(capsys, *arguments):
    assert main(["report", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_json_holds_volumes_by_region_and_lesions_largest_first(capsys):
    data = reported(capsys, "=now.nii.gz")
    values = np.asarray(nibabel.load("=now.nii.gz").dataobj)
    counts = {"whole": (values > 0).sum(), "core": (values == 3).sum(), "enhancing": (values == 3).sum()}
    assert data["volumes_ml"] == pytest.approx({region: count * 0.0016 for region, count in counts.items()})
    np.testing.assert_allclose([lesion["diameters_mm"] for lesion in data["lesions"]], [(40, 24), (12, 12)], atol=1)
    np.testing.assert_allclose(np.mean(data["lesions"][1]["ends_ras"][0], axis=0), (0, 35, 20), atol=2)
    assert (data["edited"], data["provenance"]["method"], data["side"]) == (False, "cascade", None)


def test_labels_edited_by_another_program_are_known_as_such(capsys):
    image = nibabel.load("=now.nii.gz")
    values = np.asarray(image.dataobj).copy()
    values[3, 3, 3] = 2
    nibabel.save(nibabel.Nifti1Image(values, image.affine), "=now.nii.gz")
    assert reported(capsys, "=now.nii.gz", "--labels", "brats2023")["edited"] is True


def test_the_table_and_the_map_agree_with_the_json(capsys, tmp_path):
    data = reported(capsys, "=now.nii.gz", "--previous", "before.nrrd", "--csv", "a.csv", "--growth-map", "map.nii")
    change = data["change"]["lesions"]["enhancing"]
    assert [match["course"] for match in change["matches"]] == ["matched", "new"]
    assert (data["change"]["response"], data["change"]["aligned"]) == ("PD", False)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert {row["labels"] for row in rows} == {"'=now.nii.gz"}
    lesion, targets = (next(row for row in rows if row["row"] == kind) for kind in ("lesion", "targets"))
    assert float(lesion["longest_mm"]) == pytest.approx(data["lesions"][0]["diameters_mm"][0], abs=1e-3)
    assert float(targets["volume_change_percent"]) == pytest.approx(change["targets"]["volume_ml"]["percent"], abs=1e-3)
    volumes = data["change"]["volumes_ml"]["enhancing"]
    grown_ml = (np.asarray(nibabel.load("map.nii").dataobj) == 3).sum() * 0.0016
    assert grown_ml == pytest.approx(volumes["now"] - volumes["before"], rel=0.03)


def test_with_its_scans_a_case_gets_a_side_and_a_page(capsys, tmp_path):
    phantom = patient()
    write_volume(phantom.study.reference, tmp_path / "case" / "t1c.nii")
    save_labels(result_of(phantom.tissues, ALL_REGIONS, "cascade"), "a.nrrd")
    assert main(["report", "a.nrrd", "--images", "case", "-o", "a.html"]) == 0
    tumour, brain = (np.nonzero(each.array)[2].mean() for each in (phantom.tissues, phantom.study.reference))
    side = "right" if (tumour - brain) * phantom.tissues.ijk_to_ras[0, 0] > 0 else "left"
    assert f"side: {side}" in capsys.readouterr().out
    assert "contrast T1: t1c.nii" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [[], ["--anonymous"]])
def test_only_the_scans_that_are_shown_are_read(tmp_path, monkeypatch, options):
    for sequence, scan in patient().study.scans.items():
        write_volume(scan, tmp_path / "case" / f"smith_{sequence}.nii")
    save_labels(result_of(patient().tissues, ALL_REGIONS, "cascade"), "a.nrrd")
    read, real = [], cases.read_volume
    monkeypatch.setattr(cases, "read_volume", lambda path: read.append(path.name) or real(path))
    assert main(["report", "a.nrrd", "--images", "case", "-o", "a.html", *options]) == 0
    assert sorted(read) == ["smith_flair.nii", "smith_t1c.nii"]
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "smith" not in page if options else "T2: smith_t2.nii" in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.nii -o a.html", "does not exist"),
        ("before.nrrd -o a.html --previous missing.nii", "does not exist"),
        ("before.nrrd -o a.html --t1c before.nrrd --t1 missing.nii", "does not exist"),
        ("before.nrrd -o a.doc", "must end in .html or .pdf"),
        ("before.nrrd -o a.html --csv before.nrrd", "one of the inputs"),
        ("before.nrrd --csv before.nrrd.provenance.json", "one of the inputs"),
        ("before.nrrd -o a.html --csv a.html", "a file of its own"),
        ("before.nrrd --growth-map a.nii", "need --previous"),
        ("before.nrrd --previous before.nrrd --previous-images .", "needs --images"),
        ("before.nrrd --previous before.nrrd -o a.html --growth-map a.png", "must end in"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(capsys, tmp_path, arguments, cause):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_the_side_comes_from_the_chosen_scan_on_whose_grid_the_labels_lie(capsys, tmp_path):
    phantom = patient()
    t1c, flair = (phantom.study.scans[sequence] for sequence in ("t1c", "flair"))
    save_labels(result_of(phantom.tissues, ALL_REGIONS, "cascade"), "a.nrrd")
    write_volume(flair, tmp_path / "scan.nii")
    side = reported(capsys, "a.nrrd", "--flair", "scan.nii")["side"]
    across = rigid((0, 0, 0), ({"right": 60, "left": -60}[side], 0, 0))
    write_volume(replace(t1c, ijk_to_ras=across @ t1c.ijk_to_ras), tmp_path / "case" / "t1c.nii")
    assert reported(capsys, "a.nrrd", "--images", "case", "--flair", "scan.nii")["side"] == side


def test_labels_that_lost_their_scans_two_forms_get_them_back(tmp_path):
    ball = balls((20, (0, 0, 0)))
    scan, aside = nibabel.Nifti1Image(ball.array.T.astype(np.int16), None), rigid((0, 0, 0), (15, 0, 0))
    scan.set_qform(ball.ijk_to_ras, 1)
    scan.set_sform(aside @ ball.ijk_to_ras, 2)
    nibabel.save(scan, "flair.nii")
    write_volume(replace(ball, ijk_to_ras=aside @ aside @ ball.ijk_to_ras), tmp_path / "t1c.nii")
    scans = ["--t1c", "t1c.nii", "--flair", "flair.nii"]
    assert main(["convert", "before.nrrd", *scans, "-o", "labels.nii"]) == 0
    assert main(["report", "before.nrrd", *scans, "--previous", "before.nrrd", "--growth-map", "map.nii"]) == 0
    for written in map(nibabel.load, ("labels.nii", "map.nii")):
        np.testing.assert_allclose(written.get_sform(), scan.get_sform(), atol=1e-4)
        np.testing.assert_allclose(written.get_qform(), scan.get_qform(), atol=1e-4)


def test_a_mask_is_measured_as_the_region_that_it_is_said_to_be(capsys, tmp_path):
    ball = balls((20, (0, 0, 0)))
    write_volume(replace(ball, array=np.uint8(ball.array > 0)), tmp_path / "mask.nii")
    data = reported(capsys, "mask.nii", "--previous", "mask.nii", "--region", "enhancing", "-o", "a.pdf")
    assert (list(data["volumes_ml"]), list(data["change"]["volumes_ml"])) == (["enhancing"], ["enhancing"])
    assert (data["lesion_region"], data["whole_tumour"]) == ("enhancing", None)


def test_dicom_gives_the_patient_and_the_order_of_the_visits(capsys, tmp_path):
    save_labels(result_of(patient().tissues, ALL_REGIONS, "cascade"), "a.nrrd")
    name = {"PatientName": "Yamada^Tarou=山田^太郎", "PatientID": "ID-4711", "PatientBirthDate": "00000000"}
    for folder, fields in (("june", name | {"StudyDate": "20240601"}), ("march", name), ("other", {})):
        write_series(patient().study.reference, tmp_path / folder, enhanced=True, **fields)
    data = reported(capsys, "a.nrrd", "--images", "june", "-o", "a.pdf", "--reviewer", "Dr Okafor")
    first_page = pypdfium2.PdfDocument((tmp_path / "a.pdf").read_bytes())[0].get_textpage().get_text_range()
    for fact in ("Yamada, Tarou (山田 太郎)", "ID-4711", "2024-06-01", "9, AX T1 MPRAGE POST", "Dr Okafor"):
        assert fact in first_page
    assert data["lesions"][0]["location"]["side"] == data["side"] is not None
    assert "Yamada" not in json.dumps(data)
    for earlier, cause in (("other", "different patients"), ("june", "is later than")):
        arguments = f"report a.nrrd --images march --previous a.nrrd --previous-images {earlier} -o b.html --anonymous"
        assert main(arguments.split()) == 2
        assert cause in capsys.readouterr().err
        assert not (tmp_path / "b.html").exists()


def test_a_report_with_a_reviewer_is_kept(capsys):
    assert [main(["report", "=now.nii.gz", "-o", "a.pdf", *options]) for options in ([], ["--reviewer", "Lee"])] == [
        0,
        0,
    ]
    signed = Path("a.pdf").read_bytes()
    assert main(["report", "before.nrrd", "-o", "a.pdf"]) == 2
    assert ("names its reviewer" in capsys.readouterr().err, Path("a.pdf").read_bytes()) == (True, signed)
    assert main(["report", "before.nrrd", "-o", "a.pdf", "--overwrite"]) == 0


@pytest.mark.parametrize("is_proposed", [True, False])
def test_one_call_gives_the_commands_report_and_a_drawn_cavity_is_an_edit(capsys, is_proposed):
    cavity = replace(UserSegment.of("resection cavity", balls((10, (0, 24, 0))).array), is_proposed=is_proposed)
    result = result_of(replace(balls((20, (0, 0, 0))), name="a.nii.gz"), user_segments=(cavity,)).as_made()
    save_labels(result, "a.nii.gz")
    by_command, in_python = reported(capsys, "a.nii.gz"), write_report(result, "a.html")
    for key in ("volumes_ml", "user_segments", "edited", "lesions"):
        assert json.loads(json.dumps(in_python[key])) == by_command[key]
    assert (len(by_command["user_segments"]), by_command["edited"]) == (1, not is_proposed)
    assert ("then edited" in Path("a.html").read_text(encoding="utf-8")) == (not is_proposed)
