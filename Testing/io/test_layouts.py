import json

import nibabel
import numpy as np
import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.io.cases import find_case, load_study, read_study
from BrainTumorSegLib.io.datasets import find_label_files, find_labelled_cases, find_predictions
from BrainTumorSegLib.io.images import voxel_bytes

# T1, contrast T1, T2, FLAIR and the labels
NAMES = {
    "plain": ("{}.nrrd", "t1 t1c t2 flair seg"),
    "2015": ("VSD.Brain.XX.O.{0}.54514/VSD.Brain.XX.O.{0}.54514.mha", "MR_T1 MR_T1c MR_T2 MR_Flair OT"),
    "2018": ("Brats18_2013_2_1_{}.nii.gz", "t1 t1ce t2 flair seg"),
    "2023": ("BraTS-GLI-00000-000-{}.nii.gz", "t1n t1c t2w t2f seg"),
    "BIDS": ("anat/sub-01_{}.nii.gz", "T1w ce-gad_T1w T2w FLAIR desc-tumor_dseg"),
    "UPENN": ("UPENN-GBM-00003_11_{}.nii.gz", "T1 T1GD T2 FLAIR segm"),
    "UCSF": ("UCSF-PDGM-0004_{}.nii.gz", "T1 T1c T2 FLAIR tumor_segmentation"),
    "upper case": ("PATIENT É_{}.NII.GZ", "T1 T1CE T2 FLAIR SEG"),
    "sequence words in the case": ("T2_flair_seg_03_{}.nii", "t1 t1c t2 flair seg"),
    "scanner": ("{}.nii", "3_t1_mprage_pre_gd 9_t1_mprage_post 4_t2_tse 5_t2_flair_tra Segmentation-label"),
    "plus": ("Ax {}.nii", "T1 T1+C T2 FLAIR_T2 labels"),
}
STRAYS = [".DS_Store", "._x_t1.nii.gz", "x_t1.json", "x_T1_unstripped.nii", "x_FLAIR_bias.nii", "x_t1_mask.nii"]
STRAYS += ["x_brain_segmentation.nii", "x_automated_approx_segm.nii", "x_ADC.nii", "x_T2star.nii"]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def touch_case(folder, pattern="{}.nii", words="t1 t1c t2 flair seg"):
    return touch(folder, *map(pattern.format, words.split()))


def files_of(case):
    return [*(case.scans[sequence] for sequence in ALL_SEQUENCES), case.labels]


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(
        nibabel.Nifti1Image(np.multiply.outer(np.ones((4, 5, 6), np.int16), np.int16(values)), np.eye(4)), path
    )
    return path


def values_of(study):
    return [study.scans[sequence].array[0, 0, 0] for sequence in ALL_SEQUENCES]


@pytest.mark.parametrize("style", NAMES)
def test_each_style_of_names_is_recognised_among_stray_files(tmp_path, style):
    expected = touch_case(tmp_path / "病例 1", *NAMES[style])
    touch(tmp_path / "病例 1" / ("anat" if style == "BIDS" else ""), *STRAYS)
    assert files_of(find_case(tmp_path / "病例 1")) == expected
    assert [(case.name, files_of(case)) for case in find_labelled_cases(tmp_path)] == [("病例 1", expected)]


@pytest.mark.parametrize("name", ["case_flair", "p_post", "t2", "x_tumor"])
def test_a_case_name_may_end_in_a_telling_word(tmp_path, name):
    expected = touch_case(tmp_path / name, name + "_{}.nii")
    assert files_of(find_case(tmp_path / name)) == expected


def test_one_cases_folder_with_numbered_series_is_a_data_set_of_one(tmp_path):
    expected = touch(tmp_path, "3_t1.nii", "9_t1_post.nii", "4_t2.nii", "5_flair.nii", "seg.nii")
    assert [files_of(case) for case in find_labelled_cases(tmp_path)] == [expected]
    assert list(find_label_files(tmp_path).values()) == expected[-1:]


def test_two_candidates_are_refused_unless_one_is_chosen(tmp_path):
    touch_case(tmp_path, "a_{}.nii")
    (other,) = touch(tmp_path, "a_t2w.nii")
    with pytest.raises(InputError, match=r"a_t2.nii and .*a_t2w.nii.*--t2"):
        find_case(tmp_path)
    assert find_case(tmp_path, t2=other).scans[MriSequence.T2] == other


def test_several_label_files_stop_training_but_not_segmenting(tmp_path):
    touch_case(tmp_path)
    touch(tmp_path, "mine.seg.nrrd")
    assert len(find_case(tmp_path).scans) == 4
    with pytest.raises(InputError, match=r"mine.seg.nrrd and .*seg.nii"):
        find_labelled_cases(tmp_path)


def test_explicit_files_win_over_the_folders(tmp_path):
    for value, sequence in enumerate(ALL_SEQUENCES):
        save(tmp_path / "case" / f"{sequence}.nii", value)
    other = save(tmp_path / "other.nii", 9)
    assert values_of(load_study(str(tmp_path / "case"), t1c=str(other))) == [0, 9, 2, 3]
    assert load_study(flair=other).sequences == (MriSequence.FLAIR,)
    with pytest.raises(InputError, match="both T1 and T2"):
        load_study(t1=other, t2=other)


def test_a_decathlon_file_is_a_case_and_a_single_scan_is_not(tmp_path):
    path = save(tmp_path / "case" / "BRATS_001.nii.gz", [3, 0, 1, 2])
    assert values_of(load_study(path)) == values_of(load_study(path.parent)) == [0, 1, 2, 3]
    for values in (1, [1] * 6):
        with pytest.raises(InputError, match="not a whole case"):
            load_study(save(tmp_path / "scan.nii", values))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "holds no image"),
        (["a.nii", "b.nii"], "It holds a.nii, b.nii"),
        (["a_0000.nii", "a_0001.nii"], "dataset.json"),
        (["series/1.dcm"], "DICOM"),
        (["a/t1.nii", "b/t2.nii"], "more than one case"),
        (["a_t1.nii", "a_t2.nii", "b_t1.nii", "b_t2.nii"], "more than one case"),
    ],
)
def test_a_folder_that_is_not_one_case_is_refused(tmp_path, names, cause):
    touch(tmp_path, *names)
    with pytest.raises(InputError, match=cause):
        load_study(tmp_path)


def test_nested_flat_and_split_data_sets_are_found_and_sorted(tmp_path):
    expected = {
        "z": touch_case(tmp_path / "HGG" / "z"),
        "a": touch_case(tmp_path / "LGG" / "a", *NAMES["2015"]),
        "f_1": touch_case(tmp_path / "flat", "f_1_{}.nii"),
        "f_10": touch_case(tmp_path / "flat", "f_10_{}.nii", "t1 t1c t2 t2_flair seg"),
        "u": touch_case(tmp_path / "scans" / "u", "u_{}.nii", "T1 T1GD T2 FLAIR") + touch(tmp_path, "segm/u_segm.nii"),
        "v": touch_case(tmp_path / "scans" / "v", words="t1 t1c t2 flair") + touch(tmp_path, "segm/v.nii"),
        "sub-1_ses-2": touch_case(tmp_path / "sub-1/ses-2/anat", "sub-1_ses-2_{}.nii", "T1w ce-x_T1w T2w FLAIR")
        + touch(tmp_path, "derivatives/manual/sub-1/ses-2/anat/sub-1_ses-2_dseg.nii"),
    }
    (tmp_path / "HGG" / "loop").symlink_to(tmp_path)
    assert [(case.name, files_of(case)) for case in find_labelled_cases(tmp_path)] == sorted(expected.items())
    assert find_label_files(tmp_path) == {name: files[-1] for name, files in expected.items()}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["b/t1.nii"], "1 of 2 cases have no label file, such as b"),
        (["more/a/t1.nii", "more/a/seg.nii"], "Two cases are named a"),
        (["b/seg.nii"], "No scans were found for the labels"),
    ],
)
def test_no_case_of_a_data_set_is_dropped_silently(tmp_path, names, cause):
    touch_case(tmp_path / "a")
    touch(tmp_path, *names)
    with pytest.raises(InputError, match=cause):
        find_labelled_cases(tmp_path)


@pytest.mark.parametrize("four_dimensional", [False, True])
def test_channels_mean_what_the_description_says(tmp_path, four_dimensional):
    names = {"0": "T2w", "1": "FLAIR", "2": "t1gd", "3": "T1w"}
    (tmp_path / "dataset.json").write_text(json.dumps({"modality" if four_dimensional else "channel_names": names}))
    for folder, case in (("imagesTr", "T1_2"), ("imagesTr", "T1_1"), ("imagesTs", "T1_3")):
        if four_dimensional:
            save(tmp_path / folder / f"{case}.nii", [2, 3, 1, 0])
        else:
            for channel, value in enumerate([2, 3, 1, 0]):
                save(tmp_path / folder / f"{case}_000{channel}.nii", value)
    labels = touch(tmp_path / "labelsTr", "T1_1.nii", "T1_2.nii")
    cases = find_labelled_cases(tmp_path)
    assert [(case.name, case.labels) for case in cases] == [("T1_1", labels[0]), ("T1_2", labels[1])]
    assert values_of(read_study(cases[0])) == [0, 1, 2, 3]


def test_label_files_and_predictions_are_matched_by_case(tmp_path):
    truths = touch(tmp_path / "truth", "T1_b.nii", "a_1_seg.nii", "a_10.nii", "c/seg.nii")
    assert find_label_files(tmp_path / "truth") == dict(zip(["T1_b", "a_1", "a_10", "c"], truths, strict=True))
    predictions = touch(tmp_path / "out", "T1_b.nii", "a_1_pred.nii", "c/tumour.nii")
    touch(tmp_path / "out", "a_100.nii", "a_10_2.nii", "T1_b_probabilities.nii", "c/t1.nii")
    found = find_predictions(tmp_path / "out", {"T1_b", "a_1", "a_10", "c"})
    assert found == dict(zip(["T1_b", "a_1", "c"], predictions, strict=True))


def test_a_description_is_read_as_typed_or_refused(tmp_path):
    files = touch(tmp_path, "a_0000.nii", "a_0001.nii")
    fields = {"channel_names": {"0": "\uff34\uff12", "1": "FLAIR\xa0"}}
    (tmp_path / "dataset.json").write_text(json.dumps(fields))
    assert find_case(tmp_path).scans == dict(zip(("t2", "flair"), files, strict=True))
    (tmp_path / "dataset.json").write_text(json.dumps(fields | {"labels": {"edema": np.inf}}))
    with pytest.raises(InputError, match="not a valid description"):
        find_case(tmp_path)


def test_large_files_keep_their_sequences_although_some_are_read_in_turn(tmp_path, monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "2")
    monkeypatch.setattr("BrainTumorSegLib.io.cases._LARGE_BYTES", 200)
    paths = [save(tmp_path / f"{sequence}.nii.gz", value) for value, sequence in enumerate(ALL_SEQUENCES)]
    assert voxel_bytes(paths[0]) == 4 * 5 * 6 * 2
    assert values_of(load_study(tmp_path)) == [0, 1, 2, 3]
