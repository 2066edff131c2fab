"""The scan selectors fill themselves, and never from two visits."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from BrainTumorSegLib.core.volume import Volume
from support.desktop import is_shown, run, settle
from support.mrml import add_dicom_scan, add_scan, load_volume, tissues


def chosen(panel):
    settle()
    return {sequence: node.GetName() for sequence, node in panel.scans.chosen.items()}


def add_study(series):
    """As the DICOM module lists a study's volumes."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient"), "Study")
    for number, description in series.items():
        scan = add_scan(f"{number}: {description}")
        scan.SetAttribute("DICOM.instanceUIDs", f"1.2.{number} 1.2.{number}.1")
        hierarchy.SetItemAttribute(hierarchy.CreateItem(study, scan), "DICOM.SeriesDescription", description)


def test_scans_loaded_before_the_panel_opens_are_recognised(segmenter, open_panel):
    for ending in ("t1n", "t1c", "t2w", "t2f", "seg"):
        add_scan(f"BraTS-1-{ending}")
    expected = {"t1": "BraTS-1-t1n", "t1c": "BraTS-1-t1c", "t2": "BraTS-1-t2w", "flair": "BraTS-1-t2f"}
    assert chosen(open_panel().panel) == expected


def test_slicers_own_sample_is_a_contrast_t1(panel):
    add_scan("MRBrainTumor1")
    assert chosen(panel) == {"t1c": "MRBrainTumor1"}


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_next_patient_replaces_all_of_the_last_ones_choices(scene, panel, by_hand):
    for name in ("a_t1", "a_t2", "a_flair"):
        add_scan(name)
    assert len(chosen(panel)) == 3
    if by_hand:
        panel.scans.selectors["t1c"].setCurrentNode(add_scan("a_other"))
        assert len(chosen(panel)) == 4
    panel.settings.brain_mask.setCurrentNode(scene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    panel.settings.trust.checked = True
    add_scan("b_flair")
    assert chosen(panel) == {"flair": "b_flair"}
    assert (panel.settings.brain_mask.currentNode(), panel.settings.trust.checked) == (None, False)


def test_choosing_one_scan_brings_the_rest_of_its_visit(panel):
    first = add_scan("a_t2")
    for name in ("a_flair", "b_t1", "b_t2", "b_flair"):
        add_scan(name)
    assert chosen(panel) == {"t1": "b_t1", "t2": "b_t2", "flair": "b_flair"}
    panel.scans.selectors["t2"].setCurrentNode(first)
    assert chosen(panel) == {"t2": "a_t2", "flair": "a_flair"}
    assert not is_shown(panel.scans.warning)
    panel.scans.selectors["t1"].setCurrentNode(slicer.util.getNode("b_t1"))
    assert "different patients or visits" in panel.scans.warning.text


def test_a_scan_that_the_user_left_out_stays_out(panel, scans):
    panel.scans.selectors["t1"].setCurrentNode(None)
    add_scan("something else")
    assert set(chosen(panel)) == {"t1c", "t2", "flair"}


def test_files_of_two_folders_are_not_mixed(panel, tmp_path):
    for name in ("a/t1.nrrd", "a/t2.nrrd", "b/flair.nrrd"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        sitk.WriteImage(sitk.GetImageFromArray(tissues()), tmp_path / name)
        load_volume(tmp_path / name)
    assert chosen(panel) == {"flair": "flair"}


def test_dicom_series_are_taken_from_one_study_and_a_tie_is_left_to_the_user(panel):
    add_study({2: "AX T1 SE", 3: "AX T2 FSE"})
    add_study({4: "3-plane localizer", 5: "AX FLAIR", 6: "COR FLAIR", 7: "AX T1 POST GD", 8: "AX DWI"})
    assert chosen(panel) == {"t1c": "7: AX T1 POST GD"}
    assert panel.scans.hint.text == "Choose the FLAIR: 5: AX FLAIR or 6: COR FLAIR."


@pytest.mark.parametrize("enhanced", [False, True])
def test_the_headers_tell_what_a_description_does_not(panel, monkeypatch, tmp_path, enhanced):
    """Enhanced MR keeps its timings and its contrast agent in nested tags."""
    volume = Volume(tissues().astype(np.int16), np.eye(4))
    scans = {
        name: add_dicom_scan(tmp_path / str(n), monkeypatch, volume, name, enhanced=enhanced, SeriesDescription="head")
        for n, name in enumerate(("t1c", "flair"))
    }
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient"), "Study")
    for scan in scans.values():
        hierarchy.CreateItem(study, scan)
    assert chosen(panel) == {"t1c": "0: head", "flair": "1: head"}
    assert "by its timings" in panel.scans.selectors["flair"].toolTip


def test_a_results_own_volumes_are_not_taken_for_scans(panel, scans):
    panel.settings.keep["prepared"].checked = panel.settings.keep["probabilities"].checked = True
    run(panel.segment)
    assert chosen(panel) == {name: name for name in scans}


@pytest.mark.parametrize(
    "expected",
    [
        {"t1": "P01_post_T1", "flair": "P01_post_FLAIR"},
        {"t1c": "P01_post_T1c", "flair": "P01_post_FLAIR", "t1": "P01_post_T1"},
        {"flair": "P01_FLAIR", "t1c": "P01_post_T1"},
        {"t1": "sub-01_ses-post_T1w"},
        {"t1": "sub-01_ce-native_T1w", "t1c": "sub-01_ce-gad_T1w"},
    ],
)
def test_only_a_scans_own_word_makes_it_a_contrast_t1(panel, expected):
    for name in expected.values():
        add_scan(name)
        settle()
    assert chosen(panel) == expected
