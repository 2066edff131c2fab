"""
A small multi-layer perceptron with independent sigmoid outputs.

It is fitted here and not by scikit-learn, whose perceptron takes neither fractional targets, nor a weight for each
output, nor a falling learning rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...core.logistic import sigmoid
from ...core.threads import for_each

LOGIT_LIMIT = 10.0
_CHUNK = 4096  # voxels whose activations fit in the processor's cache
_BATCH = 512
_RATE = 6e-3
_INPUT_NOISE = 0.1  # in standard deviations


@dataclass(frozen=True, eq=False)
class Perceptron:
    """`weights[n]` has shape (inputs, outputs); hidden layers are rectified."""

    inputs: tuple[str, ...]
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def logits(self, features: Mapping[str, np.ndarray | float], count: int) -> np.ndarray:
        """(outputs, count) from named features. A number holds for every sample; an absent feature counts as 0."""
        values = [features.get(name, 0.0) for name in self.inputs]
        varying = {row: value for row, value in enumerate(values) if isinstance(value, np.ndarray)}
        constants = np.array([0.0 if row in varying else value for row, value in enumerate(values)], np.float32)
        weights = [self.weights[0][list(varying)], *self.weights[1:]]
        biases = [self.biases[0] + constants @ self.weights[0], *self.biases[1:]]
        result = np.empty((len(biases[-1]), count), np.float32)

        def fill(start: int) -> None:
            chunk = slice(start, start + _CHUNK)
            samples = np.array([value[chunk] for value in varying.values()], np.float32).T
            result[:, chunk] = _activations(samples, weights, biases)[-1].T

        for_each(fill, range(0, count, _CHUNK))
        return result.clip(-LOGIT_LIMIT, LOGIT_LIMIT, out=result)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"inputs": np.array(self.inputs)}
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weights{layer}": weights, f"biases{layer}": biases}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Perceptron":
        layers = range(len(arrays) // 2)
        weights, biases = (tuple(arrays[f"{kind}{layer}"] for layer in layers) for kind in ("weights", "biases"))
        return cls(tuple(arrays["inputs"].tolist()), weights, biases)


def fit_perceptron(
    inputs: tuple[str, ...],
    samples: np.ndarray,
    targets: np.ndarray,
    importance: np.ndarray,
    *,
    hidden: tuple[int, ...],
    epochs: float,
    rng: np.random.Generator,
    decay: float,
) -> Perceptron:
    """
    Minimise weighted cross-entropy by Adam with decoupled weight decay.

    `samples` is (count, inputs) in float32, and is standardised in place. `targets`, from 0 to 1, and `importance`
    are (count, outputs).
    """
    some = samples[:: max(len(samples) // 50_000, 1)].astype(np.float64)
    mean, scale = some.mean(axis=0).astype(np.float32), (1 / (some.std(axis=0) + 1e-2)).astype(np.float32)
    samples -= mean
    samples *= scale
    importance = (importance / (importance.mean() * _BATCH)).astype(np.float32)
    sizes = (len(inputs), *hidden, targets.shape[1])
    parameters, weights, biases = _layers(sizes)
    gradient, weight_gradients, bias_gradients = _layers(sizes)
    for layer in weights:
        layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
    momentum, energy = np.zeros_like(parameters), np.zeros_like(parameters)
    steps = max(int(epochs * len(samples) / _BATCH), 200)
    jitter = rng.normal(0, _INPUT_NOISE, (16 * _BATCH, len(inputs))).astype(np.float32)
    for step in range(steps):
        batch = rng.integers(len(samples), size=_BATCH)
        picked = [array.take(batch, axis=0) for array in (samples, targets, importance)]
        picked[0] += jitter[rng.integers(len(jitter) - _BATCH) :][:_BATCH]
        _backpropagate(*picked, weights=weights, biases=biases, into=(weight_gradients, bias_gradients))
        gradient += np.float32(1e-12)  # a dead unit's averages would otherwise decay into slow subnormal numbers
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        pace = _RATE * min((step + 1) / 100, 1 - step / steps)
        parameters -= pace * (momentum / (np.sqrt(energy) + 1e-7) + decay * parameters)
    weights[0] *= scale[:, None]
    biases[0] -= mean @ weights[0]
    return Perceptron(inputs, tuple(weights), tuple(biases))


def _layers(sizes: tuple[int, ...]) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """One flat array of zeros, and each layer's weights and biases as views of it."""
    lengths = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
    flat = np.zeros(sum(lengths), np.float32)
    layers = [part.reshape(-1, n) for part, n in zip(np.split(flat, np.cumsum(lengths)[:-1]), sizes[1:], strict=True)]
    return flat, [layer[:-1] for layer in layers], [layer[-1] for layer in layers]


def _activations(samples: np.ndarray, weights: list[np.ndarray], biases: list[np.ndarray]) -> list[np.ndarray]:
    layers = [samples]
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True), 1):
        layer = layers[-1] @ weight
        layer += bias
        layers.append(layer if depth == len(weights) else np.maximum(layer, np.zeros_like(bias), out=layer))
    return layers


def _backpropagate(
    samples: np.ndarray,
    targets: np.ndarray,
    importance: np.ndarray,
    *,
    weights: list[np.ndarray],
    biases: list[np.ndarray],
    into: tuple[list[np.ndarray], list[np.ndarray]],
) -> None:
    *layers, logits = _activations(samples, weights, biases)
    error = (sigmoid(logits.clip(-20, 20)) - targets) * importance
    ones = np.ones(len(samples), np.float32)
    for depth in reversed(range(len(weights))):
        np.matmul(layers[depth].T, error, out=into[0][depth])
        np.matmul(ones, error, out=into[1][depth])
        if depth:
            error = error @ weights[depth].T
            error *= layers[depth] > 0
