"""A small multi-layer perceptron with independent sigmoid outputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.threads import for_each

LOGIT_LIMIT = 10.0
_CHUNK = 4096  # voxels whose activations fit in the processor's cache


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
            result[:, chunk] = activations(samples, weights, biases)[-1].T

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


def activations(samples: np.ndarray, weights: list[np.ndarray], biases: list[np.ndarray]) -> list[np.ndarray]:
    """The (count, inputs) samples, and each layer's values for them."""
    layers = [samples]
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True), 1):
        layer = layers[-1] @ weight
        layer += bias
        layers.append(layer if depth == len(weights) else np.maximum(layer, np.zeros_like(bias), out=layer))
    return layers
