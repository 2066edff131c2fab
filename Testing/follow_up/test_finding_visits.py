"""Visits are ordered by what is declared of them, or refused: through the command line, Python and a cohort."""

import numpy as np
import pytest

from BrainTumorSegLib import find_visits, follow_patient
from BrainTumorSegLib.batch.discovery import find_cohort
from BrainTumorSegLib.batch.patients import find_patients
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.follow_up.inputs import in_order
from BrainTumorSegLib.io.images import write_volume
from support.dicom_writer import write_series
from support.patients import patient

SLAB = Volume(np.ones((3, 4, 4), np.int16), np.diag([5.0, 5, 50, 1]))


class OrderedError(Exception):
    """Ends a run once its visits are in order."""


def dated_names(visits):
    checked, _ = in_order(visits, same_patient=False)
    return [f"{visit.given.name} {visit.identity.date or ''}".strip() for visit in checked]


@pytest.fixture
def stop_when_ordered(monkeypatch):
    def stop(visits, **_):
        raise OrderedError(dated_names(visits))

    monkeypatch.setattr("BrainTumorSegLib.follow_up.following.in_order", stop)


@pytest.fixture(params=["command", "Python"])
def order_of(request, stop_when_ordered, tmp_path, capsys):
    """Gives the visits as they would be followed, or the refusal."""

    def order(*places):
        try:
            if request.param == "Python":
                follow_patient(str(places[0]) if len(places) == 1 else places)
            assert main(["follow-up", *map(str, places), "-o", str(tmp_path / "out")]) == 2
        except OrderedError as ordered:
            return ordered.args[0]
        except InputError as error:
            return str(error)
        return capsys.readouterr().err

    return order


def order_in_batch(source):
    (found,) = find_patients(find_cohort(source).entries)
    return dated_names(found.visits())


def folders(root, names):
    for name in names.split():
        write_volume(SLAB, root / name / "t1c.nii")
    return sorted(root / name for name in names.split())


def sessions(root, labels):
    for label in labels.split():
        write_volume(SLAB, root / f"sub-01/ses-{label}/anat/sub-01_ses-{label}_FLAIR.nii")
    return sorted(root.glob("sub-01/ses-*"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("15-11-2023 02-03-2024", ["15-11-2023 2023-11-15", "02-03-2024 2024-03-02"]),
        ("mri_11.15.2023 mri_02.03.2024", ["mri_11.15.2023 2023-11-15", "mri_02.03.2024 2024-02-03"]),
        ("19600101_1 19600101_2", ["19600101_1", "19600101_2"]),
    ],
)
def test_folders_are_ordered_by_the_dates_in_their_names(tmp_path, order_of, names, expected):
    visits = folders(tmp_path / "patient", names)
    assert order_of(tmp_path / "patient") == order_of(*visits) == expected


def test_a_date_above_a_visits_folder_never_overrules_its_own_name(tmp_path, order_of):
    alike = folders(tmp_path / "alike", "15-11-2023/mri 02-03-2024/mri")
    assert order_of(*alike) == ["mri-2 2023-11-15", "mri 2024-03-02"]
    june, march = folders(tmp_path / "exports", "2024-07-01/june 2024-08-01/march")
    assert "march comes before june, but is the later one" in order_of(march, june)


def test_plain_numbers_order_a_patients_folders(tmp_path, order_of):
    folders(tmp_path / "patient", "p7_visit2 p7_visit10 p7_visit1")
    assert order_of(tmp_path / "patient") == ["p7_visit1", "p7_visit2", "p7_visit10"]


@pytest.mark.parametrize(
    "names",
    ["151123 020324", "11-2023 03-2024", "1511 0203", "15-11-23 02-03-24", "v1 v01", "2024-01-05_pre 2024-01-05_post"],
)
def test_other_names_order_nothing(tmp_path, order_of, names):
    folders(tmp_path / "patient", names)
    assert "Nothing tells the order" in order_of(tmp_path / "patient")


def test_dates_that_nothing_settles_are_refused_until_they_are_given(tmp_path, order_of):
    visits = folders(tmp_path / "patient", "05-11-2023 02-03-2024")
    for places in (visits, [tmp_path / "patient"]):
        assert "could be 2024-02-03 or 2024-03-02" in order_of(*places)
    with pytest.raises(OrderedError, match=r"05-11-2023 2023-11-05.*02-03-2024 2024-03-02"):
        main(["follow-up", *map(str, visits), "-o", str(tmp_path / "out"), "--dates", "2024-3-2", "2023/11/05"])


@pytest.mark.parametrize("names", ["visit2 visit10", "preop postop", "before after"])
def test_a_wildcards_order_is_refused_where_the_names_speak_against_it(tmp_path, order_of, names):
    visits = folders(tmp_path, names)
    assert "order of the alphabet" in order_of(*visits)
    assert order_of(*reversed(visits)) == names.split()


def test_undated_studies_of_an_export_are_not_ordered_by_chance(tmp_path, order_of):
    for number, name in enumerate(("b", "a"), 1):
        for sequence in ("t1c", "flair"):
            write_series(SLAB, tmp_path / "export" / name, sequence, StudyDate="", StudyInstanceUID=f"1.{number}")
    assert "Nothing tells the order of a, b" in order_of(tmp_path / "export")


def test_a_patients_folder_may_hold_images_and_dicom(tmp_path, order_of):
    folders(tmp_path / "patient", "2024-05-20")
    write_series(SLAB, tmp_path / "patient" / "pacs", StudyDate="20240102")
    assert order_of(tmp_path / "patient") == ["pacs 2024-01-02", "2024-05-20 2024-05-20"]


def test_a_visits_images_may_lie_beside_their_dicom(tmp_path):
    folders(tmp_path, "nifti")
    write_series(SLAB, tmp_path / "DICOM")
    with pytest.warns(UserWarning, match="DICOM such as 'DICOM/"):
        assert [visit.name for visit in find_visits(tmp_path)] == ["nifti"]


def test_an_export_gives_each_study_its_own_label_file_and_names_the_rest(tmp_path):
    for name, date, modality in (("a", "20240603", "MR"), ("b", "20240401", "CT"), ("c", "20240301", "MR")):
        write_series(SLAB, tmp_path / name / "scans", StudyDate=date, Modality=modality)
    for labels in ("a/seg.nii", "seg.nii"):
        (tmp_path / labels).touch()
    with pytest.warns(UserWarning, match=r"(?s)of a study without a T1.*: seg.nii"):
        assert [visit.outline for visit in find_visits(tmp_path)] == [None, tmp_path / "a" / "seg.nii"]


SESSIONS = {
    "tabs": b"session_id\tacq_time\nses-pre\t2024-01-05T10:00:00\nses-post\t2024-01-19T09:30:00\n",
    "commas": b'\xef\xbb\xbf"Session ID","Acq_Time"\r\n"ses-PRE","1/5/2024 10:00"\r\n"ses-post","1/19/2024 9:30"\r\n',
    "semicolons": b"SESSION_ID; Scan date\r\npost;19.01.2024\r\npre;05.01.2024\r\n;\r\n",
    "Unicode text": "session_id\tacq_time\r\nses-pre\t2024-01-05\r\nses-post\t2024-01-19\r\n".encode("utf-16"),
}


@pytest.mark.parametrize("saved", SESSIONS)
@pytest.mark.parametrize("name", ["sub-01_sessions.tsv", "Sessions.TSV"])
def test_sessions_are_dated_by_their_table_however_it_was_saved(tmp_path, order_of, saved, name):
    visits = sessions(tmp_path / "bids", "pre post")
    (visits[0].parent / name).write_bytes(SESSIONS[saved])
    expected = ["sub-01_ses-pre 2024-01-05", "sub-01_ses-post 2024-01-19"]
    assert order_of(*visits) == order_of(visits[0].parent) == order_in_batch(tmp_path / "bids") == expected


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("visit\tacq_time\nses-1\t2024-02-01\n", "no column named 'session_id'"),
        ("session_id\twhen\nses-1\t2024-02-01\nses-2\t2024-01-01\n", "'when' of sessions.tsv holds dates"),
        ("session_id\tacq_time\nses-1\t2024-02-01\nses-2\tn/a\nses-3\t2024-01-01\n", "is the later one"),
    ],
)
def test_a_sessions_table_is_never_passed_over(tmp_path, order_of, table, cause):
    subject = sessions(tmp_path / "bids", "1 2 3")[0].parent
    (subject / "sub-01_sessions.tsv").write_text(table)
    assert cause in order_of(subject)
    with pytest.raises(InputError, match=cause):
        order_in_batch(tmp_path / "bids")


def test_sessions_of_one_day_are_ordered_by_their_times(tmp_path, order_of):
    subject = sessions(tmp_path / "bids", "a+b a+c")[0].parent
    table = "session_id\tacq_time\nses-a+b\t2024-01-05T18:00:00\nses-a+c\t2024-01-05T07:00:00\n"
    (subject / "sub-01_sessions.tsv").write_text(table)
    expected = ["sub-01_ses-a+c 2024-01-05", "sub-01_ses-a+b 2024-01-05"]
    assert order_of(subject) == order_in_batch(tmp_path / "bids") == expected


def test_a_batch_reads_the_dates_in_sessions_labels(tmp_path):
    sessions(tmp_path, "11152023 03022024")
    assert order_in_batch(tmp_path) == ["sub-01_ses-11152023 2023-11-15", "sub-01_ses-03022024 2024-03-02"]


def test_sessions_with_a_plus_stay_apart_in_one_folder(tmp_path):
    for name in ("a+b_T1w", "a+b_FLAIR", "a+c_T1w", "a+c_FLAIR"):
        (tmp_path / f"sub-01_ses-{name}.nii").touch()
    assert [entry.name for entry in find_cohort(tmp_path).entries] == ["sub-01_ses-a+b", "sub-01_ses-a+c"]


def listed(root, text, encoding="utf-8"):
    folders(root, "a b c")
    (root / "list.csv").write_bytes(text.encode(encoding))
    return root / "list.csv"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("case,patient,Scan date\nb,P,2024/06/03\na,P,2024-3-1\n", "utf-8"),
        ('Case;PatientID;"Study Date (DD/MM/YYYY)"\r\nb;GBM-01;3 Jun 2024\r\na;gbm-01;1 Mar 2024\r\n', "utf-8-sig"),
        ("CASE\tPatient ID\t Date \r\nb\tP\t2024-06-03 00:00:00\r\na\tP\t2024-03-01 14:05\r\n", "utf-16"),
    ],
)
def test_a_list_is_ordered_by_its_dates(tmp_path, order_of, text, encoding):
    table = listed(tmp_path, text, encoding)
    assert order_of(table) == order_in_batch(table) == ["a 2024-03-01", "b 2024-06-03"]


def test_another_patients_date_settles_a_lists_day_and_month(tmp_path):
    table = listed(tmp_path, "case;patient;date\nb;P;03.06.2024\na;P;01.03.2024\nc;Q;15.01.2024\n")
    assert order_in_batch(table) == ["a 2024-03-01", "b 2024-06-03"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,patient,date\nb,P,2024-06-03\na,P,\n", "no date for a"),
        ("case,patient,Datum\nb,P,03.06.2024\na,P,15.01.2024\n", "'datum' of the list holds dates"),
        ("case,patient,date\nb,P,03/06/2024\na,P,01/03/2024\n", "could be 2024-03-06 or 2024-06-03"),
        ("case,patient,date\nb,P,45446\na,P,45352\n", "'45446' is not a date"),
        ("case,patient,date\nb,P,2024-06-03 18:00\na,P,2024-06-03 07:00\n", "is the later one"),
    ],
)
def test_a_lists_dates_are_never_dropped(tmp_path, order_of, text, cause):
    table = listed(tmp_path, text)
    assert cause in order_of(table)
    with pytest.raises(InputError, match=cause):
        order_in_batch(table)


def test_two_patients_are_not_followed_as_one(tmp_path, order_of):
    assert "more than one patient, such as P and Q" in order_of(listed(tmp_path, "case,patient\na,P\nb,Q\n"))


def test_a_row_without_a_patient_is_named(tmp_path):
    table = listed(tmp_path, "case,patient\na,P\nb,\nc,P\n")
    assert find_cohort(table).notes == [f"{table} names no patient for b."]


def test_a_lists_baseline_counts_in_python(tmp_path, monkeypatch):
    def stop(name, _):
        raise OrderedError(name)

    monkeypatch.setattr("BrainTumorSegLib.follow_up.following.visit_called", stop)
    with pytest.raises(OrderedError, match=r"^b$"):
        follow_patient(listed(tmp_path, "case,baseline\na,\nb,yes\n"))


def test_columns_are_read_or_named_as_unknown(tmp_path):
    table = listed(tmp_path, "case,postoperative,Born\nb,,1960-01-01\na,yes,1960-01-01\n")
    with pytest.warns(UserWarning, match="Unknown columns in .*: 'born'"):
        visits = find_visits(table)
    assert [(visit.name, visit.post_operative) for visit in visits] == [("b", False), ("a", True)]


@pytest.mark.usefixtures("stop_when_ordered")
def test_follow_up_names_the_images_that_it_skips(tmp_path, capsys):
    visits = folders(tmp_path / "patient", "1 2")
    for name in ("CT1.nii", "seg.nii", "mine_seg.nii"):
        (visits[1] / name).touch()
    for places in (visits, [tmp_path / "patient"]):
        with pytest.raises(OrderedError):
            main(["follow-up", *map(str, places), "-o", str(tmp_path / "out")])
        said = capsys.readouterr().err
        assert (said.count("CT1.nii"), said.count("seg.nii")) == (1, 2)


def test_a_batch_fails_if_a_patient_is_not_followed(tmp_path, capsys):
    for name in "ab":
        write_volume(patient().study.scans["t1c"], tmp_path / name / "t1c.nii")
    (tmp_path / "list.csv").write_text("case,patient,date,age\na,P,01/03/2024,61\nb,P,03/06/2024,61\n")
    options = ["-o", str(tmp_path / "out"), "--method", "cascade", "--workers", "1"]
    assert main(["batch", str(tmp_path / "list.csv"), *options]) == 1
    said = capsys.readouterr()
    assert "2 of 2 cases have labels" in said.out
    assert "P was not followed: The date of a" in said.err
    assert "not used: 'age'" in said.err
