"""Between probabilities and log odds."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


def logit(probabilities: np.ndarray) -> np.ndarray:
    bounded = probabilities.clip(4e-5, 1 - 4e-5)
    return np.log(bounded / (1 - bounded))
