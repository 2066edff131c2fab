"""A real MRML scene without the desktop application, and small volumes to put in it."""

import shutil
import sys
import types
from functools import cache
from urllib.parse import quote, unquote

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation
from vtk.util.numpy_support import numpy_to_vtk

from support.dicom_writer import write_series

SHAPE = (9, 12, 15)


@cache
def start_slicer():
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    slicer.modules = types.SimpleNamespace()
    for name, make in [
        ("Colors", slicer.vtkMRMLColorLogic),
        ("Volumes", slicer.vtkSlicerVolumesLogic),
        ("Segmentations", slicer.vtkSlicerSegmentationsModuleLogic),
        ("Markups", slicer.vtkSlicerMarkupsLogic),
    ]:
        logic = make()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    return application


@pytest.fixture
def scene(monkeypatch):
    """An empty scene. VTK only logs its errors, and Python only prints an observer's; here both fail the test."""
    start_slicer()
    log = vtk.vtkStringOutputWindow()
    vtk.vtkOutputWindow.SetInstance(log)
    observer_errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: observer_errors.append(error))
    slicer.mrmlScene.GetSubjectHierarchyNode()
    yield slicer.mrmlScene
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):  # which would outlast the clearing
        slicer.mrmlScene.RemoveNode(view)
    slicer.mrmlScene.Clear(0)
    assert not observer_errors
    assert "ERROR" not in log.GetOutput(), log.GetOutput()


def affine(degrees=(0, 0, 0), scale=(1, 1, 1), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale
    matrix[:3, 3] = shift
    return matrix


OBLIQUE = affine((20, -35, 50), (-0.9, 1.3, 2.5), (11, -7, 23))


def tissues():
    """Labels that no flip, shift or exchange of axes leaves the same."""
    labels = np.zeros(SHAPE, np.uint8)
    labels[1:6, 2:9, 3:13] = 2
    labels[2:5, 3:7, 4:9] = 3
    labels[3, 4:6, 5:7] = 1
    labels[-1, 0, -1] = 2
    return labels


def add_scan(name, array=None, ijk_to_ras=OBLIQUE, transform=None):
    node = slicer.util.addVolumeFromArray(tissues().astype(np.int16) if array is None else array, ijk_to_ras, name)
    node.SetAndObserveTransformNodeID(transform and transform.GetID())
    return node


def add_scans(**placement):
    return {name: add_scan(name, **placement) for name in ("t1", "t1c", "t2", "flair")}


def add_linear(matrix, parent=None):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(parent and parent.GetID())
    return node


def add_warp(seed=0):
    """A smooth deformation that moves points by a few millimetres."""
    rng = np.random.default_rng(seed)
    source, target, warp = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
    for point in rng.uniform(-60, 60, (12, 3)):
        source.InsertNextPoint(point)
        target.InsertNextPoint(point + rng.uniform(-4, 4, 3))
    warp.SetBasisToR()
    warp.SetSourceLandmarks(source)
    warp.SetTargetLandmarks(target)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(warp)
    return node


def world_positions(node):
    """Where the views show each voxel of a volume, indexed [k, j, i, axis]."""
    ijk_to_ras = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(ijk_to_ras)
    shape = slicer.util.arrayFromVolume(node).shape
    positions = np.zeros((*shape, 3))
    for k, j, i in np.ndindex(shape):
        node.TransformPointToWorld(ijk_to_ras.MultiplyPoint((i, j, k, 1))[:3], positions[k, j, i])
    return positions


def masks(node, scan):
    """Each segment's voxels on a scan's grid, by the segment's name."""
    segmentation = node.GetSegmentation()
    return {
        segmentation.GetSegment(each).GetName(): slicer.util.arrayFromSegmentBinaryLabelmap(node, each, scan) > 0
        for each in segmentation.GetSegmentIDs()
    }


def labels_in(node, scan):
    """A result's segments as the labels that the command line writes."""
    values = {
        "necrotic or non-enhancing core": 1,
        "tumour core": 1,
        "edema": 2,
        "whole tumour": 2,
        "enhancing tumour": 3,
    }
    return sum(values[name] * mask for name, mask in masks(node, scan).items() if name in values)


def paint(node, segment_id, scan, where=(0, 0, 0)):
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, scan).astype(np.uint8)
    mask[where] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, segment_id, scan)


def brush(editor_node, mask):
    """Paint the selected segment as Segment Editor's brush does, with its own logic. `mask` is on the source volume."""
    logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentEditorNode(editor_node)
    matrix, stroke = vtk.vtkMatrix4x4(), slicer.vtkOrientedImageData()
    editor_node.GetSourceVolumeNode().GetIJKToRASMatrix(matrix)
    stroke.SetImageToWorldMatrix(matrix)
    stroke.SetDimensions(mask.shape[::-1])
    stroke.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    node, segment_id = editor_node.GetSegmentationNode(), editor_node.GetSelectedSegmentID()
    logic.ModifySegmentByLabelmap(node, segment_id, stroke, logic.ModificationModeAdd, True, False)


def mask_of(where, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[where] = True
    return mask


def load_volume(path):
    """Named as the desktop application names it."""
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.name.partition(".")[0], 0)


def save_and_reopen(folder, meanwhile=lambda: None):
    """Save the scene, close it, and open it again."""
    scene = slicer.mrmlScene
    assert scene.WriteToMRB(str(folder / "scene.mrb"))
    scene.Clear(0)
    meanwhile()
    shutil.unpack_archive(folder / "scene.mrb", folder / "saved", "zip")
    scene.SetURL(str(next((folder / "saved").rglob("*.mrml"))))
    assert scene.Import()


def segmentations():
    return slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def node_ids():
    return [node.GetID() for node in slicer.mrmlScene.GetNodes()]


def add_segment(node, name, scan, where):
    """One of the user's own, which erases no other."""
    paint(node, node.GetSegmentation().AddEmptySegment("", name, (0.1, 0.2, 0.9)), scan, where)


def add_dicom_scan(folder, patch, volume, sequence="t1c", **options):
    """Write a volume as a DICOM series, and add it as the DICOM module does, with a database that knows its files."""
    files = write_series(volume, folder, sequence, **options)
    patch.setattr(slicer, "dicomDatabase", types.SimpleNamespace(fileForInstance=unquote), raising=False)
    node = add_scan(f"{folder.name}: head", volume.array, volume.ijk_to_ras)
    node.SetAttribute("DICOM.instanceUIDs", " ".join(quote(str(file)) for file in files))
    return node


def two_nodules():
    """Enhancing blocks of 20 x 20 and 14 x 14 voxels in five slices."""
    labels = np.zeros((12, 40, 70), np.int16)
    labels[2:7, 10:30, 5:25] = labels[2:7, 12:26, 45:59] = 3
    return labels


def drag(name, length_mm):
    """Move the second end of a line along itself, and let go of the mouse."""
    line = slicer.util.getNode(name)
    assert not line.GetLocked()
    start, end = slicer.util.arrayFromMarkupsControlPoints(line)
    line.SetNthControlPointPosition(1, *(start + (end - start) * length_mm / np.linalg.norm(end - start)))
    line.InvokeEvent(line.PointEndInteractionEvent)
