"""Measuring, comparing and exporting an outline as it stands, whether it is a result or from elsewhere."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.processes.worker import Worker
from BrainTumorSegLib.slicer_module.logic.logic import Logic
from support.mrml import (
    OBLIQUE,
    add_linear,
    add_scan,
    add_scans,
    add_warp,
    affine,
    labels_in,
    paint,
    tissues,
    world_positions,
)

logic = Logic()
EDEMA = "BrainTumorSeg_edema"


def add_labelmap(labels, name="theirs"):
    return slicer.util.addVolumeFromArray(labels.astype(np.uint8), OBLIQUE, name, "vtkMRMLLabelMapVolumeNode")


def add_named(scan, masks):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "theirs")
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    for name, mask in masks.items():
        paint(node, node.GetSegmentation().AddEmptySegment("", name), scan, mask)
    return node


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def lines():
    return {node.GetName(): node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")}


@pytest.mark.parametrize("transform", [lambda: None, lambda: add_linear(affine((0, 0, 30), shift=(9, 8, 7))), add_warp])
def test_diameters_are_drawn_on_the_lesion_as_it_is_shown(segment, transform):
    bar = np.zeros((5, 20, 40), np.int16)
    bar[2, 9:12, 5:35] = 3
    scan = add_scan("scan", bar, np.eye(4), transform())
    found = logic.measure(segment(t1c=scan))
    assert found.volumes_ml["enhancing"] == pytest.approx(0.09)
    ends = slicer.util.arrayFromMarkupsControlPoints(lines()["Enhancing 1 longest"], world=True)
    tips = world_positions(scan)[2, 10, [5, 34]]
    assert (np.linalg.norm(ends[:, None] - tips, axis=2).min(axis=0) < 2).all()
    table = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLTableNode")
    assert [table.GetCellText(0, column) for column in (0, 2, 5)] == ["Enhancing 1", "0.09", "no"]


def test_measuring_sends_only_the_scans_that_show_the_tumour(segment, monkeypatch):
    node, sent, submit = segment(**add_scans()), [], Worker.submit
    monkeypatch.setattr(
        Worker, "submit", lambda worker, task, visit: sent.extend(visit.sequences) or submit(worker, task, visit)
    )
    assert logic.measure(node).volumes_ml["whole"] > 0
    assert sorted(sent) == ["flair", "t1c"]


def test_measuring_again_renews_the_table_and_the_lines(scene, segment):
    scan = add_scan("scan")
    node = segment(t1c=scan)
    logic.measure(node)
    assert set(lines()) == {f"{lesion} 1 {line}" for lesion in ("Enhancing", "Whole") for line in ("longest", "across")}
    node.GetSegmentation().ClearSegment("BrainTumorSeg_enhancing")
    assert logic.measure(node).lesions == ()
    assert set(lines()) == {"Whole 1 longest", "Whole 1 across"}
    [table] = slicer.util.getNodesByClass("vtkMRMLTableNode")
    assert [table.GetCellText(row, 0) for row in range(table.GetNumberOfRows())] == [
        "Whole 1",
        "Whole 2",
    ]  # the necrosis


def test_results_are_scored_against_each_other_or_a_reference(scene, segment):
    scan = add_scan("scan")
    first, second = segment(t2=scan), segment(t2=scan)
    paint(second, EDEMA, scan, np.s_[7])
    whole = np.count_nonzero(tissues())
    dice = f"{2 * whole / (2 * whole + tissues()[7].size):.3f}"
    rows = logic.compare([first, second]).rows
    assert [row[2:4] for row in rows] == [("whole", dice), ("core", "1.000"), ("enhancing", "1.000")]
    rows = logic.compare([first, second], reference=add_labelmap(tissues() > 0)).rows
    assert [row[:4] for row in rows] == [
        (first.GetName(), "theirs", "whole", "1.000"),
        (second.GetName(), "theirs", "whole", dice),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda scan: add_labelmap(np.choose(tissues(), [0, 1, 2, 4])),
        lambda scan: add_labelmap(np.choose(tissues(), [0, 2, 1, 3])),
        lambda scan: add_named(
            scan, {"Oedema": tissues() == 2, "Necrosis": tissues() == 1, "Enhancing": tissues() == 3}
        ),
        lambda scan: add_named(scan, {f"Segment_{n}": tissues() == n for n in (1, 2, 3)}),
    ],
    ids=["brats2021", "decathlon", "named", "numbered"],
)
def test_an_outline_from_elsewhere_is_understood(scene, tmp_path, make):
    scan = add_scan("scan")
    logic.export(make(scan), tmp_path / "out.nrrd", t2=scan)
    assert np.array_equal(voxels(tmp_path / "out.nrrd"), tissues())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda scan: add_labelmap(tissues() * 7), "holds the value 21"),
        (lambda scan: add_labelmap(tissues() * 0), "outlines nothing within scan"),
        (
            lambda scan: add_named(scan, {"liver": tissues() == 2, "spleen": tissues() == 1}),
            "No segment of theirs is plainly",
        ),
        (lambda scan: scan, "not a segmentation node or a labelmap"),
    ],
)
def test_what_is_no_outline_of_a_tumour_is_refused(scene, make, message):
    scan = add_scan("scan")
    with pytest.raises(InputError, match=message):
        logic.measure(make(scan), t2=scan)


def test_a_training_case_is_the_edited_one_is_added_once_and_names_no_one(segment, tmp_path):
    scans = add_scans()
    scans["t1c"].SetName("Jane Roe")
    node = segment(**scans)
    first = logic.add_to_training_set(node, tmp_path)
    paint(node, EDEMA, scans["t1c"])
    assert [logic.add_to_training_set(node, tmp_path)] == [first] == list(tmp_path.iterdir())
    [case] = find_labelled_cases(tmp_path)
    assert set(case.scans) == set(scans)
    assert np.array_equal(voxels(case.labels), labels_in(node, scans["t1c"]))
    assert not any("Roe" in f"{file.name}{file.read_bytes()}" for file in first.iterdir())
    with pytest.raises(InputError, match="takes 3 cases or more"):
        logic.train(tmp_path)


def test_a_training_case_says_which_regions_it_tells(segment, segmenter, tmp_path):
    segmenter.changes = {"regions": (Region.WHOLE,)}
    logic.add_to_training_set(segment(t2=add_scan("scan")), tmp_path)
    assert read_label_file(find_labelled_cases(tmp_path)[0].labels).regions == (Region.WHOLE,)
