"""A small 3-D U-Net, from any of the sequences. It segments with numpy alone; only its training needs torch."""

from ...core.brain import Brain
from ...core.labels import ALL_REGIONS, Region
from ...core.sequences import MriSequence
from ..model_file import Model
from ..postprocess import decide
from ..protocol import Prediction
from .network import Gaps, probabilities


def predict(brain: Brain, model: Model, gaps: Gaps) -> Prediction:
    regions = ALL_REGIONS if MriSequence.T1C in brain.sequences else (Region.WHOLE, Region.CORE)
    if (found := probabilities(brain, model.fitted.arrays, gaps)) is None:
        return Prediction.empty(regions)
    box, values = found
    return decide(box, dict(zip(regions, values, strict=False)), brain)
