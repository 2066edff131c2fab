"""In the published form the locator only says where to look; the paper's features and SVM decide."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods import superpixel_svm
from BrainTumorSegLib.methods.locator import Located
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.superpixel_svm import model, training
from BrainTumorSegLib.methods.superpixel_svm.features import FEATURE_NAMES
from BrainTumorSegLib.methods.superpixel_svm.slices import SliceStack
from support.small_brains import BrightnessLocator, SmallCase

T2 = MriSequence.T2
CASES, UNSEEN = [SmallCase(seed, (T2,)) for seed in range(5)], SmallCase(100, (T2,))
BRAIN = UNSEEN.brain()
LOCATED = BrightnessLocator().locate(BRAIN)


def fit(as_published):
    return training.fit(CASES, BrightnessLocator(), seed=0, progress=silent, as_published=as_published)


def predict(fitted, located=LOCATED):
    return superpixel_svm.predict_located(BRAIN, located, fitted)


def with_probabilities(probabilities):
    """The same region to look in."""
    located = Located(BRAIN, replace(LOCATED.output, probabilities=probabilities.astype(np.float32)))
    vars(located)["suspicion"] = LOCATED.suspicion
    return located


@pytest.fixture(scope="module")
def fitted():
    return fit(as_published=True)


def test_it_tells_the_tumour_from_a_ventricle_that_the_locator_suspects_too(fitted):
    prediction, truth = predict(fitted), UNSEEN.tissues()[LOCATED.box] > 0
    assert ndimage.label(LOCATED.output.probabilities[0] > 0.5)[1] == 2
    assert dice(prediction.tissues > 0, truth) > 0.85 > 0.6 > dice(LOCATED.suspect(), truth)


def test_it_has_the_papers_69_features_and_count_forest_and_is_repeatable(fitted):
    assert fitted.features == FEATURE_NAMES
    assert fitted.arrays["t2/svm/vectors"].shape[1] == 69
    assert len(fitted.arrays["t2/counts/roots"]) == 5
    np.testing.assert_equal(fit(as_published=True).arrays, fitted.arrays)


def test_it_stays_the_published_form_when_saved_and_dilated(fitted, tmp_path):
    Model("superpixel-svm", (T2,), {}, fitted, {}).save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")
    assert loaded.as_published
    assert superpixel_svm.with_dilation(loaded, 1).as_published
    np.testing.assert_array_equal(predict(loaded.fitted).tissues, predict(fitted).tissues)


def test_the_locators_probabilities_within_the_region_change_nothing_unlike_in_the_hybrid(fitted, monkeypatch):
    monkeypatch.setattr(training, "HYBRID", replace(model.HYBRID, own_locator=False))
    own, hybrid = LOCATED.output.probabilities, fit(as_published=False)
    assert not hybrid.settings["as_published"]
    plain = predict(fitted)
    for others in (0 * own, 1 - own, np.random.default_rng(0).random(own.shape)):
        changed = predict(fitted, with_probabilities(others))
        np.testing.assert_array_equal(changed.tissues, plain.tissues)
        np.testing.assert_array_equal(changed.probabilities[Region.WHOLE], plain.probabilities[Region.WHOLE])
    assert predict(hybrid).tissues.any()
    assert not predict(hybrid, with_probabilities(0 * own)).tissues.any()


def holding(columns, fitted, monkeypatch):
    """The prediction with these features held at their means in training."""
    real = model.superpixel_features

    def held(*arguments):
        features = real(*arguments)
        features[:, columns] = fitted.arrays["t2/svm/centre"][columns]
        return features

    monkeypatch.setattr(model, "superpixel_features", held)
    return predict(fitted)


def test_without_the_papers_features_it_finds_no_more_than_the_region(fitted, monkeypatch):
    assert dice(holding(slice(None), fitted, monkeypatch).tissues > 0, UNSEEN.tissues()[LOCATED.box] > 0) < 0.6


@pytest.mark.parametrize("group", [np.s_[:17], np.s_[17:56], np.s_[56:57], np.s_[57:]])
def test_each_of_the_papers_four_groups_of_features_moves_the_outline(fitted, group, monkeypatch):
    plain = predict(fitted).tissues
    assert (holding(group, fitted, monkeypatch).tissues != plain).any()


def test_equalised_grey_values_are_squared_ranks_whatever_the_contrast():
    image, mask = BRAIN.images[T2], BRAIN.mask
    expected = (255 * (stats.rankdata(image[mask]) / mask.sum()) ** 2).clip(min=10)
    for scan in (image, np.arcsinh(3 * image) * mask):
        grey = SliceStack(replace(BRAIN, images={T2: scan}), equalised=True).grey(slice(None))
        np.testing.assert_allclose(grey[mask], expected, atol=4)
        assert not grey[~mask].any()
