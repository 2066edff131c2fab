"""The voxel forest of Zhao et al. (2019): gradient and circular context features, chosen by mRMR."""

from ...core.brain import Brain
from ..locator import Located, after_locator
from ..model_file import Fitted
from ..protocol import Prediction
from ..voxelwise import TissueForest, classify
from .features import extractor


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    extract = extractor(brain, fitted.features, as_published=bool(fitted.settings.get("as_published")))
    return classify(located, extract, TissueForest.from_arrays(fitted.arrays), fitted)


predict = after_locator(predict_located)
