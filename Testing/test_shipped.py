"""The shipped models, through the ordinary path, on generated brains that they never saw."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import Region, Study, Volume, segment
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.papers import PAPERS
from BrainTumorSegLib.io.images import read_volume, write_volume
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.model_file import SHIPPED_MODELS
from BrainTumorSegLib.methods.registry import EVERY_SUBSET, METHODS
from BrainTumorSegLib.phantom import make_phantom

WITHOUT_UNBUNDLED = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "skimage", "pywt", "optuna", "matplotlib", "tqdm", "filelock"]))
from BrainTumorSegLib.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3)


@pytest.fixture(scope="module")
def healthy():
    return make_phantom(3, tumour=False).study


@pytest.fixture(scope="module")
def result(phantom):
    return segment(phantom.study, probabilities=True)


def changed(study, change):
    return Study({sequence: change(scan) for sequence, scan in study.scans.items()})


def test_together_they_stay_under_30_megabytes():
    sizes = {path.stem: path.stat().st_size for path in SHIPPED_MODELS.glob("*.npz")}
    assert set(sizes) > set(METHODS) - {"ensemble"} | {f"{method}-published" for method in PAPERS}
    assert sum(sizes.values()) < 30e6


@pytest.mark.parametrize("method", METHODS)
def test_each_outlines_the_tumour_and_nothing_in_the_same_brain_without_it(method, phantom, healthy):
    found = segment(phantom.study, method)
    for region in found.regions:
        assert dice(region.mask(found.tissues.array), region.mask(phantom.tissues.array)) > 0.7, region
    empty = segment(healthy, method)
    assert not empty.tissues.array.any()
    assert Notice(Code.NO_TUMOUR) in empty.notes


@pytest.mark.parametrize("subset", EVERY_SUBSET[1:], ids="+".join)
def test_the_default_works_from_any_sequences_and_guesses_no_core(subset, phantom):
    found = segment(phantom.study.only(subset))
    assert dice(found.tissues.array > 0, phantom.tissues.array > 0) > 0.6
    assert found.regions == tuple(Region)[: 3 if "t1c" in subset else 1]
    assert set(np.unique(found.tissues.array)) == ({0, 1, 2, 3} if "t1c" in subset else {0, 2})
    assert (Notice(Code.NO_CONTRAST) in found.notes) == ("t1c" not in subset)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_the_default_needs_only_what_slicer_bundles_and_ignores_the_thread_count(threads, phantom, result, tmp_path):
    for sequence, scan in phantom.study.scans.items():
        write_volume(scan, tmp_path / "case" / f"{sequence}.nii")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    environment |= {"BRAINTUMORSEG_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
    command = [sys.executable, "-c", WITHOUT_UNBUNDLED, "segment", "case", "-o", "tumour.nii"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert np.array_equal(read_volume(tmp_path / "tumour.nii").array, result.labels().array)


def test_the_order_of_the_voxels_does_not_matter(phantom, result):
    def reordered(volume):
        to_old = np.eye(4)[:, [2, 1, 0, 3]]
        to_old[1] = (0, -1, 0, volume.array.shape[1] - 1)
        return Volume(volume.array.T[:, ::-1].copy(), volume.ijk_to_ras @ to_old)

    assert np.array_equal(segment(changed(phantom.study, reordered)).tissues.array, reordered(result.tissues).array)


def test_a_far_noisier_scan_is_flagged_as_unlike_the_training_cases(phantom, result):
    flair = phantom.study.scans["flair"]
    noise = np.random.default_rng(0).uniform(0.4, 1.6, flair.array.shape).astype(np.float32)
    noisy = Study({**phantom.study.scans, "flair": replace(flair, array=flair.array * noise)})
    assert any("the FLAIR is noisier" in doubt for doubt in segment(noisy, trust_sequences=True).doubts)
    assert result.doubts == ()
