"""`follow-up` and `batch` on a generated patient whose tumour grows, with real segmentation and registration."""

import csv
import json
import shutil
import weakref
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from BrainTumorSegLib import Region, Study, find_visits, read_labels
from BrainTumorSegLib.batch import batch
from BrainTumorSegLib.batch.discovery import find_cohort
from BrainTumorSegLib.batch.patients import find_patients
from BrainTumorSegLib.cli import batch as batch_command, main
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.follow_up import builder, following
from BrainTumorSegLib.follow_up.inputs import in_order
from BrainTumorSegLib.io import cases
from BrainTumorSegLib.io.images import write_volume
from support.dicom_writer import write_series, write_study
from support.patients import patient
from support.results import result_of
from support.surgery import resected
from support.visits import Head, rescanned, resized

FAST = ["--method", "cascade"]
SPECK = Volume(np.ones((3, 4, 4), np.int16), np.diag([1.0, 1, 50, 1]))


@cache
def head():
    return Head.of(patient().study.only(["t1c"]), patient().tissues)


@cache
def scanned(factor, seed=0):
    return rescanned(head() if factor == 1 else resized(head(), factor), np.random.default_rng(seed))[0]


def written(study, folder):
    write_volume(study.reference, folder / "t1c.nii")
    return str(folder)


def follow_up(capsys, *arguments):
    assert main(["follow-up", *map(str, arguments), "--json", *FAST]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_dicom_export_is_followed_and_an_edit_is_kept_as_reviewed(tmp_path, capsys):
    write_study(scanned(2), tmp_path / "export" / "a", StudyDate="20240603")
    write_study(scanned(1, 1), tmp_path / "export" / "b", StudyDate="20240301")
    out = tmp_path / "out"
    first, second = follow_up(capsys, tmp_path / "export", "-o", out, "--pdf")["visits"]
    assert (first["date"], second["date"]) == ("2024-03-01", "2024-06-03")
    assert list(first["volumes_ml"]) == ["core", "enhancing"]
    assert second["volumes_ml"]["enhancing"] / first["volumes_ml"]["enhancing"] == pytest.approx(2, rel=0.15)
    assert second["response"] == "PD"
    page = (out / "follow-up.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Test, Phantom", "(PD) by imaging", "nobody has reviewed them"))
    assert (out / "follow-up.pdf").read_bytes().startswith(b"%PDF")

    labels = read_labels(out / "2024-03-01.nii.gz").tissues
    labels.array[np.nonzero(labels.array)[0].min()] = 0
    write_volume(labels, out / "2024-03-01.nii.gz")
    edit = (out / "2024-03-01.nii.gz").read_bytes()
    outdated = (out / "follow-up.pdf").read_bytes()
    visits = follow_up(capsys, tmp_path / "export", "-o", out)["visits"]
    assert (out / "follow-up.pdf").read_bytes() != outdated
    assert [visit["outline"] for visit in visits] == ["reviewed", "automatic"]
    assert visits[1]["response"] == "PD"

    other = written(scanned(2), tmp_path / "other" / "2024-03-01")
    assert main(["follow-up", other, "-o", str(out)]) == 2
    assert (out / "2024-03-01.nii.gz").read_bytes() == edit


def test_an_automatic_outline_goes_once_a_reviewed_one_replaces_it(tmp_path, capsys):
    visit, out = written(scanned(1), tmp_path / "march"), tmp_path / "out"
    made, checked = out / "march.nii.gz", tmp_path / "checked.nii.gz"
    follow_up(capsys, visit, "-o", out)
    labels = read_labels(made).tissues
    follow_up(capsys, visit, "-o", out, "--outlines", made, "--labels", "decathlon")
    assert made.exists()

    labels.array[np.nonzero(labels.array)[0].min()] = 0
    write_volume(labels, checked)
    kept = {"edited": shutil.copytree(out, tmp_path / "edited"), "other": shutil.copytree(out, tmp_path / "other")}
    write_volume(replace(labels, array=np.roll(labels.array, 1)), kept["edited"] / made.name)
    (kept["other"] / ".follow-up.json").unlink()  # as if `segment` had written it
    for folder in (out, *kept.values()):
        follow_up(capsys, visit, "-o", folder, "--outlines", checked, "--labels", "brats2023")
    assert not list(out.glob("march*"))
    assert all((folder / made.name).exists() for folder in kept.values())


def test_only_one_visit_keeps_all_its_scans_in_memory(tmp_path, monkeypatch):
    for name in "abc":
        for sequence in ("t1c", "flair"):
            write_volume(patient().study.scans[sequence], tmp_path / name / f"{sequence}.nii")
    flairs, held, read = [], [], cases.read_study

    def watched(case):
        held.append(sum(flair() is not None for flair in flairs))
        study = read(case)
        flairs.append(weakref.ref(study.scans["flair"]))
        return study

    monkeypatch.setattr(cases, "read_study", watched)
    first, *others = find_visits(*(tmp_path / name for name in "abc"))
    reviewed = replace(first, outline=result_of(patient().tissues, tuple(Region), "imported"))
    followed = following.follow_patient([reviewed, *others], method="cascade")
    assert [visit.origin for visit in followed.visits] == ["reviewed", "automatic", "automatic"]
    assert held == [0, 0, 0]


def test_a_pair_around_surgery(tmp_path, capsys):
    whole = Head.of(patient().study.only(["t1c", "flair"]), patient().tissues)
    study, cavity = resected(whole.study, whole.tissues.array)
    after = rescanned(replace(whole, study=study.only(["t1c"])), np.random.default_rng(0))[0]
    before = written(head().study, tmp_path / "before")
    write_volume(
        replace(head().tissues, array=Region.ENHANCING.mask(head().tissues.array).view(np.uint8)),
        tmp_path / "before" / "seg.nii",
    )
    found = follow_up(
        capsys, before, written(after, tmp_path / "after"), "-o", tmp_path / "out", "--post-operative", "after"
    )
    assert [visit["outline"] for visit in found["visits"]] == ["reviewed", "automatic"]
    assert (found["baseline"], found["regions"]) == (1, ["enhancing"])
    assert found["resections"][0]["extent_percent"] > 85
    assert found["visits"][1]["cavity_ml"] == pytest.approx(cavity.sum() / 1000, rel=0.3)
    assert read_labels(tmp_path / "out" / "after.nii.gz").cavity


def test_two_real_heads_are_refused(real_case, tmp_path, capsys):
    folders = (str(real_case(name)) for name in ("BTP_01_scan1", "BTP_03_scan2"))
    assert main(["follow-up", *folders, "-o", str(tmp_path / "out")]) == 2
    assert "BTP_03_scan2: The scans of the two visits do not show the same head" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_wrong_options_are_refused_without_output(tmp_path, capsys):
    own, other = (written(Study({"t1c": SPECK}), tmp_path / name) for name in "ab")
    for arguments, cause in (
        ([own, other, "--dates", "2024-01-01"], "needs one for each"),
        ([own, other, "--post-operative", "c"], "They are a, b"),
        ([str(tmp_path), "--baseline", "c"], "Nothing tells the order of a, b"),
        ([own, str(tmp_path / "c")], "does not exist"),
    ):
        assert main(["follow-up", *arguments, "-o", str(tmp_path / "out"), *FAST]) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_new_visit_costs_a_batch_one_segmentation_and_one_registration(tmp_path, monkeypatch):
    calls = Counter()

    def counted(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, **kwargs: calls.update([name]) or real(*args, **kwargs))

    for module, name in ((batch, "segment"), (following, "segment"), (builder, "align")):
        counted(module, name)
    monkeypatch.setattr(
        batch_command, "in_processes", lambda _, work, items: (each for each in enumerate(map(work, items)))
    )

    def run(session=None, study=None):
        if study:
            write_volume(study.reference, tmp_path / f"bids/sub-1/ses-{session}/anat/sub-1_ses-{session}_ce-gd_T1w.nii")
        calls.clear()
        assert main(["batch", str(tmp_path / "bids"), "-o", str(tmp_path / "out"), *FAST]) == 0
        return dict(calls)

    run(1, scanned(1, 1))
    assert not (tmp_path / "out" / "follow-up.csv").exists()
    assert run(2, scanned(1)) == run(10, scanned(2)) == {"segment": 1, "align": 1}
    assert run() == {}
    with (tmp_path / "out" / "follow-up.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    measured = read_labels(tmp_path / "out" / rows[2]["labels"]).volumes_ml[Region.ENHANCING]
    assert measured == pytest.approx(float(rows[2]["enhancing_ml"]), abs=0.001)
    assert [(row["patient"], row["case"], row["response"]) for row in rows] == [
        ("sub-1", "sub-1_ses-1", "baseline"),
        ("sub-1", "sub-1_ses-2", "SD"),
        ("sub-1", "sub-1_ses-10", "PD"),
    ]
    with (tmp_path / "out" / "responses.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["patient"], row["best_response"], row["progression"]) == ("sub-1", "SD", "sub-1_ses-10")
    made = [
        tmp_path / "out" / name for name in ("follow-up.csv", "responses.csv", "spider-plot.png", "waterfall-plot.png")
    ]
    assert all(path.exists() for path in made)

    for session in (2, 10):
        shutil.rmtree(tmp_path / f"bids/sub-1/ses-{session}")
    assert run() == {}
    assert not any(path.exists() for path in made)


def patients_in(source):
    patients = find_patients(find_cohort(source).entries)
    return {each.name: [(visit.name, str(visit.date)) for visit in each.visits()] for each in patients}


def test_dicom_visits_are_grouped_by_patient_under_a_cases_name(tmp_path):
    for folder, identifier, date in (("a", "K-17", "20240603"), ("b", "K-18", "20240101"), ("c", "K-17", "20240301")):
        write_series(SPECK, tmp_path / folder, PatientID=identifier, StudyDate=date)
    assert patients_in(tmp_path) == {"a": [("a", "2024-06-03"), ("c", "2024-03-01")]}


def test_an_export_gives_a_visit_for_each_study_with_scans(tmp_path):
    for folder, date, modality in (("a", "20240603", "MR"), ("b", "20240401", "CT"), ("c", "20240301", "MR")):
        write_series(SPECK, tmp_path / folder, StudyDate=date, Modality=modality)
    assert [visit.name for visit in find_visits(tmp_path)] == ["2024-03-01", "2024-06-03"]


def test_two_studies_of_one_day_are_ordered_by_their_time(tmp_path):
    for folder, time in (("a", "183000"), ("b", "071500")):
        write_study(
            Study({"t1c": SPECK, "flair": SPECK}),
            tmp_path / folder,
            StudyTime=time,
            StudyInstanceUID=f"1.{time.lstrip('0')}",
        )
    for visits in (find_visits(tmp_path), find_visits(tmp_path / "a", tmp_path / "b")):
        assert [visit.identity.time for visit in in_order(visits, same_patient=False)[0]] == ["071500", "183000"]


def test_bids_sessions_that_are_words_need_dates(tmp_path):
    for session in ("preop", "postop"):
        write_volume(SPECK, tmp_path / f"sub-1/ses-{session}/anat/sub-1_ses-{session}_FLAIR.nii")
    with pytest.raises(InputError, match="Nothing tells the order"):
        patients_in(tmp_path)
    table = "session_id\tacq_time\nses-preop\t2024-01-05T10:00:00\nses-postop\t2024-01-09T09:30:00\n"
    (tmp_path / "sub-1" / "sub-1_sessions.tsv").write_text(table, encoding="utf-8")
    assert patients_in(tmp_path) == {"sub-1": [("sub-1_ses-postop", "2024-01-09"), ("sub-1_ses-preop", "2024-01-05")]}


def test_a_list_groups_and_marks_its_cases(tmp_path):
    written(Study({"t1c": SPECK}), tmp_path / "a")
    for name in "bc":
        shutil.copytree(tmp_path / "a", tmp_path / name)
    table = tmp_path / "cases.csv"
    table.write_text("Case,Patient,Date,Baseline,Post-operative\nb,P1,,,\nc,P2,,,\na,P1,,x,Yes\n", encoding="utf-8")
    (found,) = find_patients(find_cohort(table).entries)
    assert [(visit.name, visit.post_operative) for visit in found.visits()] == [("b", False), ("a", True)]
    assert (found.name, found.listed().baseline) == ("P1", "a")
    table.write_text("case,patient,date\na,P1,03/04/2024\nb,P1,2024-05-01\n", encoding="utf-8")
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        patients_in(table)


def test_an_option_finds_its_visit_among_folders_of_one_name(tmp_path, monkeypatch):
    folders = [tmp_path / year / "mri" for year in ("2023", "2024")]
    for folder in folders:
        write_volume(SPECK, folder / "t1c.nii")
    asked = {}

    def refuse(visits, baseline, **_):
        asked.update(operated=[visit.post_operative for visit in visits], baseline=baseline, last=visits[1].name)
        raise InputError("Not followed.")

    monkeypatch.setattr("BrainTumorSegLib.cli.follow_up.follow_patient", refuse)
    options = ["-o", tmp_path / "out", "--baseline", folders[1], "--post-operative", folders[1]]
    assert main(["follow-up", *map(str, [*folders, *options])]) == 2
    assert (asked["operated"], asked["baseline"]) == ([False, True], asked["last"])


def test_folders_with_short_dates_are_not_taken_in_a_wildcards_order(tmp_path, capsys):
    folders = [written(Study({"t1c": SPECK}), tmp_path / name) for name in ("02.03.24", "15.11.23")]
    assert main(["follow-up", *folders, "-o", str(tmp_path / "out")]) == 2
    assert "--dates" in capsys.readouterr().err


def test_a_lists_columns_give_the_criteria_and_the_overall_response(tmp_path, capsys):
    for name, factor in (("a", 1), ("b", 2)):
        written(scanned(factor), tmp_path / name)
    rows = [
        "Case,Date,Disease,End of radiotherapy,Dexamethasone (mg),Clinical status",
        "a,01.03.2024,Enhancing,20.02.2024,2,",
        'b,20.04.2024,,,"0,5",improved',
    ]
    (tmp_path / "visits.csv").write_text("\n".join(rows), encoding="utf-8")
    found = follow_up(capsys, tmp_path / "visits.csv", "-o", tmp_path / "out", "--measure", "products")
    assert (found["disease"], found["measure"], found["radiotherapy_end"]) == ("enhancing", "products", "2024-02-20")
    last = found["visits"][1]
    assert (last["steroid_dose"], last["clinical_status"]) == (0.5, "better")
    assert (last["response"], last["confirmed"], last["overall_response"]) == ("PD", False, "PD")


def test_a_report_reads_bare_masks_and_dates_as_the_follow_up_does(tmp_path, capsys):
    for name, grown in (("a", head()), ("b", resized(head(), 2))):
        written(grown.study, tmp_path / name)
        mask = Region.ENHANCING.mask(grown.tissues.array).astype(np.uint8)
        write_volume(replace(grown.tissues, array=mask), tmp_path / name / "seg.nii.gz")
    options = ["--disease", "enhancing", "--radiotherapy-end", "2024-02-20", "--dates", "2024-03-01", "2024-04-20"]
    followed = follow_up(capsys, tmp_path / "a", tmp_path / "b", "-o", tmp_path / "out", *options)["visits"][1]

    present = [f"{tmp_path}/b/seg.nii.gz", "--images", f"{tmp_path}/b"]
    previous = ["--previous", f"{tmp_path}/a/seg.nii.gz", "--previous-images", f"{tmp_path}/a"]
    assert main(["report", *present, *previous, *options, "--json"]) == 0
    reported = json.loads(capsys.readouterr().out)["change"]
    assert (reported["response"], reported["confirmed"], reported["reason"]) == ("PD", False, followed["reason"])


def test_a_patient_with_a_failed_visit_gets_no_response_from_the_rest(tmp_path):
    for name in "abc":
        written(scanned(1), tmp_path / name)
    (tmp_path / "a" / "t1c.nii").write_bytes(b"no image")
    (tmp_path / "cases.csv").write_text("case,folder,patient\na,a,P\nb,b,P\nc,c,P\n")
    assert main(["batch", str(tmp_path / "cases.csv"), "-o", str(tmp_path / "out"), "--workers", "1", *FAST]) == 1
    with (tmp_path / "out" / "responses.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert not row.get("best_response")
    assert "no labels for a" in row["cause"]
