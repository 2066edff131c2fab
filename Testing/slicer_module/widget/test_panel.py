"""Segmenting from the panel, driven through its widgets on a real scene."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
import slicer
from PyQt5 import QtCore, QtTest, QtWidgets

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.methods.registry import DEFAULT_METHOD, METHODS
from BrainTumorSegLib.preprocess import sequence_check
from BrainTumorSegLib.processes.worker import WorkerError
from BrainTumorSegLib.slicer_module.logic import Logic
from support import pythonqt
from support.desktop import click, is_shown, lines_of, run, settle, wait_until
from support.mrml import add_scan, labels_in, masks, node_ids, paint, save_and_reopen, segmentations, tissues
from support.segmenter import STAGE


def start_and_hold(panel, segmenter):
    segmenter.hold()
    click(panel.segment.button)
    wait_until(lambda: panel.segment.status.text == STAGE)


def test_the_methods_are_the_registrys_and_are_described(panel):
    box = panel.settings.method
    assert [box.itemText(index) for index in range(box.count)] == list(METHODS)
    assert (box.currentText, panel.settings.summary.text) == ("ensemble", "")
    box.currentText = "unbundled"
    assert panel.settings.description.text == "Needs more. Its first use downloads Absent."
    assert panel.settings.summary.text == "With the method unbundled."
    assert panel.settings.advanced.collapsed
    assert not is_shown(panel.footer)


def test_only_a_papers_method_can_be_run_as_published_and_its_result_says_so(panel, scans):
    settings = panel.settings
    settings.advanced.collapsed = False
    assert not is_shown(settings.published)
    settings.method.currentText = "voxel-forest"
    assert settings.summary.text == "With the method voxel-forest hybrid."
    assert "helped by BrainTumorSeg's locator" in settings.description.text
    settings.published.checked = True
    assert settings.summary.text == "With the method voxel-forest as published."
    run(panel.segment)
    assert "voxel-forest as published" in segmentations()[0].GetName()
    assert "Zhao et al. (2019), as published" in panel.provenance.steps.text
    settings.method.currentText = "any-scan"
    assert (is_shown(settings.published), settings.published.checked) == (False, True)
    run(panel.segment)
    assert [Logic().record(node).provenance.as_published for node in segmentations()] == [True, False]


def test_no_two_buttons_share_a_name(panel, result):
    buttons = pythonqt.real(panel.widget).findChildren(QtWidgets.QPushButton)
    names = Counter(button.text() for button in buttons if button.text() not in ("", "Cancel "))
    assert len(names) > 20
    assert [name for name, count in names.items() if count > 1] == []


def test_a_cleared_path_is_no_longer_used_shown_or_saved(scene, panel, scans, segmenter):
    for field, text in ((panel.settings.model, "/site/model.npz"), (panel.training.folder, "/site")):
        field.currentPath = text
    assert "model.npz" in panel.settings.summary.text
    assert panel.training.train.button.enabled
    for field in (panel.settings.model, panel.training.folder):
        for _ in field.currentPath:
            QtTest.QTest.keyClick(pythonqt.real(field).comboBox().lineEdit(), QtCore.Qt.Key_Backspace)
    saved = scene.GetSingletonNode("BrainTumorSeg", "vtkMRMLScriptedModuleNode")
    assert [saved.GetParameter(name) for name in ("Model", "TrainingSet")] == ['""', '""']
    assert "model" not in panel.settings.summary.text
    assert not panel.training.train.button.enabled
    run(panel.segment)
    assert segmenter.calls[0].model is None


def test_a_model_file_names_its_method_unless_one_is_chosen(panel, scans, segmenter):
    panel.settings.method.currentText, panel.settings.model.currentPath = DEFAULT_METHOD, "/site/cascade.npz"
    run(panel.segment)
    assert segmenter.calls[0].method is None


def test_a_disabled_button_says_why(scene, panel):
    def reason():
        assert panel.segment.button.enabled != is_shown(panel.segment.obstacle)
        return panel.segment.obstacle.text

    selectors = panel.scans.selectors
    assert reason() == "Choose at least one scan."
    panel.settings.method.currentText = "two-scans"
    selectors["t2"].setCurrentNode(add_scan("one"))
    assert reason().startswith("two-scans needs T2 and FLAIR, but was given only T2.")
    selectors["flair"].setCurrentNode(selectors["t2"].currentNode())
    assert reason() == "one is given as both T2 and FLAIR."
    empty = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "empty")
    selectors["flair"].setCurrentNode(empty)
    assert reason() == "The FLAIR, empty, holds no image."
    slicer.util.updateVolumeFromArray(empty, tissues())
    assert reason() == ""


def test_segment_gives_each_scan_its_role_and_shows_the_result(scene, panel, scans, segmenter):
    view = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    segmenter.changes = {"notes": ("A note.",), "doubts": ("A warning.",), "preparation": ("A step.",)}
    panel.settings.model.currentPath = "/models/our site.npz"
    panel.settings.trust.checked = True
    run(panel.segment)
    [call], [result] = segmenter.calls, segmentations()
    assert {sequence: scan.name for sequence, scan in call.study.scans.items()} == {name: name for name in scans}
    assert (call.method, call.model, call.trust_sequences) == ("any-scan", Path("/models/our site.npz"), True)
    assert np.array_equal(labels_in(result, scans["t1c"]), tissues())
    assert view.GetBackgroundVolumeID() == scans["t1c"].GetID()
    # 351, 60 and 56 voxels of 2.925 cubic millimetres
    assert lines_of(panel.result.volumes) == [
        "Whole tumour: 1.0 mL",
        "Edema: 0.9 mL",
        "Tumour core: 0.2 mL",
        "Necrotic or non-enhancing core: 0.0 mL",
        "Enhancing tumour: 0.2 mL",
    ]
    assert panel.pages.review.is_open
    assert re.fullmatch(r".*edema, which includes infiltrat.*\nA note\.", panel.result.notes.text)
    assert is_shown(panel.result.warnings)
    assert "A warning." in panel.result.warnings.text
    assert "A step." in panel.provenance.steps.text


def test_while_it_works_it_shows_progress_and_can_be_cancelled(panel, scans, segmenter, desktop):
    before, action = node_ids(), panel.segment
    start_and_hold(panel, segmenter)
    assert (action.progress.value, is_shown(action.progress), action.button.enabled) == (50, True, False)
    click(action.cancel)
    assert not psutil.pid_exists(segmenter.calls[0].pid)
    settle()
    assert (action.status.text, is_shown(action.progress), action.button.enabled) == ("Cancelled.", False, True)
    assert (node_ids(), desktop.errors) == (before, [])


def test_a_killed_worker_is_explained_and_the_next_run_works(panel, scans, segmenter, desktop):
    start_and_hold(panel, segmenter)
    psutil.Process(segmenter.calls[0].pid).kill()
    wait_until(lambda: pythonqt.problems)
    assert isinstance(pythonqt.problems.pop(), WorkerError)  # Slicer prints it in the console
    assert "ended before it had finished" in panel.segment.status.text
    assert "ended before it had finished" in desktop.errors[0]
    segmenter.release()
    run(panel.segment)
    assert len(segmentations()) == 1


@pytest.mark.parametrize("closed", [False, True], ids=["removed scan", "closed scene"])
def test_losing_a_scan_in_mid_run_ends_it_with_a_reason(scene, panel, scans, segmenter, closed):
    start_and_hold(panel, segmenter)
    scene.Clear(0) if closed else scene.RemoveNode(scans["t2"])
    settle()
    assert "no longer in the scene" in panel.segment.status.text
    assert not segmentations()
    assert not psutil.pid_exists(segmenter.calls[0].pid)
    assert panel.segment.button.enabled != closed


def test_a_refusal_is_shown_as_plain_text_without_a_dialog(panel, scans, segmenter, desktop):
    segmenter.error = InputError("<b>t1</b> is not a head.")
    before = node_ids()
    run(panel.segment)
    assert panel.segment.status.text == "<b>t1</b> is not a head."
    assert pythonqt.real(panel.segment.status).textFormat() == QtCore.Qt.PlainText
    assert (node_ids(), desktop.errors, panel.segment.button.enabled) == (before, [], True)


def test_a_refusal_names_the_panels_override_and_not_the_command_lines(panel, scans, segmenter):
    segmenter.error = InputError(sequence_check._OVERRIDE)
    run(panel.segment)
    assert f'tick "{panel.settings.trust.text}" under Advanced' in panel.segment.status.text


def test_a_second_click_keeps_the_edited_result(panel, scans, result, desktop):
    paint(result, "BrainTumorSeg_edema", scans["t1c"])
    run(panel.segment)
    assert [masks(node, scans["t1c"])["edema"][0, 0, 0] for node in segmentations()] == [True, False]
    assert [node.GetDisplayNode().GetVisibility() for node in segmentations()] == [0, 1]
    assert "kept but hidden" in panel.segment.status.text
    assert not desktop.questions


@pytest.mark.parametrize("agreed", [False, True])
def test_edits_in_a_chosen_output_are_replaced_only_if_the_user_agrees(panel, scans, result, desktop, agreed):
    panel.settings.output.setCurrentNode(result)
    run(panel.segment)
    assert not desktop.questions
    paint(result, "BrainTumorSeg_edema", scans["t1c"])
    desktop.answer = agreed
    run(panel.segment)
    assert len(desktop.questions) == 1
    assert masks(result, scans["t1c"])["edema"][0, 0, 0] != agreed


def test_a_labelmap_in_the_scene_is_filled_only_once_it_is_chosen_and_the_user_agrees(scene, panel, scans, desktop):
    view = scene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    theirs = slicer.util.addVolumeFromArray(np.ones((2, 2, 2), np.uint8), None, "theirs", "vtkMRMLLabelMapVolumeNode")
    run(panel.segment)
    assert slicer.util.arrayFromVolume(theirs).shape == (2, 2, 2)
    panel.settings.output.setCurrentNode(theirs)
    desktop.answer = False
    run(panel.segment)
    assert (len(desktop.questions), slicer.util.arrayFromVolume(theirs).shape) == (1, (2, 2, 2))
    desktop.answer = True
    run(panel.segment)
    assert np.array_equal(slicer.util.arrayFromVolume(theirs), tissues())
    assert view.GetLabelVolumeID() == theirs.GetID()


def test_removing_a_chosen_node_does_not_choose_its_neighbour(scene, panel, scans):
    outputs = [scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode") for _ in range(3)]
    panel.settings.output.setCurrentNode(outputs[1])
    scene.RemoveNode(outputs[1])
    scene.RemoveNode(scans["t2"])
    settle()
    assert (panel.settings.output.currentNode(), panel.scans.selectors["t2"].currentNode()) == (None, None)


def test_closing_the_scene_empties_the_panel_and_ends_the_workers(scene, panel, result, segmenter):
    scene.Clear(0)
    settle()
    assert (is_shown(panel.footer), panel.segment.button.enabled, is_shown(panel.scans.sample)) == (
        False,
        False,
        True,
    )
    assert not psutil.pid_exists(segmenter.calls[0].pid)


@pytest.mark.parametrize("new_panel", [False, True], ids=["open panel", "panel opened later"])
def test_a_saved_scene_brings_back_the_choices_and_the_review(scene, segmenter, open_panel, tmp_path, new_panel):
    widget = open_panel()
    panel = widget.panel
    for name in ("one", "two"):
        add_scan(name)
    panel.scans.selectors["flair"].setCurrentNode(slicer.util.getNode("two"))
    panel.settings.method.currentText, panel.settings.keep["probabilities"].checked = "any-scan", True
    segmenter.changes = {"doubts": ("A warning.",)}
    run(panel.segment)
    volumes, count = panel.result.volumes.text, scene.GetNumberOfNodesByClass("vtkMRMLMarkupsLineNode")

    def work_on_something_else():
        settle()
        panel.settings.method.currentText, panel.settings.keep["probabilities"].checked = DEFAULT_METHOD, False
        add_scan("stranger")  # it takes the ID of a saved node
        if new_panel:
            widget.cleanup()

    save_and_reopen(tmp_path, work_on_something_else)
    reopened = open_panel().panel if new_panel else panel
    settle()
    assert {key: scan.GetName() for key, scan in reopened.scans.chosen.items()} == {"flair": "two"}
    assert (reopened.settings.method.currentText, reopened.settings.keep["probabilities"].checked) == ("any-scan", True)
    assert (reopened.result.volumes.text, reopened.review.outline.reference.GetName()) == (volumes, "two")
    assert "A warning." in reopened.result.warnings.text
    assert scene.GetNumberOfNodesByClass("vtkMRMLMarkupsLineNode") == count > 0


def test_cleanup_ends_the_run_and_stops_following_the_scene(scene, segmenter, open_panel):
    widget = open_panel()
    widget.panel.scans.selectors["t2"].setCurrentNode(add_scan("scan"))
    start_and_hold(widget.panel, segmenter)
    widget.cleanup()
    assert not psutil.pid_exists(segmenter.calls[0].pid)
    add_scan("flair")
    settle()
    assert list(widget.panel.scans.chosen) == ["t2"]


def test_a_missing_package_is_asked_about_once(panel, scans, desktop, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(slicer.util, "pip_install", lambda arguments: (tmp_path / "absent_module.py").touch())
    panel.settings.method.currentText = "unbundled"
    for _ in range(2):
        run(panel.segment)
    assert (len(desktop.questions), len(segmentations())) == (1, 2)
    assert "downloads" not in panel.settings.description.text


@pytest.mark.parametrize(("agreed", "message"), [(False, "Nothing was installed"), (True, "could not be installed")])
def test_a_declined_or_failed_download_leaves_other_methods_usable(panel, scans, desktop, monkeypatch, agreed, message):
    def fail(arguments):
        raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(slicer.util, "pip_install", fail)
    desktop.answer = agreed
    panel.settings.method.currentText = "unbundled"
    run(panel.segment)
    assert message in panel.segment.status.text
    assert not segmentations()
    panel.settings.method.currentText = "any-scan"
    run(panel.segment)
    assert len(segmentations()) == 1


def test_after_surgery_a_cavity_is_proposed_for_that_visit_alone(panel, scans):
    panel.settings.surgery.checked = True
    assert "resection cavity" in panel.settings.summary.text
    run(panel.segment)
    assert "Resection cavity (proposed)" in panel.result.volumes.text
    add_scan("next_flair")
    settle()
    assert not panel.settings.surgery.checked
