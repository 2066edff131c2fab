"""Input that the Logic refuses before any work, and the packages that it needs."""

import numpy as np
import pytest
import slicer

from BrainTumorSegLib.core.errors import InputError
from support.mrml import SHAPE, add_scan, add_scans, tissues


def add(class_name, array=None):
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, "odd")
    if array is not None:
        slicer.util.updateVolumeFromArray(node, array)
    return node


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict, "at least one scan"),
        (lambda: {"t2": "scan.nii.gz"}, "T2 must be a grey-scale volume"),
        (lambda: {"t1c": add("vtkMRMLScalarVolumeNode")}, "contrast T1, odd, holds no image"),
        (lambda: {"t2": add("vtkMRMLLabelMapVolumeNode", tissues())}, "odd, is a vtkMRMLLabelMapVolumeNode"),
        (lambda: {"t2": add("vtkMRMLVectorVolumeNode", np.zeros((*SHAPE, 3), np.uint8))}, "not a grey-scale"),
        (lambda: dict.fromkeys(("t1", "flair"), add_scan("same")), "same is given as both T1 and FLAIR"),
        (lambda: {"t2": add_scan("a"), "method": "magic"}, "no method 'magic'"),
        (lambda: {"t2": add_scan("a"), "method": "two-scans"}, "needs T2 and FLAIR"),
        (lambda: {"t2": add_scan("a"), "output": add_scan("b")}, "output, b, is a .*, not a segmentation"),
        (lambda: {"t2": add_scan("a"), "output": slicer.vtkMRMLSegmentationNode()}, "no longer in the scene"),
        (lambda: {"t2": add_scan("a"), "brain_mask": "mask.nii"}, "brain mask must be a segmentation"),
        (lambda: {**add_scans(), "method": "unbundled"}, r"unbundled needs Absent, .*install_packages\('unbundled'\)"),
    ],
)
def test_refused_before_any_work(segment, segmenter, arguments, message):
    with pytest.raises(InputError, match=message):
        segment(**arguments())
    assert not segmenter.calls


def test_a_package_that_a_model_files_method_lacks_is_named(segment, segmenter):
    segmenter.error = ModuleNotFoundError(name="absent_module")
    with pytest.raises(InputError, match="needs Absent"):
        segment(**add_scans(), method=None, model="own.npz")
