"""What a result holds in the scene."""

from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

from BrainTumorSegLib.core.labels import TISSUE_COLOURS, Region
from BrainTumorSegLib.methods.registry import DEFAULT_METHOD
from BrainTumorSegLib.slicer_module.logic.logic import Logic
from BrainTumorSegLib.slicer_module.logic.segments import has_changed
from support.mrml import (
    SHAPE,
    add_linear,
    add_scan,
    add_scans,
    affine,
    labels_in,
    masks,
    paint,
    save_and_reopen,
    tissues,
)

WHOLE_ONLY = (Region.WHOLE,)
NO_ENHANCING = (Region.WHOLE, Region.CORE)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        (
            tuple(Region),
            [
                ("necrotic or non-enhancing core", 1, "SCT^6574001^Necrosis"),
                ("edema", 2, "SCT^79654002^Edema"),
                ("enhancing tumour", 3, "SCT^86049000^Neoplasm, Primary"),
            ],
        ),
        (NO_ENHANCING, [("tumour core", 1, "SCT^108369006^Neoplasm"), ("edema", 2, "SCT^79654002^Edema")]),
        (WHOLE_ONLY, [("whole tumour", 2, "SCT^4147007^Mass")]),
    ],
)
def test_segments_are_named_coloured_and_coded(segment, segmenter, regions, expected):
    segmenter.changes = {"regions": regions}
    scan = add_scan("scan")
    node = segment(t2=scan)
    assert node.GetSegmentation().GetNumberOfSegments() == len(expected)
    for index, (name, label, code) in enumerate(expected):
        found = node.GetSegmentation().GetNthSegment(index)
        assert (found.GetName(), found.GetColor()) == (name, TISSUE_COLOURS[label])
        assert np.array_equal(masks(node, scan)[name], tissues() == label)
        context, _, coded, _, _, region, _ = found.GetTerminology().split("~")
        assert (coded, region) == (code, "SCT^12738006^Brain")
        assert context.endswith("DICOM master list") == ("Neoplasm" in code)  # the general list lacks these codes


def test_a_result_adds_only_its_node_and_display(scene, segment):
    scan = add_scan("scan")
    before = set(scene.GetNodes())
    node = segment(t2=scan)
    assert set(scene.GetNodes()) - before == {node, node.GetDisplayNode()}


def test_non_enhancing_tissue_joins_the_necrotic_segment(segment):
    scan = add_scan("scan", np.where(tissues() == 1, 4, tissues()).astype(np.int16))
    assert np.array_equal(labels_in(segment(t2=scan), scan), tissues())


def test_a_healthy_brain_gives_empty_segments_that_can_be_filled_again(segment):
    scan = add_scan("scan", np.zeros(SHAPE, np.int16))
    node = segment(t2=scan)
    assert [mask.any() for mask in masks(node, scan).values()] == [False] * 3
    other = add_scan("other")
    assert np.array_equal(labels_in(segment(t2=other, output=node), other), tissues())


def test_a_labelmap_names_and_colours_its_labels(scene, segment, segmenter):
    scan, labelmap = add_scan("scan"), scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    table = segment(t2=scan, output=labelmap).GetDisplayNode().GetColorNode()
    assert [table.GetColorName(n) for n in (1, 2, 3)] == ["necrotic or non-enhancing core", "edema", "enhancing tumour"]
    assert table.GetLookupTable().GetTableValue(3) == pytest.approx((*TISSUE_COLOURS[3], 1), abs=0.005)
    assert table.GetLookupTable().GetTableValue(0)[3] == 0
    assert segment(t2=scan, output=labelmap).GetDisplayNode().GetColorNode() is table
    segmenter.changes = {"regions": WHOLE_ONLY}
    assert segment(t2=scan, output=labelmap).GetDisplayNode().GetColorNode().GetColorName(2) == "whole tumour"


def test_probabilities_and_superpixels_are_added_only_when_asked_for(segment):
    scan = add_scan("scan")
    node = segment(t2=scan, probabilities=True, superpixels=True)
    record = Logic().record(node)
    core = record.probabilities["core"]
    assert np.array_equal(slicer.util.arrayFromVolume(core), 0.75 * np.isin(tissues(), (1, 3)))
    assert (core.GetDisplayNode().GetWindowLevelMin(), core.GetDisplayNode().GetWindowLevelMax()) == (0, 1)
    assert slicer.util.arrayFromVolume(record.extras["superpixels"]).ravel().tolist() == list(range(tissues().size))
    assert record.extras["superpixels"].GetDisplayNode().GetColorNode().GetNumberOfColors() == tissues().size
    again = Logic().record(segment(t2=scan, output=node))
    assert (again.probabilities, again.extras) == ({}, {})


def test_volumes_are_those_of_the_scan_as_displayed(segment):
    scan = add_scan("scan", transform=add_linear(affine(scale=(2, 1, 1))))
    volumes = Logic().record(segment(t2=scan)).volumes_ml
    assert volumes["whole"] == pytest.approx(np.count_nonzero(tissues()) * 0.9 * 1.3 * 2.5 * 2 / 1000)
    assert Logic().record(scan) is None


def test_the_result_is_listed_under_the_scans_study(scene, segment):
    hierarchy, scan = scene.GetSubjectHierarchyNode(), add_scan("scan")
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient"), "Study")
    hierarchy.CreateItem(study, scan)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def list_as_the_desktop_does(caller, event, node):
        if node.IsA("vtkMRMLSegmentationNode"):
            hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

    tag = scene.AddObserver(scene.NodeAddedEvent, list_as_the_desktop_does)
    node = segment(t2=scan)
    scene.RemoveObserver(tag)
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) == study


def test_the_method_is_the_default_unless_a_model_file_names_its_own(scene, segmenter):
    scans = add_scans()
    Logic().segment(**scans)
    node = Logic().segment(**scans, model="own.npz")
    asked = [(call.method, call.model) for call in segmenter.calls]
    assert asked == [(DEFAULT_METHOD, None), (None, Path.cwd() / "own.npz")]
    assert Logic().record(node).method == "from-file"


@pytest.mark.parametrize("edited", [False, True])
def test_a_saved_scene_keeps_the_record_and_knows_about_edits(scene, segment, segmenter, tmp_path, edited):
    segmenter.changes = {"notes": ('A "note"; <b>50%</b> & é.',), "doubts": ("First: one.", "Second.")}
    scan = add_scan("scan")
    node = segment(t2=scan, probabilities=True)
    before = Logic().record(node)
    if edited:
        paint(node, "BrainTumorSeg_edema", scan)
    save_and_reopen(tmp_path)
    node = scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
    after = Logic().record(node)
    assert (after.method, after.volumes_ml) == ("any-scan", before.volumes_ml)
    assert {"notes": after.notes, "doubts": after.doubts} == segmenter.changes
    assert after.probabilities["core"].GetName() == "scan any-scan tumour core probability"
    assert has_changed(node) == edited
