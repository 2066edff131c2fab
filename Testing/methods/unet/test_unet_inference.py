"""The numpy U-Net against the direct sum, and against the prototype's volumes on real cases."""

import csv

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import load_study
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.methods.unet.convolution import Tiles, convolve
from BrainTumorSegLib.methods.unet.network import forward_pass
from BrainTumorSegLib.pipeline import load_model
from BrainTumorSegLib.preprocess.grid import Grid
from BrainTumorSegLib.preprocess.preparation import prepare
from support.real_cases import SHARED_DATA
from support.tiny_cases import tiny_example


@pytest.fixture(scope="module")
def weights():
    return load_model("unet", None).fitted.arrays


@pytest.mark.parametrize("side", [2, 3, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_convolution_equals_the_direct_sum_where_it_is_wanted(side, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 12, 3))
    sizes = (*shape, 3), (3, 3, 3, 3, 2), 2, (*shape, 2)
    values, weight, bias, residual = (rng.normal(size=size).astype(np.float32) for size in sizes)
    wanted = rng.random(shape) < rng.choice([0.02, 1])
    wanted[-1, -1, -1] = True
    sums = [
        sum(ndimage.correlate(values[..., i], weight[..., i, out], mode="constant") for i in range(3)) for out in (0, 1)
    ]
    expected = np.maximum(np.stack(sums, -1) + bias + residual, 0)
    found = convolve(values, weight, bias, Tiles(wanted, side), residual=residual)
    np.testing.assert_allclose(found[wanted], expected[wanted], atol=1e-3)


def test_the_thread_count_changes_no_bit(weights, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("BRAINTUMORSEG_THREADS", threads)
        results.append(forward_pass(tiny_example(0)[0], weights, {}))
    np.testing.assert_equal(*results)
    assert results[0][1].max() > 0.5


def test_what_fills_a_gap_is_never_read(weights):
    brain, _ = tiny_example(0)
    gap = brain.mask & (np.arange(len(brain.mask)) > 14)[:, None, None]
    filled = Brain(
        {**brain.images, MriSequence.FLAIR: brain.images[MriSequence.FLAIR] + np.float32(5) * gap}, brain.mask
    )
    gaps = {MriSequence.FLAIR: gap}
    np.testing.assert_equal(forward_pass(filled, weights, gaps), forward_pass(brain, weights, gaps))


def as_the_prototype_saw_it(study):
    """A stripped case on the working grid and on the intensity scale of 0.1.0, with its bias field left in."""
    grid = prepare(study.only([MriSequence.T1C])).grid
    images = {
        sequence: ndimage.affine_transform(scan.array, *grid.indices_in(Grid.of(scan)), grid.shape, np.float32, order=0)
        for sequence, scan in study.scans.items()
    }
    mask = ndimage.binary_fill_holes(images[MriSequence.T1C] != 0)
    depth = ndimage.gaussian_filter(np.float32(mask[::4, ::4, ::4]), 1.2, mode="constant", truncate=3)
    for image in images.values():
        low, median, high = np.quantile(image[::4, ::4, ::4][depth > 0.93 * depth.max()], (0.2, 0.5, 0.67))
        image[:] = ((image - median) * 1.282 / (high - low)).clip(-12, 12) * mask
    return Brain(images, mask)


@pytest.mark.parametrize("name", ["Brats18_CBICA_ABM_1", "BraTS-GLI-01245-000"])
def test_the_prototype_s_weights_give_the_prototype_s_volumes(name, real_case):
    brain, network = as_the_prototype_saw_it(load_study(real_case(name))), SHARED_DATA.with_name("network")
    rows = csv.reader((network / "expected.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t")
    expected = next([float(ml) for ml in row[1:]] for row in rows if row[0] == name)
    with np.load(network / "without-validation.npz") as prototype:
        _, found = forward_pass(brain, dict(prototype), {})
    assert list((found > 0.5).sum(axis=(1, 2, 3)) / 1000) == pytest.approx(expected, rel=0.01, abs=0.1)
