import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from BrainTumorSegLib.methods.classifiers import perceptron
from BrainTumorSegLib.methods.classifiers.perceptron import Perceptron
from BrainTumorSegLib.training.perceptron import Samples, _backpropagate, _layers, fit_perceptron


def plain_logits(samples, weights, biases):
    for weight, bias in zip(weights[:-1], biases, strict=False):
        samples = np.maximum(samples @ weight + bias, 0)
    return samples @ weights[-1] + biases[-1]


@pytest.mark.parametrize("sizes", [(4, 2), (4, 5, 3), (3, 6, 4, 2)], ids=str)
def test_the_gradient_is_that_of_the_weighted_cross_entropy(sizes):
    rng = np.random.default_rng(0)
    flat, weights, biases = _layers(sizes)
    gradient, *into = _layers(sizes)
    flat[:] = rng.normal(0, 0.7, len(flat))
    samples, targets, importance = (rng.random((20, n), np.float32) for n in (sizes[0], sizes[-1], sizes[-1]))
    _backpropagate([samples, targets, importance], weights, biases, into)

    def loss(parameters):
        layers = []
        for weight in weights:
            own, parameters = np.split(parameters, [weight.size + weight.shape[1]])
            layers.append(own.reshape(-1, weight.shape[1]))
        chance = expit(plain_logits(samples, [layer[:-1] for layer in layers], [layer[-1] for layer in layers]))
        return -np.sum(importance * (targets * np.log(chance) + (1 - targets) * np.log(1 - chance)))

    np.testing.assert_allclose(gradient, approx_fprime(flat.astype(float), loss), atol=1e-4)


def test_features_go_by_name_and_may_be_constant_or_absent(monkeypatch):
    monkeypatch.setattr(perceptron, "_CHUNK", 16)
    rng = np.random.default_rng(0)
    flat, weights, biases = _layers((4, 6, 3))
    flat[:] = rng.normal(size=len(flat))
    network = Perceptron.from_arrays(Perceptron(tuple("abcd"), weights, biases).to_arrays())
    a, d = rng.normal(0, 3, (2, 50))
    expected = plain_logits(np.transpose([a, np.full(50, 0.5), np.zeros(50), d]), weights, biases).T.clip(-10, 10)
    np.testing.assert_allclose(network.logits({"d": d, "e": a, "b": 0.5, "a": a}, 50), expected, atol=1e-4)


def fitted(x, y, targets, importance):
    samples, settings = np.array([x, y], np.float32).T.copy(), {"hidden": (24, 12), "epochs": 60, "decay": 0.01}
    targets = np.array(targets, np.float32).T
    return fit_perceptron([Samples(("x", "y"), samples, targets, importance)], rng=np.random.default_rng(0), **settings)


def test_it_learns_exclusive_or_and_a_fraction_from_unscaled_inputs():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 5000))
    targets = np.array([x * y > 0, expit(2 * x)])
    raw = 500 + 100 * x, y
    network = fitted(raw[0][:4000], raw[1][:4000], targets[:, :4000], np.ones((4000, 2)))
    either, fraction = expit(network.logits({"x": raw[0][4000:], "y": raw[1][4000:]}, 1000))
    assert np.mean((either > 0.5) == targets[0, 4000:]) > 0.95
    assert np.abs(fraction - targets[1, 4000:]).mean() < 0.02


def test_importance_shifts_the_odds():
    x, y, coin = np.random.default_rng(0).random((3, 4000))
    network = fitted(x, y, [coin > 0.5], np.where(coin > 0.5, 3.0, 1.0)[:, None])
    assert expit(network.logits({"x": x, "y": y}, 4000)).mean() == pytest.approx(0.75, abs=0.03)
