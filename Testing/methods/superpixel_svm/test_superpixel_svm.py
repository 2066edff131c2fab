import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from sklearn.ensemble import RandomForestRegressor

import BrainTumorSegLib
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region, Tissue
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods import superpixel_svm
from BrainTumorSegLib.methods.classifiers.forest import Forest
from BrainTumorSegLib.methods.locator import Located
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.superpixel_svm import context, features, slices, training
from BrainTumorSegLib.methods.superpixel_svm.model import HYBRID, PAPER, PUBLISHED, SearchArea
from BrainTumorSegLib.methods.superpixel_svm.slices import median_slice
from BrainTumorSegLib.methods.superpixel_svm.training import COUNTS, best_count, dice_by_count
from BrainTumorSegLib.phantom import make_phantom
from support.small_brains import SHAPE, BrightnessLocator, SmallCase

T2, FLAIR = MriSequence.T2, MriSequence.FLAIR
UNSEEN = SmallCase(100)
ON_THE_SHARED_LOCATOR = replace(HYBRID, own_locator=False)


def fit(cases, config=ON_THE_SHARED_LOCATOR):
    with patch.object(training, "HYBRID", config):
        return training.fit(cases, BrightnessLocator(), seed=0, progress=silent)


def predict(fitted, sequence=T2, case=UNSEEN):
    brain = case.brain().only([sequence])
    return superpixel_svm.predict_located(brain, BrightnessLocator().locate(brain), fitted)


def model_of(fitted, method="superpixel-svm"):
    return Model(method, (T2, FLAIR), {}, fitted, {})


def outline_of(prediction):
    outline = np.zeros(SHAPE, bool)
    outline[prediction.box] = prediction.tissues
    return outline


@pytest.fixture(scope="module")
def fitted():
    """From cases of which one is healthy and one has no FLAIR."""
    return fit([SmallCase(0), SmallCase(1), SmallCase(2, (T2,)), SmallCase(3, healthy=True)])


@pytest.mark.parametrize("sequence", [T2, FLAIR])
def test_one_model_outlines_an_unseen_tumour_from_either_sequence(fitted, sequence):
    prediction, truth = predict(fitted, sequence), UNSEEN.tissues() > 0
    outline = outline_of(prediction)
    assert dice(outline, truth) > 0.9
    assert set(np.unique(prediction.tissues)) == {Tissue.HEALTHY, Tissue.EDEMA}
    assert list(prediction.probabilities) == [Region.WHOLE]
    assert ndimage.label(outline)[1] == 1
    assert not outline[~ndimage.binary_dilation(truth.any(axis=(1, 2)))].any()


def test_the_hybrid_computes_neither_texture_nor_symmetry(fitted, monkeypatch):
    for module, name in ((features, "haralick"), (slices, "otsu_thresholds"), (slices, "Midline")):
        monkeypatch.delattr(module, name)
    assert predict(fitted).tissues.any()
    assert fitted.features == features.FIRST_ORDER + context.NAMES


def test_the_locators_false_alarm_in_a_healthy_brain_is_rejected(fitted):
    assert not predict(fitted, case=SmallCase(101, healthy=True)).tissues.any()


@pytest.mark.parametrize(("certainty", "found"), [(0.4, False), (0.9, True)])
def test_nothing_is_outlined_unless_the_locator_holds_some_place_likely(fitted, certainty, found):
    brain = UNSEEN.brain().only([FLAIR])
    output = BrightnessLocator().locate(brain).output
    located = Located(brain, replace(output, probabilities=output.probabilities * np.float32(certainty)))
    prediction = superpixel_svm.predict_located(brain, located, fitted)
    assert prediction.tissues.any() == found
    assert prediction.probabilities[Region.WHOLE].max() > 0.3


def test_t2_has_a_locator_of_its_own_which_finds_what_the_shared_one_misplaces(tmp_path):
    model_of(fit([SmallCase(seed) for seed in range(4)], HYBRID)).save(tmp_path / "model.npz")
    fitted = Model.load(tmp_path / "model.npz").fitted
    misplaced = BrightnessLocator().locate(SmallCase(101, (T2,), healthy=True).brain())
    prediction = superpixel_svm.predict_located(UNSEEN.brain().only([T2]), misplaced, fitted)
    assert dice(outline_of(prediction), UNSEEN.tissues() > 0) > 0.9
    assert not predict(fitted, case=SmallCase(101, healthy=True)).tissues.any()
    assert not [name for name in fitted.arrays if name.startswith("flair/locator")]


def test_context_is_the_same_for_a_mirrored_brain_and_for_any_choice_of_slices():
    def maps(brain, chosen):
        return np.array(context.context_maps(BrightnessLocator().locate(brain), chosen))

    brain = UNSEEN.brain().only([T2])
    every = maps(brain, slice(None))
    mirrored = replace(brain, images={T2: brain.images[T2][..., ::-1].copy()})
    assert len(every) == len(context.NAMES)
    np.testing.assert_allclose(maps(mirrored, slice(1, None, 3))[..., ::-1], every[:, 1::3], atol=2e-3)


def test_superpixels_cover_the_tumour_and_have_numbers_of_their_own(fitted):
    prediction = predict(fitted)
    numbers = prediction.extras["superpixels"]
    assert np.mean(numbers[prediction.tissues > 0] > 0) > 0.99
    assert np.unique(numbers).tolist() == list(range(numbers.max() + 1))
    assert max(box[0].stop - box[0].start for box in ndimage.find_objects(numbers)) <= fitted.settings["slice_step"]


def test_the_result_does_not_depend_on_threads_or_on_saving_the_model(fitted, tmp_path, monkeypatch):
    model_of(fitted).save(tmp_path / "model.npz")
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "1")
    first = predict(fitted)
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "3")
    second = predict(Model.load(tmp_path / "model.npz").fitted)
    np.testing.assert_array_equal(first.probabilities[Region.WHOLE], second.probabilities[Region.WHOLE])
    np.testing.assert_array_equal(first.extras["superpixels"], second.extras["superpixels"])


@pytest.mark.parametrize("pixels", [1, 3])
def test_dilation_adds_the_brain_within_that_distance_in_each_slice(fitted, pixels):
    plain = outline_of(predict(fitted))
    near = ndimage.distance_transform_edt(~plain, sampling=(100, 1, 1)) <= pixels
    model = superpixel_svm.with_dilation(model_of(fitted), pixels)
    np.testing.assert_array_equal(outline_of(predict(model.fitted)), near & UNSEEN.brain().mask)
    assert model.training["dilation"] == pixels


@pytest.mark.parametrize("pixels", [-1, 4])
def test_other_dilations_are_refused(fitted, pixels):
    with pytest.raises(InputError, match="0 to 3 mm"):
        superpixel_svm.with_dilation(model_of(fitted), pixels)


def test_another_methods_outline_is_not_dilated(fitted):
    with pytest.raises(InputError, match="Only superpixel-svm"):
        superpixel_svm.with_dilation(model_of(fitted, "cascade"), 1)


def test_the_command_line_dilates_the_shipped_models_outline(tmp_path):
    write_volume(make_phantom().study.scans[FLAIR], tmp_path / "flair.nii")
    outlines = []
    for options in ([], ["--dilate", "2"]):
        output = tmp_path / f"tumour{len(options)}.nii"
        arguments = ["segment", "--flair", str(tmp_path / "flair.nii"), "--method", "superpixel-svm", "-o", str(output)]
        assert main(arguments + options) == 0
        outlines.append(sitk.GetArrayFromImage(sitk.ReadImage(output)) > 0)
    plain, wide = outlines
    assert wide[plain].all()
    assert wide.sum() > 1.1 * plain.sum()


@pytest.mark.parametrize("config", [HYBRID, PUBLISHED])
def test_cases_without_any_tumour_are_refused(config):
    with pytest.raises(InputError, match="has a tumour"):
        fit([SmallCase(0, healthy=True)], config)


def test_too_few_superpixels_are_refused():
    with pytest.raises(InputError, match="too few"):
        fit([SmallCase(0)], config=replace(PAPER, count=20))


@pytest.mark.parametrize("count", [400, 1600])
def test_a_crop_has_superpixels_of_the_size_that_the_predicted_count_gives_a_whole_slice(count):
    brain = UNSEEN.brain().only([FLAIR])
    area = SearchArea.of(brain, BrightnessLocator().locate(brain), replace(PAPER, located=True, levels=(8,)))
    forest = Forest.from_sklearn(RandomForestRegressor(1).fit([[0, 0]], [count]))
    sizes = np.concatenate([each.superpixels.sizes for each in area.slice_features(slice(None, None, 4), forest)])
    assert sizes.mean() == pytest.approx(240**2 / count, rel=0.2)


def test_the_median_slice_holds_the_median_voxel():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        tumour = rng.random((12, 5, 5)) < rng.random((12, 1, 1)) ** 3
        assert median_slice(tumour) == np.quantile(np.nonzero(tumour)[0], 0.5, method="lower")


def test_the_best_count_is_the_middle_of_the_first_plateau():
    plateaus = ((COUNTS >= 60) & (COUNTS <= 140)) | (COUNTS >= 300)
    assert best_count(np.where(plateaus, 0.9, 0.5)) == 100
    assert best_count(np.zeros(len(COUNTS))) == 230


def test_a_small_tumour_needs_more_superpixels_than_a_large_one():
    distance = np.hypot(*(np.indices((140, 140)) - 66))
    small, large = (dice_by_count(np.where(distance < r, 170.0, 90.0), distance < r) for r in (7, 35))
    assert small[0] == 0
    assert min(small[-1], large[-1]) > 0.9
    assert COUNTS[np.argmax(small > 0.9)] > 2 * COUNTS[np.argmax(large > 0.9)]


def test_importing_the_method_leaves_out_what_only_training_needs():
    code = "import json, sys, BrainTumorSegLib.methods.superpixel_svm; print(json.dumps(list(sys.modules)))"
    folder = Path(BrainTumorSegLib.__file__).parents[1]
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=folder))
    assert not {"sklearn", "optuna"} & set(modules)
