"""
How the folder a762e70/ was written, from generated brains. It runs only in a checkout of that commit (release 0.2.0):

    PYTHONPATH=BrainTumorSeg:Testing python make_a762e70.py NEW_FOLDER

The files stand for what users have stored, so they are never written again. Those in expected/ hold what that commit
itself said of them. corrector.npz is the corrector that it shipped.
"""

import contextlib
import datetime
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import slicer

from BrainTumorSegLib import CaseMemory, Study, Volume, load_study, pipeline, refine, segment
from BrainTumorSegLib.batch import batch
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.io.provenance import read_provenance
from BrainTumorSegLib.methods import ensemble, flags
from BrainTumorSegLib.methods.cascade import training as cascade_training
from BrainTumorSegLib.methods.protocol import LeftOut
from BrainTumorSegLib.methods.superpixel_svm import training as superpixel_svm
from BrainTumorSegLib.methods.voxel_forest import training as voxel_forest
from BrainTumorSegLib.methods.wavelet_forest import training as wavelet_forest
from BrainTumorSegLib.phantom import make_phantom
from BrainTumorSegLib.preprocess import preparation
from BrainTumorSegLib.report import blocks
from BrainTumorSegLib.slicer_module.logic import Logic
from BrainTumorSegLib.training import stage_training, voxel_table
from support import dicom_writer, mrml, tiny_cases

PAPERS = ("voxel-forest", "wavelet-forest", "superpixel-svm")
UNET_WIDTH = 4


def run(*arguments):
    """Run a command, and give what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert not main(list(map(str, arguments)))
    return printed.getvalue()


def expect(name, text):
    Path("expected").mkdir(exist_ok=True)
    Path("expected", f"{name}.json").write_text(text)


@contextlib.contextmanager
def smallest_training():
    """Fewer views, neurons, trees and support vectors. Nothing else differs from real training."""
    fit_stages = stage_training.fit_stages

    def fit_briefly(configs, *arguments, **options):
        configs = [replace(config, views=min(config.views, 3), hidden=(6, 6)) for config in configs]
        return fit_stages([replace(config, epochs=40) for config in configs], *arguments, **options)

    with (
        patch.object(stage_training, "fit_stages", fit_briefly),
        patch.object(cascade_training, "fit_stages", fit_briefly),
        patch.object(voxel_table, "SAMPLES_A_CASE", 600),
        patch.object(voxel_forest, "FEATURE_COUNTS", (62, 12)),
        patch.dict(voxel_forest.FOREST, n_estimators=28, max_samples=0.8, max_leaf_nodes=12),
        patch.dict(wavelet_forest.FOREST, n_estimators=28, max_leaf_nodes=12),
        patch.object(superpixel_svm, "_MOST_A_CASE", 200),
    ):
        yield


def narrow_unet():
    """The shipped U-Net's layers with four channels. The weights are random, but for a path that finds bright FLAIR."""
    shipped, rng, arrays = pipeline.load_model("unet", None), np.random.default_rng(0), {}
    inputs = {"stem": 40, "mirror8": 2 * UNET_WIDTH, "detail": UNET_WIDTH + 40}
    outputs = {"head4": 3, "head1": 24}
    for name, weight in shipped.fitted.arrays.items():
        layer, _, kind = name.rpartition(".")
        shape = (*weight.shape[:3], inputs.get(layer, UNET_WIDTH), outputs.get(layer, UNET_WIDTH))
        arrays[name] = rng.normal(0, 0.01, shape if kind == "weight" else shape[-1]).astype(weight.dtype)
    arrays["stem.weight"][..., 24:32, 0] = 0.5
    arrays["down4.weight"][..., 0, 0] = 0.125
    arrays["mix2.weight"][1, 1, 1, 0, 0] = arrays["detail.weight"][..., 0, 0] = 1
    for head, repeats in (("head4", 1), ("head1", 8)):
        arrays[f"{head}.weight"][..., 0, :] = 4
        arrays[f"{head}.bias"][:] = np.repeat([-10, -22, -24], repeats)
    return replace(shipped, fitted=replace(shipped.fitted, arrays=arrays))


def write_models(folder):
    with tempfile.TemporaryDirectory() as scratch, smallest_training():
        for seed in (10, 11, 12):
            phantom = make_phantom(seed)
            tiny_cases.write_case(Path(scratch, "cases", f"case{seed}"), phantom.study, phantom.tissues)
            tiny_cases.write_case(Path(scratch, "flair", f"case{seed}"), phantom.study.only({"flair"}), phantom.tissues)
        for method in ("cascade", *PAPERS):
            cases = Path(scratch, "flair" if method == "superpixel-svm" else "cases")
            train = ("train", cases, "--cache", f"{scratch}/cache", "--method", method)
            run(*train, "-o", folder / f"{method}.npz")
            if method in PAPERS:
                run(*train, "--as-published", "-o", folder / f"{method}-published.npz")
    narrow_unet().save(folder / "unet.npz")
    ensemble.joined(pipeline.load_model(None, folder / "cascade.npz"), narrow_unet()).save(folder / "ensemble.npz")
    study = make_phantom(3).study
    volumes_ml = {model.stem: segment(study, model=model).volumes_ml for model in sorted(folder.glob("*.npz"))}
    expect("models", json.dumps(volumes_ml, indent=2))

    sums_ml = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparation, "correct_bias_field", lambda image, _, points, values, expected: (image, values))
        for model in sorted(folder.glob("*.npz")):
            maps = segment(study, model=model, probabilities=True).probabilities
            sums_ml[model.stem] = {region: round(float(maps[region].array.sum()) / 1000, 2) for region in maps}
    expect("probabilities", json.dumps(sums_ml, indent=2))


def small_scans():
    """2 mm voxels, 32 grey levels and a narrow margin. The necrosis is as dark as fluid, as a cavity is."""
    phantom, scans = make_phantom(3), {}
    for sequence in ("t1c", "flair"):
        scan = phantom.study.scans[sequence]
        array = np.where(phantom.tissues.array == 1, 1, scan.array)[::2, ::2, ::2]
        box = tuple(slice(max(at.min() - 3, 0), at.max() + 4) for at in np.nonzero(array))
        to_scan = np.diag([2.0, 2, 2, 1])
        to_scan[:3, 3] = [2 * part.start for part in box[::-1]]
        scans[sequence] = Volume(np.ceil(array[box] * (31 / array.max())).astype(np.uint8), scan.ijk_to_ras @ to_scan)
    return scans


def shifted(scan):
    """The same head, 4 mm further to the right."""
    return replace(scan, ijk_to_ras=mrml.affine(shift=(4, 0, 0)) @ scan.ijk_to_ras)


def write_scans(scans):
    for sequence, scan in scans.items():
        write_volume(scan, Path("scans/march", f"{sequence}.nii"))
        write_volume(shifted(scan), Path("scans/june", f"{sequence}.nii"))
    for case in "ab":
        dicom_writer.write_study(Study(scans), Path("scans/dicom", case), PatientID=case)


def erase_lower_half(path):
    """As an editor does, which drops the note in the header."""
    labels = read_volume(path)
    edited = labels.array.copy()
    lower = edited[: int(np.median(np.nonzero(edited)[0]))]
    lower[lower != 4] = 0
    write_volume(Volume(edited, labels.ijk_to_ras), path)


def write_results():
    """The models are sure of a generated brain, so they are handed a place, and held to a standard that none meets."""
    predict = pipeline.predict_prepared

    def predict_with_place(ready, *arguments):
        depth, height, width = ready.brain.shape
        box = tuple(slice(start, start + 8) for start in (depth // 2, height // 3, 2 * width // 3))
        return replace(predict(ready, *arguments), places=(LeftOut(box, np.full((8, 8, 8), 3, np.uint8)),))

    with patch.object(pipeline, "predict_prepared", predict_with_place), patch.dict(flags._LEAST_SCORE, whole=1):
        for name in ("unedited", "edited"):
            run("segment", "scans/march", "--post-operative", "-o", f"results/{name}.nii.gz")
    erase_lower_half(Path("results/edited.nii.gz"))
    for name in ("unedited", "edited"):
        expect(name, run("report", f"results/{name}.nii.gz", "--json"))


def write_follow_up():
    """March's outline has been edited since. The page's pictures are blank, which keeps it small."""
    with patch.object(blocks.Figure, "jpeg", b""):
        run("follow-up", "scans/march", "scans/june", "--dates", "2024-03-01", "2024-06-03", "-o", "follow-up")
    erase_lower_half(Path("follow-up/march.nii.gz"))


def write_batch():
    """The labels of b were edited, and the second run renewed its DICOM files."""
    row = batch._row

    def row_without_this_folder(entry, cells):
        return row(entry, cells) | {"source": f"scans/dicom/{entry.name}"}

    formats = ("--format", "seg", "--format", "rtstruct", "--format", "sr")
    with patch.object(batch, "_row", row_without_this_folder):
        run("batch", "scans/dicom", "-o", "batch", "--workers", 1, *formats)
        erase_lower_half(Path("batch/b.nii.gz"))
        run("batch", "scans/dicom", "-o", "batch", "--workers", 1, *formats)


def write_seg():
    """With a cavity."""
    run("convert", "results/unedited.nii.gz", "--images", "scans/dicom/a", "-o", "results/outline.dcm")


def write_memory():
    """Only the tumour's surroundings, in coarse steps, which keeps the file small."""
    result = segment(load_study(flair="scans/march/flair.nii"), probabilities=True, prepared=True)
    memory = CaseMemory.from_result(result)
    middle = np.argwhere(memory.probabilities[0] > 127).mean(axis=0).astype(int) // 4 * 4
    box = tuple(slice(max(at - 32, 0), at + 32) for at in middle)
    brain = memory.brain.cropped(box)
    brain = replace(brain, images={sequence: np.rint(image) + 0 for sequence, image in brain.images.items()})
    memory = CaseMemory(brain, memory.grid.cropped(box), memory.probabilities[:, *box] // 51 * 51)
    memory.save("scans/memory.npz")

    labels = result.labels()
    write_volume(labels, Path("scans/memory-labels.nii"))
    k, j, i = np.argwhere(labels.array).mean(axis=0).astype(int).tolist()
    missed = labels.array.copy()
    missed[k:] = 0
    strokes = np.zeros_like(missed)
    strokes[k + 4, j - 2 : j + 2, i - 2 : i + 2] = 2
    refined = refine(memory, replace(labels, array=missed), replace(labels, array=strokes))
    counts = {"before": np.count_nonzero(missed), "after": np.count_nonzero(refined.array)}
    expect("memory", json.dumps({"middle": [k, j, i], **counts}, default=int))


def write_scene(scans):
    """March's result has a place, two updates and choices. June's is untouched, and checked. October is left out."""
    mrml.start_slicer()
    logic = Logic()
    march = {name: mrml.add_scan(f"march_{name}", scan.array, scan.ijk_to_ras) for name, scan in scans.items()}
    later = shifted(scans["flair"])
    june = mrml.add_scan("june_flair", later.array[::2], later.ijk_to_ras @ np.diag([1, 1, 2, 1]))
    mrml.add_scan("october_flair")
    result, untouched = logic.segment(**march), logic.segment(flair=june)
    result.SetName("march")
    untouched.SetName("june")

    # The worker process cannot be handed a place, so the record gets that of the same scans' file.
    with_place = read_provenance(Path("results/unedited.nii.gz"))
    provenance = replace(
        logic.record(result).provenance, places=with_place.places, notes=with_place.notes[:1], doubts=with_place.doubts
    )
    result.SetAttribute("BrainTumorSeg.Provenance", provenance.to_json())

    def voxel_counts():
        return np.bincount(mrml.labels_in(result, march["t1c"]).ravel())[1:].tolist()

    history = [voxel_counts()]
    strokes = logic.strokes(result)
    k, j, i = np.argwhere(mrml.labels_in(result, march["t1c"]) == 2)[200].tolist()
    mrml.paint(strokes, strokes.GetSegmentation().GetNthSegmentID(0), march["t1c"], np.s_[k, j : j + 2, i])
    logic.refine(result)
    history.append(voxel_counts())
    logic.accept(result, logic.record(result).places[0])
    history.append(voxel_counts())

    logic.choose(result, logic.measure(result).lesions[0], target=False)
    logic.measure(result)
    mrml.drag("Enhancing 1 longest", 21.5)
    logic.measure(result)
    visits = {visit.name.partition("_")[0]: visit for visit in logic.visits()}
    logic.describe_visit(visits["march"], date=datetime.date(2024, 3, 1))
    logic.describe_visit(visits["june"], date=datetime.date(2024, 6, 3), reviewed=True, post_operative=True)
    logic.describe_visit(visits["october"], date=datetime.date(2024, 10, 7), is_left_out=True)
    expect("scene", json.dumps({"voxel_counts": history, "volumes_ml": logic.record(result).volumes_ml}))
    assert slicer.mrmlScene.WriteToMRB(str(Path("scene.mrb").absolute()))


def pack(*folders):
    """The scans are much alike, so together they compress well."""

    def without_owner(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open("folders.tar.xz", "w:xz") as archive:
        for folder in folders:
            archive.add(folder, filter=without_owner)
            shutil.rmtree(folder)


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    with tempfile.TemporaryDirectory() as draft:
        with contextlib.chdir(draft):
            scans = small_scans()
            write_scans(scans)
            write_results()
            write_seg()
            write_follow_up()
            write_batch()
            write_memory()
            write_scene(scans)
            write_models(Path("models"))
            pack("scans", "results", "follow-up", "batch")
        shutil.copytree(draft, sys.argv[1])
