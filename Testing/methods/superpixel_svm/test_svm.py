import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from BrainTumorSegLib.methods.superpixel_svm.svm import FOLDS, Tuning, fit_svm, tune_svm

EVEN = np.ones(3)


def noisy_disc(seed, count):
    """Features on unlike scales, one of them constant, and the true probability of each sample."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, 2))
    probability = 1 / (1 + np.exp(4 * (np.sum(points**2, axis=1) - 1)))
    samples = np.column_stack([points * [1000, 0.01] + [5000, 0], np.ones(count)]).astype(np.float32)
    return samples, rng.random(count) < probability, probability


@pytest.mark.parametrize(("penalty", "gamma", "emphasis"), [(0.3, 0.05, EVEN), (30, 2.0, np.array([0.25, 1, 1]))])
def test_decisions_equal_scikit_learn(penalty, gamma, emphasis):
    samples, classes, _ = noisy_disc(0, 400)
    unseen = noisy_disc(1, 4000)[0]
    reference = make_pipeline(StandardScaler(), FunctionTransformer(emphasis.__mul__), SVC(C=penalty, gamma=gamma))
    reference.fit(samples.astype(float), classes)
    svm = fit_svm(samples, classes, emphasis, Tuning(penalty, gamma))
    np.testing.assert_allclose(svm.decision(unseen), reference.decision_function(unseen.astype(float)), atol=1e-3)


def test_tuning_is_repeatable_and_recovers_the_true_probabilities():
    samples, classes, _ = noisy_disc(0, 300)
    groups = np.arange(300) // 20
    tuning = tune_svm(samples, classes, EVEN, groups, seed=0)
    unseen, _, probability = noisy_disc(1, 1000)
    log_odds = fit_svm(samples, classes, EVEN, tuning).decision(unseen)
    assert np.abs(1 / (1 + np.exp(-log_odds)) - probability).mean() < 0.06
    assert tune_svm(samples, classes, EVEN, groups, seed=0) == tuning


def test_one_case_with_few_tumour_samples_can_be_tuned():
    classes = np.arange(60) < FOLDS
    samples = np.random.default_rng(0).normal(6 * classes[:, None], 1, (60, 3))
    tuning = tune_svm(samples, classes, EVEN, np.zeros(60), seed=0)
    np.testing.assert_array_equal(fit_svm(samples, classes, EVEN, tuning).decision(samples) > 0, classes)
