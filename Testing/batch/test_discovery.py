import json

import numpy as np
import pytest

from BrainTumorSegLib.batch.discovery import find_cohort
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.volume import Volume
from support.dicom_writer import write_series

SLAB = Volume(np.ones((3, 4, 4), np.int16), np.diag([5.0, 5, 50, 1]))


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def found(source):
    """Each case's sequences, or its refusal."""
    cases = {}
    for entry in find_cohort(source).entries:
        assert entry.name not in cases
        try:
            cases[entry.name] = " ".join(sorted(entry.find().scans))
        except InputError as error:
            cases[entry.name] = f"refused: {error}"
    return cases


LAYOUTS = {
    "BraTS": (
        "HGG/B_1/B_1_t1ce.nii.gz HGG/B_1/B_1_flair.nii.gz HGG/B_1/B_1_seg.nii.gz LGG/B_2/B_2_t2.nii.gz survival.csv",
        {"B_1": "flair t1c", "B_2": "t2"},
    ),
    "BIDS": (
        "sub-1/ses-a/anat/sub-1_ses-a_T1w.nii.gz sub-1/ses-a/anat/sub-1_ses-a_ce-gad_T1w.nii.gz "
        "sub-1/ses-a/dwi/sub-1_ses-a_dwi.nii.gz sub-1/ses-b/anat/sub-1_ses-b_FLAIR.nii.gz sub-2/anat/sub-2_T2w.nii.gz "
        "derivatives/x/sub-2/anat/sub-2_desc-preproc_T1w.nii.gz sourcedata/sub-2/1.dcm code/convert.py",
        {"sub-1_ses-a": "t1 t1c", "sub-1_ses-b": "flair", "sub-2": "t2"},
    ),
    "nnU-Net": (
        "imagesTr/a_0000.nii.gz imagesTr/a_0001.nii.gz labelsTr/a.nii.gz imagesTs/b_0000.nii.gz imagesTs/b_0001.nii.gz",
        {"a": "flair t1c", "b": "flair t1c"},
    ),
    "Decathlon": (
        "imagesTr/B_1.nii.gz imagesTr/._B_1.nii.gz labelsTr/B_1.nii.gz imagesTs/B_2.nii.gz",
        {"B_1": "flair t1c", "B_2": "flair t1c"},
    ),
    "one folder": ("a_t1.nii a_t2.nii b_t1.nii b_t2.nii", {"a": "t1 t2", "b": "t1 t2"}),
    "one scan each": ("a_flair.nii b_flair.nii", {"a": "flair", "b": "flair"}),
    "a folder a scan": (
        "flair_a/flair_a.nii b_T2w/b_T2w.nii c/c_t1.nii",
        {"flair_a": "flair", "b_T2w": "t2", "c": "t1"},
    ),
    "a folder a scan, and no other": ("a_t1/a_t1.nii b_t2/b_t2.nii", {"a_t1": "t1", "b_t2": "t2"}),
    "a folder a scan, of one sequence": ("a_t1/a_t1.nii b_t1/b_t1.nii", {"a": "t1", "b": "t1"}),
    "a folder a scan, in a group": (
        "HGG/a_t1/a_t1.nii HGG/a_t2/a_t2.nii HGG/b_flair/b_flair.nii HGG/c/t1.nii",
        {"a": "t1 t2", "b_flair": "flair", "c": "t1"},
    ),
    "a folder a series": ("p/3_T1/3_T1.nii p/5_T2/5_T2.nii q/t1.nii", {"p": "t1 t2", "q": "t1"}),
    "one folder, other sequences": ("a_t1.nii a_t2.nii b_flair.nii c_t1.nii", {"a": "t1 t2", "b": "flair", "c": "t1"}),
    "visits": ("p/before/t1.nii q/before/t2.nii q/after/t2.nii", {"p_before": "t1", "q_before": "t2", "after": "t2"}),
    "masks and results": ("a/t1.nii masks/a.nii out/.batch/lock out/x_t1.nii.gz", {"a": "t1"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    files, expected = LAYOUTS[layout]
    touch(tmp_path, *files.split())
    if "imagesTr" in files:
        (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "FLAIR", "1": "T1ce"}}))
    assert found(tmp_path) == expected


def test_one_cases_own_folder_stays_one_case(tmp_path):
    touch(tmp_path, "p/AX_T1_POST.nii", "p/COR_FLAIR.nii", "p/t2.nii", "q/T1/T1.nii", "q/SAG_T2/SAG_T2.nii")
    assert found(tmp_path / "p") | found(tmp_path / "q") == {"p": "flair t1c t2", "q": "t1 t2"}
    assert not find_cohort(tmp_path / "q").passed_over


def test_a_truth_is_found_where_it_lies_apart(tmp_path):
    touch(tmp_path, "a/t1.nii", "b/t1.nii", "c/t1.nii", "labelsTr/a.nii", "experts/b_seg.nii", "masks/c.nii")
    truths = {entry.name: entry.truth for entry in find_cohort(tmp_path).entries}
    assert truths == {"a": tmp_path / "labelsTr/a.nii", "b": tmp_path / "experts/b_seg.nii", "c": None}
    (tmp_path / "list.csv").write_text("case,truth\na,masks/c.nii\nb,\n")
    assert [entry.truth for entry in find_cohort(tmp_path / "list.csv").entries] == [tmp_path / "masks/c.nii", None]


def test_a_folder_that_cannot_be_a_case_never_goes_missing_unseen(tmp_path):
    touch(tmp_path, "p1/t1.nii", "p2/a_t1.nii", "p2/b_t1.nii", "p3/notes.txt", "odd/x.nii", "odd/y.nii", "docs/a.txt")
    cases = found(tmp_path)
    assert (list(cases), cases["p1"]) == (["odd", "p1", "p2", "p3"], "t1")
    assert "more than one T1" in cases["p2"]
    assert "holds no image" in cases["p3"]
    assert "x.nii, y.nii" in cases["odd"]
    assert find_cohort(tmp_path).passed_over == [tmp_path / "docs"]
    with pytest.raises(InputError, match="holds no image"):
        find_cohort(tmp_path / "docs")


def test_dicom_is_split_by_patient_and_visit(tmp_path):
    visits = {"p/jan": ("p", "20240101"), "p/may": ("p", "20240501"), "site/q": ("q", "20240101")}
    for place, (patient, date) in (visits | {"site/r/study": ("r", "20240101")}).items():
        for sequence in ("t1c", "flair"):
            write_series(SLAB, tmp_path / place / sequence.upper(), sequence, PatientID=patient, StudyDate=date)
    touch(tmp_path, "converted/t2.nii")
    assert found(tmp_path) == {"converted": "t2"} | dict.fromkeys(("p_jan", "p_may", "q", "r"), "flair t1c")
    assert found(tmp_path / "p" / "jan") == {"jan": "flair t1c"}
    assert found(tmp_path / "p" / "jan" / "FLAIR") == {"FLAIR": "flair"}


@pytest.mark.parametrize(
    "text",
    [
        "case,folder,flair\n007,data/x,\nb,,data/y/scan.nii\nc,data/x,None\n",
        "\ufeffMy study;;;\r\n\r\nCase ;Path;T2 FLAIR;Age\r\n007;data\\x\\;;6,5\r\nb;;data\\y\\scan.nii\r\n"
        '"c";data/x;none;\r\n;;;\r\n',
    ],
)
def test_a_list_is_read_relative_to_its_own_folder(tmp_path, text):
    touch(tmp_path, "data/x/t1.nii", "data/x/flair.nii", "data/y/scan.nii")
    (tmp_path / "list.csv").write_text(text, encoding="utf-8", newline="")
    assert found(tmp_path / "list.csv") == {"007": "flair t1", "b": "flair", "c": "t1"}
    assert find_cohort(tmp_path / "list.csv").entries[1].find().scans["flair"] == tmp_path / "data/y/scan.nii"


def test_a_list_may_hold_names_alone_or_choose_series_by_number(tmp_path):
    touch(tmp_path, "a/t1.nii")
    (tmp_path / "list.csv").write_text("case\na\nb\n")
    assert found(tmp_path / "list.csv") == {"a": "t1", "b": f"refused: {tmp_path / 'b'} does not exist."}
    for number in (4, 9):
        write_series(SLAB, tmp_path / "d", "flair", SeriesNumber=number)
    (tmp_path / "list.csv").write_text("case,folder,flair\nd,d,9\n")
    assert find_cohort(tmp_path / "list.csv").entries[0].find().series["flair"].number == 9


def test_two_columns_for_one_sequence_are_refused(tmp_path):
    (tmp_path / "list.csv").write_text("case,t1ce,t1 post\na,x.nii,y.nii\n")
    with pytest.raises(InputError, match="both 't1ce' and 't1 post'"):
        find_cohort(tmp_path / "list.csv")


def test_series_that_share_a_uid_are_still_one_study(tmp_path):
    for sequence in ("t1c", "flair"):
        write_series(SLAB, tmp_path / "jan" / sequence.upper(), sequence, SeriesInstanceUID="1.2.3")
    assert found(tmp_path / "jan") == {"jan": "flair t1c"}
