"""Nothing of one visit stays in the panel or the views once another is loaded."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.slicer_module.logic import Logic
from support.desktop import click, is_shown, run, settle
from support.dicom_writer import write_series
from support.mrml import OBLIQUE, add_scan, add_segment, load_volume, segmentations, tissues


@pytest.fixture
def layers(scene):
    return scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")


def test_the_next_patient_ends_the_review(panel, result):
    panel.export.reviewer.text = "Dr Example"
    add_scan("next_flair")
    settle()
    assert (panel.review.node, result.GetDisplayVisibility(), panel.export.reviewer.text) == (None, 0, "")
    assert panel.pages.segment.is_open
    assert not is_shown(panel.result.volumes)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")


def test_another_scan_of_the_visit_does_not(layers, panel):
    add_scan("a_t2")
    settle()
    run(panel.segment)
    for name in ("a_flair", "a_adc"):
        layers.SetBackgroundVolumeID(add_scan(name).GetID())
        settle()
        assert panel.review.node.GetDisplayVisibility()


@pytest.mark.parametrize("labelmap", [False, True])
def test_a_newly_shown_scan_that_nothing_is_known_of_gets_no_outline(scene, layers, panel, labelmap):
    add_scan("a_t2")
    settle()
    if labelmap:
        panel.settings.output.setCurrentNode(scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode"))
    run(panel.segment)
    layers.SetBackgroundVolumeID(add_scan("unnamed").GetID())
    settle()
    assert (panel.review.node, layers.GetLabelVolumeID()) == (None, None)
    assert not any(node.GetDisplayVisibility() for node in segmentations())


def test_a_result_from_the_console_is_hidden_too(layers, panel):
    result = Logic().segment(t2=add_scan("a_t2"))
    settle()
    layers.SetBackgroundVolumeID(add_scan("b_t2").GetID())
    settle()
    assert not result.GetDisplayVisibility()


def test_the_reviewers_name_does_not_outlast_the_scene(scene, panel, result):
    panel.export.reviewer.text = "Dr Example"
    scene.Clear(0)
    settle()
    assert panel.export.reviewer.text == ""


def test_dicom_that_is_loaded_as_plain_files_is_grouped_by_its_study(panel, tmp_path):
    volume = Volume(tissues().astype(np.int16), OBLIQUE)
    for number, date in enumerate(("20240102", "20240502"), 1):
        files = {
            sequence: write_series(volume, tmp_path / date / folder, sequence, ending=".dcm", StudyDate=date)[0]
            for folder, sequence in zip("abc", ("t1", "t1c", "flair"), strict=True)
        }
        scans = {sequence: load_volume(file) for sequence, file in files.items()}
        settle()
        assert (panel.scans.chosen, len(Logic().visits())) == (scans, number)


def test_the_next_step_skips_the_follow_up_of_a_single_visit(panel, result):
    steps = []
    while panel.next.visible:
        steps.append(panel.next.text)
        click(panel.next)
    assert steps == ["Next: measure", "Next: send"]
    add_scan("next_flair")
    settle()
    run(panel.segment)
    click(panel.next)
    assert panel.next.text == "Next: follow up"
    settle()


def test_a_panel_that_is_first_opened_after_the_next_patient_was_loaded_turns_to_them(layers, segmenter, open_panel):
    widget = open_panel()
    add_scan("a_t2")
    settle()
    run(widget.panel.segment)
    widget.cleanup()
    scan = add_scan("b_t2")
    layers.SetBackgroundVolumeID(scan.GetID())
    panel = open_panel().panel
    settle()
    assert (panel.review.node, panel.scans.chosen) == (None, {"t2": scan})
    assert not segmentations()[0].GetDisplayVisibility()


def test_an_outline_from_elsewhere_is_hidden_for_the_next_patient_and_returns_to_its_own_scans(scene, layers, panel):
    first = add_scan("a_t2")
    reviewed, unseen = (scene.AddNewNodeByClass("vtkMRMLSegmentationNode") for _ in range(2))
    for node in (reviewed, unseen):
        node.CreateDefaultDisplayNodes()
        node.SetReferenceImageGeometryParameterFromVolumeNode(first)
        add_segment(node, "GTV", first, np.s_[2:4])
    settle()
    panel.review.selector.setCurrentNode(reviewed)
    layers.SetBackgroundVolumeID(add_scan("b_t2").GetID())
    settle()
    assert (reviewed.GetDisplayVisibility(), unseen.GetDisplayVisibility()) == (0, 0)
    panel.review.selector.setCurrentNode(reviewed)
    settle()
    assert (panel.review.outline.reference, layers.GetBackgroundVolumeID()) == (first, first.GetID())


def test_an_outline_that_the_user_shows_again_over_another_scan_stays(layers, panel, result):
    layers.SetBackgroundVolumeID(add_scan("planning CT of the head").GetID())
    settle()
    result.SetDisplayVisibility(True)
    layers.SetForegroundOpacity(0.3)
    settle()
    assert result.GetDisplayVisibility()
