import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from BrainTumorSegLib.methods.classifiers import forest
from BrainTumorSegLib.methods.classifiers.forest import Forest, fit_forest


def some_data(seed, count=400):
    rng = np.random.default_rng(seed)
    samples = (rng.normal(size=(count, 5)) * [1e-3, 1, 1, 30, 1e4]).astype(np.float32)
    return samples, np.digitize(samples[:, 1] + samples[:, 3] / 30 + rng.normal(size=count), [-1, 0, 1])


@pytest.mark.parametrize("settings", [{}, {"max_depth": 1}, {"min_samples_leaf": 9, "max_samples": 0.5}])
@pytest.mark.parametrize("seed", range(2))
def test_probabilities_equal_scikit_learns(seed, settings, monkeypatch):
    monkeypatch.setattr(forest, "_WALKS", 1000)
    estimator = fit_forest(*some_data(seed), seed=seed, n_estimators=7, **settings)
    unseen, _ = some_data(seed + 10)
    restored = Forest.from_sklearn(estimator)
    np.testing.assert_allclose(restored.predict(np.asfortranarray(unseen)), estimator.predict_proba(unseen), atol=1e-6)


def test_the_float32_values_on_either_side_of_every_threshold_go_scikit_learns_way():
    samples, classes = some_data(0)
    estimator = fit_forest(samples, classes, seed=0, n_estimators=3)
    probes, rounded_up = [], 0
    for member in estimator.estimators_:
        tree, visits = member.tree_, member.decision_path(samples).toarray()
        for node in np.flatnonzero(tree.children_left >= 0):
            nearest = np.float32(tree.threshold[node])
            rounded_up += nearest > tree.threshold[node]
            for value in (*np.nextafter(nearest, np.array([-np.inf, np.inf], np.float32)), nearest):
                probes.append(samples[visits[:, node].argmax()].copy())
                probes[-1][tree.feature[node]] = value
    assert rounded_up > 10
    probes = np.array(probes)
    np.testing.assert_allclose(
        Forest.from_sklearn(estimator).predict(probes), estimator.predict_proba(probes), atol=1e-6
    )


def test_regression_equals_scikit_learns():
    samples, _ = some_data(0)
    estimator = RandomForestRegressor(5, random_state=0).fit(samples[:200], samples[:200, 1] ** 2)
    np.testing.assert_allclose(Forest.from_sklearn(estimator).predict(samples)[:, 0], estimator.predict(samples), 1e-5)


def test_trees_that_are_one_leaf_and_no_samples():
    samples, _ = some_data(0)
    stumps = Forest.from_sklearn(fit_forest(samples, np.ones(len(samples)), seed=0, n_estimators=2))
    assert stumps.predict(samples[:3]).tolist() == [[1]] * 3
    assert stumps.predict(samples[:0]).shape == (0, 1)
