"""The batch's bookkeeping, in one process, on tiny cases that a threshold segments."""

import errno
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from BrainTumorSegLib import load_study, save_labels
from BrainTumorSegLib.batch import batch as batch_work
from BrainTumorSegLib.batch.output_folder import OutputFolder
from BrainTumorSegLib.cli import batch, main
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.methods.model_file import Fitted, Model
from support.cohorts import contents, summary
from support.dicom_writer import write_series
from support.results import result_of


def cube(side, value=100):
    array = np.zeros((14, 14, 14), np.uint8)
    array[1 : 1 + side, 1 : 1 + side, 1 : 1 + side] = value
    return Volume(array, np.diag([2.0, 2, 2, 1]))


class Site:
    """Cases a and b. A scan's brightness is its result's confidence in per cent, and an odd one raises a doubt."""

    def __init__(self, root):
        self.root, self.cases, self.out, self.segmented = root, root / "cases", root / "out", []
        self.meanwhile = lambda: None
        self.set_model(0)
        self.set_scan("a", cube(5))
        self.set_scan("b", cube(10))

    def set_scan(self, case, volume):
        write_volume(volume, self.cases / case / f"{case}_flair.nii")

    def set_model(self, weight):
        Model("cascade", ("flair",), {}, Fitted({"weight": np.array([weight])}), {}).save(self.root / "model.npz")

    def segment(self, study, **_):
        scan = study.reference
        self.segmented.append(scan.name[0])
        self.meanwhile()
        tissues, brightness = replace(scan, array=(scan.array > 0) * np.uint8(2)), int(scan.array.max())
        return result_of(
            tissues, (Region.WHOLE,), "cascade", doubts=("Odd.",) * (brightness % 2), confidence=brightness / 100
        )

    def run(self, *options, cases=None):
        """The exit status, and the cases that were segmented."""
        self.segmented = []
        arguments = ["batch", cases or self.cases, "-o", self.out, "--model", self.root / "model.npz", *options]
        return main(list(map(str, arguments))), "".join(self.segmented)


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.setattr(batch_work, "segment", site.segment)
    monkeypatch.setattr(batch, "in_processes", lambda _, work, items: (pair for pair in enumerate(map(work, items))))
    return site


def test_the_summary_holds_what_the_labels_can_tell(site):
    assert site.run() == (0, "ab")
    row = summary(site.out)["b"]
    assert [row[column] for column in ("status", "labels", "whole_ml", "core_ml")] == ["done", "b.nii.gz", "8.0", ""]
    assert float(row["whole_longest_mm"]) == pytest.approx(20 * 2**0.5, abs=2)


def test_only_what_has_changed_is_redone(site):
    site.run()
    before = contents(site.out)
    os.utime(site.cases / "a" / "a_flair.nii", (0, 0))
    assert site.run() == (0, "")
    assert contents(site.out) == before
    site.set_scan("b", cube(5))
    assert site.run() == (0, "b")
    assert summary(site.out)["b"]["whole_ml"] == "1.0"
    (site.out / "a.nii.gz").unlink()
    assert site.run() == (0, "a")
    site.set_model(1)
    assert site.run() == (0, "ab")
    assert site.run("--labels", "decathlon") == (0, "ab")
    assert read_volume(site.out / "a.nii.gz").array.max() == 1
    assert site.run("--labels", "decathlon", "--trust-sequences") == (0, "ab")


def test_the_truths_convention_can_be_given_without_segmenting_again(site):
    write_volume(cube(5, 1), site.cases / "a" / "a_seg.nii")
    assert site.run("--truth-labels", "decathlon") == (0, "ab")
    assert summary(site.out)["a"]["truth"].startswith("a_seg.nii, read as decathlon")
    assert site.run("--truth-labels", "brats2021") == (0, "")
    assert summary(site.out)["a"]["truth"].startswith("a_seg.nii, read as brats2021")


def test_voxels_in_a_file_beside_their_header_count_as_input(site):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 14 14 14\nencoding: raw\ndata file: c_flair.raw\n"
    (site.cases / "c").mkdir()
    (site.cases / "c" / "c_flair.nhdr").write_text(header)
    for side, expected in ((4, "abc"), (5, "c")):
        cube(side).array.tofile(site.cases / "c" / "c_flair.raw")
        assert site.run() == (0, expected)


def test_an_edit_is_measured_and_never_overwritten(site):
    site.run()
    write_volume(cube(10, 2), site.out / "a.nii.gz")
    edit = (site.out / "a.nii.gz").read_bytes()
    assert site.run() == (0, "")
    assert [summary(site.out)["a"][column] for column in ("status", "whole_ml", "core_ml")] == ["edited", "8.0", ""]
    site.set_model(1)
    assert site.run() == (1, "b")
    assert "was edited" in summary(site.out)["a"]["cause"]
    assert (site.out / "a.nii.gz").read_bytes() == edit


def test_an_edit_saved_while_its_case_is_redone_is_kept(site):
    site.run()
    site.set_scan("a", cube(6))
    site.meanwhile = lambda: (site.out / "a.nii.gz").write_bytes(b"mine")
    assert site.run() == (1, "a")
    assert (site.out / "a.nii.gz").read_bytes() == b"mine"


@pytest.mark.parametrize(("name", "outcome"), [("a.nii.gz", (1, "b")), ("summary.csv", (2, ""))])
def test_files_that_no_batch_made_are_kept(site, name, outcome):
    site.out.mkdir()
    (site.out / name).write_bytes(b"mine")
    assert site.run() == outcome
    assert (site.out / name).read_bytes() == b"mine"


def test_a_bad_case_is_listed_and_keeps_its_earlier_labels(site, capsys):
    site.run()
    earlier = (site.out / "a.nii.gz").read_bytes()
    (site.cases / "a" / "a_flair.nii").write_bytes(b"cut off")
    site.set_scan("c", cube(3))
    assert site.run() == (1, "c")
    rows = summary(site.out)
    assert [row["status"] for row in rows.values()] == ["failed", "done", "done"]
    assert "a_flair.nii" in rows["a"]["cause"]
    assert f"a: {rows['a']['cause']}" in capsys.readouterr().err
    assert "a.nii.gz is kept" in rows["a"]["cause"]
    assert (rows["a"]["whole_ml"], (site.out / "a.nii.gz").read_bytes()) == ("", earlier)


@pytest.mark.parametrize("failing", ["save_labels", "picture_of"])
def test_a_disk_that_fills_during_a_rerun_costs_no_result(site, monkeypatch, failing):
    def fill_up(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    site.run()
    before = {path: held for path, held in contents(site.out).items() if ".nii.gz" in path.name}
    with monkeypatch.context() as patch:
        patch.setattr(batch_work, failing, fill_up)
        assert site.run("--labels", "decathlon") == (1, "ab")
    assert len(before) == 6
    assert before.items() <= contents(site.out).items()
    assert site.run() == (0, "")


def test_an_update_renews_the_results_and_keeps_the_edits(site, monkeypatch, capsys):
    site.run()
    write_volume(cube(10, 2), site.out / "a.nii.gz")
    monkeypatch.setattr(batch_work, "VERSION", "next")
    assert site.run() == (0, "b")
    assert [summary(site.out)["a"][column] for column in ("status", "whole_ml")] == ["edited", "8.0"]
    assert "1 made anew" in capsys.readouterr().out
    site.set_scan("a", cube(6))
    assert site.run() == (1, "")


def test_a_summary_with_the_users_notes_is_replaced_only_on_request(site):
    site.run()
    write_volume(cube(10, 2), site.out / "a.nii.gz")
    with (site.out / "summary.csv").open("a") as file:
        file.write("my note\n")
    before = contents(site.out)
    assert site.run() == (2, "")
    assert contents(site.out) == before
    assert site.run("--overwrite") == (0, "")
    assert {case: row["status"] for case, row in summary(site.out).items()} == {"a": "edited", "b": "done"}
    assert site.run("--overwrite", "--trust-sequences") == (0, "ab")


def test_scores_follow_the_truth_without_segmenting_again(site):
    site.run()
    assert summary(site.out)["a"]["whole_dice"] == ""
    write_volume(cube(10, 1), site.cases / "a" / "a_seg.nii")
    (site.cases / "b" / "b_seg.nii").write_bytes(b"cut off")
    assert site.run() == (0, "")
    a, b = summary(site.out).values()
    assert float(a["whole_dice"]) == pytest.approx(2 * 5**3 / (5**3 + 10**3), abs=1e-4)
    assert (a["core_dice"], b["whole_dice"], b["status"]) == ("", "", "done")
    assert b["truth"].startswith("Not scored")
    assert site.run("--region", "enhancing") == (0, "")
    assert summary(site.out)["a"]["whole_dice"] == ""


def test_an_earlier_result_of_ours_is_no_truth(site):
    save_labels(site.segment(load_study(site.cases / "a")), site.cases / "a" / "a_seg.nii.gz")
    site.run()
    assert summary(site.out)["a"]["truth"] == ""


def test_dicom_gives_its_date_and_nothing_else_of_the_patient(site):
    scan = replace(cube(5), ijk_to_ras=np.diag([8.0, 8, 8, 1]))
    write_series(scan, site.cases / "c", "flair", StudyDate="20240131", PatientName="Roe^Jo", PatientID="ID4711")
    site.run()
    assert [row["study_date"] for row in summary(site.out).values()] == ["", "", "2024-01-31"]
    assert not re.search("Roe|ID4711", (site.out / "summary.csv").read_text("utf-8"))


def test_a_fault_of_the_program_fails_only_its_case(site):
    site.meanwhile = lambda: 1 / (len(site.segmented) - 1)
    assert site.run() == (1, "ab")
    assert ["ZeroDivisionError" in row["cause"] for row in summary(site.out).values()] == [True, False]


def test_names_stay_text_and_within_the_folder(site):
    names = ["../up", str(site.root / "absolute"), "=1+1", "<b>x", "..", "nul", "张 é", "Twin", "twin", "n" * 300]
    (site.root / "list.csv").write_text("case,folder\n" + "".join(f"{name},cases/a\n" for name in names), "utf-8")
    before = set(site.root.rglob("*"))
    assert site.run(cases=site.root / "list.csv")[0] == 1
    assert all(path.is_relative_to(site.out) for path in set(site.root.rglob("*")) - before)
    rows = summary(site.out)
    assert list(rows) == [name.replace("=", "'=") for name in names]
    assert [row["status"] for row in rows.values()] == ["done"] * 7 + ["failed"] * 3
    assert len(list(site.out.glob("[!.]*.nii.gz"))) == 7
    page = (site.out / "contact-sheet.html").read_text("utf-8")
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page


def test_the_contact_sheet_starts_with_the_most_doubtful(site):
    for case, brightness in {"a": 90, "b": 60, "c": 95, "d": 71}.items():
        site.set_scan(case, cube(5, brightness))
    (site.cases / "e").mkdir()
    (site.cases / "e" / "flair.nii").touch()
    site.run()
    page = (site.out / "contact-sheet.html").read_text("utf-8")
    assert "".join(re.findall("<h2>(.)</h2>", page)) == "edcba"
    assert page.count("data:image/jpeg;base64,/9j/") == 4


def test_results_may_lie_within_the_data_set_but_not_replace_it(site):
    site.out = site.cases / "results"
    assert [site.run(), site.run()] == [(0, "ab"), (0, "")]
    site.out = site.cases
    assert site.run() == (2, "")


def test_two_batches_cannot_share_a_folder(site, capsys):
    with OutputFolder.open(site.out, []):
        assert site.run() == (2, "")
    assert "Another batch" in capsys.readouterr().err


@pytest.mark.parametrize("is_redoing", [False, True])
def test_every_state_that_a_kill_can_leave_resumes_to_the_same_files(site, monkeypatch, is_redoing):
    shutil.rmtree(site.cases / "b")
    if is_redoing:
        site.run()
        site.set_scan("a", cube(6))
    states = []

    def watched(change):
        def method(path, *arguments, **options):
            if (state := contents(site.out)) not in states:
                states.append(state)
            return change(path, *arguments, **options)

        return method

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        site.run()
    expected = contents(site.out)
    assert len(states) > 8
    for state in states:
        assert Path("a.nii.gz") in state or not is_redoing
        shutil.rmtree(site.out)
        for path, content in sorted(state.items()):
            (site.out / path).mkdir(parents=True) if content is False else (site.out / path).write_bytes(content)
        assert site.run()[0] == 0
        assert contents(site.out) == expected


def test_a_listed_brain_mask_is_used_and_a_changed_one_redoes_its_case(site, monkeypatch):
    masks = []
    monkeypatch.setattr(batch_work, "segment", lambda study, **_: masks.append(study.brain_mask) or site.segment(study))
    (site.root / "list.csv").write_text("case,folder,Brain mask\na,cases/a,own.nii\nb,cases/b,\n")
    for side, segmented in ((11, "ab"), (11, ""), (12, "a")):
        write_volume(cube(side), site.cases / "a" / "own.nii")
        assert site.run(cases=site.root / "list.csv") == (0, segmented)
    assert [mask and np.count_nonzero(mask.array) for mask in masks] == [11**3, None, 12**3]
