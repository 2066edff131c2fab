"""Fitting a perceptron. scikit-learn's takes no fractional targets, weight for each output or falling learning rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..core.logistic import sigmoid
from ..methods.classifiers.perceptron import Perceptron, activations

_Layers = list[np.ndarray]
_BATCH = 512
_RATE = 6e-3


@dataclass(frozen=True, eq=False)
class Samples:
    """`features` is (count, names). `targets`, from 0 to 1, and their `importance` are (count, outputs)."""

    names: tuple[str, ...]
    features: np.ndarray
    targets: np.ndarray
    importance: np.ndarray


def fit_perceptron(
    parts: Sequence[Samples],
    *,
    hidden: tuple[int, ...],
    epochs: float,
    decay: float,
    rng: np.random.Generator,
    start: Perceptron | None = None,
    noise: float = 0.1,
) -> Perceptron:
    """
    Minimise weighted cross-entropy by Adam with decoupled weight decay. A feature that a part lacks is 0 there.

    A `start` is fine-tuned at a low rate. It keeps its layers, and the weights of features that do not vary here.
    `noise` is added to the features, in their standard deviations.
    """
    known = start.inputs if start else ()
    inputs = tuple(dict.fromkeys((*known, *(name for part in parts for name in part.names))))
    targets = np.ascontiguousarray(np.concatenate([part.targets for part in parts]), np.float32)
    importance = np.ascontiguousarray(np.concatenate([part.importance for part in parts]))
    samples, row = np.zeros((len(targets), len(inputs)), np.float32), 0
    column = {name: number for number, name in enumerate(inputs)}
    for part in parts:
        samples[row : row + len(part.targets), [column[name] for name in part.names]] = part.features
        row += len(part.targets)
    some = samples[:: max(len(samples) // 50_000, 1)].astype(np.float64)
    mean, scale = some.mean(axis=0).astype(np.float32), (1 / (some.std(axis=0) + 1e-2)).astype(np.float32)
    samples -= mean
    samples *= scale
    importance = (importance / (importance.mean() * _BATCH)).astype(np.float32)
    sizes = (len(inputs), *(map(len, start.biases) if start else (*hidden, targets.shape[1])))
    parameters, weights, biases = _layers(sizes)
    gradient, *into = _layers(sizes)
    if start:
        for layer, given in zip((*weights, *biases), (*start.weights, *start.biases), strict=True):
            layer[: len(given)] = given
        biases[0] += mean @ weights[0]
        weights[0] /= scale[:, None]
    else:
        for layer in weights:
            layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
    rate, constant = _RATE / 4 if start else _RATE, ~some.std(axis=0).astype(bool)
    initial = weights[0][constant]
    momentum, energy = np.zeros_like(parameters), np.zeros_like(parameters)
    steps = max(int(epochs * len(samples) / _BATCH), 200)
    jitter = rng.normal(0, noise, (16 * _BATCH, len(inputs))).astype(np.float32)
    for step in range(steps):
        batch = rng.integers(len(samples), size=_BATCH)
        picked = [array.take(batch, axis=0) for array in (samples, targets, importance)]
        picked[0] += jitter[rng.integers(len(jitter) - _BATCH) :][:_BATCH]
        _backpropagate(picked, weights, biases, into)
        gradient += np.float32(1e-12)  # a dead unit's averages would otherwise decay into slow subnormal numbers
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        pace = rate * min((step + 1) / 100, 1 - step / steps)
        parameters -= pace * (momentum / (np.sqrt(energy) + 1e-7) + decay * parameters)
    if start:
        weights[0][constant] = initial
    weights[0] *= scale[:, None]
    biases[0] -= mean @ weights[0]
    return Perceptron(inputs, tuple(weights), tuple(biases))


def _layers(sizes: tuple[int, ...]) -> tuple[np.ndarray, _Layers, _Layers]:
    """One flat array of zeros, and each layer's weights and biases as views of it."""
    lengths = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
    flat = np.zeros(sum(lengths), np.float32)
    layers = [part.reshape(-1, n) for part, n in zip(np.split(flat, np.cumsum(lengths)[:-1]), sizes[1:], strict=True)]
    return flat, [layer[:-1] for layer in layers], [layer[-1] for layer in layers]


def _backpropagate(batch: _Layers, weights: _Layers, biases: _Layers, into: Sequence[_Layers]) -> None:
    """From samples, targets and importance to the gradients of the weights and of the biases."""
    samples, targets, importance = batch
    *layers, logits = activations(samples, weights, biases)
    error = (sigmoid(logits.clip(-20, 20)) - targets) * importance
    ones = np.ones(len(samples), np.float32)
    for depth in reversed(range(len(weights))):
        np.matmul(layers[depth].T, error, out=into[0][depth])
        np.matmul(ones, error, out=into[1][depth])
        if depth:
            error = error @ weights[depth].T
            error *= layers[depth] > 0
