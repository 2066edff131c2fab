"""A small 3-D U-Net, from any of the sequences. It segments with numpy alone; only its training needs torch."""

from ...core.brain import Brain
from ..model_file import Model
from ..postprocess import decide_from
from ..protocol import Gaps, Prediction
from .network import probabilities


def predict(brain: Brain, model: Model, gaps: Gaps) -> Prediction:
    return decide_from([probabilities(brain, model.fitted.arrays, gaps)], brain, model)
