from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import MriSequence
from BrainTumorSegLib.methods.superpixel_svm import experiments, svm, training
from BrainTumorSegLib.methods.superpixel_svm.model import HYBRID, PAPER, PUBLISHED
from BrainTumorSegLib.training.experiments import Setting, run_experiment
from BrainTumorSegLib.training.folds import Folds
from support.small_brains import BrightnessLocator, SmallCase

CASES = [SmallCase(seed, (MriSequence.T2,), healthy=seed == 8) for seed in range(9)]


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr(training, "fit_locator", lambda *_, **__: BrightnessLocator())
    monkeypatch.setattr(svm, "_TRIALS", 1)


def setting_of(cases, locator=lambda *_, **__: BrightnessLocator()):
    folds = Folds([{"fold": str(n % 2), "grade": "low" if n < 3 else "high"} for n in range(len(cases))])
    return Setting(SimpleNamespace(cases=cases, locator=locator), folds, 0, silent)


def table_of(name, *key, cases=CASES):
    finding = run_experiment(name, setting_of(cases))
    axes = Figure(layout="constrained").subplots()
    finding.draw(axes)
    assert axes.has_data()
    return {" ".join(str(row[column]) for column in key): row for row in finding.rows}


def test_no_case_is_scored_by_a_model_that_learnt_from_it(monkeypatch):
    monkeypatch.setattr(experiments, "fit_models", lambda cases, *_, **__: [{case.seed for case in cases}])
    learnt = {
        held_out.number: held_out.models[PAPER] for held_out in experiments.held_out_cases(setting_of(CASES), [PAPER])
    }
    assert learnt == {number: set(range(1 - number % 2, 9, 2)) for number in range(8)}


def test_the_papers_method_trains_no_locator():
    held_out = next(
        experiments.held_out_cases(setting_of([SmallCase(seed) for seed in range(14)], locator=None), [PAPER])
    )
    assert held_out.slice_scores(held_out.on_slice(PAPER))[0] > 0.8


def test_slice_scores_of_a_shifted_square():
    tumour = np.zeros((3, 40, 40), bool)
    tumour[1, 10:20, 10:20] = True
    scores = experiments.HeldOutCase(0, None, None, tumour, {}).slice_scores(np.roll(tumour[1], 3, axis=1))
    assert scores == pytest.approx((0.7, 3, 0.7, 1 - 30 / (240**2 - 100)))


def test_more_superpixels_fit_the_tumour_better():
    table = table_of("wu-counts", "count", cases=CASES[:3])
    assert list(table) == [str(count) for count in range(10, 451, 10)]
    assert table["10"]["mean Dice"] < 0.5 < 0.9 < table["450"]["mean Dice"]


def test_counts_are_predicted_better_for_training_cases_than_for_unseen_ones():
    table = table_of("wu-predicted-count", "cases")
    assert table["training"]["mean error"] < table["unseen"]["mean error"]


def test_fixed_counts_are_compared_with_the_predicted_one():
    table = table_of("wu-fixed-counts", "count", cases=[SmallCase(seed) for seed in range(14)])
    assert list(table) == ["predicted", "100", "250", "450", "1600"]
    assert min(row["slice Dice"] for row in table.values()) > 0.8
    assert len({row["slice Dice"] for row in table.values()}) > 2


def test_the_readings_differ_and_dilation_costs_specificity():
    table = table_of("wu-readings", "reading")
    assert len({row["slice Dice"] for row in table.values()}) == 4
    assert table["dilated by 2 mm"]["reachable Dice"] == table["ours"]["reachable Dice"] > 0.95
    assert table["dilated by 2 mm"]["specificity"] < table["ours"]["specificity"]


def test_the_slice_table_parts_the_grades_and_leaves_out_the_healthy_case():
    table = table_of("wu-slices", "recipe", "grade")
    assert [table[f"hybrid {grade}"]["cases"] for grade in ("all", "low", "high")] == [8, 3, 5]
    assert table["hybrid all"]["volume Dice"] > table["locator alone all"]["volume Dice"] + 0.05
    assert table["published form all"]["volume Dice"] > table["region alone all"]["volume Dice"] + 0.2


def test_the_departures_lead_to_a_better_outline():
    paper, *_, hybrid = table_of("wu-departures", "recipe", cases=CASES[:6]).values()
    assert hybrid["volume Dice"] > max(paper["volume Dice"], 0.9)


def test_the_departures_pass_through_the_two_forms_that_are_shipped(monkeypatch):
    tried = []
    monkeypatch.setattr(experiments, "held_out_cases", lambda _, configs: tried.extend(configs) or [])
    experiments.departures(setting_of(CASES))
    assert (tried[2], tried[-1]) == (PUBLISHED, HYBRID)


def test_every_baseline_finds_a_plain_bright_tumour():
    table = table_of("wu-baselines", "method")
    assert len(table) == 5
    assert min(row["slice Dice"] for row in table.values()) > 0.6


def test_cases_without_t2_are_refused():
    with pytest.raises(InputError, match="needs T2, which case case 1 lacks"):
        table_of("wu-counts", cases=[CASES[0], SmallCase(1, (MriSequence.FLAIR,))])
