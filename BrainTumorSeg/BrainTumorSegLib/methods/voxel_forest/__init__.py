"""The voxel forest of Zhao et al. (2019): gradient and circular context features, chosen by mRMR."""

from functools import partial

from ...core.brain import Brain
from ..locator import Located, after_locator
from ..model_file import Fitted
from ..protocol import Prediction
from ..voxelwise import TissueForest, classify
from .features import zhao_features


def predict_located(brain: Brain, located: Located, fitted: Fitted) -> Prediction:
    extract = partial(zhao_features, brain.images, wanted=fitted.features)
    return classify(located, extract, TissueForest.from_arrays(fitted.arrays), fitted.features)


predict = after_locator(predict_located)
