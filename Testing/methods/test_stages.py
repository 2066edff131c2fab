from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import expit

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.methods import stages
from BrainTumorSegLib.methods.classifiers.perceptron import Perceptron
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.locator import empty_prior
from BrainTumorSegLib.methods.stages import GROUPS, Stage, StageConfig, StageInput, group_of
from BrainTumorSegLib.training import stage_training
from support.tiny_cases import tiny_truth

EXAMPLE = tiny_truth(0).at(4)


def flair_input(brain, earlier):
    points = earlier.input.points
    return StageInput(points, {"flair": points.pick(brain.images["flair"])}, earlier.probabilities)


CONFIG = StageConfig("test", 4, flair_input, views=2, samples=100, hidden=(8,), epochs=1, decay=0)


@dataclass(frozen=True)
class Named:
    name: str
    regions = ALL_REGIONS
    is_simulated = False

    def tissues(self):
        return np.ones(1)


def fit(configs, count):
    cases = [Named(str(number)) for number in range(count)]
    return stage_training.fit_stages(configs, empty_prior, cases, seed=0, progress=silent)


def constant(*logits):
    return Perceptron(("flair",), (np.zeros((1, 3), np.float32),), (np.array(logits, np.float32),))


@pytest.fixture
def recorded(monkeypatch):
    """Each member's training samples. Every view is the same example, and holds its case's and donor's numbers."""
    samples, latest = [], {}

    def augmented(case, donor, *_, **__):
        latest.update(case=float(case.name), donor=float(donor.name))
        return EXAMPLE

    def fit_perceptron(parts, **_):
        samples.append(dict(zip(parts[0].names, np.concatenate([part.features for part in parts]).T, strict=True)))
        return constant(*[-len(samples)] * 3)

    def flair_input_marked(brain, earlier):
        given = flair_input(brain, earlier)
        return replace(
            given, features=given.features | latest | {"earlier": given.points.pick(earlier.probabilities[0])}
        )

    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "1")
    monkeypatch.setattr(stage_training, "augmented", augmented)
    monkeypatch.setattr(stage_training, "fit_perceptron", fit_perceptron)
    return replace(CONFIG, make_input=flair_input_marked), samples


def test_a_member_never_sees_its_group_even_as_a_graft(recorded):
    config, samples = recorded
    fit([config], 20)
    assert len(samples) == GROUPS
    for member, seen in enumerate(samples):
        others = {number for number in range(20) if group_of(str(number)) != member}
        assert set(seen["case"]) == others
        assert set(seen["donor"]) <= others


def test_the_next_stage_gets_only_the_member_that_never_saw_the_case(recorded):
    config, samples = recorded
    fit([config, replace(config, name="last", members=1)], 20)
    last = samples[-1]
    assert set(last["case"]) == set(range(20))
    np.testing.assert_allclose(last["earlier"], expit([-1 - group_of(str(int(n))) for n in last["case"]]), 1e-5)


def test_more_cases_share_the_same_number_of_samples(recorded, monkeypatch):
    config, samples = recorded
    monkeypatch.setattr(stage_training, "_MOST_CASES_FOR_VIEWS", 5)
    monkeypatch.setattr(stage_training, "_MOST_CASES_FOR_SAMPLES", 10)
    for count in (10, 15, 100):
        fit([replace(config, members=1)], count)
        assert len(samples[-1]["case"]) == pytest.approx(10 * 2 * 100, rel=0.2)
        assert len(set(samples[-1]["case"])) == count


def test_cases_with_nothing_to_decide_are_refused(recorded):
    with pytest.raises(InputError, match="check their labels"):
        fit([replace(CONFIG, make_input=lambda *_: None)], 3)


def test_a_new_case_gets_the_committees_mean_with_the_regions_nested():
    committee = Stage(CONFIG, (constant(0, 3, -3), constant(1, 3, -2), constant(2, 3, -1)))
    (restored,) = stages.from_arrays([CONFIG], stages.to_arrays([committee]))
    chosen = np.arange(8).reshape(2, 2, 2) < 3
    given = StageInput(Points.of(chosen), {"flair": np.zeros(3)}, np.full((3, 2, 2, 2), 0.25, np.float32))
    probabilities = restored.predict(given).probabilities
    np.testing.assert_allclose(probabilities[:, chosen].T, [expit([1, 1, -2])] * 3, 1e-6)
    assert np.all(probabilities[:, ~chosen] == 0.25)
    assert np.all(given.prior == 0.25)


@pytest.mark.parametrize(
    ("needed", "is_known"), [("flair blur", True), ("t2 blur", True), ("flair blurred", False), ("outside", False)]
)
def test_a_feature_that_is_not_computed_is_refused_unless_its_scan_is_absent(needed, is_known):
    stage = Stage(CONFIG, (replace(constant(0, 0, 0), inputs=("inside", needed), weights=(np.ones((2, 3)),)),))
    features = {"inside": np.ones(1), "flair blur": np.ones(1)}
    given = StageInput(Points.of(np.ones((1, 1, 1))), features, np.zeros((3, 1, 1, 1), np.float32))
    if is_known:
        np.testing.assert_allclose(stage.predict(given).probabilities, expit(1 + (needed in features)), 1e-6)
    else:
        with pytest.raises(InputError, match=needed):
            stage.predict(given)
