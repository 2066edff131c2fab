"""The same head, given in another way, is prepared to the same brain."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib import InputError, MriSequence, Study, Volume, load_study, segment
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.preprocess import preparation
from BrainTumorSegLib.preprocess.alignment import LEFT_ALONE
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.sequence_check import ScanSamples, check_sequences_match
from support import perturbations as made
from support.clinical import dice, mask_on
from support.patients import patient

T1, T1C, T2, FLAIR = MriSequence


@pytest.fixture(scope="module")
def whole_study():
    return made.cropped(patient().study)


@pytest.fixture(scope="module")
def study(whole_study):
    return whole_study.only([T1C, FLAIR])


@pytest.fixture(scope="module")
def clean(study):
    return prepare(study)


@pytest.fixture(scope="module")
def clean_result(study):
    return segment(study)


def from_files(study, folder):
    for sequence, scan in study.scans.items():
        write_volume(scan, folder / "case" / f"{sequence}.nii")
    if study.brain_mask:
        write_volume(study.brain_mask, folder / "mask.nii")
    return load_study(folder / "case", brain_mask=folder / "mask.nii" if study.brain_mask else None)


def on_grid_of(clean, ready, array):
    to_source = clean.grid.indices_in(ready.grid)
    return ndimage.affine_transform(array.astype(np.float32), *to_source, clean.grid.shape, order=1)


@pytest.mark.parametrize("change", [made.on_faint_background, made.with_own_mask])
def test_what_leaves_the_anatomy_alone_leaves_the_brain_alone(tmp_path, study, clean, change):
    ready = prepare(from_files(change(study, np.random.default_rng(0)), tmp_path))
    assert ready.steps[0] == LEFT_ALONE
    assert dice(on_grid_of(clean, ready, ready.brain.mask) > 0.5, clean.brain.mask) > 0.998
    for sequence, image in clean.brain.images.items():
        assert np.abs(on_grid_of(clean, ready, ready.brain.images[sequence]) - image)[clean.brain.mask].mean() < 0.05


def test_most_of_a_bias_field_is_removed(study, clean, monkeypatch):
    """Not all of it: a scan's value of no signal is estimated, so that an offset changes nothing."""

    def differences(clean, biased):
        images = clean.brain.images
        return np.array([np.abs(biased.brain.images[name] - images[name])[clean.brain.mask].mean() for name in images])

    biased = made.biased(study, np.random.default_rng(0))
    left = differences(clean, prepare(biased))
    monkeypatch.setattr(preparation, "correct_bias_field", lambda image, _, *, values, **__: (image, values))
    assert (left < 0.3 * differences(prepare(study), prepare(biased))).all()


@pytest.mark.parametrize("change", [made.shifted, made.shifted_cubically, made.turned, made.noisy])
def test_a_resampled_or_noisy_brain_keeps_its_size_and_its_tumour(tmp_path, study, clean, clean_result, change):
    result = segment(from_files(change(study, np.random.default_rng(0)), tmp_path), prepared=True)
    assert result.preparation[0] == LEFT_ALONE
    assert result.prepared.brain_mask.array.sum() == pytest.approx(clean.brain.mask.sum(), rel=0.022)
    assert result.volumes_ml["whole"] == pytest.approx(clean_result.volumes_ml["whole"], rel=0.05)


def test_moved_scans_with_thick_slices_give_the_same_outline(tmp_path, study, clean_result):
    result = segment(from_files(made.thick_sliced(study, np.random.default_rng(0)), tmp_path))
    assert dice(result.tissues.array > 0, clean_result.tissues.array > 0) > 0.9


def test_few_grey_levels_do_not_move_the_scale(study, clean):
    scan, inside = study.scans[FLAIR], clean.brain.mask
    level = 0.25 * np.std(scan.array[scan.array > 0])
    for phase in (0, 0.5):
        coarse = np.where(scan.array > 0, np.floor(scan.array / level + phase) + 1, 0)
        ready = prepare(Study({T1C: study.reference, FLAIR: replace(scan, array=coarse)}))
        slope, offset = np.polyfit(clean.brain.images[FLAIR][inside][::9], ready.brain.images[FLAIR][inside][::9], 1)
        assert (slope, offset) == pytest.approx((1, 0), abs=0.05)


def test_a_brain_that_is_a_third_fluid_is_accepted_and_keeps_its_contrast(tmp_path, whole_study):
    painted = made.with_fluid(whole_study)
    before, after = prepare(whole_study), prepare(from_files(painted, tmp_path))
    check_sequences_match(after.brain, dict.fromkeys(MriSequence, "scan"))
    untouched = replace(painted.reference, array=painted.scans[T2].array == whole_study.scans[T2].array)
    tissue = mask_on(untouched, Volume(before.brain.mask, before.grid.ijk_to_ras)) & before.brain.mask
    assert 0.6 < tissue.sum() / before.brain.mask.sum() < 0.7
    for sequence, image in before.brain.images.items():
        slope, offset = np.polyfit(image[tissue][::9], after.brain.images[sequence][tissue][::9], 1)
        assert (slope, offset) == pytest.approx((1, 0), abs=0.35)


def test_a_brain_that_is_nearly_half_fluid_is_not_refused(whole_study, monkeypatch):
    brain = prepare(made.with_fluid(whole_study, 0.45)).brain
    check_sequences_match(brain, dict.fromkeys(MriSequence, "scan"))
    monkeypatch.setattr(ScanSamples, "has_usual_anatomy", lambda *_: True)
    with pytest.raises(InputError, match="looks like"):
        check_sequences_match(brain, dict.fromkeys(MriSequence, "scan"))
