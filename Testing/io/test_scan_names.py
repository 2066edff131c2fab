"""Names and headers that must not make a contrast T1 of a plain one, and images that must not go unnamed."""

import numpy as np
import pydicom
import pytest

from BrainTumorSegLib.batch.discovery import find_cohort
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import find_case
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.recognition import recognise
from support.dicom_writer import write_series
from support.patients import patient

SLAB = Volume(np.ones((3, 4, 4), np.int16), np.diag([5.0, 5, 50, 1]))


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.nii.gz").touch()


def stems(case):
    return {str(sequence): path.name.removesuffix(".nii.gz") for sequence, path in case.scans.items()}


@pytest.mark.parametrize(
    "expected",
    [
        {"t1": "P01_post_T1", "flair": "P01_post_FLAIR"},
        {"t1": "P01_post_T1", "t1c": "P01_post_T1c", "t2": "P01_post_T2"},
        {"t1": "P01_post_T1", "t1c": "P01_post_T1_post", "flair": "P01_post_FLAIR"},
        {"t1": "P01_T1_post", "flair": "P01_FLAIR_post"},
        {"t1": "post-ax-t1", "flair": "post-cor-flair"},
        {"t1": "Gad_T1", "t1c": "Gad_T1_gd", "flair": "Gad_FLAIR"},
        {"t1": "P01_pre_gd_T1", "t1c": "P01_gd_T1"},
        {"t1c": "P01_post_T1", "flair": "P01_FLAIR"},
        {"t1c": "T1_gd", "flair": "FLAIR_gd"},
        {"t1": "t1_pre", "t1c": "t1_post", "flair": "flair_post"},
        {"t1": "sub-01_ses-post_T1w"},
        {"t1": "sub-01_ses-gd_T1w", "t1c": "sub-01_ses-gd_ce-gd_T1w"},
        *({"t1": f"sub-01_ce-{label}_T1w"} for label in ("native", "unenhanced", "none", "plain", "wo", "pre")),
        {"t1c": "sub-01_ce-dotarem_T1w"},
        {"t1c": "sub-01_ce-gad_T1w", "flair": "sub-01_ce-gad_FLAIR"},
    ],
    ids=lambda expected: " ".join(expected.values()),
)
def test_only_a_scans_own_word_makes_it_a_contrast_t1(tmp_path, expected):
    touch(tmp_path / "case", " ".join(expected.values()))
    assert stems(find_case(tmp_path / "case")) == expected
    assert [stems(entry.find()) for entry in find_cohort(tmp_path).entries] == [expected]
    assert [guess.sequence for guess in recognise([(name, {}) for name in expected.values()])] == list(expected)


def test_visits_named_pre_and_post_in_one_folder_are_two_cases(tmp_path):
    touch(tmp_path, "P01_pre_T1 P01_pre_FLAIR P01_post_T1 P01_post_FLAIR P02_post_T1 P02_FLAIR")
    touch(tmp_path, "P01_pre_T1_post P01_post_T1_post")
    cases = {entry.name: sorted(entry.find().scans) for entry in find_cohort(tmp_path).entries}
    assert cases == {"P01_post": ["flair", "t1", "t1c"], "P01_pre": ["flair", "t1", "t1c"], "P02": ["flair", "t1c"]}


@pytest.mark.parametrize("description", ["AX T1", "AX T1 POST"])
@pytest.mark.parametrize(("answers", "sequence"), [(["NO"], "t1"), (["YES"], "t1c"), (["NO", "YES"], "t1c")])
def test_an_agent_counts_only_if_it_was_administered(tmp_path, description, answers, sequence):
    (path,) = write_series(SLAB, tmp_path, "t1c", enhanced=True, SeriesDescription=description)
    file = pydicom.dcmread(path)
    usage = [pydicom.Dataset() for _ in answers]
    for item, answer in zip(usage, answers, strict=True):
        item.ContrastBolusAgentAdministered = answer
    file.SharedFunctionalGroupsSequence[0].ContrastBolusUsageSequence = usage
    file.save_as(path)
    assert list(find_case(tmp_path).scans) == [sequence]


def test_masks_and_phase_images_of_bids_are_set_aside(tmp_path):
    touch(tmp_path, "sub-1_part-mag_T1w sub-1_part-phase_T1w sub-1_mod-T1w_defacemask sub-1_part-imag_FLAIR")
    case = find_case(tmp_path)
    assert (stems(case), len(case.unused)) == ({"t1": "sub-1_part-mag_T1w"}, 3)


def test_every_image_that_is_not_used_is_named(tmp_path):
    touch(tmp_path / "p1", "CT1 FLAIR FLAIR_bias T2 seg mask old/T1")
    case = find_case(tmp_path / "p1", t2="none", brain_mask=tmp_path / "p1" / "mask.nii.gz")
    assert case.choice[1:] == [
        "Not used: CT1.nii.gz: not named as a T1, contrast T1, T2 or FLAIR",
        "Not used: FLAIR_bias.nii.gz: a spare FLAIR",
        "Not used: T2.nii.gz: a spare T2",
        "Not used: old/T1.nii.gz: a spare T1",
    ]


def test_a_data_set_names_the_images_that_no_case_uses(tmp_path):
    touch(tmp_path, "p1/CT1 p1/FLAIR p1/seg flat/a_t1 flat/a_seg flat/a_CT1 flat/b_t1 flat/b_seg derivatives/p1/FLAIR")
    assert find_cohort(tmp_path).notes == [
        f"Not used in {tmp_path / 'derivatives' / 'p1'}: FLAIR.nii.gz",
        f"Not used in {tmp_path / 'flat'}: a_CT1.nii.gz",
        f"Not used in {tmp_path / 'p1'}: CT1.nii.gz",
    ]
    assert find_labelled_cases(tmp_path)[-1].unused[0].startswith("CT1.nii.gz")


@pytest.mark.parametrize("where", ["", "prepared/"])
@pytest.mark.parametrize("scans", ["p_t1c p_flair", "anat/sub-1_ce-gd_T1w anat/sub-1_FLAIR", "DICOM"])
def test_prepared_scans_never_stand_for_a_cases_own(tmp_path, scans, where):
    folder = tmp_path / "p"
    if scans == "DICOM":
        write_series(SLAB, folder / "DICOM")
    else:
        touch(folder, scans)
    before = find_case(folder).scans
    touch(folder / where, "prepared_t1c prepared_t2 prepared_flair prepared_brain_mask")
    assert find_case(folder).scans == before
    assert [entry.find().scans for entry in find_cohort(tmp_path).entries] == [before]


def test_a_case_is_segmented_again_after_its_prepared_scans_were_saved_in_it(tmp_path, capsys):
    for sequence in ("t1c", "flair"):
        write_volume(patient().study.scans[sequence], tmp_path / "case" / f"p_{sequence}.nii")
    command = ["segment", tmp_path / "case", "-o", tmp_path / "out.nii", "--method", "cascade"]
    for _ in range(2):
        assert main([*map(str, command), "--save-prepared", str(tmp_path / "case")]) == 0
    assert "Not used: prepared_flair.nii.gz: written by --save-prepared" in capsys.readouterr().out
    for path in (tmp_path / "case").glob("p_*"):
        path.unlink()
    assert stems(find_case(tmp_path / "case")) == {"t1c": "prepared_t1c", "flair": "prepared_flair"}
