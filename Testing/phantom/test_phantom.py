import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.phantom import make_phantom


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(3)


def brain_of(phantom):
    return phantom.study.reference.array > 0


def relative_signal(phantom, sequence):
    array = phantom.study.scans[sequence].array
    return array / np.median(array[array > 0])


def test_the_brain_has_an_adult_size_and_is_nearly_symmetric(phantom):
    brain = brain_of(phantom)
    assert brain.shape == (155, 240, 240)
    assert 1200 < brain.sum() * phantom.tissues.voxel_mm3 / 1000 < 1700
    assert 0.9 < dice(brain, brain[:, :, ::-1]) < 0.995
    assert all(np.array_equal(scan.array > 0, brain) for scan in phantom.study.scans.values())


def test_the_tumour_is_a_ring_around_necrosis_within_the_brain(phantom):
    tissues = phantom.tissues.array
    assert brain_of(phantom)[tissues > 0].all()
    assert 25_000 < np.count_nonzero(tissues) < 150_000
    beside_necrosis = tissues[ndimage.binary_dilation(tissues == Tissue.NECROSIS) & (tissues != Tissue.NECROSIS)]
    assert np.mean(beside_necrosis == Tissue.ENHANCING) > 0.85


def test_the_tumour_shows_as_in_patients(phantom):
    tissues = phantom.tissues.array
    contrast, flair = (relative_signal(phantom, sequence) for sequence in (MriSequence.T1C, MriSequence.FLAIR))
    assert np.median(contrast[tissues == Tissue.ENHANCING]) > 1.4
    assert np.median(contrast[tissues == Tissue.NECROSIS]) < 1
    assert dice(flair > 1.5, Region.WHOLE.mask(tissues)) > 0.9


def test_the_healthy_twin_has_the_same_head_and_nothing_bright_in_flair(phantom):
    healthy = make_phantom(3, tumour=False)
    assert not healthy.tissues.array.any()
    assert np.array_equal(brain_of(healthy), brain_of(phantom))
    assert relative_signal(healthy, MriSequence.FLAIR).max() < 1.5


def test_the_seed_decides_everything(phantom):
    assert np.array_equal(make_phantom(3).study.reference.array, phantom.study.reference.array)
    other = make_phantom(4)
    assert dice(brain_of(other), brain_of(phantom)) < 0.99
    assert dice(other.tissues.array, phantom.tissues.array) < 0.8
