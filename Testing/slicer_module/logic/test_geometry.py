"""The scans reach the segmenter as the views show them, and the result lies exactly on its scan."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.slicer_module.logic.logic import Logic
from support.mrml import (
    OBLIQUE,
    add_linear,
    add_scan,
    add_warp,
    affine,
    labels_in,
    mask_of,
    paint,
    tissues,
    world_positions,
)

SHEARED = OBLIQUE @ np.array([[1, 0.3, 0, 0], [0, 1, 0.2, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
MOVE = affine((10, 40, -25), (1.2, 1, 0.8), (5, -9, 14))
TRANSFORMS = {
    "none": lambda: None,
    "linear": lambda: add_linear(MOVE),
    "nested": lambda: add_linear(MOVE, add_linear(affine((0, 90, 0), shift=(1, 2, 3)))),
    "warp": add_warp,
    "linear under warp": lambda: add_linear(MOVE, add_warp(1)),
}


def positions(volume):
    k, j, i = np.indices(volume.array.shape)
    return (np.stack([i, j, k, np.ones_like(i)], axis=-1) @ volume.ijk_to_ras.T)[..., :3]


@pytest.mark.parametrize("output", [None, "vtkMRMLSegmentationNode"])
@pytest.mark.parametrize("grid", [np.eye(4), OBLIQUE, SHEARED], ids=["straight", "oblique", "sheared"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_segments_lie_exactly_on_the_scan(scene, segment, transform, grid, output):
    scan = add_scan("scan", ijk_to_ras=grid, transform=TRANSFORMS[transform]())
    result = segment(flair=scan, output=output and scene.AddNewNodeByClass(output))
    assert np.array_equal(labels_in(result, scan), tissues())
    assert result.GetParentTransformNode() is scan.GetParentTransformNode()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_every_volume_of_a_result_lies_exactly_on_the_scan(scene, segment, transform):
    scan = add_scan("scan", transform=TRANSFORMS[transform]())
    labelmap = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    labelmap.SetAndObserveTransformNodeID(add_linear(affine(shift=(50, 0, 0))).GetID())
    assert segment(t2=scan, output=labelmap, probabilities=True, superpixels=True) is labelmap
    assert np.array_equal(slicer.util.arrayFromVolume(labelmap), tissues())
    volumes = slicer.util.getNodesByClass("vtkMRMLVolumeNode")
    assert len(volumes) == 6
    expected = world_positions(scan)
    for volume in volumes:
        assert np.allclose(world_positions(volume), expected)


def test_the_result_lies_on_the_contrast_t1_among_scans_on_other_grids(segment):
    other = add_scan("other", np.zeros((4, 5, 6), np.int16), np.eye(4), add_warp())
    t1c = add_scan("t1c", transform=add_linear(MOVE))
    assert np.array_equal(labels_in(segment(t1=other, t1c=t1c), t1c), tissues())


@pytest.mark.parametrize("seed", range(4))
def test_linearly_moved_scans_arrive_unresampled_at_their_world_positions(segment, segmenter, seed):
    rng = np.random.default_rng(seed)

    def random_affine():
        return affine(rng.uniform(-180, 180, 3), rng.uniform(0.5, 2, 3), rng.uniform(-30, 30, 3))

    shared = add_linear(random_affine())
    parents = [None, shared, add_linear(random_affine(), shared), add_linear(random_affine())]
    scans = {
        name: add_scan(name, rng.integers(0, 4, rng.integers(2, 6, 3), np.int16), random_affine(), parent)
        for name, parent in zip(rng.permutation(["t1", "t1c", "t2", "flair"]).tolist(), parents, strict=True)
    }
    segment(**scans)
    for name, node in scans.items():
        volume = segmenter.calls[0].study.scans[name]
        assert np.array_equal(volume.array, slicer.util.arrayFromVolume(node))
        assert np.allclose(positions(volume), world_positions(node))


def test_scans_under_one_warp_are_not_resampled(segment, segmenter):
    warp = add_warp()
    segment(t1c=add_scan("t1c", transform=warp), t2=add_scan("t2", transform=add_linear(MOVE, warp)))
    t2 = segmenter.calls[0].study.scans["t2"]
    assert np.array_equal(t2.array, tissues())
    assert np.allclose(t2.ijk_to_ras, MOVE @ OBLIQUE)


@pytest.mark.parametrize(
    ("of_reference", "of_other"),
    [("none", "warp"), ("linear", "warp"), ("warp", "none"), ("linear under warp", "warp")],
)
def test_a_scan_warped_against_the_reference_is_sampled_where_the_views_show_it(
    segment, segmenter, of_reference, of_other
):
    slope = np.array([1.0, -2.0, 3.0])
    reference = add_scan("t1c", transform=TRANSFORMS[of_reference]())
    grid = affine((5, 0, 10), (8, 8, 8), (-60, -100, -60))
    other = add_scan("t2", np.zeros((20, 22, 24), np.float32), grid, TRANSFORMS[of_other]())
    slicer.util.updateVolumeFromArray(other, (world_positions(other) @ slope).astype(np.float32))
    segment(t1c=reference, t2=other)
    study = segmenter.calls[0].study
    assert np.array_equal(study.scans["t2"].ijk_to_ras, study.reference.ijk_to_ras)
    assert np.allclose(study.scans["t2"].array, world_positions(reference) @ slope, atol=0.3)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_the_prepared_scans_and_their_mask_lie_where_they_came_from(segment, transform):
    scan = add_scan("scan", transform=TRANSFORMS[transform]())
    prepared = Logic().record(segment(t2=scan, prepared=True)).prepared
    assert {key: node.GetClassName() for key, node in prepared.items()} == {
        "t2": "vtkMRMLScalarVolumeNode",
        "mask": "vtkMRMLLabelMapVolumeNode",
    }
    for node in prepared.values():
        assert np.allclose(world_positions(node), world_positions(scan)[::2, ::2, ::2])


@pytest.mark.parametrize("kind", ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"])
def test_a_brain_mask_arrives_where_the_views_show_it(scene, segment, segmenter, kind):
    scan, brain = add_scan("scan", transform=add_linear(MOVE)), np.s_[2:7, 1:, :11]
    if kind == "vtkMRMLSegmentationNode":
        mask = scene.AddNewNodeByClass(kind)
        twin = add_scan("twin", ijk_to_ras=OBLIQUE, transform=add_linear(MOVE))
        mask.SetAndObserveTransformNodeID(twin.GetTransformNodeID())
        mask.SetReferenceImageGeometryParameterFromVolumeNode(twin)
        paint(mask, mask.GetSegmentation().AddEmptySegment("brain"), twin, brain)
    else:  # stored backwards, and with the transform hardened
        backwards = MOVE @ OBLIQUE @ affine(scale=(-1, 1, 1), shift=(14, 0, 0))
        mask = slicer.util.addVolumeFromArray(mask_of(brain)[..., ::-1].astype(np.uint8), backwards, "mask", kind)
    segment(t2=scan, brain_mask=mask)
    arrived = segmenter.calls[0].study.brain_mask
    assert np.array_equal(arrived.array, mask_of(brain))
    assert np.allclose(positions(arrived), world_positions(scan))
