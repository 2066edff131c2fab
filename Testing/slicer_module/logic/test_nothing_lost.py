"""The user's work survives reruns, refusals and failures."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.processes.worker import WorkerError
from BrainTumorSegLib.slicer_module.logic import Logic, segments, volumes
from support.mrml import OBLIQUE, SHAPE, add_linear, add_scan, affine, labels_in, masks, node_ids, paint, tissues

EDEMA = "BrainTumorSeg_edema"
EDITS = {
    "painted": lambda node, scan: paint(node, EDEMA, scan),
    "hole filled": lambda node, scan: paint(node, EDEMA, scan, (3, 4, 5)),
    "renamed": lambda node, scan: node.GetSegmentation().GetSegment(EDEMA).SetName("target"),
    "segment deleted": lambda node, scan: node.GetSegmentation().RemoveSegment(EDEMA),
}


def as_lists(node, scan):
    return {name: mask.tolist() for name, mask in masks(node, scan).items()}


def add_own_segment(node, scan):
    """It overlaps the tumour."""
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    paint(node, node.GetSegmentation().AddEmptySegment("mine", "mine"), scan, np.s_[:4, :5, :6])
    return masks(node, scan)["mine"]


def test_by_default_each_run_makes_a_node_of_its_own(segment):
    scan = add_scan("scan")
    first, second = segment(t2=scan), segment(t2=scan)
    assert first.GetName() != second.GetName()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_result_is_replaced_only_on_request(segment, segmenter, edit):
    scan = add_scan("scan")
    node = segment(t2=scan)
    EDITS[edit](node, scan)
    edited = as_lists(node, scan)
    with pytest.raises(InputError, match="has been edited"):
        segment(t2=scan, output=node)
    assert len(segmenter.calls) == 1
    assert as_lists(node, scan) == edited
    assert np.array_equal(labels_in(segment(t2=scan, output=node, overwrite=True), scan), tissues())


def test_a_result_loaded_without_its_scene_counts_as_edited(segment, tmp_path):
    scan, storage = add_scan("scan"), slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(tmp_path / "result.seg.nrrd"))
    assert storage.WriteData(segment(t2=scan))
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(storage.GetFileName())
    assert np.array_equal(labels_in(loaded, scan), tissues())
    with pytest.raises(InputError, match="has been edited"):
        segment(t2=scan, output=loaded)


def test_new_segments_can_be_painted_apart_after_a_rerun(segment):
    scan = add_scan("scan")
    node = segment(t2=scan, output=segment(t2=scan))
    paint(node, EDEMA, scan)
    expected = tissues()
    expected[0, 0, 0] = 2
    assert np.array_equal(labels_in(node, scan), expected)


def test_an_edit_made_during_the_run_is_kept(segment):
    scan = add_scan("scan")
    node = segment(t2=scan)
    with pytest.raises(InputError, match="has been edited"):
        segment(t2=scan, output=node, progress=lambda *_: paint(node, EDEMA, scan))
    assert masks(node, scan)["edema"][0, 0, 0]


def test_an_edited_labelmap_result_is_replaced_only_on_request(scene, segment):
    scan = add_scan("scan")
    node = segment(t2=scan, output=scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode"))
    slicer.util.arrayFromVolume(node)[3, 4, 5] = 2
    with pytest.raises(InputError, match="has been edited"):
        segment(t2=scan, output=node)
    assert slicer.util.arrayFromVolume(segment(t2=scan, output=node, overwrite=True))[3, 4, 5] == 1


def test_a_labelmap_with_other_labels_is_replaced_only_on_request(segment):
    scan, theirs = add_scan("scan"), np.full((2, 2, 2), 7, np.uint8)
    node = slicer.util.addVolumeFromArray(theirs, None, "theirs", "vtkMRMLLabelMapVolumeNode")
    with pytest.raises(InputError, match="theirs holds other labels"):
        segment(t2=scan, output=node)
    assert np.array_equal(slicer.util.arrayFromVolume(node), theirs)
    assert np.array_equal(slicer.util.arrayFromVolume(segment(t2=scan, output=node, overwrite=True)), tissues())


def test_filling_a_labelmap_spares_a_volume_that_shares_its_image(scene, segment):
    scan, labelmap = add_scan("scan"), scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    other = add_scan("other", np.full(SHAPE, 7, np.uint8))
    labelmap.SetAndObserveImageData(other.GetImageData())
    segment(t2=scan, output=labelmap, overwrite=True)
    assert (slicer.util.arrayFromVolume(other) == 7).all()


def test_a_rerun_replaces_the_earlier_segments_and_keeps_the_users_and_the_surface(segment, segmenter):
    scan = add_scan("scan")
    node = segment(t2=scan)
    mine = add_own_segment(node, scan)
    node.CreateClosedSurfaceRepresentation()
    before = node_ids()
    segmenter.changes = {"regions": (Region.WHOLE,)}
    assert segment(t2=scan, output=node) is node
    assert node_ids() == before
    found = masks(node, scan)
    assert list(found) == ["mine", "whole tumour"]
    assert np.array_equal(found["mine"], mine)
    assert np.array_equal(found["whole tumour"], tissues() == 2)
    assert node.GetClosedSurfaceInternalRepresentation("BrainTumorSeg_whole").GetNumberOfPoints() > 0


def test_the_users_segments_on_another_grid_are_kept(scene, segment):
    scan, coarse = add_scan("scan"), add_scan("coarse", ijk_to_ras=OBLIQUE @ affine((0, 0, 30), (2, 2, 2)))
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    mine = add_own_segment(node, coarse)
    segment(t2=scan, output=node)
    assert np.array_equal(masks(node, coarse)["mine"], mine)
    assert np.array_equal(labels_in(node, scan), tissues())


def test_an_output_whose_own_segments_would_move_is_refused(scene, segment):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    add_own_segment(node, add_scan("still"))
    with pytest.raises(InputError, match="not under the same transform"):
        segment(t2=add_scan("moved", transform=add_linear(affine(shift=(9, 0, 0)))), output=node)


def test_an_output_made_of_surfaces_is_refused(scene, segment):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetSourceRepresentationToClosedSurface()
    node.GetSegmentation().AddEmptySegment("mine")
    with pytest.raises(InputError, match="as surfaces"):
        segment(t2=add_scan("scan"), output=node)


@pytest.mark.parametrize("output", [None, "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"])
@pytest.mark.parametrize("stage", ["segmenting", "writing"])
def test_a_failure_leaves_the_scene_as_it_was(scene, segment, segmenter, monkeypatch, stage, output):
    def fail(*arguments, **options):
        raise MemoryError

    scan, healthy = add_scan("scan"), add_scan("healthy", np.zeros(SHAPE, np.int16))
    node = output and segment(t2=scan, output=scene.AddNewNodeByClass(output))
    before = node_ids()
    if stage == "segmenting":
        segmenter.error = MemoryError()
    else:
        monkeypatch.setattr(segments, "numpy_to_vtk", fail)
        monkeypatch.setattr(volumes, "kinds_in", fail)
    with pytest.raises(WorkerError if stage == "segmenting" else MemoryError):
        segment(t2=healthy, output=node, probabilities=True, superpixels=True)
    assert node_ids() == before
    if node:
        kept = slicer.util.arrayFromVolume(node) if "LabelMap" in output else labels_in(node, scan)
        assert np.array_equal(kept, tissues())


def test_a_result_is_not_laid_on_a_scan_that_was_replaced_during_the_run(scene, segment):
    scan = add_scan("scan")
    with pytest.raises(InputError, match="scan was changed during the run"):
        segment(t2=scan, progress=lambda *_: slicer.util.updateVolumeFromArray(scan, tissues()[::-1].copy()))
    assert scene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode") == 0


def test_nothing_is_added_to_a_scene_that_was_closed_during_the_run(scene, segment):
    with pytest.raises(InputError, match="no longer in the scene"):
        segment(t2=add_scan("scan"), progress=lambda *_: (scene.Clear(0), add_scan("next patient")))
    assert scene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode") == 0


def test_a_rerun_replaces_a_proposed_cavity_but_not_one_that_the_user_has_changed(segment):
    scan = add_scan("scan")
    node = segment(t2=scan, post_operative=True)
    assert np.array_equal(masks(node, scan)["resection cavity"], tissues() == 1)
    assert Logic().outline(node).read().cavity.is_proposed
    assert "resection cavity" not in masks(segment(t2=scan, output=node), scan)
    segment(t2=scan, output=node, post_operative=True)
    paint(node, node.GetSegmentation().GetSegmentIdBySegmentName("resection cavity"), scan)
    assert not Logic().outline(node).read().cavity.is_proposed
    segment(t2=scan, output=node, post_operative=True)
    assert node.GetSegmentation().GetNumberOfSegments() == 4
    assert masks(node, scan)["resection cavity"][0, 0, 0]


def test_a_labelmap_holds_the_cavity_as_4(scene, segment):
    node = segment(
        t2=add_scan("scan"), output=scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode"), post_operative=True
    )
    assert np.array_equal(slicer.util.arrayFromVolume(node), np.choose(tissues(), [0, 4, 2, 3]))
    assert node.GetDisplayNode().GetColorNode().GetColorName(4) == "resection cavity"
