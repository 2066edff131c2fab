"""What every method owes its callers. Each is trained here on tiny cases, behind a locator trained on the same."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.registry import EVERY_SUBSET, METHODS
from BrainTumorSegLib.pipeline import segment
from BrainTumorSegLib.training.training_set import TrainingSet
from support.tiny_cases import brief_training, taken_as_prepared, tiny_case, tiny_study

STUDY, TRUTH = tiny_study(100)

pytestmark = pytest.mark.filterwarnings("ignore:Level value of 2 is too high", "error::RuntimeWarning")


class AlsoLocatingOnFlair(TrainingSet):
    """So short a training would seldom leave FLAIR on its own."""

    def locator(self, cases, **options):
        alone = [tiny_case(self.cache, seed, sequences=(MriSequence.FLAIR,)) for seed in range(10, 15)]
        return super().locator([*cases, *alone], **options)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The last case is healthy."""
    folder = tmp_path_factory.mktemp("cases")
    with brief_training(views=8), taken_as_prepared():
        yield AlsoLocatingOnFlair([], [tiny_case(folder, seed, healthy=seed == 4) for seed in range(5)], None, folder)


@pytest.fixture(
    scope="module", params=[name for name, info in METHODS.items() if "torch" not in info.training_packages]
)
def method(request):
    return METHODS[request.param]


@pytest.fixture(scope="module")
def model(data, method):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BRAINTUMORSEG_THREADS", "1")
        return data.train(method, data.cases, seed=0, progress=silent)


@pytest.fixture(scope="module")
def result(model):
    return segment(STUDY, model=model, probabilities=True)


def test_it_outlines_an_unseen_tumour(method, result):
    assert result.method == method.name
    assert result.regions == ALL_REGIONS[: 1 if method.whole_only else 3]
    assert set(np.unique(result.labels().array)) == {0, *result.names}
    for region in result.regions:
        assert dice(region.mask(result.tissues.array), region.mask(TRUTH.array)) > 0.8, region


def test_its_probabilities_are_nested_and_bear_out_its_labels(result):
    maps = {region: volume.array for region, volume in result.probabilities.items()}
    assert tuple(maps) == result.regions
    assert all(np.all(inner <= outer + 1e-5) for outer, inner in pairwise([1, *maps.values(), 0]))
    for region, probability in maps.items():
        outlined = region.mask(result.tissues.array)
        assert probability[outlined].mean() > 0.5, region
        assert roc_auc_score(outlined.ravel(), probability.ravel()) > 0.995, region


def test_nothing_is_found_outside_the_brain(result):
    outside = STUDY.reference.array == 0
    assert not result.tissues.array[outside].any()
    assert not any(volume.array[outside].any() for volume in result.probabilities.values())


def test_a_healthy_brain_gives_no_tumour_and_says_so(model):
    healthy = segment(tiny_study(101, healthy=True)[0], model=model)
    assert not healthy.tissues.array.any()
    assert Notice(Code.NO_TUMOUR) in healthy.notes


def test_it_leaves_the_scans_as_they_were(result):
    for sequence, scan in tiny_study(100)[0].scans.items():
        assert np.array_equal(STUDY.scans[sequence].array, scan.array)


def test_its_file_gives_the_same_answer(model, result, tmp_path):
    model.save(tmp_path / "model.npz")
    assert Model.load(tmp_path / "model.npz").fitted.features == model.fitted.features != ()
    again = segment(STUDY, model=tmp_path / "model.npz", probabilities=True)
    assert np.array_equal(again.tissues.array, result.tissues.array)
    assert all(np.array_equal(again.probabilities[r].array, result.probabilities[r].array) for r in result.regions)


def test_it_works_from_the_sequences_that_it_declares_and_refuses_others(method, model):
    for subset in EVERY_SUBSET:
        if subset in method.needs:
            found = segment(STUDY.only(subset), model=model)
            assert tuple(found.provenance.inputs) == subset
            assert set(np.unique(found.labels().array)) <= {0, *found.names}
        elif not method.can_use(subset):
            with pytest.raises(InputError, match=f"{method.name} needs"):
                segment(STUDY.only(subset), model=model)


def test_training_again_on_more_threads_gives_the_same_model_and_reports_progress(data, method, model, monkeypatch):
    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "3")
    fractions = []
    again = data.train(method, data.cases, seed=0, progress=lambda _, fraction: fractions.append(fraction))
    np.testing.assert_equal(vars(again.fitted), vars(model.fitted))
    assert 0 <= min(fractions) < max(fractions) <= 1


def test_cases_without_a_tumour_are_refused(data, method):
    locator = data.locator(data.cases, seed=0, progress=silent)
    with pytest.raises(InputError, match="labels"):
        method.load_training().fit(data.cases[-1:], locator, seed=0, progress=silent)


def test_a_model_that_needs_a_feature_of_another_name_is_refused(model):
    def renamed(arrays):
        return {name: np.char.add(a, " renamed") if name.endswith("inputs") else a for name, a in arrays.items()}

    names = tuple(f"{name} renamed" for name in model.fitted.features)
    fitted = replace(model.fitted, arrays=renamed(model.fitted.arrays), features=names)
    for spoiled in (replace(model, fitted=fitted), replace(model, locator=renamed(model.locator))):
        with pytest.raises(InputError, match="renamed"):
            segment(STUDY, model=spoiled)
