"""The wavelet forest of Usman and Rajpoot (2017): intensity, neighbourhood and wavelet texture features."""

from ...core.brain import Brain
from ..locator import Located, after_locator
from ..model_file import Fitted, part
from ..protocol import Prediction
from ..voxelwise import TissueForest, classify
from .features import extractor


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    forest = TissueForest.from_arrays(part(fitted.arrays, "forest"))
    left_out = None if fitted.settings.get("as_published") else located
    extract = extractor(brain, fitted.arrays["reference"], fitted.features, left_out)
    return classify(located, extract, forest, fitted)


predict = after_locator(predict_located)
