from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import expit

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.methods import stages
from BrainTumorSegLib.methods.classifiers.perceptron import Perceptron
from BrainTumorSegLib.methods.features.points import Points
from BrainTumorSegLib.methods.stages import GROUPS, Stage, StageConfig, StageInput, group_of
from BrainTumorSegLib.training import stage_training
from support.tiny_cases import tiny_truth

EXAMPLE = tiny_truth(0).at(4)


def ask(brain, earlier):
    points = earlier.question.points
    return StageInput(points, {"flair": points.pick(brain.images["flair"])}, earlier.belief)


RECIPE = StageConfig("test", 4, ask, views=2, samples=100, hidden=(8,), epochs=1, decay=0)


@dataclass(frozen=True)
class Named:
    name: str


def fit(recipes, count):
    cases = [Named(str(number)) for number in range(count)]
    return stage_training.fit_stages(
        recipes, lambda brain, _: stages.empty_prior(brain, 4), cases, seed=0, progress=silent
    )


def constant(*logits):
    return Perceptron(("flair",), (np.zeros((1, 3), np.float32),), (np.array(logits, np.float32),))


@pytest.fixture
def taught(monkeypatch):
    """Each member's training samples. Every view is the same example, and holds its case's and donor's numbers."""
    samples, latest = [], {}

    def varied(case, donor, *_):
        latest.update(case=float(case.name), donor=float(donor.name))
        return EXAMPLE

    def fit_perceptron(names, features, *_, **__):
        samples.append(dict(zip(names, features.T, strict=True)))
        return constant(*[-len(samples)] * 3)

    def ask_marked(brain, earlier):
        question = ask(brain, earlier)
        return replace(
            question, features=question.features | latest | {"earlier": question.points.pick(earlier.belief[0])}
        )

    monkeypatch.setenv("BRAINTUMORSEG_THREADS", "1")
    monkeypatch.setattr(stage_training, "varied", varied)
    monkeypatch.setattr(stage_training, "fit_perceptron", fit_perceptron)
    return replace(RECIPE, ask=ask_marked), samples


def test_a_member_never_sees_its_group_even_as_a_graft(taught):
    recipe, samples = taught
    fit([recipe], 20)
    assert len(samples) == GROUPS
    for member, seen in enumerate(samples):
        others = {number for number in range(20) if group_of(str(number)) != member}
        assert set(seen["case"]) == others
        assert set(seen["donor"]) <= others


def test_the_next_pass_hears_only_the_member_that_never_saw_the_case(taught):
    recipe, samples = taught
    fit([recipe, replace(recipe, name="last", members=1)], 20)
    last = samples[-1]
    assert set(last["case"]) == set(range(20))
    np.testing.assert_allclose(last["earlier"], expit([-1 - group_of(str(int(n))) for n in last["case"]]), 1e-5)


def test_more_cases_share_the_same_number_of_samples(taught, monkeypatch):
    recipe, samples = taught
    monkeypatch.setattr(stage_training, "_FULL_SIZE", 10)
    for count in (10, 15, 100):
        fit([replace(recipe, members=1)], count)
        assert len(samples[-1]["case"]) == pytest.approx(10 * 2 * 100, rel=0.2)
        assert len(set(samples[-1]["case"])) == count


def test_cases_with_nothing_to_decide_are_refused(taught):
    with pytest.raises(InputError, match="check their labels"):
        fit([replace(RECIPE, ask=lambda *_: None)], 3)


def test_a_new_case_gets_the_committees_mean_with_the_regions_nested():
    committee = Stage(RECIPE, (constant(0, 3, -3), constant(1, 3, -2), constant(2, 3, -1)))
    (restored,) = stages.from_arrays([RECIPE], stages.to_arrays([committee]))
    chosen = np.arange(8).reshape(2, 2, 2) < 3
    question = StageInput(Points.of(chosen), {"flair": np.zeros(3)}, np.full((3, 2, 2, 2), 0.25, np.float32))
    belief = restored.answer(question).belief
    np.testing.assert_allclose(belief[:, chosen].T, [expit([1, 1, -2])] * 3, 1e-6)
    assert np.all(belief[:, ~chosen] == 0.25)
    assert np.all(question.prior == 0.25)
