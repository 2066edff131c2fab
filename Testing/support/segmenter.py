"""
A pipeline and a corrector whose answers are known exactly. They run in the real worker, within the real tasks.

A test steers them, and learns what they were asked, through files in a folder.
"""

import os
import pickle
import time
import types
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from BrainTumorSegLib.core.labels import ALL_REGIONS, CAVITY_LABEL
from BrainTumorSegLib.core.segmentation import CAVITY, UserSegment
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.methods.registry import METHODS, MethodInfo
from BrainTumorSegLib.slicer_module.worker import site_training, tasks
from support.results import changed, result_of

STAGE = "Classifying"


class Segmenter:
    """
    Takes the reference scan's values for tissues. A stroke relabels the whole connected piece of one label under it.

    Attributes
    ----------
    changes
        Fields to replace in each result, or in its provenance.
    error
        Raised in place of a result.
    """

    def __init__(self, folder):
        self.folder, self.changes, self.error = folder, {}, None

    @property
    def calls(self):
        return self._logged("segment")

    @property
    def studied(self):
        """The calls that prepared a case anew for corrections."""
        return self._logged("study")

    def hold(self):
        """From now on, work stops half-way until `release`."""
        (self.folder / "held").touch()

    def release(self):
        (self.folder / "held").unlink(missing_ok=True)

    def in_worker(self, task, *arguments, progress):
        from BrainTumorSegLib import corrections, pipeline

        with (
            mock.patch.object(pipeline, "segment", self._segment),
            mock.patch.object(corrections.CaseMemory, "of", self._study),
            mock.patch.object(corrections.CaseMemory, "from_result", return_value=None),
            mock.patch.object(corrections, "refine", partial(self._refine, progress)),
        ):
            return getattr(tasks, task)(*arguments, progress=progress)

    def _logged(self, kind):
        return [pickle.loads(path.read_bytes()) for path in sorted(self.folder.glob(f"{kind}-*"))]

    def _work(self, kind, progress, **asked):
        number = len(list(self.folder.glob(f"{kind}-*")))
        call = types.SimpleNamespace(pid=os.getpid(), **asked)
        (self.folder / f"{kind}-{number:03}").write_bytes(pickle.dumps(call))
        progress(STAGE, np.float32(0.5))
        while (self.folder / "held").exists():
            time.sleep(0.01)
        if self.error:
            raise self.error

    def _segment(
        self,
        study,
        method,
        model,
        *,
        probabilities,
        superpixels,
        prepared,
        trust_sequences,
        post_operative,
        progress,
        as_published=None,
    ):
        self._work("segment", progress, study=study, method=method, model=model, trust_sequences=trust_sequences)
        scan = study.reference
        result = result_of(replace(scan, array=scan.array.astype(np.uint8)), ALL_REGIONS, method or "from-file")
        result = result.with_provenance(as_published=bool(as_published))
        if post_operative:  # the necrosis is taken for the cavity
            cavity = replace(UserSegment.of(CAVITY, scan.array == 1), is_proposed=True)
            tumour = replace(scan, array=result.tissues.array * (scan.array != 1))
            result = replace(result, tissues=tumour, user_segments=(cavity,))
        if probabilities:
            chances = {r: replace(scan, array=r.mask(scan.array) * np.float32(0.75)) for r in ALL_REGIONS}
            result = replace(result, probabilities=chances)
        if superpixels:
            numbers = np.arange(scan.array.size, dtype=np.int32).reshape(scan.array.shape)
            result = replace(result, extras={"superpixels": replace(scan, array=numbers)})
        if prepared:  # every second voxel
            coarse = Volume(scan.array[::2, ::2, ::2].astype(np.float32), scan.ijk_to_ras @ np.diag([2, 2, 2, 1]))
            mask = replace(coarse, array=coarse.array > 0)
            result = replace(result, prepared=Study(dict.fromkeys(study.scans, coarse), mask))
        return changed(result, **self.changes)

    def _study(self, study, model, progress, **options):
        self._work("study", progress, study=study, model=model, **options)

    def _refine(self, progress, memory, labels, strokes):
        from scipy import ndimage

        self._work("refine", progress)
        before = labels.labels().array
        after = before.copy()
        for voxel in map(tuple, np.argwhere(strokes.array)):
            pieces, _ = ndimage.label(before == before[voxel])
            after[pieces == pieces[voxel] if before[voxel] else voxel] = strokes.array[voxel] % 255
        cavity = UserSegment.of(CAVITY, after == CAVITY_LABEL)
        return replace(labels, tissues=replace(labels.tissues, array=after % CAVITY_LABEL), user_segments=(cavity,))


def without_location(task, *arguments, progress):
    """A task that does not look for a brain in the tests' tiny scans, which takes a second each time."""
    from BrainTumorSegLib.measure import measurements

    with mock.patch.object(measurements, "find_template_transform", return_value=None):
        return getattr(tasks, task)(*arguments, progress=progress)


def train_with_the_shipped_model(folder, method, start_from, as_published, progress):
    """The task of training, in which each fit gives the shipped model."""
    from BrainTumorSegLib.pipeline import load_model
    from BrainTumorSegLib.training.training_set import TrainingSet

    def fit(data, method, cases, **options):
        return replace(load_model(method.name, None), training={"cases": len(cases), "start": "start_from" in options})

    with mock.patch.object(TrainingSet, "train", fit):
        return site_training.train(folder, method, start_from, as_published, progress=progress)


@pytest.fixture(scope="session", autouse=True)
def importable_in_workers():
    """For all tests, since a worker may outlast the test that started it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        yield


@pytest.fixture
def segmenter(monkeypatch, tmp_path_factory):
    """Also registers the methods `any-scan`, `two-scans` and `unbundled`, which needs an absent package."""
    made = Segmenter(tmp_path_factory.mktemp("segmenter"))
    for task in ("segment", "prepare_case", "refine"):
        monkeypatch.setattr(tasks, task, partial(made.in_worker, task))
    for task in ("measure", "follow_up", "report", "export_dicom"):
        monkeypatch.setattr(tasks, task, partial(without_location, task))
    monkeypatch.setattr(tasks, "follow_patient", partial(follow_with_the_segmenter, made))
    for method in (
        MethodInfo("any-scan", "Takes anything.", tuple((sequence,) for sequence in ALL_SEQUENCES), {}),
        MethodInfo("two-scans", "Takes two.", ((MriSequence.T2, MriSequence.FLAIR),), {}),
        MethodInfo("unbundled", "Needs more.", (ALL_SEQUENCES,), {"json": "Present", "absent_module": "Absent"}),
    ):
        monkeypatch.setitem(METHODS, method.name, method)
    yield made
    made.release()


def follow_with_the_segmenter(segmenter, visits, options, progress):
    """The real follow-up, of tiny scans: they are segmented by the stand-in, and taken to be aligned already."""
    from BrainTumorSegLib.follow_up import builder, following
    from BrainTumorSegLib.follow_up.same_patient import Alignment

    def segment(study, model, **asked):
        extras = dict.fromkeys(("probabilities", "superpixels", "post_operative"), False)
        result = segmenter._segment(
            study, model.method, None, **extras | asked, as_published=model.as_published, progress=progress
        )
        return result.with_provenance(inputs={sequence: scan.name for sequence, scan in study.scans.items()})

    with (
        mock.patch.object(following, "segment", segment),
        mock.patch.object(builder, "align", return_value=Alignment(np.eye(4), False, "Not registered.")),
    ):
        return tasks.follow_patient(visits, options | {"pictures": False}, progress)
