"""A small 3-D U-Net, from any of the sequences. It segments with numpy alone; only its training needs torch."""

from ...core.brain import Brain
from ...preprocess.sharpness import equalise_sharpness
from ..model_file import Arrays, Model
from ..postprocess import decide_from
from ..protocol import BoxedProbabilities, Gaps, Prediction
from .network import forward_pass


def predict(brain: Brain, model: Model, gaps: Gaps) -> Prediction:
    return decide_from([probabilities(brain, model.fitted.arrays, gaps)], brain, model)


def probabilities(brain: Brain, weights: Arrays, gaps: Gaps) -> BoxedProbabilities | None:
    """None if nothing is suspicious."""
    return forward_pass(equalise_sharpness(brain), weights, gaps)
