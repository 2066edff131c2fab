"""What tells a forest's published form from its hybrid, and the trees' taking turns."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from BrainTumorSegLib.core.labels import ALL_REGIONS, Region
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods import voxel_forest, wavelet_forest
from BrainTumorSegLib.methods.classifiers.forest import Forest, fit_forest
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.locator import Located
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.methods.voxelwise import TissueForest
from support.tiny_cases import FlairLocator, brief_training, tiny_case, tiny_example

BRAIN, TRUTH = tiny_example(100)
LOCATED = FlairLocator().locate(BRAIN)
FEATURES = {
    "wavelet-forest": (wavelet_forest.features, "usman_features"),
    "voxel-forest": (voxel_forest.features, "zhao_features"),
}

pytestmark = pytest.mark.filterwarnings("ignore:Level value of 2 is too high")


@pytest.fixture(scope="module", params=FEATURES)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def forms(method, tmp_path_factory):
    """The published form and the hybrid."""
    folder, fit = tmp_path_factory.mktemp("cases"), METHODS[method].load_training().fit
    cases = [tiny_case(folder, seed) for seed in range(4)]
    with brief_training():
        return [fit(cases, FlairLocator(), seed=0, progress=silent, as_published=form) for form in (True, False)]


def predicted(method, fitted, located=LOCATED):
    return METHODS[method].load().predict_located(BRAIN, located, fitted)


def test_the_published_form_outlines_an_unseen_tumour_from_the_papers_features_alone(method, forms):
    published, hybrid = forms
    assert published.settings["as_published"]
    assert not hybrid.settings["as_published"]
    assert set(published.features) <= set(FEATURES[method][0].NAMES)
    found = predicted(method, published)
    for region in ALL_REGIONS:
        assert dice(region.mask(found.tissues), region.mask(TRUTH[found.box])) > 0.7, region


def test_only_the_hybrid_heeds_the_locators_probabilities_within_its_regions(method, forms):
    noise = np.random.default_rng(0).random(LOCATED.output.probabilities.shape, np.float32)
    other = Located(BRAIN, replace(LOCATED.output, probabilities=noise))
    vars(other)["suspicion"] = np.where(LOCATED.suspicion > 1, 50 * noise[0] + 2, noise[1])
    vars(other)["suspect"] = LOCATED.suspect
    published, hybrid = ([predicted(method, form, located) for located in (LOCATED, other)] for form in forms)
    np.testing.assert_array_equal(*(each.tissues for each in published))
    np.testing.assert_equal(*(each.probabilities for each in published))
    assert not np.array_equal(*(each.tissues for each in hybrid))


def test_with_the_papers_features_held_constant_the_published_form_is_lost(method, forms, monkeypatch):
    real = getattr(*FEATURES[method])

    def constant(*given, **options):
        return {name: np.full_like(values, np.median(values)) for name, values in real(*given, **options).items()}

    monkeypatch.setattr(*FEATURES[method], constant)
    found = predicted(method, forms[0])
    for region in (Region.WHOLE, Region.CORE):
        assert dice(region.mask(found.tissues), region.mask(TRUTH[found.box])) < 0.6, region


def test_a_models_odds_move_its_outlines_and_not_its_probabilities(method, forms):
    fitted = forms[0]
    low, high = (predicted(method, replace(fitted, settings={**fitted.settings, "odds": odds})) for odds in (0.2, 2))
    np.testing.assert_equal(low.probabilities, high.probabilities)
    for region in ALL_REGIONS:
        assert region.mask(low.tissues).sum() < region.mask(high.tissues).sum()


def test_once_smoothed_trees_that_take_turns_give_what_all_of_them_give():
    rng = np.random.default_rng(0)
    image = ndimage.gaussian_filter(rng.normal(size=(24, 25, 26)), 3).astype(np.float32)
    samples = (image / image.std()).reshape(-1, 1)
    tissues = (samples[::50, 0] + rng.normal(size=len(samples[::50])) > 0).astype(int)
    estimator = fit_forest(samples[::50], tissues, seed=0, n_estimators=21, min_samples_leaf=20)
    forest = TissueForest(Forest.from_sklearn(estimator), np.arange(2), np.ones(2))
    in_turns = forest.probabilities_in_turns(samples, Points.of(np.ones(image.shape, bool)))[1]
    errors = (in_turns - estimator.predict_proba(samples)[:, 1]).reshape(image.shape)
    assert np.abs(ndimage.gaussian_filter(errors, 1)).mean() < min(0.005, np.abs(errors).mean() / 5)
