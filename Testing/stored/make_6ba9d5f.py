"""
How the folder 6ba9d5f/ was written, from generated brains. It runs only in a checkout of that commit:

    PYTHONPATH=BrainTumorSeg:Testing python make_6ba9d5f.py NEW_FOLDER

The files stand for what users have stored, so they are never written again.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from BrainTumorSegLib.scene.logic import Logic

from BrainTumorSegLib import Volume, save_labels, segment
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.phantom import make_phantom
from support import mrml, tiny_cases


def write_models(folder):
    with tempfile.TemporaryDirectory() as scratch, tiny_cases.brief_training(views=3):
        for seed in (10, 11, 12):
            phantom = make_phantom(seed)
            tiny_cases.write_case(Path(scratch, "cases", f"case{seed}"), phantom.study, phantom.tissues)
        for method in ("cascade", "voxel-forest", "wavelet-forest", "superpixel-svm"):
            model = folder / f"{method}.npz"
            assert not main(
                ["train", f"{scratch}/cases", "--method", method, "-o", str(model), "--cache", f"{scratch}/c"]
            )
            save_labels(segment(make_phantom(3).study, model=model), folder / f"{method}.nii.gz")


def small(scan):
    """2 mm voxels, 32 grey levels and a narrow margin."""
    array = scan.array[::2, ::2, ::2]
    box = tuple(slice(max(at.min() - 3, 0), at.max() + 4) for at in np.nonzero(array))
    to_scan = np.diag([2.0, 2, 2, 1])
    to_scan[:3, 3] = [2 * part.start for part in box[::-1]]
    return Volume(np.ceil(array[box] * (31 / array.max())).astype(np.uint8), scan.ijk_to_ras @ to_scan)


def write_batch(scans):
    """It was cut off before case c. The labels of b have been edited since."""
    for case, sequences in {"a": ("t1c", "flair"), "b": ("flair",)}.items():
        for sequence in sequences:
            write_volume(scans[sequence], Path("cases", case, f"{sequence}.nii.gz"))
    assert not main(["batch", "cases", "-o", "batch", "--workers", "1"])
    for overview in ("summary.csv", "contact-sheet.html"):
        Path("batch", overview).unlink()
    labels = read_volume(Path("batch/b.nii.gz"))
    edited = labels.array.copy()
    edited[: int(np.median(np.nonzero(edited)[0]))] = 0
    write_volume(replace(labels, array=edited), Path("batch/b.nii.gz"))


def write_scene(scans):
    """A result with a waiting stroke of "not tumour", and one with an edit and a segment of the user's own."""
    mrml.start_slicer()
    nodes = {name: mrml.add_scan(name, scan.array, scan.ijk_to_ras) for name, scan in scans.items()}
    logic = Logic()
    result, edited = logic.segment(**nodes), logic.segment(flair=nodes["flair"], method="superpixel-svm")
    result.SetName("result")
    edited.SetName("edited")
    segments = edited.GetSegmentation()
    mrml.paint(edited, segments.GetNthSegmentID(0), nodes["flair"], np.s_[40:43, 60:63, 50:53])
    mrml.paint(edited, segments.AddEmptySegment("mine", "resection cavity"), nodes["flair"], np.s_[30:32, 60:62, 20:22])
    strokes = logic.strokes(result)
    mrml.paint(strokes, strokes.GetSegmentation().GetNthSegmentID(0), nodes["t1c"], np.s_[41, 60:63, 21])
    logic.measure(result)
    logic.add_to_training_set(result, "training-set")
    assert slicer.mrmlScene.WriteToMRB(str(Path("scene.mrb").absolute()))


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    with tempfile.TemporaryDirectory() as draft:
        with contextlib.chdir(draft):
            scans = {name: small(make_phantom(3).study.scans[name]) for name in ("t1c", "flair")}
            write_batch(scans)
            write_scene(scans)
            write_models(Path("models"))
        shutil.copytree(draft, sys.argv[1])
